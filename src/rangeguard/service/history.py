"""Reads the log while it is being written, from any thread or process."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import ANGLE_COLUMNS, Array, Profiles
from rangeguard.service.log import DATABASE, LineRow, unpacked
from rangeguard.signal.geometry import Geometry
from rangeguard.watch.tracks import LiveTrack

# A reader keeps the write-ahead file from being reused, so no query may be long.
LINES_PER_QUERY = 100


@dataclass(frozen=True)
class History:
    folder: Path
    geometry: Geometry

    def tracks(self, ids: Sequence[int]) -> list[LiveTrack]:
        """Those that the log still has, in the order asked."""
        with self._reading() as db:
            return [track for each in ids if (track := _track(db, each))]

    def lines_of(self, track: int, count: int) -> list[LineRow]:
        """The track's latest lines that got a decision, oldest first."""
        with self._reading() as db:
            return _lines_of(db, track, count)

    def latest(self, count: int) -> list[LineRow]:
        """Of the latest lines, those that got a decision, oldest first."""
        query = "SELECT * FROM lines ORDER BY row DESC LIMIT ?"
        with self._reading() as db:
            lines = [LineRow(*row) for row in db.execute(query, (count,))]
        return [line for line in reversed(lines) if line.profile]

    def profiles(self, lines: Sequence[LineRow], **columns: Any) -> Profiles:
        """Those of the latest line's kind, since one data set has an angle for all or for none."""
        kinds = [(x.aspect_deg is None, x.elevation_deg is None, x.coherent) for x in lines]
        rows = [row for row, kind in enumerate(kinds) if kind == kinds[-1]]
        for name in ANGLE_COLUMNS:
            if getattr(lines[-1], name) is not None:
                columns[name] = [getattr(line, name) for line in lines]
        columns = {name: [values[row] for row in rows] for name, values in columns.items()}
        return Profiles(
            np.array([self.amplitudes(lines[row]) for row in rows]),
            **columns,
            cell_m=self.geometry.cell_m,
            channels=self.geometry.channels,
            pulses=None if lines[-1].coherent is None else self.geometry.pulses,
            coherent=lines[-1].coherent,
            source="the log",
        )

    def field(self, most_tracks: int, most_profiles: int) -> Profiles:
        """The tracks that the operator labelled and the latest others, each named by its id."""
        lines: list[LineRow] = []
        labels: list[str] = []
        answers = self.labels()
        with self._reading() as db:
            latest = db.execute("SELECT id FROM tracks ORDER BY id DESC LIMIT ?", (most_tracks,))
            for each in sorted({*answers, *(row[0] for row in latest)}):
                if track := _track(db, each):
                    own = _lines_of(db, each, most_profiles)
                    lines += own
                    labels += [answers.get(each, track.given_label)] * len(own)
        if not lines:
            raise RangeguardError('the log has no tracks yet; send lines that have a "track"')
        return self.profiles(lines, tracks=[str(line.track) for line in lines], labels=labels)

    def events(self, after: int, count: int) -> list[dict[str, Any]]:
        query = "SELECT * FROM events WHERE number > ? ORDER BY number LIMIT ?"
        with self._reading() as db:
            found = db.execute(query, (after, count)).fetchall()
        return [{"number": number, **orjson.loads(event)} for number, event in found]

    def labels(self) -> dict[int, str]:
        """The operator's, by track."""
        with self._reading() as db:
            return dict(db.execute("SELECT track, label FROM labels"))

    def answers(self, start: int) -> Iterator[bytes]:
        """As they were given, from this row on."""
        return (b"".join(line.answer for line in lines) for lines in self.pages(start, ["lines"]))

    def pages(self, start: int, tables: list[str]) -> Iterator[list[LineRow]]:
        """Up to the row that is the latest at this call, however late they are read."""
        with self._reading() as db:
            (last,) = db.execute("SELECT max(row) FROM lines").fetchone()
        return self._pages(start, last, tables)

    def _pages(self, start: int, last: int | None, tables: list[str]) -> Iterator[list[LineRow]]:
        parts = (f"SELECT * FROM {table} WHERE row BETWEEN :start AND :last" for table in tables)
        query = f"{' UNION '.join(parts)} ORDER BY row LIMIT {LINES_PER_QUERY}"
        while True:
            with self._reading() as db:
                lines = [LineRow(*row) for row in db.execute(query, {"start": start, "last": last})]
            if not lines:
                return
            yield lines
            start = lines[-1].row + 1

    def amplitudes(self, line: LineRow) -> Array:
        return np.frombuffer(line.profile or b"", np.float32).reshape(self.geometry.shape)

    def _reading(self) -> closing[sqlite3.Connection]:
        address = (self.folder / DATABASE).resolve().as_uri()
        return closing(sqlite3.connect(f"{address}?mode=ro", uri=True))


def _track(db: sqlite3.Connection, track: int) -> LiveTrack | None:
    found = db.execute("SELECT record FROM tracks WHERE id = ?", (track,)).fetchall()
    return unpacked(found[0][0]) if found else None


def _lines_of(db: sqlite3.Connection, track: int, count: int) -> list[LineRow]:
    query = "SELECT * FROM {} WHERE track = ? AND profile NOT NULL ORDER BY row DESC LIMIT ?"
    found = {
        row[0]: LineRow(*row)
        for table in ("examples", "lines")
        for row in db.execute(query.format(table), (track, count))
    }
    return [found[row] for row in sorted(found)[-count:]]

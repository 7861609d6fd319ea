"""Writes the log: one SQLite file, which keeps within its cap by dropping its oldest lines."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.watch.drift import Pass
from rangeguard.watch.tracks import LiveTrack

DATABASE, MODELS = "log.sqlite", "log.models"
FORMAT = 1
LEAST_CAP_MB = 32
PAGE_BYTES = 4096
# Shares of the cap. The rest is room for the write-ahead file.
DATABASE_SHARE = 0.7
EXAMPLES_SHARE = 0.1
EVENTS_SHARE = 0.02
WRITE_AHEAD_SHARE = 1 / 16
EVENT_BYTES = 512
# Few, so that dropping them delays no answer for long.
LINES_DROPPED_AT_ONCE = 128
CHECKPOINT_SECONDS = 0.25
PROFILES_PER_TRACK = 50
MOST_ANSWERED_TRACKS = 500

_LINE_COLUMNS = """(
    row INTEGER PRIMARY KEY, track INTEGER, aspect_deg REAL, elevation_deg REAL, coherent INTEGER,
    profile BLOB, answer BLOB NOT NULL
)"""
_SCHEMA = f"""
BEGIN;
CREATE TABLE lines {_LINE_COLUMNS};
CREATE INDEX lines_by_track ON lines (track);
-- Copies of the latest lines of each track that the operator labelled, which outlast the others.
CREATE TABLE examples {_LINE_COLUMNS};
CREATE INDEX examples_by_track ON examples (track);
CREATE TABLE labels (number INTEGER PRIMARY KEY, track INTEGER UNIQUE, label TEXT, bytes INTEGER);
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY, last_row INTEGER, ended INTEGER, record BLOB, model TEXT, state BLOB
);
CREATE TABLE events (number INTEGER PRIMARY KEY, event BLOB);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class LineRow(NamedTuple):
    row: int
    track: int | None
    aspect_deg: float | None
    elevation_deg: float | None
    coherent: bool | None
    """How its burst was integrated; None if it came as a profile."""
    profile: bytes | None
    """The amplitudes that were judged, as float32."""
    answer: bytes


class TrackRow(NamedTuple):
    id: int
    last_row: int
    ended: bool
    record: bytes
    model: str
    state: bytes | None
    """The running test's state under that model, as float64."""


def packed(track: LiveTrack) -> bytes:
    return orjson.dumps(track)


def unpacked(record: bytes) -> LiveTrack:
    """What it had told the alarms is left out, since they start afresh."""
    return LiveTrack(**orjson.loads(record) | {"drift": Pass()})


class Log:
    """The one writer of a folder's log. What `write` returns from survives a kill."""

    def __init__(self, folder: Path, cap_mb: int) -> None:
        if cap_mb < LEAST_CAP_MB:
            raise RangeguardError(f"--log-size must be at least {LEAST_CAP_MB} MB, not {cap_mb}")
        self.folder, self.cap = folder, cap_mb * 10**6
        self._closing = threading.Event()
        # Only for this user, since profiles and models show what the radar has seen.
        (folder / MODELS).mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / DATABASE).touch(0o600)
        with ExitStack() as stack:
            try:
                self._lock(stack)
                self._db = stack.enter_context(closing(sqlite3.connect(folder / DATABASE)))
                self._prepare()
            except sqlite3.Error as error:
                raise RangeguardError(
                    f"{folder / DATABASE}: cannot be opened ({error}); choose another --log"
                ) from error
            self._connections = stack.pop_all()
        self._checkpointer = threading.Thread(target=self._checkpoint, daemon=True)
        self._checkpointer.start()

    def close(self) -> None:
        self._closing.set()
        self._checkpointer.join()
        self._connections.close()

    def write(
        self,
        lines: Sequence[LineRow] = (),
        tracks: Iterable[TrackRow] = (),
        events: Sequence[Mapping[str, Any]] = (),
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        """All of it, or none and an error."""
        with self._transaction() as db:
            self._make_room(sum(len(line.answer) + len(line.profile or b"") for line in lines))
            db.executemany("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)", lines)
            db.executemany("REPLACE INTO tracks VALUES (?, ?, ?, ?, ?, ?)", tracks)
            for name, value in (facts or {}).items():
                db.execute("REPLACE INTO facts VALUES (?, ?)", (name, orjson.dumps(value)))
            self._add_events(events)

    def set_label(self, track: int, label: str, event: Mapping[str, Any]) -> None:
        """Record the operator's label, or with an empty one take it back."""
        with self._transaction() as db:
            db.execute("DELETE FROM labels WHERE track = ?", (track,))
            if label:
                self._keep_examples(track, label)
            db.execute("DELETE FROM examples WHERE track = ? AND ? = ''", (track, label))
            self._add_events([event])
            self._make_room(0)

    def labels(self) -> dict[int, str]:
        """The operator's labels by track, oldest first."""
        return dict(self._db.execute("SELECT track, label FROM labels ORDER BY number"))

    def fact(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return found and orjson.loads(found[0])

    def next_row(self) -> int:
        """Past every row that the log knows of, since a track's first row is its id."""
        lasts = "SELECT max(row) AS last FROM lines UNION SELECT max(last_row) FROM tracks"
        return self._number(f"SELECT coalesce(max(last) + 1, 0) FROM ({lasts})")

    def live_tracks(self) -> list[TrackRow]:
        rows = self._db.execute("SELECT * FROM tracks WHERE NOT ended ORDER BY last_row")
        return [TrackRow(*row) for row in rows]

    @property
    def size(self) -> int:
        """Bytes on the disk."""
        return sum(path.stat().st_size for path in self.folder.glob(f"{DATABASE}*"))

    def _lock(self, stack: ExitStack) -> None:
        lock = stack.enter_context(closing(sqlite3.connect(self.folder / "log.lock", timeout=0)))
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise RangeguardError(
                f"{self.folder}: another service is writing this log; stop it, or choose "
                "another --log"
            ) from error

    def _prepare(self) -> None:
        is_new = not self._number("SELECT count(*) FROM sqlite_master")
        if not is_new and self._number("PRAGMA user_version") != FORMAT:
            raise sqlite3.DatabaseError("it is not a log of this release")
        write_ahead = int(WRITE_AHEAD_SHARE * self.cap)
        # NORMAL waits for the disk only at checkpoints. A power cut may then lose the latest
        # lines, but cannot damage the file.
        self._db.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA secure_delete = OFF;
            PRAGMA wal_autocheckpoint = {write_ahead // PAGE_BYTES};
            PRAGMA journal_size_limit = {2 * write_ahead};
        """)
        if is_new:
            self._db.executescript(_SCHEMA)
        if self._number("PRAGMA page_count") * PAGE_BYTES > (1 - 2 * WRITE_AHEAD_SHARE) * self.cap:
            raise RangeguardError(
                f"{self.folder}: holds {self.size / 1e6:,.0f} MB, too much for this --log-size; "
                "raise that, or choose another --log"
            )
        # From here on, waiting for another program's lock would hold up the decisions.
        self._db.execute("PRAGMA busy_timeout = 20")

    def _checkpoint(self) -> None:
        """Do the waiting for the disk here, so that the writer's checkpoints find little left."""
        with closing(sqlite3.connect(self.folder / DATABASE)) as db:
            while not self._closing.wait(CHECKPOINT_SECONDS):
                # The writer meets the same fault, and reports it.
                with suppress(sqlite3.Error):
                    db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db:
                yield self._db
        except sqlite3.Error as error:
            raise RangeguardError(
                f"the log cannot be written ({error}); free some space on its disk"
            ) from error

    def _add_events(self, events: Sequence[Mapping[str, Any]]) -> None:
        for event in events:
            self._db.execute("INSERT INTO events (event) VALUES (?)", (orjson.dumps(event),))
            most = int(EVENTS_SHARE * self.cap / EVENT_BYTES)
            self._db.execute("DELETE FROM events WHERE number <= last_insert_rowid() - ?", (most,))

    def _keep_examples(self, track: int, label: str) -> None:
        db, values = self._db, {"track": track, "label": label, "count": PROFILES_PER_TRACK}
        db.execute(
            """INSERT OR IGNORE INTO examples SELECT * FROM lines
            WHERE track = :track AND profile NOT NULL ORDER BY row DESC LIMIT :count""",
            values,
        )
        db.execute(
            """INSERT INTO labels (track, label, bytes) SELECT :track, :label,
            total(length(profile) + length(answer)) FROM examples WHERE track = :track""",
            values,
        )
        while (
            self._number("SELECT total(bytes) FROM labels") > EXAMPLES_SHARE * self.cap
            or self._number("SELECT count(*) FROM labels") > MOST_ANSWERED_TRACKS
        ):
            oldest = self._number("SELECT track FROM labels ORDER BY number LIMIT 1")
            for table in ("labels", "examples"):
                db.execute(f"DELETE FROM {table} WHERE track = ?", (oldest,))

    def _make_room(self, needed: int) -> None:
        while self._used_bytes() + needed > DATABASE_SHARE * self.cap:
            # The newest line stays, so that the rows go on counting after a restart.
            first, last = (self._number(f"SELECT {end}(row) FROM lines") for end in ("min", "max"))
            if first == last:
                return
            kept = {"kept": min(first + LINES_DROPPED_AT_ONCE, last)}
            self._db.execute("DELETE FROM lines WHERE row < :kept", kept)
            self._db.execute(
                """DELETE FROM tracks WHERE id < :kept AND last_row < :kept
                AND id NOT IN (SELECT track FROM labels)""",
                kept,
            )

    def _used_bytes(self) -> int:
        pages = self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")
        return pages * PAGE_BYTES

    def _number(self, query: str) -> int:
        number: int = self._db.execute(query).fetchone()[0]
        return number

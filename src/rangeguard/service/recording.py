"""The log's profiles and labels as a stream's recording, which `read` and `watch` both take."""

from collections.abc import Iterator
from typing import Any

import orjson

from rangeguard.core.profiles import ANGLE_COLUMNS
from rangeguard.service.history import History
from rangeguard.service.log import LineRow
from rangeguard.watch.lines import ANSWER_KEYS
from rangeguard.watch.tracks import LiveTrack

Record = dict[str, Any]

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


def recorded(history: History, start: int) -> Iterator[bytes]:
    """From this row on, in amplitudes. The operator's label outranks a transponder's."""
    return map(_Recording(history).page, history.pages(start, ["examples", "lines"]))


class _Recording:
    def __init__(self, history: History) -> None:
        self._history, self._labels = history, history.labels()
        # By name. A track is as it was first read, so that it has one label throughout.
        self._open: dict[str, LiveTrack] = {}

    def page(self, lines: list[LineRow]) -> bytes:
        ids = list({line.track for line in lines if line.track is not None})
        tracks: dict[int | None, LiveTrack] = {each.id: each for each in self._history.tracks(ids)}
        records = (each for line in lines for each in self._of(line, tracks.get(line.track)))
        return b"".join(orjson.dumps(record, option=_OPTIONS) for record in records)

    def _of(self, line: LineRow, track: LiveTrack | None) -> Iterator[Record]:
        if line.profile:
            answer = orjson.loads(line.answer)
            label = answer.get("given_label")
            if track:
                if self._open.get(str(track.name), track).id != track.id:
                    yield self._end(track)
                first = self._open.setdefault(str(track.name), track)
                label = self._labels.get(track.id, first.given_label)
            yield self._record(line, answer, label)
        if track and track.ended and track.last_row == line.row and str(track.name) in self._open:
            yield self._end(track)

    def _record(self, line: LineRow, answer: Record, label: object) -> Record:
        known = {name: getattr(line, name) for name in ANGLE_COLUMNS}
        geometry = self._history.geometry
        known |= {"label": label or None, "cell_m": geometry.cell_m, "channels": geometry.channels}
        return (
            {key: value for key, value in answer.items() if key not in ANSWER_KEYS}
            | {key: value for key, value in known.items() if value is not None}
            | {"profile": self._history.amplitudes(line)}
        )

    def _end(self, track: LiveTrack) -> Record:
        del self._open[str(track.name)]
        return {"track": track.name, "end": True}

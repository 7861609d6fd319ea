"""When a stream's tracks begin and end. Their verdicts are for `tracking` to give."""

import math
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Literal

from rangeguard.core.decisions import NOVEL
from rangeguard.core.errors import RangeguardError
from rangeguard.watch.drift import Pass
from rangeguard.watch.lines import Line

MAX_TRACKS = 100_000
TIMEOUT_SECONDS = 60.0
# Of a track's own fields, only a few short ones are remembered, so that memory stays bounded.
MOST_EXTRAS, EXTRA_CHARACTERS = 6, 64
_REMEMBERED = [
    f"track_{key}" for key in ("reason", "label", "confidence", "category", "length", "error")
]

Ending = Literal["message", "timeout", "capacity"]


@dataclass(slots=True, eq=False)
class LiveTrack:
    """One life of a track's name."""

    id: int
    """The row of its first line."""
    name: str | int | float
    started: float
    seen: float
    last_row: int
    sent: float | None = None
    """The latest time by the sender's clock."""
    given_label: str = ""
    extra: dict[str, Any] = field(default_factory=dict)
    verdict: dict[str, Any] = field(default_factory=dict)
    """Some `track_` keys of its latest answer."""
    ended: Ending | None = None
    drift: Pass = field(default_factory=Pass)

    def take(self, verdict: dict[str, Any]) -> dict[str, Any]:
        """The verdict as it stands. A rejection outlasts its model, until another knows better."""
        if self._is_rejected and verdict.get("track_decision") != "known":
            verdict |= {"track_decision": "unknown", "track_reason": NOVEL}
        self.verdict = {key: verdict[key] for key in _REMEMBERED if key in verdict}
        return verdict

    def lose_evidence(self) -> None:
        """What one model has seen proves nothing to another."""
        self.verdict, self.drift = self.verdict if self._is_rejected else {}, Pass()

    @property
    def _is_rejected(self) -> bool:
        return self.verdict.get("track_reason") == NOVEL


class LiveTracks:
    """`by_name` holds them in order of their latest line."""

    def __init__(self, timeout: float) -> None:
        if not timeout >= 0:
            raise RangeguardError(f"--track-timeout must be 0 or more seconds, not {timeout:g}")
        self.timeout = timeout or math.inf
        self.by_name: OrderedDict[str, LiveTrack] = OrderedDict()
        self._ended: list[LiveTrack] = []

    def follow(self, line: Line, row: int, now: float) -> LiveTrack | None:
        """The track of this line, begun if need be."""
        if line.track is None:
            return None
        track = self.by_name.get(str(line.track))
        if track and self._is_stale(track, line.time):
            self.end(track, "timeout")
        if track is None or track.ended:
            if line.ends and line.is_note:
                return None
            if len(self.by_name) >= MAX_TRACKS:
                self.end(self._oldest, "capacity")
            track = self.by_name[str(line.track)] = LiveTrack(row, line.track, now, now, row)
        self.by_name.move_to_end(str(line.track))
        track.seen, track.last_row = now, row
        track.sent = track.sent if line.time is None else line.time
        track.given_label = line.label or track.given_label
        for key, value in line.extra.items():
            has_room = key in track.extra or len(track.extra) < MOST_EXTRAS
            if has_room and _is_short(key) and _is_short(value):
                track.extra[key] = value
        return track

    def resume(self, track: LiveTrack) -> None:
        """Take a track of an earlier run, oldest first. A later one of its name has ended it."""
        if earlier := self.by_name.get(str(track.name)):
            self.end(earlier, "timeout")
        self.by_name[str(track.name)] = track

    def end(self, track: LiveTrack, cause: Ending) -> None:
        del self.by_name[str(track.name)]
        track.ended = cause
        self._ended.append(track)

    def expire(self, now: float) -> None:
        while self.by_name and now - self._oldest.seen > self.timeout:
            self.end(self._oldest, "timeout")

    def take_ended(self) -> list[LiveTrack]:
        ended, self._ended = self._ended, []
        return ended

    @property
    def _oldest(self) -> LiveTrack:
        return next(iter(self.by_name.values()))

    def _is_stale(self, track: LiveTrack, sent: float | None) -> bool:
        """By the sender's clock, so that a recording's tracks end as they did when it was made."""
        return sent is not None and track.sent is not None and abs(sent - track.sent) > self.timeout


def _is_short(value: object) -> bool:
    is_short_text = isinstance(value, str) and len(value) <= EXTRA_CHARACTERS
    return is_short_text or isinstance(value, int | float)

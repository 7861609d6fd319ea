"""The table of live tracks, kept in order so that reading its top costs the same at any size."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

from rangeguard.core.decisions import NOVEL
from rangeguard.watch.tracks import LiveTrack

UNDECIDED = "undecided"
_GROUPS = {NOVEL: NOVEL, "": "known"}


class Board:
    def __init__(self) -> None:
        self._groups: dict[str, dict[int, LiveTrack]] = {NOVEL: {}, UNDECIDED: {}, "known": {}}

    def update(self, tracks: Iterable[LiveTrack]) -> None:
        for track in tracks:
            own = self._groups[_GROUPS.get(_reason(track), UNDECIDED)]
            if track.ended or track.id not in own:
                for group in self._groups.values():
                    group.pop(track.id, None)
                if not track.ended:
                    own[track.id] = track

    def find(self, track_id: int) -> LiveTrack | None:
        return next((each[track_id] for each in self._groups.values() if track_id in each), None)

    def top(self, count: int) -> list[LiveTrack]:
        latest_first = (reversed(group.values()) for group in self._groups.values())
        return list(islice(chain.from_iterable(latest_first), count))

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(group) for name, group in self._groups.items()}


def summary(track: LiveTrack, labels: Mapping[int, str]) -> dict[str, Any]:
    """As `schemas.Track`, with the operator's labels."""
    verdict = track.verdict
    return {
        "id": track.id,
        "track": str(track.name),
        "reason": _reason(track),
        "label": verdict.get("track_label", ""),
        "confidence": verdict.get("track_confidence"),
        "category": verdict.get("track_category", ""),
        "length": verdict.get("track_length", 0),
        "error": verdict.get("track_error", ""),
        "started": track.started,
        "seen": track.seen,
        "ended": track.ended,
        "given_label": track.given_label,
        "operator_label": labels.get(track.id, ""),
        "extra": track.extra,
    }


def _reason(track: LiveTrack) -> str:
    return str(track.verdict.get("track_reason", UNDECIDED))

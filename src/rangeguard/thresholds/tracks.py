"""Gathers the scores of profiles into one per track."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles


@dataclass(slots=True)
class TrackScore:
    """The running total of one track. Bad profiles are no evidence, so they are left out."""

    total: float = 0.0
    length: int = 0
    votes: Counter[str] = field(default_factory=Counter)

    def add(self, novelty: float, label: str) -> None:
        if novelty < np.inf:
            self.total += novelty
            self.length += 1
            self.votes[label] += 1

    @property
    def novelty(self) -> float:
        return self.total / self.length if self.length else np.inf

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__, default="")


def add_to_tracks(tracks: dict[str, TrackScore], names: Array, decisions: Decisions) -> None:
    rows = zip(names.tolist(), decisions.novelty.tolist(), decisions.label.tolist(), strict=True)
    for name, novelty, label in rows:
        if name not in tracks:
            tracks[name] = TrackScore()
        tracks[name].add(novelty, label)


def require_tracks(data: Profiles) -> Array:
    if data.tracks is None:
        raise RangeguardError(
            f"{data.source}: has no tracks; add a `tracks` column or variable, or decide by profile"
        )
    return data.tracks

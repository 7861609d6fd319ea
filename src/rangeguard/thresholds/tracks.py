"""Gathers the scores of profiles into one per track."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.thresholds.calibration import Calibration
from rangeguard.thresholds.track_means import TrackMeans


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


class Tracks:
    """Gathers decisions on profiles, a batch at a time, and then decides on each whole track."""

    def __init__(self) -> None:
        self._scores: dict[str, TrackScore] = {}
        self._labels: dict[str, str] = {}

    def add(self, data: Profiles, decisions: Decisions) -> "Tracks":
        """Take the decisions on the rows of `data`. Refuses a track that has two labels."""
        names = require_tracks(data)
        if data.labels is not None:
            pairs = zip(names.tolist(), data.labels.tolist(), strict=True)
            for row, (name, label) in enumerate(pairs, data.first_row):
                if self._labels.setdefault(name, label) != label:
                    raise RangeguardError(
                        f"{data.source}: row {row} (from 0) gives track {name!r} a second "
                        "label; a track must be one target, so give each its own name"
                    )
        add_to_tracks(self._scores, names, decisions)
        return self

    @property
    def novelty(self) -> Array:
        """Of each track, in order of first appearance."""
        return np.array([track.novelty for track in self._scores.values()])

    def decide(self, calibration: Calibration, false_alarm: float) -> Decisions:
        lengths = np.array([max(track.length, 1) for track in self._scores.values()])
        p_value = TrackMeans(calibration).p_values(self.novelty, lengths, false_alarm)
        label = np.array([track.label for track in self._scores.values()])
        names = np.array(list(self._scores))
        return Decisions(self.novelty, p_value, p_value <= false_alarm, label, names)

"""Gathers the decisions on profiles into one per track."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from rangeguard.calibration.conformal import Calibration
from rangeguard.core.decisions import JUDGED, NO_TARGET, SET_ASIDE, TOO_FAINT, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.tracking.persistence import Persistence, normal_scores

# How much a window counts, by its place in SET_ASIDE. In a faint one a stranger looks almost like
# a known target, so at full weight it would water down the windows that could be judged.
WEIGHTS = tuple({JUDGED: 1.0, TOO_FAINT: 0.25}.get(code, 0.0) for code in range(len(SET_ASIDE)))
# A few windows of noise pass for a target, and a long track would meet one in the end. So a known
# track needs one judged window for every four that are empty or too faint.
_SUPPORT = np.zeros(len(SET_ASIDE), np.float32)
_SUPPORT[[JUDGED, NO_TARGET, TOO_FAINT]] = 4 + 2**-16, -1, -1
# A known target keeps naming its own type, and a stranger wanders. On the measured vehicles, more
# weight ranks tracks a little better, but noise makes known ones wander too, past the rate.
DISAGREEMENT_WEIGHT = 0.3

# An array, or a graph's value in the export.
Table = TypeVar("Table", bound=Any)


def track_set_aside(counts: Table) -> Any:
    """From each track's count of windows by `SET_ASIDE`: 0 if it can be known, else why not."""
    is_unsupported = (counts * _SUPPORT).sum(-1) <= 0.0
    return (counts[:, 1:].argmax(-1) + 1) * is_unsupported.astype(np.int64)


@dataclass(slots=True)
class Track:
    """What the windows of one track have shown so far."""

    counts: list[int] = field(default_factory=lambda: [0] * len(SET_ASIDE))
    length: int = 0
    """How many windows gave evidence."""
    weight: float = 0.0
    total: float = 0.0
    votes: dict[str, float] = field(default_factory=dict)

    def add(self, evidence: float, set_aside: int, label: str) -> None:
        self.counts[set_aside] += 1
        if weight := WEIGHTS[set_aside]:
            self.length += 1
            self.weight += weight
            self.total += weight * evidence
            self.votes[label] = self.votes.get(label, 0.0) + weight

    @property
    def disagreement(self) -> float:
        """The chance that two windows, drawn with replacement, name different types."""
        return 1 - sum((votes / self.weight) ** 2 for votes in self.votes.values())

    @property
    def novelty(self) -> float:
        if not self.length:
            return np.inf
        return self.total / self.weight + DISAGREEMENT_WEIGHT * self.disagreement

    @property
    def label(self) -> str:
        """The type with most votes; of equals, the first in the library's sorted names."""
        return max(sorted(self.votes), key=self.votes.__getitem__, default="")


def windows(decisions: Decisions) -> Iterator[tuple[float, int, str]]:
    """The arguments of `Track.add` for each profile."""
    p_value = decisions.p_value
    # A benchmark's peer may have no p-values.
    evidence = np.where(np.isnan(p_value), decisions.novelty, normal_scores(p_value))
    set_aside = np.broadcast_to(decisions.set_aside, len(decisions))
    return zip(evidence.tolist(), set_aside.tolist(), decisions.label.tolist(), strict=True)


class Tracks:
    """Gathers decisions on profiles, a batch at a time, and then decides on each whole track."""

    def __init__(self) -> None:
        self._tracks: dict[str, Track] = {}
        self._identities: dict[tuple[str, str], str] = {}

    def add(self, data: Profiles, decisions: Decisions) -> Self:
        """Take the decisions on the rows of `data`. Refuses a track that holds two targets."""
        names = require_tracks(data).tolist()
        for kind, column in (("label", data.labels), ("individual", data.individuals)):
            pairs = () if column is None else zip(names, column.tolist(), strict=True)
            for row, (name, identity) in enumerate(pairs, data.first_row):
                if self._identities.setdefault((kind, name), identity) != identity:
                    raise RangeguardError(
                        f"{data.source}: row {row} (from 0) gives track {name!r} a second "
                        f"{kind}; a track must be one target, so give each its own name"
                    )
        for name, window in zip(names, windows(decisions), strict=True):
            if name not in self._tracks:
                self._tracks[name] = Track()
            self._tracks[name].add(*window)
        return self

    @property
    def novelty(self) -> Array:
        """Each track's mean evidence and disagreement, in order of first appearance."""
        return np.array([track.novelty for track in self._tracks.values()])

    def decide(self, calibration: Calibration, false_alarm: float) -> Decisions:
        persistence, tracks = Persistence.of(calibration, false_alarm), self._tracks.values()
        counts, weights = np.array([track.counts for track in tracks]), np.array(WEIGHTS)
        # Kish's count: how many windows of equal weight would give as steady a mean.
        lengths = (counts @ weights) ** 2 / np.maximum(counts @ weights**2, 1e-9)
        lengths, novelty = np.maximum(lengths, 1), self.novelty
        if calibration.closest is None:
            # A model of format 1 does not know how much is usual, so none counts.
            usual = np.array([track.disagreement for track in tracks])
        else:
            usual = _held_out_disagreement(calibration.blocks, calibration.closest) * (
                1 - 1 / lengths
            )
        p_value = persistence.p_values(novelty - DISAGREEMENT_WEIGHT * usual, lengths)
        is_novel = (p_value <= false_alarm) & np.isfinite(novelty)
        set_aside = np.where(is_novel, JUDGED, track_set_aside(counts))
        labels, names = np.array([track.label for track in tracks]), np.array(list(self._tracks))
        unknown = is_novel | (set_aside != JUDGED)
        return Decisions(novelty, p_value, unknown, labels, names, set_aside)


def _held_out_disagreement(blocks: Array, closest: Array) -> float:
    """The chance that two different profiles of one block name different types."""
    sizes = np.unique(blocks, return_counts=True)[1]
    alike = np.unique(np.c_[blocks, closest], axis=0, return_counts=True)[1]
    pairs, agreeing = (float(counts @ (counts - 1)) for counts in (sizes, alike))
    return 1 - agreeing / pairs if pairs else 0.0


def require_tracks(data: Profiles) -> Array:
    if data.tracks is None:
        raise RangeguardError(
            f"{data.source}: has no tracks; add a `tracks` column or variable, or decide by profile"
        )
    return data.tracks

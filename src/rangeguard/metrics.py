"""How well a rejector does on labelled data. Unknown is the positive class throughout."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.rejector import Rejector
from rangeguard.thresholds.calibration import rate_interval
from rangeguard.thresholds.holdout import hold_out

CURVE_POINTS = 101


@dataclass(frozen=True)
class TypeResult:
    label: str
    known: bool
    count: int
    rejected: float
    right_type: float | None
    """For a known type, the share of its accepted profiles that got its name."""
    auc: float | None
    """For an unknown type, its AUC against all known profiles."""


@dataclass(frozen=True)
class Evaluation:
    """Rates lie in [0, 1], and are None where the data has no profiles to measure them on."""

    count: int
    asked_false_alarms: float
    false_alarms: float | None
    false_alarms_interval: tuple[float, float] | None
    unknowns_caught: float | None
    auc: float | None
    right_type: float | None
    """The share of accepted known profiles that got the right type."""
    oscr: float | None
    """The area under `oscr_curve`."""
    oscr_curve: list[tuple[float, float]]
    """(unknowns accepted, known profiles accepted with the right type) as the threshold rises."""
    per_type: list[TypeResult]


def evaluate(rejector: Rejector, data: Profiles, by_track: bool = False) -> Evaluation:
    """Measure a rejector on labelled profiles; a label outside the library is unknown."""
    data = rejector.respelled(data)
    if data.labels is None:
        raise RangeguardError(f"{data.source}: has no labels; name them with --labels, or `score`")
    if not rejector.types:
        raise RangeguardError(
            "the model's library had no labels, so known and unknown cannot be told apart here; "
            "fit it on labelled data, or `score`"
        )
    decisions = rejector.decide(data, by_track=by_track)
    labels = _track_labels(data, data.labels) if by_track else data.labels
    novelty, rejected = decisions.novelty, decisions.unknown
    is_unknown, is_right = ~np.isin(labels, rejector.types), decisions.label == labels
    known = ~is_unknown
    blocks = hold_out(data[known]).blocks if known.any() and not by_track else None
    both = known.any() and is_unknown.any()

    def of_type(label: str) -> TypeResult:
        rows, in_library = labels == label, label in rejector.types
        return TypeResult(
            label,
            in_library,
            int(rows.sum()),
            float(rejected[rows].mean()),
            _share(is_right[rows & ~rejected]) if in_library else None,
            auc(novelty[known | rows], rows[known | rows]) if both and not in_library else None,
        )

    return Evaluation(
        count=len(labels),
        asked_false_alarms=rejector.false_alarm,
        false_alarms=_share(rejected[known]),
        false_alarms_interval=rate_interval(rejected[known], blocks) if known.any() else None,
        unknowns_caught=_share(rejected[is_unknown]),
        auc=auc(novelty, is_unknown) if both else None,
        right_type=_share(is_right[known & ~rejected]),
        oscr=oscr(novelty, is_unknown, is_right) if both else None,
        oscr_curve=oscr_curve(novelty, is_unknown, is_right) if both else [],
        per_type=sorted(map(of_type, np.unique(labels).tolist()), key=lambda t: not t.known),
    )


def auc(novelty: Array, is_unknown: Array) -> float:
    """The chance that an unknown profile scores above a known one; ties count half."""
    return float(_share_above(novelty[is_unknown], novelty[~is_unknown]).mean())


def roc(novelty: Array, is_unknown: Array) -> tuple[Array, Array]:
    """The shares of false alarms and of unknowns caught, from 0 to 1 as the threshold falls."""
    _, rank = np.unique(-novelty, return_inverse=True)
    false_alarms, caught = (
        np.r_[0, np.bincount(rank, rows).cumsum()] / rows.sum()
        for rows in (~is_unknown, is_unknown)
    )
    return false_alarms, caught


def oscr(novelty: Array, is_unknown: Array, is_right: Array) -> float:
    """The area under the open-set classification rate curve: AUC with wrong types as errors."""
    above = _share_above(novelty[is_unknown], novelty[~is_unknown])
    return float((above * is_right[~is_unknown]).mean())


def oscr_curve(novelty: Array, is_unknown: Array, is_right: Array) -> list[tuple[float, float]]:
    unknown = np.r_[np.sort(novelty[is_unknown]), np.inf]
    accepted = np.unique(np.linspace(0, len(unknown) - 1, CURVE_POINTS).round().astype(int))
    right = np.sort(novelty[is_right & ~is_unknown]).searchsorted(unknown[accepted])
    points = zip(accepted / is_unknown.sum(), right / (~is_unknown).sum(), strict=True)
    return [(float(x), float(y)) for x, y in points]


def _share_above(scores: Array, references: Array) -> Array:
    ranked = np.sort(scores)
    below = (ranked.searchsorted(references, "left") + ranked.searchsorted(references, "right")) / 2
    return np.asarray(1 - below / len(ranked))


def _share(events: Array) -> float | None:
    return float(events.mean()) if len(events) else None


def _track_labels(data: Profiles, labels: Array) -> Array:
    assert data.tracks is not None
    _, first, track = np.unique(data.tracks, return_index=True, return_inverse=True)
    for row in np.flatnonzero(labels != labels[first][track]):
        raise RangeguardError(
            f"{data.source}: row {row} (from 0) gives track {str(data.tracks[row])!r} a second "
            "label; a track must be one target"
        )
    return np.asarray(labels[np.sort(first)])

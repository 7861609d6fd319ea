"""How well a rejector does on labelled data. Unknown is the positive class throughout."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rangeguard.calibration.conformal import rate_interval
from rangeguard.core import ranking
from rangeguard.core.decisions import NOVEL, SET_ASIDE, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.rejector import Rejector
from rangeguard.signal.geometry import Geometry
from rangeguard.validation.blocks import hold_out

CURVE_POINTS = 101
REASONS = (NOVEL, *SET_ASIDE[1:])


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
    reasons: dict[str, int]
    """How many were rejected for each reason that occurs."""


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
    expected_catch: float | None
    """What the library's self-test led one to expect of `unknowns_caught`."""
    reasons: dict[str, dict[str, int]]
    """For each reason, how many "known" and "unknown" targets it rejected. All count above."""


def evaluate(
    rejector: Rejector,
    data: Profiles,
    by_track: bool = False,
    *,
    allow_bad: bool = False,
    aspect_error: float | None = None,
) -> Evaluation:
    """Measure a rejector on labelled profiles; a label outside the library is unknown.

    The other arguments are those of `Rejector.decide`.
    """
    data = rejector.respelled(data)
    if data.labels is None:
        raise RangeguardError(f"{data.source}: has no labels; name them with --labels, or `score`")
    if not rejector.types:
        raise RangeguardError(
            "the model's library had no labels, so known and unknown cannot be told apart here; "
            "fit it on labelled data, or `score`"
        )
    decisions = rejector.decide(
        data, by_track=by_track, allow_bad=allow_bad, aspect_error=aspect_error
    )
    return measure(as_applied(rejector, data, aspect_error), data, decisions)


def as_applied(rejector: Rejector, data: Profiles, aspect_error: float | None = None) -> Rejector:
    """The rejector with the model and threshold that `decide` uses on this data."""
    return rejector.for_field(**vars(Geometry.of(data, aspect_error)))


def measure(rejector: Rejector, data: Profiles, decisions: Decisions) -> Evaluation:
    """`evaluate` for decisions already made, on data whose labels are spelt as the library's."""
    labels, reasons = true_labels(data, decisions), decisions.reason
    novelty, rejected = decisions.novelty, decisions.unknown
    is_unknown, is_right = ~np.isin(labels, rejector.types), decisions.label == labels
    known = ~is_unknown
    blocks = blocks_of(data[known]) if known.any() and decisions.tracks is None else None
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
            dict(Counter(reasons[rows & rejected].tolist())),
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
        expected_catch=rejector.expected_catch,
        reasons={
            reason: {
                "known": int(np.sum(reasons[known] == reason)),
                "unknown": int(np.sum(reasons[is_unknown] == reason)),
            }
            for reason in REASONS
        },
    )


def true_labels(data: Profiles, decisions: Decisions) -> Array:
    """The label of each decision's profile or track."""
    labels = data.columns["labels"]
    if decisions.tracks is None:
        return labels
    names, firsts = np.unique(data.columns["tracks"], return_index=True)
    return np.asarray(labels[firsts[names.searchsorted(decisions.tracks)]])


def blocks_of(data: Profiles) -> Array:
    """A number for each row, shared by rows that are too alike to be separate evidence."""
    blocks = np.arange(len(data)) + len(data)
    if len(good := np.delete(np.arange(len(data)), list(data.bad_rows()))):
        blocks[good] = hold_out(data if len(good) == len(data) else data[good]).blocks
    return blocks


def auc(novelty: Array, is_unknown: Array) -> float:
    """The chance that an unknown profile scores above a known one; ties count half."""
    return ranking.auc(novelty[is_unknown], novelty[~is_unknown])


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
    above = ranking.share_above(novelty[is_unknown], novelty[~is_unknown])
    return float((above * is_right[~is_unknown]).mean())


def oscr_curve(novelty: Array, is_unknown: Array, is_right: Array) -> list[tuple[float, float]]:
    unknown = np.r_[np.sort(novelty[is_unknown]), np.inf]
    accepted = np.unique(np.linspace(0, len(unknown) - 1, CURVE_POINTS).round().astype(int))
    right = np.sort(novelty[is_right & ~is_unknown]).searchsorted(unknown[accepted])
    points = zip(accepted / is_unknown.sum(), right / (~is_unknown).sum(), strict=True)
    return [(float(x), float(y)) for x, y in points]


def _share(events: Array) -> float | None:
    return float(events.mean()) if len(events) else None

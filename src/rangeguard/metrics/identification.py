"""Whether the confidences, short lists and categories came true."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.decisions import are_candidates
from rangeguard.core.intervals import Rate
from rangeguard.core.profiles import Array
from rangeguard.metrics.trials import Trials
from rangeguard.model.record import Model

CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)


@dataclass(frozen=True)
class ConfidenceBand:
    """The accepted known targets whose confidence lay between two limits."""

    limits: tuple[float, float]
    claimed: float
    """Their mean confidence."""
    right_type: Rate


@dataclass(frozen=True)
class CategoryResult:
    """The shares right among those that were given this category."""

    name: str
    known: Rate | None
    """Of accepted known targets."""
    unknown: Rate | None
    """Of unknown targets, accepted or not, whose true category the data give."""


@dataclass(frozen=True)
class Identification:
    confidence: list[ConfidenceBand]
    asked_coverage: float
    list_sizes: dict[int, int]
    """How many judged known targets had a short list of each length."""
    mean_list_size: float | None
    categories: list[CategoryResult]


def identification(
    model: Model, trials: Trials, coverage: float
) -> tuple[Identification, dict[str, Rate | None]]:
    """With the rates that join the evaluation's own."""
    is_listed, sizes = _short_lists(trials)
    # A target that could not be judged was promised no list.
    is_promised = trials.is_typed & trials.is_judged
    lengths, counts = np.unique(sizes[is_promised], return_counts=True)

    given = trials.decisions.category
    of_types = np.append(model.categories, "")[np.append(model.calibrator.naming.categories, -1)]
    true = np.where(trials.is_known, of_types[trials.true_types], trials.categories)
    is_right, is_tried = given == true, (given != "") & (true != "")
    cells = np.broadcast_to(model.categories.searchsorted(given), len(true))
    known, unknown = (
        trials.rates(is_right, is_tried & side, cells)
        for side in (trials.is_declared, trials.is_stranger)
    )
    found = Identification(
        confidence=_bands(trials),
        asked_coverage=coverage,
        list_sizes=dict(zip(lengths.tolist(), counts.tolist(), strict=True)),
        mean_list_size=float(sizes[is_promised].mean()) if is_promised.any() else None,
        categories=[
            CategoryResult(str(model.categories[cell]), known.get(cell), unknown.get(cell))
            for cell in sorted(known | unknown)
        ],
    )
    return found, {
        "listed": trials.rate(is_listed, is_promised),
        "right_category": trials.rate(is_right, trials.is_declared & (true != "")),
    }


def _bands(trials: Trials) -> list[ConfidenceBand]:
    confidence, among = trials.decisions.confidence, trials.is_declared
    cells = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    return [
        ConfidenceBand(
            (CONFIDENCE_EDGES[cell], CONFIDENCE_EDGES[cell + 1]),
            float(confidence[among & (cells == cell)].mean(dtype=float)),
            right,
        )
        for cell, right in trials.rates(trials.is_right, among, cells).items()
    ]


def _short_lists(trials: Trials) -> tuple[Array, Array]:
    """Whether each of `candidates` holds the true type, and its length, without (n, types)."""
    decisions, count = trials.decisions, len(trials.labels)
    chances = np.broadcast_to(decisions.chances, (count, decisions.chances.shape[1]))
    # The types off the shortlist are equally likely, so one column stands for them all.
    others = len(decisions.types) - chances.shape[1]
    of_each = np.maximum(1.0 - chances.sum(1), 0.0) / max(others, 1)
    least = np.broadcast_to(decisions.least_chance, count)
    is_candidate = are_candidates(np.c_[chances, of_each], least)
    is_true = decisions.shortlist == trials.true_types[:, None]
    is_listed = (is_candidate & np.c_[is_true, ~is_true.any(1)]).any(1)
    return is_listed, is_candidate[:, :-1].sum(1) + others * is_candidate[:, -1]

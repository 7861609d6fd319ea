"""Makes one threshold give the same false-alarm rate for every type and at every clarity.

A sparsely recorded or varied type is more novel to itself than the others are, and so is any
target in noise. Each allowance rests on held-out known targets, as far as they are certain.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.decisions import Tensor
from rangeguard.core.profiles import Array
from rangeguard.graph.dispatch import lookup
from rangeguard.validation.table import KNOWN, STRANGER, Table

# Scores are compared at this expectile: in the upper tail, yet steadier than a quantile.
EXPECTILE = 0.9
# A type is thin with under this share of a typical type's passes, and under this many in all.
THIN_SHARE, AMPLE_PASSES = 1 / 3, 40
# The share of strangers that the types which get the benefit of the doubt may let in, together.
SPARED = 0.03
# A thin type takes at least this share of the room that they leave. It brought a simulated jet of
# 20 tracks to the asked rate.
LEAST_ROOM = 0.2
CLARITY_BINS = 6


@dataclass(frozen=True, eq=False)
class Allowances:
    offsets: Array
    """For each type: what is taken off the novelty of whatever is closest to it."""
    is_thin: Array
    """For each type: whether it has too few passes to have a say in the threshold."""
    knots: Array
    """Clarities, rising. At each, novelty is multiplied by its slope and moved by its shift."""
    slopes: Array
    shifts: Array

    @classmethod
    def none(cls, is_thin: Array) -> Self:
        zero = np.zeros(1, np.float32)
        return cls(np.zeros(len(is_thin), np.float32), is_thin, zero, zero + 1, zero)

    def apply(self, novelty: Tensor, closest: Tensor, clarity: Tensor) -> Tensor:
        slope, shift = (np.interp(clarity, self.knots, each) for each in (self.slopes, self.shifts))
        return ((novelty - lookup(self.offsets, closest)) * slope + shift).astype(np.float32)


def fit_allowances(
    table: Table, is_thin: Array, gaps: Array, false_alarm: float
) -> tuple[Allowances, Array]:
    """The allowances, and each row's novelty with those that were found without its group.

    `gaps` say how much more novel each type will be than its own rows can show.
    """
    is_usable = table.is_judged & ~table.is_field
    rows = np.flatnonzero(table.as_recorded(KNOWN) & is_usable)
    lifts, doubts, moves = _lifts(table[rows], len(is_thin))
    belief = _belief(lifts, doubts, is_thin)
    offsets, own = belief * lifts, table.novelty.copy()
    own[rows] -= (table.closest == table.types)[rows] * belief[table.types[rows]] * moves

    is_counted = (table.role == KNOWN) & is_usable & ~is_thin[table.types]
    curve = _by_clarity(table[is_counted], (table.novelty - offsets[table.closest])[is_counted])
    measured = Allowances(offsets.astype(np.float32), is_thin, **curve)
    novelty = measured.apply(own, table.closest, table.clarity)

    # A thin type's few passes may have missed its hardest views.
    room = _room(table, novelty, is_thin, is_counted, false_alarm)
    offsets += is_thin * np.clip(lifts + 2 * np.sqrt(doubts), LEAST_ROOM * room, room)
    # A type that has not come to a site may never do so, and must not cost much of its catch.
    is_met = table.is_judged & table.is_field & (table.role == KNOWN)
    room = _room(table, novelty, gaps > 0, is_met, false_alarm) if is_met.any() else np.inf
    allowances = replace(measured, offsets=(offsets + gaps.clip(0, room)).astype(np.float32))
    return allowances, allowances.apply(own, table.closest, table.clarity)


def thin_types(types: Array, passes: Array) -> Array:
    """For each type number, from each library row's type and pass."""
    counts = np.bincount(types[np.unique(passes, return_index=True)[1]])
    return np.asarray(counts < min(THIN_SHARE * np.median(counts[types]), AMPLE_PASSES))


def tail_height(novelty: Array) -> float:
    return float(_expectiles(novelty, np.zeros(len(novelty), np.int64), 1)[0][0])


def _expectiles(values: Array, numbers: Array, count: int) -> tuple[Array, Array]:
    """That of each number's values, and the weight that each value has in it."""
    weights = np.ones(len(values))
    for _ in range(8):
        totals = np.bincount(numbers, weights, count) + 1e-30
        heights = np.bincount(numbers, weights * values, count) / totals
        weights = np.where(values > heights[numbers], EXPECTILE, 1 - EXPECTILE)
    return heights, weights


def _lifts(known: Table, count: int) -> tuple[Array, Array, Array]:
    """Each type's height over the usual, its jackknife variance, and its move without each row."""
    types = known.types
    _, first, groups = np.unique(known.groups, return_index=True, return_inverse=True)
    heights, weights = _expectiles(known.novelty, types, count)
    pulls = np.bincount(groups, weights * (known.novelty - heights[types]))
    others = np.bincount(types, weights, count)[types[first]] - np.bincount(groups, weights)
    moves = np.where(others > 1e-6, -pulls / np.maximum(others, 1e-6), 0)
    group_counts = np.bincount(types[first], minlength=count)
    doubts = np.bincount(types[first], moves**2, count) * (1 - 1 / group_counts.clip(1))
    lifts = np.where(group_counts > 0, heights - np.median(heights[types]), 0)
    return lifts, np.where(group_counts > 1, doubts, known.novelty.var()), moves[groups]


def _belief(lifts: Array, doubts: Array, is_thin: Array) -> Array:
    """The share to believe, were the true lifts as widely spread as the measured ones suggest."""
    spread = np.maximum(np.mean((lifts**2 - doubts)[~is_thin]), lifts**2 - 2 * doubts).clip(0)
    return np.asarray(~is_thin * spread / (spread + doubts + 1e-30))


def _room(table: Table, novelty: Array, is_doubted: Array, known: Array, rate: float) -> float:
    """The largest offset of the doubted types that lets in only the spared share of strangers."""
    is_stranger = table.as_recorded(STRANGER) & (table.is_field >= table.is_field[known].any())
    if not is_stranger.any():
        return 0.0
    margins = novelty[is_stranger] - np.quantile(novelty[known & np.isinf(table.snr_db)], 1 - rate)
    caught = np.sort(margins[is_doubted[table.closest[is_stranger]] & (margins > 0)])
    # Other strangers than these will come, so it never passes the typical one.
    return float(min([max(np.median(margins), 0), *caught[int(SPARED * len(margins)) :][:1]]))


def _by_clarity(known: Table, novelty: Array) -> dict[str, Array]:
    """What brings the mean and the upper tail of noisy known targets to those of clean ones."""
    is_clean = np.isinf(known.snr_db)
    start = np.median(known.clarity[is_clean])
    noisy = np.flatnonzero(~is_clean & (known.clarity < start))
    bins = np.array_split(noisy[np.argsort(known.clarity[noisy])], CLARITY_BINS)
    bins = [rows for rows in bins if len(rows) >= 10]
    knots = np.array([*(np.median(known.clarity[rows]) for rows in bins), start])
    bins.append(np.flatnonzero(is_clean))
    numbers = np.repeat(np.arange(len(bins)), [len(rows) for rows in bins])
    values = novelty[np.concatenate(bins)]
    heights = _expectiles(values, numbers, len(bins))[0]
    tails = heights - np.bincount(numbers, values) / np.bincount(numbers) + 1e-30
    slopes = tails[-1] / tails
    found = {"knots": knots, "slopes": slopes, "shifts": heights[-1] - slopes * heights}
    distinct = np.unique(knots.astype(np.float32), return_index=True)[1]
    return {name: values[distinct].astype(np.float32) for name, values in found.items()}

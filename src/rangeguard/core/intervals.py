"""Rates with 95% intervals, in which a group of alike profiles is one piece of evidence.

Each bound allows for one more group, unseen and as bad as can be: it is a quantile of the groups'
mean under Dirichlet weights (Gaffke's bound), here from the beta distribution of the same mean and
variance. Where each group is all or nothing, that is Clopper and Pearson's interval exactly.
An interval from the spread alone fails when the errors come in rare whole tracks.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.ranking import share_above
from rangeguard.core.sampling import rows_by_type
from rangeguard.core.wording import percent

TAIL = 0.025
# Over all the unknown types together, so that their intervals never cost types x rows.
MOST_PLACEMENTS = 5_000_000


class Sample(NamedTuple):
    """Groups, each with a mean in [0, 1]."""

    mean: float
    variance: float
    worth: float
    """How many groups of equal size would tell as much."""

    def margin(self, extreme: int, times: float) -> float:
        """From the mean to the bound towards 0 or 1, were there `times` as many groups."""
        from scipy.special import betaincinv

        worth, gap = self.worth * times, extreme - self.mean
        if abs(gap) < 1e-12:
            return 0.0
        mean = self.mean + gap / (worth + 1)
        variance = worth * (self.variance + gap**2 / (worth + 1)) / ((worth + 1) * (worth + 2))
        size = mean * (1 - mean) / variance - 1
        bound = betaincinv(mean * size, (1 - mean) * size, abs(extreme - TAIL))
        return abs(float(bound) - self.mean)


@dataclass(frozen=True)
class Rate:
    """A share of 1 and its 95% interval, from `count` decisions in `groups` independent groups."""

    value: float
    low: float
    high: float
    count: int
    groups: int
    _samples: tuple[Sample, ...] = field(repr=False)

    @classmethod
    def of(cls, value: float, count: int, groups: int, *samples: Sample) -> Self:
        return cls(value, *_interval(value, samples, 1), count, groups, samples)

    def interval_with(self, times: float) -> tuple[float, float]:
        """The interval if there were `times` as many groups, just like these."""
        return _interval(self.value, self._samples, times)

    @property
    def span(self) -> str:
        return f"{percent(self.low)} to {percent(self.high)}"


def rate(events: Array, groups: Array) -> Rate | None:
    """The mean of values in [0, 1], each with its group's number; None if there are none."""
    return rates(events, groups, np.zeros(len(events), np.int64)).get(0)


def binomial_interval(share: float, count: float) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of so many independent events."""
    sample = Sample(share, share * (1 - share), count)
    return _interval(share, (sample,), 1) if count else (0.0, 1.0)


def rates(events: Array, groups: Array, cells: Array) -> dict[int, Rate]:
    """A `rate` for each number that occurs in `cells`."""
    if not len(events):
        return {}
    stride = int(groups.max()) + 1
    pairs, numbers = np.unique(cells.astype(np.int64) * stride + groups, return_inverse=True)
    sizes, totals = np.bincount(numbers), np.bincount(numbers, events)
    cells = pairs // stride
    return {int(cells[own[0]]): _of_groups(totals[own], sizes[own]) for own in rows_by_type(cells)}


def areas(novelty: Array, groups: Array, is_known: Array, cells: Array) -> dict[int, Rate]:
    """The AUC of each cell's strangers against all the known targets. A cell of -1 is no stranger.

    An AUC is the mean placement of either side among the other, so each side gives a margin.
    """
    strangers = np.flatnonzero(cells >= 0)
    if not (len(strangers) and is_known.any()):
        return {}
    known, known_groups = novelty[is_known], np.unique(groups[is_known], return_inverse=True)[1]
    found = rates(1 - share_above(known, novelty[strangers]), groups[strangers], cells[strangers])
    is_kept = known_groups % math.ceil(len(found) * len(known) / MOST_PLACEMENTS) == 0
    order = np.argsort(known[is_kept])
    references, members = known[is_kept][order], known_groups[is_kept][order]
    members = np.unique(members, return_inverse=True)[1]
    sizes, known_count = np.bincount(members), int(known_groups.max()) + 1
    for (cell, own), rows in zip(found.items(), rows_by_type(cells[strangers]), strict=True):
        placements = share_above(novelty[strangers[rows]], references)
        samples = *own._samples, *_of_groups(np.bincount(members, placements), sizes)._samples
        found[cell] = Rate.of(own.value, own.count + len(known), own.groups + known_count, *samples)
    return found


def _of_groups(totals: Array, sizes: Array) -> Rate:
    count, squares = int(sizes.sum()), float(sizes @ sizes)
    mean = float(totals.sum() / count)
    excess = totals - mean * sizes
    variance = float(excess @ excess) / squares
    # Large odd groups can vary by more than equal ones ever could, and are then worth fewer.
    surplus = max(variance / max(mean * (1 - mean), 1e-12), 1)
    sample = Sample(mean, variance / surplus, count**2 / squares / surplus)
    return Rate.of(mean, count, len(sizes), sample)


def _interval(value: float, samples: tuple[Sample, ...], times: float) -> tuple[float, float]:
    """The margins of independent samples add in quadrature."""
    below, above = (math.hypot(*(each.margin(end, times) for each in samples)) for end in (0, 1))
    return max(value - below, 0.0), min(value + above, 1.0)

"""Conformal p-values from the novelty of known profiles that the model was not fitted on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangeguard.core.decisions import Tensor
from rangeguard.core.errors import RangeguardError
from rangeguard.core.intervals import binomial_interval
from rangeguard.core.profiles import Array
from rangeguard.graph.dispatch import lookup

# A few rejections show little of how they cluster, so that is measured at this rate or more.
COMMON_RATE = 0.1


def needed_for(false_alarm: float) -> int:
    """The fewest held-out scores with which a p-value can be as low as the rate."""
    if not 0 < false_alarm < 1:
        raise RangeguardError(
            f"the false-alarm rate must lie between 0 and 1 (0.05 is 5%), not {false_alarm}"
        )
    return math.ceil(1 / false_alarm - 1e-9) - 1


@dataclass(frozen=True, eq=False)
class Conformal:
    """The held-out novelty that sets the threshold, pass by pass, each pass in track order."""

    novelty: Array
    passes: Array
    groups: Array
    """Scores of different groups are independent."""
    is_from_field: bool = False
    """Whether the whole library judged these profiles, as it will the field's."""

    @cached_property
    def _ranked(self) -> Array:
        return np.sort(self.novelty)

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    def require_enough_for(self, false_alarm: float) -> None:
        if len(self.novelty) < needed_for(false_alarm):
            raise RangeguardError(
                f"a false-alarm rate of {false_alarm:g} needs {needed_for(false_alarm)} "
                "held-out profiles, more than this model has; calibrate it on more"
            )

    @cached_property
    def p_values_by_rank(self) -> Array:
        """(1 + held-out scores at least as high) / (1 + held-out scores)."""
        count = len(self.novelty) + 1
        return np.arange(count, 0, -1) / count

    def ranks(self, novelty: Tensor) -> Tensor:
        """How many held-out scores lie below each of these."""
        return np.searchsorted(self._ranked, novelty)

    def p_values(self, novelty: Tensor) -> Tensor:
        return lookup(self.p_values_by_rank, self.ranks(novelty))

    def threshold(self, false_alarm: float) -> float:
        """The novelty above which the p-value is at most the rate."""
        rejected = int(self.p_values_by_rank[::-1].searchsorted(false_alarm, "right"))
        return float(self._ranked[-rejected]) if rejected else math.inf

    def interval(self, false_alarm: float) -> tuple[float, float]:
        """A 95% interval on the true false-alarm rate, for targets like the held-out ones.

        A library's gaps are not those that the field falls into, so there each group counts as
        one observation, however little its profiles agree.
        """
        count = float(self.group_count if self.group_count > 1 else 0)
        if self.is_from_field:
            common = self.novelty >= self.threshold(max(false_alarm, COMMON_RATE))
            count = effective_count(common, self.groups)
        return binomial_interval(float(np.mean(self.novelty >= self.threshold(false_alarm))), count)


def effective_count(events: Array, blocks: Array) -> float:
    """How many independent events would measure the rate as well (Korn and Graubard, 1998).

    The count shrinks with the spread between blocks, and again as few blocks leave that uncertain.
    """
    from scipy.special import stdtrit

    rate, count = float(np.mean(events)), len(events)
    numbers, sizes = np.unique(blocks, return_inverse=True, return_counts=True)[1:]
    if len(sizes) < 2:
        return 0.0
    excess = np.bincount(numbers, events - rate)
    variance = (excess @ excess) / count**2 * len(sizes) / (len(sizes) - 1)
    # With no spread to go by, a block counts as one.
    effective = min(count, rate * (1 - rate) / variance) if variance > 1e-18 else len(sizes)
    # Blocks of unequal size are worth fewer equal ones.
    freedom = max(count**2 / float(sizes @ sizes) - 1, 1)
    return float(effective * (stdtrit(count - 1, 0.975) / stdtrit(freedom, 0.975)) ** 2)

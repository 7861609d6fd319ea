"""Conformal p-values from the novelty of known profiles that the model was not fitted on."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.validation.blocks import HoldOut

# The rate at which the clustering of rejections is measured as well.
COMMON_RATE = 0.1
# A held-out block leaves a hole in an evenly recorded library, twice as wide as those that the
# field falls into. Simulated aircraft recorded so get half the asked rate.
EVEN_LIBRARY = 0.5
# Where the rate rejects up to this many blocks' worth, each block counts as one observation.
FEW_REJECTED_BLOCKS = 2


def needed_for(false_alarm: float) -> int:
    """The fewest held-out scores with which a p-value can be as low as the rate."""
    if not 0 < false_alarm < 1:
        raise RangeguardError(
            f"the false-alarm rate must lie between 0 and 1 (0.05 is 5%), not {false_alarm}"
        )
    return math.ceil(1 / false_alarm - 1e-9) - 1


@dataclass(eq=False)
class Calibration:
    """Held-out novelty, type by type and block by block, each block in track order."""

    novelty: Array
    blocks: Array
    """Each score's track, aspect sector or run."""
    kind: str
    types: Array | None = None
    """Each score's true type, as an index into the sorted names."""
    closest: Array | None = None
    """The type that the model gave it."""
    units: Array | None = None
    """Scores of different units are independent: individuals, or by default the blocks."""
    set_aside: float = 0.0
    """The share of the held-out profiles that could not be judged, and so have no score here."""
    is_from_field: bool = False
    """Whether the whole library judged these profiles, as it will the field's."""
    _ranked: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._ranked = np.sort(self.novelty)

    @classmethod
    def of(
        cls,
        novelty: Array,
        hold_out: HoldOut,
        types: Array | None = None,
        closest: Array | None = None,
        set_aside: float = 0.0,
        units: Array | None = None,
    ) -> Self:
        """From arrays with one entry for each row of the hold-out."""
        order = hold_out.order
        types, closest = (None if each is None else each[order] for each in (types, closest))
        blocks, units = hold_out.passes[order], (hold_out.blocks if units is None else units)[order]
        return cls(novelty[order], blocks, hold_out.kind, types, closest, units, set_aside)

    @property
    def block_count(self) -> int:
        return len(np.unique(self.blocks))

    @property
    def unit_count(self) -> int:
        return self.block_count if self.units is None else len(np.unique(self.units))

    def require_enough_for(self, false_alarm: float) -> None:
        if len(self.novelty) < needed_for(false_alarm):
            raise RangeguardError(
                f"a false-alarm rate of {false_alarm:g} needs {needed_for(false_alarm)} "
                "held-out profiles, more than this model has; calibrate it on more"
            )

    def p_values(self, novelty: Array) -> Array:
        """(1 + held-out scores at least as high) / (1 + held-out scores)."""
        count = len(self._ranked) + 1
        return np.asarray((count - self._ranked.searchsorted(novelty)) / count)

    def threshold(self, false_alarm: float) -> float:
        """The novelty above which the p-value is at most the rate."""
        count = len(self._ranked) + 1
        rejected = int((np.arange(1, count) / count <= false_alarm).sum())
        return float(self._ranked[-rejected]) if rejected else math.inf

    def interval(self, false_alarm: float) -> tuple[float, float]:
        """A 95% interval on the true false-alarm rate, for targets like the held-out ones."""
        # A few rejections show little of how they cluster; the higher scores together show more.
        common = self.novelty >= self.threshold(max(false_alarm, COMMON_RATE))
        is_rejected = self.novelty >= self.threshold(false_alarm)
        units = self.blocks if self.units is None else self.units
        count = min(effective_count(events, units) for events in (is_rejected, common))
        if not self.is_from_field:
            # A library's rarest rejections are whole blocks in its gaps, too few to show as such.
            blocks = len(np.unique(units))
            count = min(count, blocks * max(1, false_alarm * blocks / FEW_REJECTED_BLOCKS))
        low, high = _clopper_pearson(float(is_rejected.mean()), count)
        return low if self.is_from_field else low * EVEN_LIBRARY, high


def rate_interval(events: Array, blocks: Array | None = None) -> tuple[float, float]:
    """A 95% Clopper-Pearson interval on a rate, widened where events cluster within blocks."""
    count = len(events) if blocks is None else effective_count(events, blocks)
    return _clopper_pearson(float(np.mean(events)), count)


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


def _clopper_pearson(rate: float, count: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    hits, misses = rate * count, (1 - rate) * count
    return (
        float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0,
    )

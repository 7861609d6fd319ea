"""Decides on a running track, at a false-alarm rate that holds over the track's whole life.

Page's cumulative sum gathers the evidence beyond an allowance and never falls below zero, so a
long known past cannot hide a swap. Its boundary grows with the logarithm of the track's age, and
is set on known tracks simulated from the held-out blocks' persistence.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from rangeguard.calibration.conformal import Calibration
from rangeguard.core.profiles import Array
from rangeguard.tracking.persistence import Persistence, require_reach

# The share of the rate spent on known tracks whose lasting part alone exceeds the allowance.
# This and the head start gave about the shortest delays on the measured vehicles.
SPENT_ON_LASTING = 0.1
HEAD_START = 4.0
# A vehicle that passes a tree looks utterly strange for some profiles, which no held-out block
# foretells. This limit more than halved such false alarms on the measured vehicles, and delayed
# the notice of a swap by two profiles.
MOST_EXCESS = 0.8
SIMULATED_LENGTH = 400
LEAST_SIMULATED_TRACKS = 4095

# A float in `watch`, an array in the simulation, and a graph's value in the export.
Number = TypeVar("Number", bound=Any)


def advance(
    surplus: Number,
    peak: Number,
    excess: Number,
    length: Number | int,
    maximum: Callable[..., Any] = max,
    log: Callable[..., Any] = math.log,
) -> tuple[Number, Number]:
    """A track's `surplus` and `peak`, both 0 at first, after one more profile.

    `excess` is that profile's, from `Boundary.excess`, and `length` counts it.
    """
    surplus = maximum(surplus + excess, 0.0)
    return surplus, maximum(peak, surplus / log(length + HEAD_START))


@dataclass(frozen=True)
class Boundary:
    allowance: float
    """The evidence per profile that a known track may show for ever."""
    peaks: Array
    """The highest peak in the life of each simulated known track, in ascending order."""

    @classmethod
    def of(cls, calibration: Calibration, false_alarm: float) -> Self:
        persistence = Persistence.of(calibration, false_alarm)
        allowance = float(persistence.offsets(SPENT_ON_LASTING * false_alarm))
        require_reach(persistence.most_evidence, allowance, false_alarm)
        count = max(LEAST_SIMULATED_TRACKS, math.ceil(40 / false_alarm))
        peaks = _lifelong_peaks(persistence, allowance, count)
        return cls(allowance, np.sort(peaks).astype(np.float32))

    def excess(self, evidence: Number, minimum: Callable[..., Number] = min) -> Number:
        """What a judged profile adds to the surplus."""
        return minimum(evidence - self.allowance, MOST_EXCESS)

    def p_values(self, peaks: Array) -> Array:
        """The share of known tracks that ever reach each peak."""
        return self.p_values_by_rank[self.peaks.searchsorted(peaks.astype(np.float32))]

    @cached_property
    def p_values_by_rank(self) -> Array:
        """Of a peak above none of the simulated ones, above one, and so on."""
        count = len(self.peaks) + 1
        return np.arange(count, 0, -1) / count


def _lifelong_peaks(persistence: Persistence, allowance: float, count: int) -> Array:
    rng, decay = np.random.default_rng(0), persistence.decay
    drift = persistence.offsets((np.arange(count) + 0.5) / count) - allowance
    spreads = np.sqrt([persistence.fading * (1 - decay**2), max(persistence.passing, 0)])
    fading = math.sqrt(persistence.fading) * rng.standard_normal(count)
    surplus, peak = np.zeros((2, count))
    for length in range(1, SIMULATED_LENGTH + 1):
        renewal, passing = spreads[:, None] * rng.standard_normal((2, count))
        fading = decay * fading + renewal
        surplus, peak = advance(surplus, peak, drift + fading + passing, length, np.maximum, np.log)
    # The rest of an endless life: a sum with this drift reaches log(length) times this limit.
    limit = persistence.long_run_variance / (2 * np.maximum(-drift, 1e-9))
    return np.where(drift < 0, np.maximum(peak, limit), np.inf)

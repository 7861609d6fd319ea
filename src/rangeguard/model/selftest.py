"""What a library shows of its own power: each type in turn plays the stranger."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.decisions import JUDGED
from rangeguard.core.profiles import Array

# Two similar types spoil two trials, and strangers from the field differ in more than their type.
# On 12 random libraries of vehicles, sparing the hardest took the bias from -4.5 points to -1.
TYPES_TO_SPARE_ONE = 4


@dataclass(frozen=True)
class NoiseLevel:
    """The shares to expect when noise is added to targets like the library's."""

    snr_db: float
    """A profile's mean power over that of the added noise."""
    caught: float
    """Of unknown targets, by their novelty alone."""
    false_alarms: float
    """Of known targets, by their novelty alone."""
    set_aside: float
    """Of any target: too faint to judge, and so never `known`."""


@dataclass(frozen=True)
class SelfTest:
    """Scores and not rates, so that the rates follow the threshold wherever `calibrate` puts it."""

    strangers: Array
    """(n,): the novelty of library profiles, each judged without its own type."""
    stranger_types: Array
    """(n,): their types, as indices into the sorted names."""
    right_type: Array
    """(): the share of held-out profiles that are closest to their own type."""
    snr_db: Array
    """(levels,), falling."""
    noisy_strangers: Array
    """(levels, m), as are the two below."""
    noisy_known: Array
    noisy_reasons: Array

    def catch(self, threshold: float) -> float:
        """The mean over the types, without the hardest if there are several."""
        shares = self.catch_by_type(threshold)
        shares = np.sort(shares[np.isfinite(shares)])
        return float(shares[int(len(shares) >= TYPES_TO_SPARE_ONE) :].mean())

    def catch_by_type(self, threshold: float) -> Array:
        """The share caught of each type, in the order of the names; NaN if it was not tried."""
        tried = np.bincount(self.stranger_types)
        caught = np.bincount(self.stranger_types, self.strangers > threshold)
        return np.asarray(caught / np.where(tried, tried, np.nan))

    def by_noise(self, threshold: float) -> list[NoiseLevel]:
        events = (
            self.noisy_strangers > threshold,
            self.noisy_known > threshold,
            self.noisy_reasons != JUDGED,
        )
        table = np.column_stack([self.snr_db, *(each.mean(axis=1) for each in events)])
        return [NoiseLevel(*row) for row in table.tolist()]

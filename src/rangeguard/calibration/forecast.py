"""What the table of trials leads one to expect: the catch, and each type's false alarms."""

import math
from dataclasses import dataclass

import numpy as np

from rangeguard.calibration.allowances import AMPLE_PASSES
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.intervals import rates
from rangeguard.core.profiles import Array
from rangeguard.core.ranking import auc
from rangeguard.validation.table import KNOWN, NO_TYPE, STRANGER

# The field's known targets pass for strangers below this share of the library's lead over chance.
BLIND = 0.25
# A library with a smaller lead than this, out of 1, proves nothing either way.
LEAST_LEAD = 0.3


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
class TypeRate:
    label: str
    false_alarms: float | None
    """The share of its held-out profiles that are rejected; None if none was held out."""
    interval: tuple[float, float]
    """A 95% interval on its true rate."""
    needed: int
    """About how many more profiles, from other passes, it needs to keep the asked rate."""


@dataclass(frozen=True)
class Forecast:
    calibrator: Calibrator
    false_alarm: float

    @property
    def is_novel(self) -> Array:
        """For each row of the table."""
        calibrator = self.calibrator
        novelty = calibrator.novelty - calibrator.reprieves[calibrator.table.closest]
        return np.asarray(novelty > calibrator.conformal.threshold(self.false_alarm))

    @property
    def strangers(self) -> Array:
        """The rows in which one of the library's types played the stranger, as recorded."""
        table = self.calibrator.table
        rows = table.as_recorded(STRANGER) & (table.types != NO_TYPE)
        # Where the site's own tracks played it, they show what the library's cannot.
        return np.asarray(rows & (table.is_field == table.is_field[rows].any()))

    @property
    def set_aside(self) -> float:
        """The share of known targets that cannot be judged."""
        return float(1 - self.calibrator.is_judged[self.calibrator.speaks].mean())

    @property
    def is_blind(self) -> bool | None:
        """Whether the field's known targets look like the library's strangers; None if untold."""
        table, novelty = self.calibrator.table, self.calibrator.novelty
        own = novelty[table.as_recorded(KNOWN) & ~table.is_field & self.calibrator.is_judged]
        if not self.strangers.any() or not len(own):
            return None
        library, field = (
            2 * auc(novelty[self.strangers], known) - 1
            for known in (own, self.calibrator.conformal.novelty)
        )
        return None if library < LEAST_LEAD else field < BLIND * library

    @property
    def catch(self) -> float | None:
        """The mean over the types; None if none played the stranger, or they tell nothing here."""
        if not self.strangers.any() or self.is_blind:
            return None
        return float(np.nanmean(self.catch_by_type))

    @property
    def catch_by_type(self) -> Array:
        """The share caught of each type, in the order of the names; NaN if it was not tried."""
        types, count = self.calibrator.table.types[self.strangers], self._type_count
        tried = np.bincount(types, minlength=count)
        caught = np.bincount(types, self.is_novel[self.strangers], count)
        return np.asarray(caught / np.where(tried, tried, np.nan))

    @property
    def by_noise(self) -> list[NoiseLevel]:
        """Weakest noise first."""
        if self.catch is None:
            return []
        table, is_novel = self.calibrator.table, self.is_novel

        def at(snr_db: float) -> NoiseLevel:
            strangers, known = (
                (table.snr_db == snr_db) & (table.role == r) for r in (STRANGER, KNOWN)
            )
            events = is_novel[strangers], is_novel[known], ~self.calibrator.is_judged[known]
            return NoiseLevel(snr_db, *(float(each.mean()) for each in events))

        return [
            at(each) for each in np.unique(table.snr_db[np.isfinite(table.snr_db)])[::-1].tolist()
        ]

    def type_rates(self, names: list[str], sizes: list[int]) -> list[TypeRate]:
        """From each type's name, and its number of profiles in the library."""
        calibrator, table = self.calibrator, self.calibrator.table
        rows = np.flatnonzero(calibrator.speaks & calibrator.is_judged & (table.types != NO_TYPE))
        found = rates(self.is_novel[rows], table.groups[rows], table.types[rows])
        measured = {number: (each.value, (each.low, each.high)) for number, each in found.items()}
        per_pass = np.median(np.unique(calibrator.conformal.passes, return_counts=True)[1])
        enough = min(AMPLE_PASSES * per_pass, np.median(np.repeat(sizes, sizes)))

        def of_type(number: int) -> TypeRate:
            rate, interval = measured.get(number, (None, (0.0, 1.0)))
            if calibrator.allowances.is_thin[number]:
                # Holding out one of few passes overstates the rate, by an unknown amount.
                interval = 0.0, interval[1]
            is_high = (rate or 0) > 2 * self.false_alarm and interval[0] > self.false_alarm
            is_short = is_high or calibrator.allowances.is_thin[number]
            needed = math.ceil(max(enough - sizes[number], sizes[number])) if is_short else 0
            return TypeRate(names[number], rate, interval, needed)

        return [of_type(number) for number in range(len(sizes))]

    @property
    def _type_count(self) -> int:
        return len(self.calibrator.allowances.offsets)

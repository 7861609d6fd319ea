"""Runs the self-test: library profiles play known targets and strangers, clean and in noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rangeguard.calibration.conformal import Calibration
from rangeguard.core.decisions import JUDGED, TOO_FAINT
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly_per_type
from rangeguard.graph import compile_rule
from rangeguard.model.selftest import SelfTest
from rangeguard.signal.clutter import with_noise
from rangeguard.signal.screen import Screen

CLEAN_ROWS, NOISY_ROWS = 1500, 300
SNR_DB = np.array([20.0, 15.0, 10.0, 5.0, 0.0, -5.0])
# Noise leaves almost nothing to tell by where the catch exceeds the false alarms by less than this
# share of what it does on clean profiles.
LEFT_TO_TELL_BY = 0.12
CLARITY_BINS = 8
# No more of the library's own profiles than this may count as too faint.
FAINTEST_SHARE = 0.002
SPARED_SHARE = 0.05
# Without other types, a profile this much longer or shorter stands in for a stranger.
STAND_IN_STRETCH = 1.3

Scorer = Callable[[Array, Array], Array]
"""From copies of library profiles, and their rows, to their novelty."""


@dataclass(frozen=True)
class Trials:
    known: Profiles
    types: Array
    rows: Array
    """The rows that `as_known` can score as if they were new."""
    as_known: Scorer
    as_strangers: Scorer | None
    """Scores rows as if their type were not in the library; None if nothing can."""

    def run(
        self, screen: Screen, threshold: float, false_alarm: float, right_type: float
    ) -> tuple[SelfTest | None, float]:
        """The self-test, and the clarity below which a profile is too faint."""
        rng = np.random.default_rng(0)
        as_strangers = self.as_strangers or self._as_stand_ins
        clean, rows = self._sample(CLEAN_ROWS), self._sample(NOISY_ROWS)
        noisy = np.concatenate([with_noise(self.known.profiles[rows], (s, s), rng) for s in SNR_DB])
        rows = np.tile(rows, len(SNR_DB))
        both = np.concatenate([self.known.profiles[clean], noisy])
        strangers, noisy_strangers = np.split(as_strangers(both, np.r_[clean, rows]), [len(clean)])
        noisy_known = self.as_known(noisy, rows)

        program = compile_rule(screen.rule, self.known.shape)
        reasons, clarity = program.run(noisy, "reason", "clarity")
        gains = (noisy_strangers > threshold).astype(float) - (noisy_known > threshold)
        enough = LEFT_TO_TELL_BY * (np.mean(strangers > threshold) - false_alarm)
        own = program.run(self.known.profiles[:: len(self.known) // 20_000 + 1], "clarity")[0]
        limit = min(_least_clarity(clarity, gains, enough), float(np.quantile(own, FAINTEST_SHARE)))
        if self.as_strangers is None:
            return None, limit
        reasons[(reasons == JUDGED) & (clarity < limit)] = TOO_FAINT
        by_level = (
            each.reshape(len(SNR_DB), -1) for each in (noisy_strangers, noisy_known, reasons)
        )
        return SelfTest(
            strangers, self.types[clean], np.array(right_type), SNR_DB, *by_level
        ), limit

    def spare_room(self, calibration: Calibration, false_alarm: float) -> float:
        """How far a threshold could rise at almost no cost in strangers, up to the known's spread.

        A thin type gets this too, since its few passes may have missed its hardest views.
        """
        assert self.as_strangers is not None
        rows = self._sample(NOISY_ROWS)
        nearest = np.quantile(self.as_strangers(self.known.profiles[rows], rows), SPARED_SHARE)
        room = nearest - calibration.threshold(false_alarm)
        return float(np.clip(room, 0, calibration.novelty.std()))

    def _sample(self, count: int) -> Array:
        """About as many rows of each type, and some of the types if there are too many."""
        types = self.types[self.rows]
        each = -(-count // len(np.unique(types)))
        rows: Array = self.rows[evenly_per_type(types, lambda _: each)]
        return rows.take(np.unique(np.linspace(0, len(rows) - 1, count).astype(int)))

    def _as_stand_ins(self, profiles: Array, rows: Array) -> Array:
        """Cells are repeated or skipped, since interpolation would smooth the noise."""
        count, cells = len(profiles), profiles.shape[-1]
        profiles = profiles.reshape(count, -1, cells)
        factors = STAND_IN_STRETCH ** np.resize([1.0, -1.0], (count, 1))
        peaks = profiles.sum(axis=1).argmax(axis=1)[:, None]
        offsets = (np.arange(cells) - peaks + cells // 2) % cells - cells // 2
        sources = (peaks + np.round(offsets * factors).astype(int)) % cells
        stretched = np.take_along_axis(profiles, sources[:, None], axis=2)
        return self.as_known(stretched.reshape(count, *self.known.shape), rows)


def _least_clarity(clarity: Array, gains: Array, enough: float) -> float:
    """Going up in clarity, where the mean gain first reaches enough."""
    bins = np.array_split(np.argsort(clarity), CLARITY_BINS)
    centres = np.array([np.median(clarity[rows]) for rows in bins])
    means = np.array([gains[rows].mean() for rows in bins])
    # Two bins in a row, since one can reach a small gain by chance.
    is_enough = (means >= enough) & np.r_[means[1:] >= enough, True]
    if not is_enough.any():
        return float(centres[-1])
    first = int(np.argmax(is_enough))
    if first == 0:
        return float(centres[0]) if enough > 0 else -np.inf
    return float(np.interp(enough, means[first - 1 : first + 1], centres[first - 1 : first + 1]))

"""Fills the table: held-out profiles play known targets and strangers, clean and in noise."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.decisions import JUDGED
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly, evenly_per_type
from rangeguard.signal.clutter import with_noise
from rangeguard.validation.blocks import HoldOut, independent_groups
from rangeguard.validation.table import EMPTY, KNOWN, NO_TYPE, STRANGER, Scores, Table

# Enough to measure a share within about 1 point when clean, and 3 points at each level of noise.
CLEAN_ROWS, NOISY_ROWS = 1500, 300
SNR_DB = (20.0, 15.0, 10.0, 5.0, 0.0, -5.0)
# Without other types, a profile this much longer or shorter stands in for a stranger.
STAND_IN_STRETCH = 1.3

Score = Callable[[Array, Array], Scores]
"""From raw copies of profiles, and the rows that they copy, to their scores."""


@dataclass(frozen=True)
class Trials:
    data: Profiles
    types: Array
    blocks: HoldOut
    is_field: Array
    rows: Array
    """Those that `score` judges as if they were new."""
    score: Score

    def as_recorded(self) -> Table:
        rows = self.blocks.order[np.isin(self.blocks.order, self.rows)]
        table = self._table(self.score(self.data.profiles[rows], rows), rows, KNOWN, np.inf)
        if table.is_judged.mean() < 0.5:
            # The screen doubts most of the library, and the threshold must rest on something.
            return replace(table, reason=np.full_like(table.reason, JUDGED))
        return table

    def self_test(self, as_strangers: Score | None) -> list[Table]:
        """`as_strangers` scores rows as if their type were not in the library, if anything can."""
        rng, clean = np.random.default_rng(0), self._sample(CLEAN_ROWS)
        few = self._sample(NOISY_ROWS)
        noisy = np.concatenate([with_noise(self.data.profiles[few], (s, s), rng) for s in SNR_DB])
        rows, snr_db = np.tile(few, len(SNR_DB)), np.repeat(SNR_DB, len(few))
        known = self._table(self.score(noisy, rows), rows, KNOWN, snr_db)

        rows, snr_db = np.r_[clean, rows], np.r_[np.full(len(clean), np.inf), snr_db]
        both = np.concatenate([self.data.profiles[clean], noisy])
        if as_strangers and self.types.any():
            # A small library may be too small to fit without one of its types.
            with suppress(RangeguardError):
                return [known, self._table(as_strangers(both, rows), rows, STRANGER, snr_db)]
        stand_ins = self._table(self._as_stand_ins(both, rows), rows, STRANGER, snr_db)
        return [known, replace(stand_ins, types=np.full(len(rows), NO_TYPE))]

    def of_empty(self, windows: Array) -> Table:
        return Table.of(
            self.score(windows, np.resize(self._sample(CLEAN_ROWS), len(windows))), EMPTY
        )

    def _table(self, scores: Scores, rows: Array, role: int, snr_db: Array | float) -> Table:
        return Table.of(
            scores,
            role,
            snr_db=snr_db,
            is_field=self.is_field[rows],
            types=self.types[rows],
            passes=self.blocks.passes[rows],
            groups=independent_groups(self.data, self.blocks)[rows],
        )

    def _sample(self, count: int) -> Array:
        """About as many rows of each type, and some of the types if there are too many."""
        types = self.types[self.rows]
        each = -(-count // len(np.unique(types)))
        rows = self.rows[evenly_per_type(types, lambda _: each)]
        return np.asarray(rows[evenly(len(rows), count)])

    def _as_stand_ins(self, profiles: Array, rows: Array) -> Scores:
        """Cells are repeated or skipped, since interpolation would smooth the noise."""
        count, cells = len(profiles), profiles.shape[-1]
        profiles = profiles.reshape(count, -1, cells)
        factors = STAND_IN_STRETCH ** np.resize([1.0, -1.0], (count, 1))
        peaks = profiles.sum(axis=1).argmax(axis=1)[:, None]
        offsets = (np.arange(cells) - peaks + cells // 2) % cells - cells // 2
        sources = (peaks + np.round(offsets * factors).astype(int)) % cells
        stretched = np.take_along_axis(profiles, sources[:, None], axis=2)
        return self.score(stretched.reshape(count, *self.data.shape), rows)

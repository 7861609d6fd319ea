"""The clarities below which a profile is too faint to be called known, and tells nothing."""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.validation.table import EMPTY, KNOWN, STRANGER, Table

# At each tried level of noise, this share of the clean catch must still be stopped. The levels lie
# 5 dB apart, and between them over half then is.
KEPT_CATCH = 2 / 3
# With less than this share, a profile adds nothing to a track either.
LEAST_CATCH = 1 / 6
# The share of the library's own profiles that may be too faint, and of empty windows that may pass.
RARE = 0.002
NO_LIMIT = -1000.0


def faintness_limits(table: Table, is_novel: Array) -> Array:
    """Where too many strangers or empty windows would pass, but not above the library."""
    highest = float(np.quantile(table.clarity[table.as_recorded(KNOWN)], RARE, method="lower"))
    is_empty = table.role == EMPTY
    passing = table.clarity[is_empty & table.is_judged & ~is_novel & (table.clarity < highest)]
    lowest = min(_above(passing, RARE * is_empty.sum()), highest)
    limits = [_by_catch(table, is_novel, kept) for kept in (LEAST_CATCH, KEPT_CATCH)]
    return np.clip(limits, lowest, highest).astype(np.float32)


def _by_catch(table: Table, is_novel: Array, kept: float) -> float:
    is_stranger = table.role == STRANGER
    enough = kept * is_novel[table.as_recorded(STRANGER)].mean()
    levels = np.unique(table.snr_db[is_stranger & np.isfinite(table.snr_db)])
    noisy = (is_stranger & (table.snr_db == snr_db) for snr_db in levels)
    passes = table.is_judged & ~is_novel
    return max(_above(table.clarity[rows & passes], (1 - enough) * rows.sum()) for rows in noisy)


def _above(clarities: Array, spared: float) -> float:
    """The lowest limit that sets aside all but so many of these."""
    others = np.sort(clarities)[::-1][int(spared) :]
    return float(np.nextafter(others[0], np.inf)) if len(others) else NO_LIMIT

"""The clarities below which a profile is too faint to be called known, and tells nothing."""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.validation.table import EMPTY, KNOWN, STRANGER, Table

# At each tried level of noise, this share of the clean catch must still be stopped. The levels lie
# 5 dB apart, and between them over half then is.
KEPT_CATCH = 2 / 3
# The share of the library's own profiles that may be too faint, and of empty windows that may pass.
RARE = 0.002
NO_LIMIT = -1000.0


def faintness_limits(table: Table, novelty: Array, is_thin: Array, false_alarm: float) -> Array:
    """That of noise as strong as the echo, and where too many strangers would pass.

    Neither lets empty windows pass, and neither lies above the library's own profiles. A table
    without trials of empty windows sets no limits.
    """
    if not (is_empty := table.role == EMPTY).any():
        return np.full(2, NO_LIMIT, np.float32)
    is_own = table.as_recorded(KNOWN) & table.is_judged
    is_novel = novelty > np.quantile(novelty[is_own & ~is_thin[table.types]], 1 - false_alarm)
    highest = float(np.quantile(table.clarity[is_own], RARE, method="lower"))
    is_leaked = is_empty & table.is_judged
    passing = table.clarity[is_leaked & ~is_novel & (table.clarity < highest)]
    lowest = _above(passing, RARE * is_empty.sum())
    # Other clutter than the table's will come, so what leaks through the screen counts too.
    leaked = _above(table.clarity[is_leaked], max(is_leaked.sum() / 2, RARE * is_empty.sum()))
    faintest = min(max(_by_catch(table, is_novel), lowest, leaked), highest)
    silent = min(max(float(np.median(table.clarity[table.snr_db == 0])), lowest), faintest)
    return np.array([silent, faintest], np.float32)


def _by_catch(table: Table, is_novel: Array) -> float:
    is_stranger = table.role == STRANGER
    enough = KEPT_CATCH * is_novel[table.as_recorded(STRANGER)].mean()
    levels = np.unique(table.snr_db[is_stranger & np.isfinite(table.snr_db)])
    noisy = (is_stranger & (table.snr_db == snr_db) for snr_db in levels)
    passes = table.is_judged & ~is_novel
    return max(_above(table.clarity[rows & passes], (1 - enough) * rows.sum()) for rows in noisy)


def _above(clarities: Array, spared: float) -> float:
    """The lowest limit that sets aside all but so many of these."""
    others = np.sort(clarities)[::-1][int(spared) :]
    return float(np.nextafter(others[0], np.inf)) if len(others) else NO_LIMIT

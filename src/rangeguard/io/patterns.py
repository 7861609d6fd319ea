"""Patterns that set counters and labels apart from measurements."""

import numpy as np

from rangeguard.core.profiles import Array


def is_axis(values: Array) -> bool:
    """Whether values count up or are evenly spaced, as no measured amplitudes are."""
    if len(values) < 2 or values.imag.any() or not np.isfinite(values := values.real).all():
        return False
    if values.min() in (0, 1) and len(values) >= 16 and (np.diff(np.sort(values)) == 1).all():
        return True
    steps = np.diff(values.astype(float))
    if len(values) < 16:
        return values[0] in (0, 1) and bool((steps == 1).all())
    # Printing rounds the steps, and a label column may be numbered apart from the cells.
    usual = np.median(steps)
    return bool(usual != 0 and np.mean(np.abs(steps - usual) <= 0.15 * abs(usual)) >= 0.95)


def is_whole(values: Array) -> Array:
    return np.asarray(values == np.round(values.real))


def is_one_hot(rows: Array) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())


def is_missing(values: Array) -> Array:
    return np.asarray(values == "" if values.dtype.kind == "U" else ~np.isfinite(values))


def usable_rows(sample: Array) -> Array:
    """The finite rows that are not all zero, with any pulses and channels as further rows."""
    rows = sample.reshape(-1, sample.shape[-1])
    return np.asarray(rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)])

"""Notices data whose units or noise level are far from the library's."""

import numpy as np

from rangeguard.core.profiles import Array

SAMPLE_ROWS = 2000
MARGIN_DB = 3.0


def describe_levels(profiles: Array) -> Array:
    """The 2nd, 50th and 98th percentile (columns) of peak, contrast and roughness (rows), in dB.

    Contrast is the peak over the lower quartile. Roughness is the typical step from cell to cell.
    """
    sample = profiles[:: max(1, len(profiles) // SAMPLE_ROWS)].astype(np.float64)
    peak = sample.max(axis=1, keepdims=True)
    decibels = 20 * np.log10(np.maximum(sample / peak, 1e-6))
    contrast = -np.quantile(decibels, 0.25, axis=1)
    roughness = 20 * np.log10(np.abs(np.diff(decibels)).mean(axis=1) + 1e-3)
    levels = [20 * np.log10(peak[:, 0]), contrast, roughness]
    return np.asarray(np.quantile(levels, [0.02, 0.5, 0.98], axis=1).T)


def mismatches(library: Array, profiles: Array, depends_on_gain: bool) -> list[str]:
    """Sentences on how the typical one of these profiles lies outside the library's levels."""
    typical = describe_levels(profiles)[:, 1]
    low, high = typical < library[:, 0] - MARGIN_DB, typical > library[:, 2] + MARGIN_DB
    contrast = f"peaks stand {typical[1]:.0f} dB above the floor, the library's {library[1, 1]:.0f}"
    notes = []
    # Power doubles and decibels flatten every difference in dB, cell to cell as well.
    if high[1] or (typical[1] > 1.6 * library[1, 1] and typical[2] > library[2, 1] + MARGIN_DB):
        notes.append(f"{contrast}: this is power (try --units power), or far less noisy")
    elif low[1] and low[2]:
        notes.append(f"{contrast}: this is in decibels (try --units db), or smoothed")
    elif low[1] or high[2]:
        notes.append("the noise level is far above the library's; consider `calibrate`")
    if depends_on_gain and (low[0] or high[0]):
        notes.append(
            f"amplitudes differ from the library's by {typical[0] - library[0, 1]:+.0f} dB, "
            "and this model does not normalise them"
        )
    return notes

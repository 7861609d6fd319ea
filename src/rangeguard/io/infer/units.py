"""Telling the units of samples. A name is only a hint, which the values must bear out."""

import re

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.names import DECIBELS, GENERIC, PROFILES, words
from rangeguard.io.patterns import is_whole, usable_rows

_POWER = {"power", "pwr"}
_SWEEPS = {"sweep", "sweeps", "fp", "freq", "frequency", "history"}
_DECLARED = {
    "sweep": "sweep",
    "db": r"db.*|decibels?",
    "power": r"[mu]?w|watts?|power|[mv] ?(\^|\*\*)?[2²]",
    "amplitude": r"[mu]?v|volts?|amplitude|native",
}


def declared_units(text: str, is_complex: bool) -> str | None:
    """What a file's own word for its units means. Complex volts may still be a sweep."""
    found = next((k for k, v in _DECLARED.items() if re.fullmatch(v, text.strip().lower())), None)
    if is_complex and found != "sweep":
        return "complex" if text == "native" else None
    return found


def complex_units(sample: Array, name: str, axis: str | None) -> str:
    """Sweeps or range cells. `axis` is what the file gives for each: frequency, range or None."""
    rows, said = usable_rows(sample), words(name)
    if not len(rows) or axis == "range":
        return "complex"
    # Any row of constant phase focuses at zero range.
    focused = np.fft.ifft((rows - rows.mean(axis=1, keepdims=True)) * np.hamming(rows.shape[1]))
    (peaks, depth), (new_peaks, new_depth) = _contrast(rows), _contrast(focused)
    if peaks > 2.2 and peaks > new_peaks:
        if axis is None:
            return "complex"
    elif axis == "frequency":
        return "sweep"
    elif peaks > 2.2 or (new_peaks < 1.2 * peaks and new_depth < depth + 0.25):
        if not said & _SWEEPS:
            return "complex"
    elif said & _SWEEPS:
        return "sweep"
    raise RangeguardError(
        "has complex samples that may be frequency sweeps or range cells; give --units sweep "
        "(or fmcw) to transform them to range, or --units complex to take them as they are"
    )


def real_units(sample: Array, name: str, axis: str | None, is_attached: bool) -> str:
    """Amplitude, power or decibels. `is_attached` says that the axis is part of the table."""
    said = words(name)
    rows = sample[~np.isnan(sample).any(axis=1) & sample.any(axis=1)]
    rows = np.clip(rows.astype(float), -1e100, 1e100)
    if not len(rows):
        return "amplitude"
    if axis == "frequency" and not said & PROFILES and (is_attached or _contrast(rows)[0] < 2):
        raise RangeguardError(
            "has magnitudes against frequency with no phase, so no range profile can be made; "
            "save complex samples or, if this is an FMCW spectrum, give --units amplitude or db"
        )
    is_negative = rows < 0
    affected = int(is_negative.any(axis=1).sum())
    # A few rows with negative values are bad rows among amplitudes.
    is_signed = affected >= max(3, len(rows) / 20) or (
        affected == len(rows) < is_negative.sum() / 2
    )
    if said & DECIBELS and (is_signed or "dB" in name or looks_like_decibels(rows)):
        return "db"
    if is_signed:
        low, middle, high = np.percentile(rows, [16, 50, 84])
        # Signed samples and standardised profiles centre on zero; decibels lie well below it.
        is_low = -300 < middle < -5 and (high < 0 or middle < -(high - low) / 2)
        if (is_low and np.clip(rows, -400, None).mean() < middle / 2) or (
            rows.max() <= 0 < -low - 3
        ):
            return "db"
        raise RangeguardError(
            "has negative values, which amplitudes cannot be; give --units db for decibels, fmcw "
            "for beat samples, complex for signed echoes, or amplitude to count them as bad rows"
        )
    if not said & {"amplitude", "amp", "magnitude", "mag"} and looks_like_decibels(rows):
        doubt = "has peaks and a floor like those of decibels; give --units db"
    elif said & _POWER and all(word in _POWER | GENERIC or word.isdecimal() for word in said):
        return "power"
    elif said & (_POWER | DECIBELS):
        kind = "power" if said & _POWER else "db"
        doubt = f"has {name!r}, whose name may or may not give its units; give --units {kind}"
    else:
        return "amplitude"
    raise RangeguardError(f"{doubt} or --units amplitude")


def looks_like_decibels(rows: Array) -> bool:
    """Whether positive values have the span of decibels, and not the texture of amplitudes.

    The bounds lie between measured vehicles and simulated targets, clean and noisy, in each unit.
    """
    low, middle, peak = np.median(np.quantile(rows, [0.1, 0.5, 1], axis=1), axis=1)
    if not 8 < peak < 200:
        return False
    scaled = rows / rows.max(axis=1, keepdims=True)
    near = np.lib.stride_tricks.sliding_window_view(scaled, 3, axis=1).reshape(-1, 3)
    near = near[near.min(axis=1) > 0]
    if not len(near):
        return False
    # Amplitudes fluctuate in proportion to their level, and decibels alike at every level.
    level, wiggle = near.sum(axis=1), np.abs(near @ [1, -2, 1])
    strong, weak = level >= np.quantile(level, 0.9), level <= np.quantile(level, 0.6)
    growth = wiggle[strong].mean() / wiggle[weak].mean()
    slope = np.log(growth) / np.log(level[strong].mean() / level[weak].mean())
    is_lit = rows > 0
    has_zero_floor = np.median(np.diff(is_lit, axis=1, prepend=False, append=False).sum(axis=1)) > 2
    return bool(
        (peak < 1.7 * middle and low > 0.55 * middle)
        or (peak < 4 * middle and low > 0.55 * middle and growth < 3)
        or (slope < 0.2 and len(rows) >= 8)
        or (has_zero_floor and (slope < 0.7 or not is_whole(rows).all()))
    )


def _contrast(rows: Array) -> tuple[float, float]:
    """How much the peaks stand out (1.27 for noise), and how deep the gaps are (0.58)."""
    power = np.abs(rows) ** 2 + 1e-100
    peaks = power.mean(axis=1) / np.sqrt(power).mean(axis=1) ** 2
    depth = np.log(power.mean(axis=1)) - np.log(power).mean(axis=1)
    return float(np.median(peaks)), float(np.median(depth))

"""Telling the units of samples. A name is only a hint, which the values must bear out."""

import re
import warnings

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.text import printable
from rangeguard.io.infer.orientation import Arrangement
from rangeguard.io.infer.spacing import stated_cell_size
from rangeguard.io.names import GENERIC, PROFILES, role_of, words
from rangeguard.io.patterns import is_whole, usable_rows

_DECIBELS, _POWER = words("db dbm dbsm dbfs"), words("power pwr")
NAMED_UNITS = _DECIBELS | _POWER
_AMPLITUDES = words("amplitude amp magnitude mag")
_SWEEPS = words("sweep sweeps fp freq frequency history")
_DECLARED = {"db": r"db.*|decibels?", "amplitude": r"[mu]?v|volts?|amplitude"}
_DECLARED |= {"power": r"[mu]?w|watts?|power|[mv] ?(\^|\*\*)?[2²]"}


def infer_units(view: Arrangement) -> str:
    """The units that the file declares or the evidence shows, or an error that asks."""
    variable, sample = view.table, view.sample[:, np.isin(view.numeric, view.positions)]
    name = " ".join([variable.name, *view.headings[:1]]).strip()
    frequency, is_native = view.axis("frequency"), variable.units == "native"
    is_over_frequency = role_of(variable.axes[-1]) == "frequency"
    is_over_frequency |= bool(frequency and frequency.is_attached)
    if variable.dtype.kind == "c":
        is_over_range = not frequency and (view.axis("range") or stated_cell_size(view.sources))
        if is_over_frequency or is_over_range or is_native:
            return "sweep" if is_over_frequency else "complex"
        return _complex_units(usable_rows(sample), name, bool(frequency))
    rows = usable_rows(sample.astype(float).clip(-1e30, 1e30))  # Silence is minus infinity in dB.
    may_be_sweep = frequency and not words(name) & PROFILES and _contrast(rows)[0] < 2
    if is_over_frequency or may_be_sweep:
        raise RangeguardError(
            "has magnitudes against frequency with no phase, so no range profile can be made; "
            "save complex samples or, if this is an FMCW spectrum, give --units amplitude or db"
        )
    for units, spellings in _DECLARED.items():
        if re.fullmatch(spellings, variable.units.strip().lower()):
            return units
    # A native file must open, whatever wrote it, unless it plainly holds no amplitudes.
    if len(rows) and not (is_native and np.mean(rows < 0) < 0.2):
        return _real_units(rows, name)
    if len(rows) >= 32 and _looks_like_decibels(rows):
        doubt = "`profiles` should be amplitudes but looks like decibels; if so, give --units db"
        warnings.warn(printable(f"{view.layout.path}: {doubt}"), stacklevel=1)
    return "amplitude"


def _complex_units(rows: Array, name: str, has_frequencies: bool) -> str:
    # Any row of constant phase focuses at zero range.
    focused = np.fft.ifft((rows - rows.mean(axis=1, keepdims=True)) * np.hamming(rows.shape[1]))
    (peaks, depth), (new_peaks, new_depth) = _contrast(rows), _contrast(focused)
    is_sharp = peaks > 2.2 and (peaks > new_peaks or not has_frequencies)
    focuses = not is_sharp and (new_peaks > 1.2 * peaks or new_depth > depth + 0.25)
    is_named = bool(words(name) & _SWEEPS)
    if (has_frequencies and not is_sharp) or (is_named and focuses):
        return "sweep"
    if not (has_frequencies or is_named or focuses):
        return "complex"
    raise RangeguardError(
        "has complex samples that may be frequency sweeps or range cells; give --units sweep "
        "(or fmcw) to transform them to range, or --units complex to take them as they are"
    )


def _real_units(rows: Array, name: str) -> str:
    said, affected = words(name), int((rows < 0).any(axis=1).sum())
    # A few rows with negative values are bad rows among amplitudes.
    is_signed = affected >= max(3, len(rows) / 20) or affected == len(rows) < (rows < 0).sum() / 2
    if said & _DECIBELS and (is_signed or "dB" in name or _looks_like_decibels(rows)):
        return "db"
    if is_signed:
        low, middle, high = np.percentile(rows, [16, 50, 84])
        # Signed samples and standardised profiles centre on zero; decibels lie well below it.
        is_low = -300 < middle < -5 and (high < 0 or middle < -(high - low) / 2)
        if (is_low and rows.clip(-400).mean() < middle / 2) or (rows.max() <= 0 and low < -3):
            return "db"
        doubt = "negative values; give --units db, fmcw (beat samples), complex (signed echoes)"
    elif not said & (_AMPLITUDES | PROFILES) and _looks_like_beats(rows):
        doubt = "swings about an offset; give --units fmcw (raw beat samples), --units db"
    elif not said & _AMPLITUDES and _looks_like_decibels(rows):
        doubt = "peaks and a floor like those of decibels; give --units db"
    elif said & _POWER and all(word in _POWER | GENERIC or word.isdecimal() for word in said):
        return "power"
    elif said & NAMED_UNITS:
        kind = "power" if said & _POWER else "db"
        doubt = f"{name!r}, whose name may or may not give its units; give --units {kind}"
    else:
        return "amplitude"
    raise RangeguardError(f"has {doubt} or --units amplitude")


def _looks_like_beats(rows: Array) -> bool:
    """Whether rows swing as far below their middle as above it, and in a few tones.

    An echo only rises from its floor, and noise has no tones.
    """
    low, middle, high = np.quantile(rows, [0, 0.5, 1], axis=1)
    swings = rows - rows.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(swings * np.hanning(rows.shape[1]))) ** 2
    has_tones = np.median(power[:, 2:].max(axis=1) / np.median(power, axis=1)) > 30
    # A few broad echoes swing too, but slowly, and from near zero.
    is_fast = np.median(power[:, 3:].sum(axis=1) / power.sum(axis=1)) > 0.6
    is_even = np.median((middle - low) / (high - middle)) > 0.75
    return bool(has_tones and is_even and (is_fast or np.median(low / middle) > 0.3))


def _looks_like_decibels(rows: Array) -> bool:
    """Whether positive values have the span of decibels, and not the texture of amplitudes.

    The bounds lie between measured vehicles and simulated targets, clean and noisy, in each unit.
    """
    low, middle, peak = np.median(np.quantile(rows, [0.1, 0.5, 1], axis=1), axis=1)
    scaled = rows / rows.max(axis=1, keepdims=True)
    near = np.lib.stride_tricks.sliding_window_view(scaled, 3, axis=1).reshape(-1, 3)
    if not (8 < peak < 200 and len(near := near[near.min(axis=1) > 0])):
        return False
    # Amplitudes fluctuate in proportion to their level, and decibels alike at every level.
    level, wiggle = near.sum(axis=1), np.abs(near @ [1, -2, 1])
    strong, weak = level >= np.quantile(level, 0.9), level <= np.quantile(level, 0.6)
    growth = wiggle[strong].mean() / wiggle[weak].mean()
    slope = np.log(growth) / np.log(level[strong].mean() / level[weak].mean())
    has_zero_floor = np.median(np.diff(rows > 0, prepend=False, append=False).sum(axis=1)) > 2
    return bool(
        (low > 0.55 * middle and peak < (4 if growth < 3 else 1.7) * middle)
        or (slope < 0.2 and len(rows) >= 8)
        or (has_zero_floor and (slope < 0.7 or not is_whole(rows).all()))
    )


def _contrast(rows: Array) -> tuple[float, float]:
    """How much the peaks stand out (1.27 for noise), and how deep the gaps are (0.58)."""
    power = np.abs(rows if len(rows) else np.ones((1, 1))).astype(float) ** 2 + 1e-100
    peaks = power.mean(axis=1) / np.sqrt(power).mean(axis=1) ** 2
    depth = np.log(power.mean(axis=1)) - np.log(power).mean(axis=1)
    return float(np.median(peaks)), float(np.median(depth))

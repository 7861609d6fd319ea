"""Telling the units of samples, and turning them into linear amplitudes."""

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.names import PROFILES, words
from rangeguard.io.options import UNITS, one_of

_SWEEP_WORDS = {"sweep", "sweeps", "fp", "freq", "frequency", "history"}


def read_profile(values: ArrayLike, units: str | None = None) -> Array:
    """The linear amplitudes of one profile, or of each row. The units are never guessed."""
    try:
        samples = np.asarray(values)
    except ValueError as error:
        raise RangeguardError("a profile must be a flat list of numbers") from error
    if samples.dtype.kind not in "iufc" or not samples.ndim or not samples.size:
        raise RangeguardError("a profile must be a list of numbers")
    default = "complex" if np.iscomplexobj(samples) else "amplitude"
    return to_amplitude(samples, one_of("units", units, UNITS) or default)


def to_amplitude(samples: Array, units: str) -> Array:
    """Convert each row. A row that is bad stays bad, for `Profiles.bad_rows` to find."""
    if np.iscomplexobj(samples) and units in ("db", "power"):
        raise RangeguardError(f"complex samples are not {units}; use --units complex or sweep")
    if samples.dtype.kind in "iu" or samples.itemsize < 4:
        samples = samples.astype(float)
    with np.errstate(all="ignore"):
        if units == "sweep":
            window = np.hamming(samples.shape[-1])
            samples = np.fft.fftshift(np.fft.ifft(samples * (window / window.mean())), axes=-1)
        if units == "db":
            # A row of zeros is a dropout, not a flat return of 0 dB.
            samples = np.exp(samples * (np.log(10) / 20)) * samples.any(axis=-1, keepdims=True)
        elif units == "power":
            samples = np.sign(samples) * np.sqrt(np.abs(samples))
        elif units == "complex" or np.iscomplexobj(samples):
            samples = np.abs(samples)
        return np.asarray(samples, np.float32)


def infer_units(sample: Array, name: str, has_frequencies: bool) -> str:
    """The units that a sample of rows and their name imply, or an error if they leave it open."""
    said = words(name)
    rows = sample[~np.isnan(sample).any(axis=1) & sample.any(axis=1)]
    if np.iscomplexobj(sample):
        if said & PROFILES:
            return "complex"
        if has_frequencies or said & _SWEEP_WORDS:
            return "sweep"
        if _focuses(rows[np.isfinite(rows).all(axis=1)]):
            raise RangeguardError(
                "has complex samples that look like frequency sweeps; give --units sweep to "
                "transform them to range, or --units complex to take their modulus"
            )
        return "complex"
    if "db" in said or "dbsm" in said or "dbm" in said:
        return "db"
    if len(rows) and _is_decibels(np.clip(rows.astype(float), -1e100, 1e100), said):
        return "db"
    return "power" if said & {"power", "pwr"} else "amplitude"


def looks_compressed(sample: Array) -> bool:
    """Whether peaks stand too little above a steady floor for linear amplitudes of a target."""
    low, middle, peak = _levels(sample)
    return bool(middle > 0 and peak < (3 if low > 0.55 * middle else 1.7) * middle)


def _levels(sample: Array) -> Array:
    """The typical row's tenth percentile, median and peak."""
    cells = sample.shape[1]
    levels = np.sort(sample, axis=1)[:, [cells // 10, cells // 2, -1]]
    return np.asarray(np.sort(levels, axis=0)[len(levels) // 2], float)


def _is_decibels(rows: Array, said: frozenset[str]) -> bool:
    is_negative = rows < 0
    affected = int(is_negative.any(axis=1).sum())
    # A few rows with negative values are bad rows among amplitudes.
    if affected >= max(3, 0.05 * len(rows)) or (affected == len(rows) and is_negative.sum() > 2):
        low, middle, high = np.percentile(rows, [16, 50, 84])
        # Signed samples and standardised profiles centre on zero; decibels lie well below it.
        is_below_zero = -300 < middle < -5 and (high < 0 or middle < -(high - low) / 2)
        if is_below_zero and np.clip(rows, -400, None).mean() < middle / 2:
            return True
        if rows.max() <= 0 and low < -3:
            return True
        raise RangeguardError(
            "has negative values, which amplitudes cannot be; give --units db for decibels, "
            "--units complex for signed samples, or --units amplitude to count them as bad rows"
        )
    low, _, peak = _levels(rows)
    is_named = said & {"amplitude", "amp", "magnitude", "mag", "power", "pwr"}
    if not is_named and looks_compressed(rows) and low + 10 < peak < 200:
        raise RangeguardError(
            f"has a floor near {low:.0f} and peaks near {peak:.0f}, which may be decibels; "
            "give --units db or --units amplitude"
        )
    return False


def _focuses(rows: Array) -> bool:
    """Whether an inverse FFT makes the rows much peakier, as it does to a sweep."""

    def peakiness(values: Array) -> float:
        power = np.mean(np.abs(values) ** 2, axis=1)
        return float(np.median(power / np.mean(np.abs(values), axis=1) ** 2))

    if not len(rows):
        return False
    # Any row of constant phase focuses at zero range.
    centred = rows - rows.mean(axis=1, keepdims=True)
    return peakiness(rows) < 2 and peakiness(np.fft.ifft(centred)) > 2 * peakiness(rows)

"""Turning samples in known units into linear amplitudes."""

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.options import UNITS, one_of


def read_profile(values: ArrayLike, units: str | None = None) -> Array:
    """The linear amplitudes of one profile, or of each row. The units are never guessed."""
    try:
        samples = np.asarray(values)
    except ValueError as error:
        raise RangeguardError("a profile must be a flat list of numbers") from error
    if samples.dtype.kind not in "iufc" or not samples.ndim or not samples.size:
        raise RangeguardError("a profile must be a list of numbers")
    cells = to_range_cells(samples, one_of("units", units, UNITS) or "amplitude")
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(cells) if np.iscomplexobj(cells) else cells, np.float32)


@np.errstate(all="ignore")
def to_range_cells(samples: Array, units: str) -> Array:
    """Linear range cells along the last axis, with their phase if they have one.

    A row that is bad stays bad, for `Profiles.bad_rows` to find.
    """
    is_complex = np.iscomplexobj(samples)
    if is_complex and units in ("db", "power"):
        raise RangeguardError(f"complex samples are not {units}; use --units complex or sweep")
    if units == "sweep" and not is_complex:
        raise RangeguardError("a sweep without phase gives no range profile; save complex samples")
    if samples.dtype.kind in "iu" or samples.itemsize < 4:
        samples = samples.astype(np.result_type(samples, np.float32))
    if units in ("sweep", "fmcw"):
        window = np.hamming(count := samples.shape[-1])
        # An echo's phase falls with frequency, but that of an FMCW beat rises with time.
        samples = samples.conj() if units == "fmcw" else samples
        if not is_complex:  # A converter's offset would be an echo at zero range.
            samples = samples - np.average(samples, axis=-1, weights=window, keepdims=True)
        # The middle of the band goes to zero frequency, since bursts are aligned at baseband.
        cells = np.fft.ifft(np.fft.ifftshift(samples * (window / window.mean()), axes=-1))
        return np.fft.fftshift(cells, axes=-1) if is_complex else 2 * cells[..., : count // 2]
    if units == "db":
        # A row of zeros is a dropout, not a flat return of 0 dB.
        return np.asarray(np.exp(samples * (np.log(10) / 20)) * samples.any(axis=-1, keepdims=True))
    if units == "power":
        return np.asarray(np.sign(samples) * np.sqrt(np.abs(samples)))
    return np.abs(samples) if units == "complex" and not is_complex else samples

"""Notices data whose units, noise level, clipping or sidelobes are far from the library's.

Power doubles every difference in dB between two cells, and decibels flatten them all. Noise moves
only the floor, and resolution or averaging only the fine detail, so neither can imitate that.
"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly
from rangeguard.core.wording import percent

SAMPLE_ROWS = 500
MARGIN_DB = 3.0
# The rows of `describe_traits`. Models of formats 1 and 2 have only the first three or eight.
PEAK, CONTRAST, ROUGHNESS, TOP, SIDES, TOP_IF_DB, SIDES_IF_DB, GATHERING = range(8)
SHARPNESS, FLATNESS = 8, 9
# Fewer profiles, or ones whose peaks vary less than this share of the library's, may all show one
# unusual view.
LEAST_ROWS = 40
LEAST_VARIETY = 0.5
# Where the strongest cells gather less than this share of the library's, there may be no target.
LEAST_GATHERING = 0.8
# Between no change and the doubling that power makes, in proportion.
CHANGED = 1.45
# How far the measures may disagree on the change.
AGREEMENT = 1.55
# The amplitudes of pure noise step by 6 dB from cell to cell, and its power by 12.
SMOOTHEST_PULSE_DB, ROUGHEST_ECHO_DB = 4.0, 9.0
# Without Hamming's taper, simulated aircraft and ships have peaks 1.6 times as sharp or more.
UNTAPERED = 1.35
# A clipped peak is flat to rounding; an echo's two best cells come this close once in thousands.
FLAT, CLIPPED_SHARE = 1e-4, 0.1


def describe_traits(profiles: Array) -> Array:
    """The 2nd, 50th and 98th percentile (columns) of some traits (rows), mostly in dB.

    The contrast is the peak over the lower quartile, and the roughness is the typical step from
    cell to cell. The top is the peak over the next five strongest cells, and the sides are the peak
    over its two neighbours. Then come those two again, were the values decibels already.
    The gathering, from 0 to 1, is how close together the strongest tenth of the cells lie.
    The sharpness is the sides of the highest peak that cannot be leakage. The flatness, alike in
    each column, is the share of profiles that reach their peak in several cells.
    """
    cells = profiles.shape[-1]
    windows = profiles[evenly(len(profiles), SAMPLE_ROWS)].reshape(-1, cells)
    # One channel of a profile may be silent.
    sample = windows[windows.any(axis=1)].astype(np.float64)
    peak = sample.max(axis=1, keepdims=True)
    decibels = 20 * np.log10(np.maximum(sample / peak, 1e-6))
    order = np.argsort(sample, axis=1)
    contrast = -np.take_along_axis(decibels, order[:, [cells // 4]], axis=1)[:, 0]
    roughness = 20 * np.log10(np.abs(np.diff(decibels)).mean(axis=1) + 1e-3)
    traits = [20 * np.log10(peak[:, 0]), contrast, roughness]
    traits += [*_peak_shape(decibels, order), *_peak_shape(sample - peak, order)]
    traits.append(np.abs(np.exp(2j * np.pi * order[:, -cells // 10 :] / cells).mean(axis=1)))
    inner = decibels[:, cells // 8 :]
    traits.append(_peak_shape(inner - inner.max(axis=1, keepdims=True), inner.argsort(axis=1))[1])
    traits.append(np.full(len(sample), np.mean(np.sum(sample > peak * (1 - FLAT), axis=1) > 1)))
    return np.asarray(np.quantile(traits, [0.02, 0.5, 0.98], axis=1).T)


def typical_contrast(profiles: Array) -> float:
    """That one figure of `describe_traits`, for a stream that cannot wait for the others."""
    windows = np.sort(profiles.reshape(-1, profiles.shape[-1]))
    floor, peak = windows[windows[:, -1] > 0][:, [windows.shape[1] // 4, -1]].T
    return float(np.median(-20 * np.log10(np.maximum(floor / peak, 1e-6))))


def are_single_pulses(profiles: Array) -> bool:
    """Whether the profiles are as rough as speckle that nothing has averaged."""
    return bool(describe_traits(profiles)[ROUGHNESS, 1] > 20 * np.log10(SMOOTHEST_PULSE_DB))


def other_units(library: Array, profiles: Array) -> str | None:
    """The cause and the remedy, if these good profiles are past doubt in other units."""
    rows = len(profiles)
    return _other_units(library, describe_traits(profiles), rows) if rows else None


def _other_units(library: Array, field: Array, rows: int) -> str | None:
    if rows < LEAST_ROWS or len(library) <= GATHERING:
        return None
    if np.ptp(np.log(field[TOP])) < LEAST_VARIETY * np.ptp(np.log(library[TOP])):
        return None
    ours, theirs = library[:, 1], field[:, 1]
    if theirs[GATHERING] < LEAST_GATHERING * ours[GATHERING]:
        return None
    if _are_decibels(theirs, ours):
        return "the values look like decibels and the library's like amplitudes; give --units db"
    if _are_decibels(ours, theirs):
        return (
            "the values look like amplitudes and the library's like decibels; "
            "fit the library again with --units db"
        )
    if _are_expanded(theirs, ours):
        return (
            f"{_contrasts(theirs, ours)}, and all finer detail is enlarged alike: give --units "
            "power if this is power, or fit the library again with --units db if that is decibels"
        )
    if _are_expanded(ours, theirs):
        return (
            f"{_contrasts(theirs, ours)}, and all finer detail is flattened alike: give --units db "
            "if this is decibels, or fit the library again with --units power if that is power"
        )
    return None


def mismatches(library: Array, profiles: Array, depends_on_gain: bool) -> list[str]:
    """Sentences on how the typical one of these profiles lies outside the library's traits."""
    described = describe_traits(profiles)
    if finding := _other_units(library, described, len(profiles)):
        return [finding]
    field = described[:, 1]
    typical = field[: len(library)]
    low, high = typical < library[:, 0] - MARGIN_DB, typical > library[:, 2] + MARGIN_DB
    contrasts, notes = _contrasts(typical, library[:, 1]), []
    is_rougher = typical[ROUGHNESS] > library[ROUGHNESS, 1] + MARGIN_DB
    usually_flat = library[FLATNESS, 1] if len(library) > FLATNESS else 0.0
    sharper = field[SHARPNESS] / library[SHARPNESS, 1] if len(library) > SHARPNESS else 1.0
    is_enough = len(profiles) >= LEAST_ROWS / 2
    if is_enough and field[FLATNESS] > 2 * usually_flat + CLIPPED_SHARE:
        notes.append(
            f"{percent(field[FLATNESS])} of the profiles look clipped, with several cells at one "
            "peak; lower the receiver's gain, so that the strongest echo does not saturate it"
        )
    elif is_rougher and (high[CONTRAST] or typical[CONTRAST] > 1.6 * library[CONTRAST, 1]):
        notes.append(f"{contrasts}: this is power (try --units power), or far less noisy")
    elif low[CONTRAST] and low[ROUGHNESS]:
        notes.append(f"{contrasts}: this is in decibels (try --units db), or averaged and faint")
    elif is_enough and sharper > UNTAPERED:
        notes.append(
            f"peaks are {sharper:.1f} times as sharp as the library's, as if unwindowed and with "
            "high sidelobes; taper the band as the library did, or give each side's --cell-size"
        )
    elif low[CONTRAST] or high[ROUGHNESS]:
        notes.append(
            "the noise level is far above the library's; integrate bursts with --pulses, "
            "or consider `calibrate`"
        )
    if depends_on_gain and (low[PEAK] or high[PEAK]):
        notes.append(
            f"amplitudes differ from the library's by {typical[PEAK] - library[PEAK, 1]:+.0f} dB, "
            "and this model does not normalise them"
        )
    return notes


def _peak_shape(under_peak: Array, order: Array) -> list[Array]:
    beside = (order[:, -1:] + np.array([-1, 1])) % order.shape[1]
    return [
        1e-6 - np.take_along_axis(under_peak, cells, axis=1).mean(axis=1)
        for cells in (order[:, -6:-1], beside)
    ]


def _are_decibels(traits: Array, other: Array) -> bool:
    """Whether peaks that are much flatter than the other's match them once read as decibels."""
    as_given = traits[[TOP, SIDES]] / other[[TOP, SIDES]]
    top, sides = traits[[TOP_IF_DB, SIDES_IF_DB]] / other[[TOP, SIDES]]
    return bool(as_given.max() < 0.5 and _agree(top, sides, 1.0))


def _are_expanded(traits: Array, other: Array) -> bool:
    contrast, top, sides = traits[[CONTRAST, TOP, SIDES]] / (other[[CONTRAST, TOP, SIDES]] + 1e-6)
    roughness = 10 ** ((traits[ROUGHNESS] - other[ROUGHNESS]) / 20)
    changes = [top, sides]
    # A high, smooth floor on the other side, as of averaged noise, would change these two more.
    if traits[ROUGHNESS] < 20 * np.log10(ROUGHEST_ECHO_DB) and top < 2 * CHANGED:
        changes += [contrast, roughness]
    return bool(min(contrast, roughness, top, sides) > CHANGED and _agree(*changes))


def _agree(*ratios: float) -> bool:
    return max(ratios) < AGREEMENT * min(ratios)


def _contrasts(traits: Array, library: Array) -> str:
    return (
        f"peaks stand {traits[CONTRAST]:.0f} dB above the floor, "
        f"the library's {library[CONTRAST]:.0f}"
    )

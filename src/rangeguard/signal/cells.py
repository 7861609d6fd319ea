"""Which of a receiver's cells are worth keeping, as its library shows.

Each function takes amplitudes (n, cells), each row scaled to its peak.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import binary_dilation, label, maximum_filter1d, median_filter, uniform_filter1d

from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.signal.window import FAINTEST

# What so many of the rows show is the receiver's doing. Fewer rows than the next show nothing.
NEARLY_ALL, FEWEST_ROWS = 0.9, 20
# The second differences over the first, of cells that only just hold all the detail. Measured
# vehicles give 1.26, Hamming-weighted pulses 1.5, and either when oversampled twice 0.8 to 1.0.
FULLY_SAMPLED = 1.3
# A fixed echo is at most this wide, and stands this far above the cells about it.
WIDEST_ECHO_CELLS, ECHO_DB = 24, 3.0


def unpadded(amplitudes: Array) -> Array:
    """The cells between the runs of one value at either end, and inside a gate that closes.

    Zeros beside a thresholded target are no padding: they end at another cell in each row.
    """
    if len(amplitudes) < FEWEST_ROWS:
        return np.arange(amplitudes.shape[1])
    amplitudes = np.where(amplitudes < FAINTEST, 0, amplitudes)
    cells = _trimmed(np.arange(amplitudes.shape[1]), amplitudes, _padding)
    return _trimmed(cells, amplitudes[:, cells], _closed)


def _trimmed(cells: Array, amplitudes: Array, count: Callable[[Array], int]) -> Array:
    kept = cells[count(amplitudes) : len(cells) - count(amplitudes[:, ::-1])]
    return kept if len(kept) >= MIN_CELLS else cells


def _padding(amplitudes: Array) -> int:
    runs = (amplitudes[:, 1:] != amplitudes[:, :-1]).argmax(axis=1)
    usual = int(np.median(runs))
    is_padding = np.mean(runs == usual) >= NEARLY_ALL and (usual or not amplitudes[:, 0].any())
    return usual + 1 if is_padding else 0


def _closed(amplitudes: Array) -> int:
    """The first cells that nearly always lie under half of the floor, and the slope after them."""
    is_under = amplitudes < np.quantile(amplitudes, 0.25, axis=1, keepdims=True) / 2
    closed = int(np.argmax(is_under.mean(axis=0) < NEARLY_ALL))
    return max(closed, min(2 * closed, amplitudes.shape[1] // 8))


def oversampling(amplitudes: Array) -> int:
    """How many cells stand for one. A short window keeps its cells, as it has few to spare."""
    misses: list[float] = []
    for step in range(1, max(amplitudes.shape[1] // (2 * MIN_CELLS), 1) + 1):
        steps = np.diff(np.sqrt(amplitudes[:, ::step]))
        # What every row has, such as leakage, need not be as finely resolved as the targets.
        steps -= np.median(steps, axis=0)
        roughness = np.median(np.abs(np.diff(steps)).sum(1) / (np.abs(steps).sum(1) + 1e-20))
        misses.append(abs(roughness - FULLY_SAMPLED))
        if roughness >= FULLY_SAMPLED:
            break
    return int(np.argmin(misses)) + 1


def fixed_echoes(amplitudes: Array) -> Array:
    """Whether each cell holds an echo that nearly every row has, apart from its target."""
    count, cells = amplitudes.shape
    decibels = 20 * np.log10(amplitudes + 1e-6)
    slope = np.median(decibels[:, -(cells // 2) :] - decibels[:, : cells // 2]) / (cells / 2)
    decibels -= slope * np.arange(cells)
    decibels -= np.median(decibels, axis=1, keepdims=True)
    weakest, usual = np.quantile(decibels, [1 - NEARLY_ALL, 0.5], axis=0)
    around = median_filter(usual, min(2 * WIDEST_ECHO_CELLS, cells) | 1, mode="wrap")
    numbers, _ = label(usual > around + ECHO_DB / 2)
    steady = []
    for number in np.unique(numbers[weakest > around + ECHO_DB]):
        peaks = decibels[:, numbers == number].argmax(axis=1)
        if np.mean(np.abs(peaks - np.median(peaks)) <= 1) >= NEARLY_ALL:
            steady.append(numbers == number)
    fixed = np.zeros(cells, bool)
    if count < FEWEST_ROWS or not steady:
        return fixed

    # A target that is always in one place is steady too. Then nothing else stands out further
    # than the nulls sink, or what does is the rest of the same target, close by.
    rest = uniform_filter1d(np.where(np.any(steady, axis=0), around, decibels), 5, mode="wrap")
    rest -= np.median(rest, axis=1, keepdims=True)
    if np.median(rest.max(axis=1)) < -1.5 * np.median(rest.min(axis=1)):
        return fixed
    for echo in steady:
        beside = rest[:, maximum_filter1d(echo, WIDEST_ECHO_CELLS // 2 + 1, mode="wrap")]
        if np.median(beside.max(axis=1) - rest.max(axis=1) / 2) < 0:
            # Its foot sinks into a usual floor, and still shows above a low one.
            fixed |= binary_dilation(echo, iterations=-(-echo.sum() // 4))
    return fixed


def dead(amplitudes: Array) -> Array:
    """Whether each cell is always blank, where the others never are."""
    is_blank = amplitudes < FAINTEST
    always = is_blank.all(axis=0)
    is_notch = len(amplitudes) >= FEWEST_ROWS and 0 < always.sum() <= WIDEST_ECHO_CELLS
    return np.asarray(always & (is_notch and is_blank[:, ~always].mean() < 1e-3))


def stand_ins(is_fixed: Array) -> Array:
    """For each cell, itself or else its mirror image among the nearest sound cells."""
    cells, sound = np.arange(len(is_fixed)), np.flatnonzero(~is_fixed)
    nearest = np.abs(cells[is_fixed, None] - sound).argmin(axis=1)
    mirrored = nearest + sound[nearest] - cells[is_fixed]
    cells[is_fixed] = sound[np.clip(mirrored, 0, len(sound) - 1)]
    return cells

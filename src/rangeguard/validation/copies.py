"""Finds profiles that repeat another up to gain, a shift by whole cells and rounding.

A copy left in a library makes its held-out twin look familiar, and so sets the threshold far too
low. Each row is checked cell by cell against the earlier row with the nearest fingerprint.
"""

from collections.abc import Iterator

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly

FINGERPRINT_WIDTH = 32
# Rounding to two digits, or to whole decibels, moves a cell by up to this share of itself.
TOLERANCE = 0.06
# Of the peak: what is too small to count as a difference, and the coarsest step of rounding.
NEGLIGIBLE, COARSEST_STEP = 0.002, 0.1
# Such rounding moves a fingerprint by less than this.
FINGERPRINT_TOLERANCE = 0.15
# A candidate is sought among this many similar rows, in each of several random partitions.
LEAF_ROWS, PARTITIONS = 512, 3
CHUNK_VALUES = 2**19
KEPT_ROWS = 4096


def originals(profiles: Array) -> Array:
    """For each row of (n, [channels,] cells), the first row that it copies, or else itself."""
    profiles = profiles.reshape(len(profiles), -1, profiles.shape[-1])
    candidates, distances = _nearest_earlier(fingerprints(profiles))
    found, every_row = np.arange(len(profiles)), np.arange(len(profiles))

    def check(is_suspect: Array, candidates: Array) -> None:
        for rows in _chunks(np.flatnonzero(is_suspect), profiles):
            rows = rows[_are_copies(profiles[rows], profiles[candidates[rows]])]
            found[rows] = candidates[rows]

    check(distances < FINGERPRINT_TOLERANCE, candidates)
    # Copied files keep their order, so a missed copy lies as far from its original as the last.
    last = np.maximum.accumulate(np.where(found != every_row, every_row, 0))
    check((found == every_row) & (last > 0), every_row - last + found[last])
    # A copy of a copy must still resemble the first, or a slow turn would count as one profile.
    for row in np.flatnonzero(found[found] != found):
        first = found[found[row]]
        is_close = first == found[row] or _are_copies(profiles[[row]], profiles[[first]], 2.0)[0]
        found[row] = first if is_close else row
    return found


def fingerprints(profiles: Array) -> Array:
    """(n, width): the echo's coarse spectrum without its phase, which a shift would change."""
    profiles = profiles.reshape(len(profiles), -1, profiles.shape[-1])
    cells = profiles.shape[-1]
    harmonics = np.linspace(1, max(FINGERPRINT_WIDTH, cells // 3), FINGERPRINT_WIDTH).round()
    waves = np.exp(2j * np.pi / cells * np.outer(np.arange(cells), harmonics))
    waves = waves.astype(np.complex64).view(np.float32)
    parts = []
    for rows in _chunks(np.arange(len(profiles)), profiles):
        amplitude = _peak_of_1(profiles[rows]).sum(axis=1)
        # The floor is left out, since a shift may have replaced some of it.
        echo = (amplitude - amplitude.mean(axis=1, keepdims=True)).clip(0)
        spectrum = np.abs((echo @ waves).view(np.complex64))
        parts.append(spectrum / (np.linalg.norm(spectrum, axis=1, keepdims=True) + 1e-30))
    return np.concatenate(parts)


def kept_fingerprints(profiles: Array) -> Array:
    """What a model that keeps no library keeps of it, for `matching`."""
    return fingerprints(profiles[evenly(len(profiles), KEPT_ROWS)]).astype(np.float16)


def matching(profiles: Array, library: Array) -> Array:
    """Which rows are copies, as far as the library's fingerprints alone can tell.

    A copy is many times closer to its original than to any other. Now and then so is a new profile
    of a simple target, so the matches count only if the library has far fewer within itself.
    """
    library = library.astype(np.float64)

    def stand_out(points: Array, skipped: int) -> Array:
        squared = (points**2).sum(1)[:, None] - 2 * points @ library.T + (library**2).sum(1)
        nearest = np.partition(squared, [skipped, skipped + 1])[:, skipped : skipped + 2]
        first, second = np.sqrt(nearest.clip(0)).T
        return np.asarray((first < FINGERPRINT_TOLERANCE / 4) & (first < second / 8))

    chunks = np.array_split(
        fingerprints(profiles).astype(np.float64), -(-len(profiles) // LEAF_ROWS)
    )
    is_match = np.concatenate([stand_out(chunk, 0) for chunk in chunks])
    by_chance = stand_out(library[evenly(len(library), LEAF_ROWS)], 1).mean()
    return np.asarray(is_match & (is_match.sum() > 2 + len(is_match) * (0.02 + 2 * by_chance)))


def similar_groups(points: Array, most: int, rng: np.random.Generator) -> Iterator[Array]:
    """Sorted groups of at most so many rows, cut apart along random directions."""
    waiting = [np.arange(len(points))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= most:
            yield np.sort(rows)
        else:
            order = np.argsort(points[rows] @ rng.normal(size=points.shape[1]), kind="stable")
            waiting += np.split(rows[order], [int(len(rows) * rng.uniform(0.4, 0.6))])


def _nearest_earlier(points: Array) -> tuple[Array, Array]:
    """Each row's nearest earlier one and its distance. A distant one may be missed."""
    nearest, distances = np.arange(len(points)), np.full(len(points), np.inf)
    rng = np.random.default_rng(0)
    is_later = np.triu(np.full((LEAF_ROWS, LEAF_ROWS), np.inf, dtype=np.float32))
    for _ in range(PARTITIONS if len(points) > LEAF_ROWS else 1):
        for rows in similar_groups(points, LEAF_ROWS, rng):
            squared = 2 - 2 * points[rows] @ points[rows].T + is_later[: len(rows), : len(rows)]
            distance = np.sqrt(squared.min(axis=1).clip(0))
            is_nearer = distance < distances[rows]
            nearest[rows[is_nearer]] = rows[squared.argmin(axis=1)[is_nearer]]
            distances[rows[is_nearer]] = distance[is_nearer]
    return nearest, distances


def _are_copies(these: Array, those: Array, slack: float = 1.0) -> Array:
    """For pairs (n, channels, cells), whether every cell agrees at the best shift and gain."""
    these, those, cells = _peak_of_1(these), _peak_of_1(those), these.shape[-1]
    steps = _rounding_step(these) + _rounding_step(those)
    spectra = np.fft.rfft(these**2) * np.fft.rfft(those**2).conj()
    shift = np.fft.irfft(spectra.sum(axis=1), cells).argmax(axis=1)[:, None, None]
    source = np.arange(cells) - (shift + cells // 2) % cells + cells // 2
    those = np.take_along_axis(those, source % cells, axis=2)
    # A shift may have filled the edge with anything, but it has left most of the echo.
    is_compared = (source >= 0) & (source < cells)
    is_compared |= _total(these**2 * is_compared) < 0.7 * _total(these**2)
    these, those = these * is_compared, those * is_compared
    those *= _total(these * those) / (_total(those * those) + 1e-30)
    allowed = TOLERANCE * np.maximum(these, those) + 0.6 * steps + NEGLIGIBLE
    return np.asarray((np.abs(these - those) <= slack * allowed).all(axis=(1, 2)))


def _rounding_step(profiles: Array) -> Array:
    """The smallest gap between two of a profile's values."""
    gaps = np.diff(np.sort(profiles.reshape(len(profiles), 1, -1)))
    return np.asarray(gaps.min(axis=2, where=gaps > 0, initial=COARSEST_STEP, keepdims=True))


def _peak_of_1(profiles: Array) -> Array:
    return np.asarray(profiles / profiles.max(axis=(1, 2), keepdims=True), dtype=np.float32)


def _total(values: Array) -> Array:
    return np.asarray(values.sum(axis=(1, 2), keepdims=True))


def _chunks(rows: Array, profiles: Array) -> Iterator[Array]:
    size = max(1, CHUNK_VALUES // profiles[0].size)
    return (rows[start : start + size] for start in range(0, len(rows), size))

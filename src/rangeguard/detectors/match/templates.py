"""A bank of templates, searched over range shifts."""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.front import convolve
from rangeguard.detectors.match.view import FAR, evenly
from rangeguard.graph import Value, concatenate

SHIFTS = np.arange(-4, 4.5, 0.5)
COARSE_SHIFTS = [3, 8, 13]
COARSE_WIDTH = 48
LEADERS, OTHERS = 12, 20


def shifted_copies(levels: Value, cells: int) -> Value:
    """(n, shifts, cells), by Lanczos interpolation."""
    offsets = np.arange(-7, 8) - SHIFTS[:, None]
    kernels = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return convolve(levels, kernels / kernels.sum(axis=1, keepdims=True), cells)


class Bank:
    """A cheap comparison in a few principal components picks a shortlist for the exact one."""

    def __init__(self, levels: Array, types: Array) -> None:
        self.levels, self.types = levels, types
        sample = levels[evenly(np.arange(len(levels)), 600)]
        sample = np.concatenate([np.roll(sample, shift, axis=1) for shift in (-3, 0, 3)])
        self.basis = _principal_directions(sample)
        coarse = levels @ self.basis
        self.coarse: Array = coarse.T
        self.half_norms: Array = (coarse**2).sum(axis=1) / 2
        counts = np.bincount(types)
        # Exclusions take up to a third of a type, and the shortlist must be filled without them.
        self.by_type = len(levels) - counts.max() >= 2 * OTHERS
        self.size = min(LEADERS + OTHERS, max(1, len(levels) // 2))

    def search(self, copies: Value, excluded: Value | None = None) -> tuple[Value, Value, Value]:
        """Log distance, template and shift of the shortlist, nearest first, each (n, size)."""
        shortlist = self._shortlist(copies, excluded)
        templates = shortlist.lookup(self.levels)
        correlation = templates @ copies.transpose(0, 2, 1)
        shift = correlation.argmax()
        residual = templates - copies.per_row(shift)
        distance = (residual.reduce("L1") / float(self.levels.shape[1]) + 1e-3).log()
        if excluded is not None:
            distance = distance + pick(excluded, shortlist).minimum(3.0)
        distance, rank = distance.top(self.size, largest=False)
        return distance, pick(shortlist, rank), pick(shift.reshape(0, -1), rank)

    def _shortlist(self, copies: Value, excluded: Value | None) -> Value:
        coarse = copies.take(COARSE_SHIFTS, axis=1) @ self.basis
        similarity = (coarse @ self.coarse).max(axis=1) - self.half_norms
        if excluded is not None:
            similarity = similarity - excluded * 2.0
        if not self.by_type:
            return similarity.top(self.size)[1]
        # In a dense library one type would fill the list, leaving no rival to compare it with.
        leaders = similarity.top(LEADERS)[1]
        others = similarity.put_along(leaders, pick(similarity, leaders) - 2 * FAR, axis=1)
        same_type = (np.arange(self.types.max() + 1)[:, None] == self.types) * FAR
        others = others - leaders.take(0, axis=1).lookup(self.types).lookup(same_type)
        return concatenate([leaders, others.top(OTHERS)[1]])


def pick(values: Value, columns: Value) -> Value:
    return values.take_along(columns, axis=1)


def _principal_directions(sample: Array) -> Array:
    if sample.shape[1] > 512:
        from sklearn.utils.extmath import randomized_svd

        return np.asarray(randomized_svd(sample, COARSE_WIDTH, random_state=0)[2].T)
    return np.asarray(np.linalg.eigh(sample.T @ sample)[1][:, -COARSE_WIDTH:])

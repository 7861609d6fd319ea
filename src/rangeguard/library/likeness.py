"""How much more each profile resembles another type than its own, in about linear time.

It fits no method, so it works on a library too broken to be fitted. With 5% of the vehicles' labels
wrong it finds 97% of them, where the held-out scores of `match` find 84% in four times as long.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.cluster.vq import vq
from scipy.ndimage import gaussian_filter1d
from sklearn.utils.extmath import randomized_svd

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly_per_type, rows_by_type

# The front end and the metric gave the best nearest-neighbour accuracy on the vehicles and the
# simulated ships, and it is flat around these values.
SMOOTHING_CELLS = 0.6
FLOOR = 0.03
WIDTHS, COMPARED_WIDTH = (16, 160), 40
# With more axes than this allows, the metric would learn the wrong labels by heart.
ROWS_PER_AXIS = 24
SPECTRUM_WEIGHT, SPREAD_WEIGHT, RIDGE = 2.0, 0.3, 0.05
VOTERS = 8
# Enough that one fellow in error does not vouch for a wrong label.
NEIGHBOURS = 4
# These bound the work for each profile.
SAMPLE_ROWS, REFERENCES_PER_TYPE = 4000, 1500
ROWS_PER_CELL, SEARCHED_CELLS = 128, 32
CHUNK_VALUES = 2**21


@dataclass(frozen=True)
class Likeness:
    """Profiles as unit vectors, in which the ways that one type's profiles vary count least."""

    vectors: Array
    types: Array
    recordings: Array
    """No profile is compared with others of its recording, which share any wrong label."""

    @classmethod
    def of(cls, profiles: Array, types: Array, recordings: Array) -> Likeness:
        each = max(SAMPLE_ROWS // len(np.unique(types)), 50)
        sample = evenly_per_type(types, lambda _: each)[:SAMPLE_ROWS]
        sampled = _shapes(profiles[sample])
        centre = sampled.mean(axis=0)
        axes = _principal_axes(sampled - centre, np.clip(len(sample) // ROWS_PER_AXIS, *WIDTHS))
        chunks = _chunks(np.arange(len(profiles)), profiles[0].size)
        values = np.concatenate([(_shapes(profiles[rows]) - centre) @ axes for rows in chunks])

        plain = cls(values, types, recordings)
        nearest, distances = plain._nearest(sample, sample, VOTERS)
        rows, ranks = np.nonzero((types[nearest] == types[sample, None]) & (distances < np.inf))
        steps = values[sample[rows]] - values[nearest[rows, ranks]]
        spread = np.concatenate(
            [
                values[sample[at]] - values[sample[at]].mean(axis=0)
                for at in rows_by_type(types[sample])
            ]
        )
        variances, directions = np.linalg.eigh(_scatter(steps) + SPREAD_WEIGHT * _scatter(spread))
        values = values @ (directions / np.sqrt(variances + RIDGE * variances.mean() + 1e-9))
        values = values @ _principal_axes(values[sample], COMPARED_WIDTH)
        return cls(_unit(values), types, recordings)

    def margins(self, is_trusted: Array) -> tuple[Array, Array]:
        """Each row's closest rival type, and the log of how much closer it is than the row's own.

        Only trusted rows are compared with. The margin is 0 where a type has too few of them.
        """
        trusted = np.flatnonzero(is_trusted)
        references = trusted[evenly_per_type(self.types[trusted], lambda _: REFERENCES_PER_TYPE)]
        rivals = self._rivals(references)
        own = self._distances(self.types, references)
        rival = self._distances(rivals, references)
        is_judged = np.isfinite(own) & np.isfinite(rival)
        return rivals, np.subtract(own, rival, out=np.zeros(len(own)), where=is_judged)

    def _rivals(self, references: Array) -> Array:
        """The type, other than its own, that most of each row's neighbours have."""
        rivals = np.full(len(self.types), -1)
        for rows, candidates in self._neighbourhoods(references):
            nearest, distances = self._nearest(rows, candidates, VOTERS, rivals_only=True)
            votes = np.where(distances < np.inf, self.types[nearest], -1)
            weights = 1 / (distances + 1e-6) ** 2
            support = np.einsum("ijk,ik->ij", votes[:, :, None] == votes[:, None, :], weights)
            rivals[rows] = votes[np.arange(len(rows)), support.argmax(axis=1)]
        return rivals

    def _neighbourhoods(self, references: Array) -> Iterator[tuple[Array, Array]]:
        """The rows around each of some pivots, with the references around the pivots near it."""
        pivots = self.vectors[references[::ROWS_PER_CELL]]
        cells = vq(self.vectors, pivots)[0]
        members = {
            cells[references[at[0]]]: references[at] for at in rows_by_type(cells[references])
        }
        for rows in rows_by_type(cells):
            near = np.argsort(-pivots @ self.vectors[rows].mean(axis=0))[:SEARCHED_CELLS]
            yield rows, np.concatenate([members.get(cell, references[:1]) for cell in near])

    def _distances(self, types: Array, references: Array) -> Array:
        """Each row's mean log squared distance to its nearest references of the type given."""
        groups = (references[at] for at in rows_by_type(self.types[references]))
        members = {self.types[group[0]]: group for group in groups}
        result = np.full(len(types), np.inf)
        for rows in rows_by_type(types):
            if len(candidates := members.get(types[rows[0]], references[:0])) >= NEIGHBOURS:
                distances = self._nearest(rows, candidates, NEIGHBOURS)[1]
                result[rows] = np.log(distances + 1e-6).mean(axis=1)
        return result

    def _nearest(
        self, queries: Array, candidates: Array, count: int, rivals_only: bool = False
    ) -> tuple[Array, Array]:
        """(queries, count): the nearest candidates' rows and squared distances, in no order."""
        count, others = min(count, len(candidates)), self.vectors[candidates]
        shunned = self.types if rivals_only else self.recordings
        nearest, distances = [], []
        for rows in _chunks(queries, len(candidates)):
            table = (others * others).sum(axis=1) - 2 * self.vectors[rows] @ others.T
            table[shunned[rows, None] == shunned[candidates]] = np.inf
            places = np.argpartition(table, count - 1)[:, :count]
            lengths = (self.vectors[rows] ** 2).sum(axis=1, keepdims=True)
            nearest.append(candidates[places])
            distances.append(np.maximum(np.take_along_axis(table, places, 1) + lengths, 0))
        return np.concatenate(nearest), np.concatenate(distances)


def _shapes(profiles: Array) -> Array:
    """Smoothed log amplitudes about the target's centre, and their spectrum, which needs none."""
    count, cells = len(profiles), profiles.shape[-1]
    amplitude = profiles.reshape(count, -1, cells)
    amplitude = amplitude / amplitude.max(axis=(1, 2), keepdims=True)
    amplitude /= np.sqrt((amplitude**2).mean(axis=(1, 2), keepdims=True))
    logs = np.log(gaussian_filter1d(amplitude, SMOOTHING_CELLS, mode="wrap") + FLOOR)
    logs = _unit(logs.reshape(count, -1) - logs.mean(axis=(1, 2))[:, None])
    spectrum = fft.rfft(logs.reshape(amplitude.shape), norm="ortho")
    turns = _centre(amplitude.sum(axis=1))[:, None, None] * np.arange(cells // 2 + 1, dtype="f")
    centred = fft.irfft(spectrum * np.exp(-1j * turns), cells, norm="ortho")
    return np.dstack([centred, SPECTRUM_WEIGHT * np.abs(spectrum)]).reshape(count, -1)


def _centre(amplitude: Array) -> Array:
    """The middle of what stands above the noise, as a phase. Whole cells find fewer errors."""
    smooth = gaussian_filter1d(amplitude, 1.5, mode="wrap")
    noise = np.quantile(smooth, 0.25, axis=1) + 1.5 * np.median(np.abs(np.diff(amplitude)), axis=1)
    # Strong scatterers count no extra, since their flashes would move the middle.
    excess = np.clip(smooth - noise[:, None], 0, smooth.mean(axis=1, keepdims=True))
    return np.asarray(np.angle(fft.rfft(excess**2)[:, 1]))


def _scatter(steps: Array) -> Array:
    return np.asarray(steps.T @ steps / ((steps**2).sum() + 1e-20))


def _principal_axes(values: Array, count: int) -> Array:
    count = min(count, *values.shape)
    return np.asarray(randomized_svd(values, count, n_iter=2, random_state=0)[2].T)


def _unit(values: Array) -> Array:
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-20))


def _chunks(rows: Array, width: int) -> list[Array]:
    return np.array_split(rows, min(len(rows), -(-len(rows) * width // CHUNK_VALUES)))

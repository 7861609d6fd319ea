"""Finds near-copies among profiles that come with no tracks or aspects."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule
from rangeguard.preprocess import align, normalise

SKETCH_WIDTH = 32
PROBES = 300
SMALLEST_CLUSTER = 4
# These two bound the cost of k-means, which would otherwise be quadratic.
MOST_CLUSTERS, CLUSTERED_ROWS = 1000, 10_000
# Clusters are too fine if the gaps between them, at either quantile, shrink below this share of
# the gaps between the coarsest ones.
JUDGED_QUANTILES = [0.1, 0.5]
APART = np.array([0.6, 0.85])


class NearCopies:
    def __init__(self, profiles: Array) -> None:
        self._sketches = _sketches(profiles)
        self._probes = np.arange(0, len(profiles), -(-len(profiles) // PROBES))
        self._distances = euclidean_distances(self._sketches[self._probes], self._sketches)
        self._distances[np.arange(len(self._probes)), self._probes] = np.inf

    def stay_within(self, groups: Array) -> bool:
        """Whether most profiles have their nearest neighbour in their own group."""
        return bool(np.mean(groups[self._distances.argmin(axis=1)] == groups[self._probes]) >= 0.5)

    def clusters(self, fewest: int) -> Array:
        """The finest clusters that keep near-copies together about as well as `fewest` do."""
        finest = min(len(self._sketches) // SMALLEST_CLUSTER, MOST_CLUSTERS)
        coarsest = self._k_means(min(fewest, max(finest, 5)))
        least = APART * np.quantile(self._gaps(coarsest), JUDGED_QUANTILES)
        while finest > fewest:
            groups = self._k_means(finest)
            if (np.quantile(self._gaps(groups), JUDGED_QUANTILES) >= least).all():
                return groups
            finest //= 2
        return coarsest

    def _gaps(self, groups: Array) -> Array:
        """Each probe's distance to the nearest profile of another group."""
        is_other = groups[self._probes, None] != groups
        return np.asarray(self._distances.min(axis=1, where=is_other, initial=1e30))

    def _k_means(self, count: int) -> Array:
        sample = self._sketches[:: -(-len(self._sketches) // CLUSTERED_ROWS)]
        means = KMeans(count, n_init=1, max_iter=10, random_state=0)
        # Repeated profiles can leave fewer distinct clusters than asked, which does no harm.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return np.asarray(means.fit(sample).predict(self._sketches))


def _sketches(profiles: Array) -> Array:
    """A few numbers per profile that differ little between near-copies."""
    cells = profiles.shape[1]

    def levels(x: Value) -> dict[str, Value]:
        shape = normalise(align(x, cells))
        return {"levels": (shape * shape + 1e-3 / cells).log()}

    values = compile_rule(levels, cells).run(profiles, "levels")[0]
    values -= values.mean(axis=1, keepdims=True)
    pca = PCA(min(SKETCH_WIDTH, *values.shape), random_state=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(pca.fit(values[:: max(1, len(values) // 4000)]).transform(values))

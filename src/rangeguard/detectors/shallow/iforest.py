"""The isolation forest."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import IsolationForest

from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.shallow.geometry import require_count
from rangeguard.graph import Value


class IForest(Detector):
    """Isolation Forest (Liu et al., 2008; paper B's eq. 2): novelty = 2^(-mean h(x) / c(n)).

    Each random tree splits n = `subsample` profiles. h(x) is the depth of the leaf of x plus
    c(profiles in that leaf), and c(m) is the mean depth of a failed search among m keys.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": {"trees": 100, "subsample": 256},
        "paper-b": {"trees": 100, "subsample": 1024},
    }

    def __init__(self, trees: int = 100, subsample: int = 1024, seed: int = 0) -> None:
        self.trees = trees
        self.subsample = subsample
        self.seed = seed

    def _fit(self, library: Library) -> None:
        require_count(trees=self.trees)
        require_count(least=2, subsample=self.subsample)
        require_count(least=0, seed=self.seed)
        profiles = library.known.profiles
        # scikit-learn never splits a range below 1e-7, as weak echoes in volts would have, so the
        # peak is brought to about 2^40. Scaling by a power of two is exact.
        self.exponent_ = 40 - int(np.frexp(np.abs(profiles).max())[1])
        self.forest_ = IsolationForest(
            n_estimators=self.trees,
            max_samples=min(self.subsample, len(profiles)),
            random_state=self.seed % 2**32,
        ).fit(np.ldexp(profiles, self.exponent_))

    def rule(self, x: Value) -> dict[str, Value]:
        trees = [
            _describe(number, grown.tree_, self.exponent_)
            for number, grown in enumerate(self.forest_.estimators_)
        ]
        nodes = {name: np.concatenate([tree[name] for tree in trees]).tolist() for name in trees[0]}
        depth = x.tree_sum(**nodes)
        expected = self.trees * _search_depth(self.forest_.max_samples_)
        return {"novelty": (depth.reshape(-1) * (-np.log(2) / expected)).exp()}


def _describe(number: int, tree: Any, exponent: int) -> dict[str, Array]:
    """One scikit-learn tree as the attributes of ONNX's tree ensemble, with h(x) in its leaves."""
    is_leaf = tree.children_left < 0
    leaves = np.flatnonzero(is_leaf)
    lengths = tree.compute_node_depths() - 1 + _search_depth(tree.n_node_samples)
    # Rounded down, a threshold splits float32 values exactly as it did in float64.
    exact = np.ldexp(tree.threshold, -exponent)
    thresholds = exact.astype(np.float32)
    below = np.nextafter(thresholds, -np.inf)
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        # Measurably faster in ONNX Runtime than the equivalent BRANCH_LEQ.
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_GT"),
        "nodes_featureids": tree.feature.clip(min=0),
        "nodes_values": np.where(thresholds > exact, below, thresholds),
        "nodes_truenodeids": tree.children_right.clip(min=0),
        "nodes_falsenodeids": tree.children_left.clip(min=0),
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": np.zeros_like(leaves),
        "target_weights": lengths[leaves],
    }


def _search_depth(keys: Array) -> Array:
    """c(m) = 2 H(m - 1) - 2 (m - 1) / m, with the harmonic number H as Liu et al. estimate it."""
    harmonic = np.log(np.maximum(keys - 1, 1)) + np.euler_gamma
    return np.where(keys > 2, 2 * harmonic - 2 * (keys - 1) / keys, keys - 1)

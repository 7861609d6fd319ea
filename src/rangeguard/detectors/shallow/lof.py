"""The local outlier factor."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.shallow.geometry import (
    Frame,
    blocks,
    require_count,
    squared_norms,
    warn_if_long,
)
from rangeguard.graph import Value, compile_rule, concatenate

# In spreads: float32 products cannot tell shorter distances from zero.
RESOLUTION = 1e-3
# Library rows searched at once, which bounds the working memory.
SEARCH_BLOCK = 40_960


class Lof(Detector):
    """LOF (Breunig et al., 2000) in novelty mode, over the k nearest library profiles p of x.

    reach(x) = mean_p max(|x - p|, distance from p to its own kth neighbour), and
    novelty = mean_p reach(x) / reach(p). Repeated profiles count once, so densities stay finite.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-b": {"neighbours": 48}}

    # Few neighbours suit a library that is spread thinly over aspect; see docs/shallow-methods.md.
    def __init__(self, neighbours: int = 5) -> None:
        self.neighbours = neighbours

    def _fit(self, library: Library) -> None:
        require_count(neighbours=self.neighbours)
        profiles = _distinct(library.known.profiles)
        if len(profiles) < 2:
            raise RangeguardError("every profile is the same, so nothing can be learnt")
        warn_if_long("lof", profiles)
        self.frame_ = Frame.of(profiles)
        self.points_ = points = self.frame_.place(profiles)
        self.neighbours_ = min(self.neighbours, len(points) - 1)
        search = compile_rule(lambda x: _nearest(x, points, self.neighbours_ + 1), points.shape[1])
        # Each point finds itself first.
        distance, index = (found[:, 1:] for found in search.run(points, "distance", "index"))
        self.radius_ = np.maximum(distance[:, -1], RESOLUTION)
        self.density_ = 1 / np.maximum(distance, self.radius_[index]).mean(axis=1)

    def rule(self, x: Value) -> dict[str, Value]:
        found = _nearest(self.frame_.apply(x), self.points_, self.neighbours_)
        reach = found["distance"].maximum(found["index"].lookup(self.radius_))
        return {"novelty": _mean(reach) * _mean(found["index"].lookup(self.density_))}


def _distinct(profiles: Array) -> Array:
    rows = np.ascontiguousarray(profiles).view(f"V{profiles[0].nbytes}").ravel()
    return profiles[np.sort(np.unique(rows, return_index=True)[1])]


def _nearest(x: Value, points: Array, k: int) -> dict[str, Value]:
    """The `distance` and `index` of the k nearest points, nearest first."""
    values, indices = [], []
    for block in blocks(len(points), SEARCH_BLOCK):
        value, index = _search(x, points[block], k)
        values.append(value)
        indices.append(index + block.start)
    nearness, best = concatenate(values).top(k)
    squares = x.reduce("SumSquare", keep=True) - nearness * 2.0
    return {"distance": squares.relu().sqrt(), "index": _take(concatenate(indices), best)}


def _search(x: Value, points: Array, k: int) -> tuple[Value, Value]:
    """The k largest x·p - |p|² / 2 and their indices.

    TopK is slow, so the points form a table: the k best lie in the k columns with the best maxima.
    """
    k = min(k, len(points))
    depth = math.isqrt(len(points) // k)
    width = math.ceil(len(points) / depth)
    padding = depth * width - len(points)
    offsets = np.pad(squared_norms(points) / -2, (0, padding), constant_values=-np.inf)
    padded = np.pad(points, ((0, padding), (0, 0)))
    rows = [x.affine(padded[row].T, offsets[row]) for row in blocks(len(padded), width)]
    _, columns = rows[0].maximum(*rows[1:]).top(k)
    nearness, best = concatenate([_take(row, columns) for row in rows]).top(k)
    return nearness, best // k * width + _take(columns, best % k)


def _mean(values: Value) -> Value:
    # In float32, ONNX Runtime's rounding would depend on the row's place in its batch.
    return values.astype(np.float64).mean().astype(np.float32)


def _take(values: Value, indices: Value) -> Value:
    return values.take_along(indices, axis=1)

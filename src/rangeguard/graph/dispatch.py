"""The NumPy functions that a graph's values take, each as the nodes that it records."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rangeguard.core.profiles import Array

OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.equal: "Equal",
    np.less: "Less",
    np.greater: "Greater",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.exp: "Exp",
    np.log: "Log",
}


def lookup(table: Array, indices: Any) -> Any:
    """table[indices], which NumPy would not hand to a graph's value."""
    return table[indices] if isinstance(indices, np.ndarray) else indices.lookup(table)


def _where(graph: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return graph.record("Where", condition, chosen, otherwise)[0]


def _concatenate(graph: Any, values: Sequence[Any], axis: int) -> Any:
    return graph.record("Concat", *values, axis=axis)[0]


def _interpolate(graph: Any, x: Any, knots: Array, heights: Array) -> Any:
    """A broken line is its first height, and the share that x has climbed of each later rise."""
    widths = np.diff(knots, prepend=knots[0] - 1)
    climbed = ((x[:, None] - knots) / widths + 1.0).clip(0.0, 1.0)
    return (climbed * np.diff(heights, prepend=heights[0])).sum() + heights[0]


def _search_sorted(graph: Any, ranked: Array, values: Any) -> Any:
    """ONNX has no sorted search, so this finds the row of a square table and then the column.

    A binary search would be a chain of steps, which tract takes minutes to load.
    """
    width = math.isqrt(len(ranked)) + 1
    table = np.r_[ranked, np.full(width**2 - len(ranked), np.inf)].reshape(width, width)

    def count_below(entries: Any) -> Any:
        return (values[:, None] > entries).astype(np.float32).sum().astype(np.int64)

    row = count_below(table[:, -1])
    return row * width + count_below(row.lookup(table))


FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.where: _where,
    np.concatenate: _concatenate,
    np.interp: _interpolate,
    np.searchsorted: _search_sorted,
}

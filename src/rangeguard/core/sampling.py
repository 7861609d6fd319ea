"""Choosing rows: by type, and evenly spaced."""

from collections.abc import Callable

import numpy as np

from rangeguard.core.profiles import Array, Profiles


def evenly(total: int, wanted: int) -> Array:
    """At most `wanted` of the row numbers below `total`, evenly spaced.

    >>> evenly(10, 4).tolist()
    [0, 2, 5, 7]
    """
    count = min(wanted, total)
    return np.arange(count) * total // max(count, 1)


def evenly_per_type(types: Array, wanted: Callable[[int], int]) -> Array:
    """Evenly spaced rows of each type, sorted; `wanted` gives their number from the type's size."""
    chosen = (rows[evenly(len(rows), wanted(len(rows)))] for rows in rows_by_type(types))
    return np.sort(np.concatenate(list(chosen)))


def rows_by_type(types: Array) -> list[Array]:
    """The rows of each type that occurs, in sorted order."""
    order = np.argsort(types, kind="stable")
    return np.split(order, np.flatnonzero(types[order][1:] != types[order][:-1]) + 1)


def type_numbers(data: Profiles) -> Array:
    """Each row's index into the sorted type names; 0 without labels."""
    if data.labels is None:
        return np.zeros(len(data), dtype=np.int64)
    return np.unique(data.labels, return_inverse=True)[1]


def numbered(names: Array) -> Array:
    """Numbers in order of first appearance, so that how the names are spelt changes nothing."""
    _, first, numbers = np.unique(names, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers]

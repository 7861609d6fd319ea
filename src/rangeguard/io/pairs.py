"""Joining real and imaginary parts that were saved apart, as variables or as columns."""

from dataclasses import replace

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.names import words
from rangeguard.io.variable import ALL, Variable

_PARTNERS = {"real": ("imag", "imaginary"), "re": ("im",), "i": ("q",)}


def join_parts(variables: list[Variable]) -> list[Variable]:
    joined = dict(enumerate(map(_join_columns, variables)))
    for first, second in _pairs([each.name for each in variables]).items():
        real, imaginary = variables[first], variables[second]
        if real.shape == imaginary.shape and real.is_numeric and imaginary.is_numeric:
            notes = (*real.notes, f"imaginary parts: {imaginary.name!r}")
            joined[first] = replace(real.with_imaginary(imaginary), notes=notes)
            joined.pop(second, None)
    return list(joined.values())


def _pairs(names: list[str]) -> dict[int, int]:
    """The position of each real part, with that of its imaginary part."""
    keys = [(name.rpartition(".")[0], words(name)) for name in names]
    positions = {key: at for at, key in enumerate(keys)}
    return {
        at: positions[partner]
        for at, (scope, said) in enumerate(keys)
        for real in said.intersection(_PARTNERS)
        for imaginary in _PARTNERS[real]
        if (partner := (scope, said - {real} | {imaginary})) in positions
    }


def _join_columns(table: Variable) -> Variable:
    if table.columns is None or not (pairs := _pairs(table.columns.names)):
        return table

    def fetch(rows: slice, columns: slice) -> Array:
        block = table.fetch(rows, ALL).astype(complex)
        block.imag[:, list(pairs)] = block.real[:, list(pairs.values())]
        return block[:, columns]

    columns = replace(table.columns, unused=table.columns.unused | set(pairs.values()))
    notes = (*table.notes, "real and imaginary columns are joined")
    return replace(table, dtype=np.dtype(complex), fetch=fetch, columns=columns, notes=notes)

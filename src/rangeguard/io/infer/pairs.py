"""Joining what was saved apart: real and imaginary parts, magnitude and phase, and channels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.io.infer.choose import find
from rangeguard.io.names import POLARISATIONS, role_of, tokens, words
from rangeguard.io.options import Options
from rangeguard.io.variable import ALL, Variable, cartesian

_PARTS = {"real": "x", "re": "x", "i": "x", "imag": "y", "imaginary": "y", "im": "y", "q": "y"}
_POLAR = dict.fromkeys(("mag", "magnitude", "abs", "amp", "amplitude", "db"), "r")
_POLAR |= dict.fromkeys(("phase", "ang", "angle", "arg", "deg", "rad"), "t")


def join_parts(variables: list[Variable]) -> list[Variable]:
    joined = dict(enumerate(map(_join_columns, variables)))
    for first, second in _pairs([each.name for each in variables]):
        a, b = variables[first], variables[second]
        if a.shape == b.shape and a.is_numeric and b.is_numeric:
            joined[first] = a.combined(b, partial(_complex, a.name, b.name))
            joined[first].notes += (f"joined with {joined.pop(second, b).name!r}",)
    return list(joined.values())


def join_axis(variable: Variable) -> Variable:
    """From rows x ... x (I, Q) x cells, of which either outer axis can be read in parts."""

    def fetch(axis: int, part: slice) -> Array:
        return cartesian(*np.moveaxis(variable.fetch(axis and axis + 1, part), -2, 0))

    shape = (*variable.shape[:-2], variable.shape[-1])
    return Variable(variable.name, shape, np.dtype(complex), fetch, ("",) * len(shape))


def join_channels(variables: list[Variable], options: Options) -> list[Variable]:
    """Variables that --channels names, or whose names differ only in polarisation, become one."""
    large = [each for each in variables if each.is_numeric and max(each.shape) >= MIN_CELLS]
    groups: dict[str, dict[str, Variable]] = defaultdict(dict)
    if len(options.channels) > 1 and all(find(large, name) for name in options.channels):
        groups["profiles"] = {name: find(large, name)[0] for name in options.channels}
    elif not any(words(name) & POLARISATIONS for name in (options.variable or "").split(",")):
        for each in large:
            for word in words(each.name) & POLARISATIONS:
                stem = re.sub(rf"(?i)[_. -]?{word}(?!.*{word})", "", each.name).strip("_ -")
                groups[stem][word.upper()] = each
    for name, group in groups.items():
        first, *rest = parts = list(group.values())
        if any(each.shape != first.shape for each in rest):
            raise RangeguardError(f"{' and '.join(map(str, parts))} differ; choose with --variable")

        def fetch(axis: int, part: slice, parts: list[Variable] = parts) -> Array:
            return np.stack([v.fetch(axis and len(v.shape) - 1, part) for v in parts], axis=-2)

        if rest:
            shape = (*first.shape[:-1], len(parts), first.shape[-1])
            axes = (*first.axes[:-1], "channel", first.axes[-1])
            whole = replace(first, name=name, shape=shape, fetch=fetch, axes=axes)
            variables = [each for each in variables if each not in parts]
            variables.append(replace(whole, channels=tuple(group)))
    return variables


def _pairs(names: list[str]) -> Iterator[tuple[int, int]]:
    """The positions of each pair. Magnitudes need their phases only to be transformed."""
    parts = _PARTS | _POLAR if "frequency" in map(role_of, names) else _PARTS
    found = {}
    for at, name in enumerate(names):
        if len(kinds := {parts[word] for word in tokens(name) if word in parts}) == 1:
            rest = tuple(word for word in tokens(name) if word not in parts)
            found[name.rpartition(".")[0], rest, kinds.pop()] = at
    for (scope, rest, kind), at in found.items():
        if (partner := (scope, rest, {"x": "y", "r": "t"}.get(kind, ""))) in found:
            yield at, found[partner]


def _complex(name: str, other: str, first: Array, second: Array) -> Array:
    if not words(other).isdisjoint(_PARTS):
        return cartesian(first, second)
    in_degrees = "deg" in words(other) or np.abs(second).max() > 2 * np.pi + 0.01
    phases = np.radians(second.real) if in_degrees else second.real
    return np.asarray((10 ** (first / 20) if "db" in words(name) else first) * np.exp(1j * phases))


def _join_columns(table: Variable) -> Variable:
    if table.columns is None or not (pairs := dict(_pairs(names := table.columns.names))):
        return table
    firsts, seconds = list(pairs), list(pairs.values())
    join = partial(_complex, names[firsts[0]], names[seconds[0]])

    def fetch(axis: int, part: slice) -> Array:
        block = table.fetch(0, ALL if axis else part).astype(complex)
        block[:, firsts] = join(block[:, firsts], block[:, seconds])
        return block[:, part] if axis else block

    columns = replace(table.columns, unused=table.columns.unused | set(seconds))
    notes = (*table.notes, "pairs of columns are joined as complex numbers")
    return replace(table, dtype=np.dtype(complex), fetch=fetch, columns=columns, notes=notes)

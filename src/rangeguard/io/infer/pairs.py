"""Joining what was saved apart: real and imaginary parts, magnitude and phase, and channels."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.io.infer.choose import find
from rangeguard.io.names import POLARISATIONS, RADIANS, role_of, tokens, words
from rangeguard.io.options import Options
from rangeguard.io.variable import ALL, Variable, cartesian

_PARTS = {"real": "x", "re": "x", "i": "x", "imag": "y", "imaginary": "y", "im": "y", "q": "y"}
_DECIBELS, _LINEAR = words("db dbm dbsm dbv log logmag mlog"), words("lin linear linmag mlin")
_DEGREES = words("deg degree degrees")
_POLAR = dict.fromkeys(words("mag magnitude abs amp amplitude") | _DECIBELS | _LINEAR, "r")
_POLAR |= dict.fromkeys(words("phase ang cang angle arg unwrapped") | _DEGREES | RADIANS, "t")
_LINEAR_UNIT = re.compile(r"[\[(](U|[mu]?V(/m)?)[\])]")
# Enough rows to show a format that no heading declares.
_SEEN_ROWS = 4096

Join = Callable[[Array, Array], Array]


def join_parts(variables: list[Variable]) -> list[Variable]:
    joined = dict(enumerate(map(_join_columns, variables)))
    for first, second in _pairs([each.name for each in variables]):
        a, b = variables[first], variables[second]
        if a.shape == b.shape and a.is_numeric and b.is_numeric:
            joined[first] = a.combined(b, _join(a, b))
            joined[first].notes += (f"joined with {joined.pop(second, b).name!r}",)
    return list(joined.values())


def quantity(heading: str) -> tuple[str, ...]:
    """The words that are left without those for a part or its unit: S21 of "S21 Log Mag(dB)"."""
    return tuple(word for word in _tokens(heading) if word not in _PARTS and word not in _POLAR)


def join_axis(variable: Variable) -> Variable:
    """From rows x ... x (I, Q) x cells, of which either outer axis can be read in parts."""

    def fetch(axis: int, part: slice) -> Array:
        return cartesian(*np.moveaxis(variable.fetch(axis and axis + 1, part), -2, 0))

    shape = (*variable.shape[:-2], variable.shape[-1])
    joined = Variable(variable.name, shape, np.dtype(complex), fetch, ("",) * len(shape))
    return replace(joined, may_lack_names=variable.may_lack_names)


def join_channels(variables: list[Variable], options: Options) -> list[Variable]:
    """Variables that --channels names, or whose names differ only in polarisation, become one."""
    large = [each for each in variables if each.is_numeric and max(each.shape) >= MIN_CELLS]
    large = [each for each in large if not each.channels]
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


def _tokens(name: str) -> tuple[str, ...]:
    plain = re.sub(r"(?<=dB)20", "", _LINEAR_UNIT.sub(" ", name))
    return tokens(plain.replace("/", " ").replace("\N{DEGREE SIGN}", " deg "))


def _pairs(names: list[str]) -> Iterator[tuple[int, int]]:
    """The positions of each pair. Magnitudes need their phases only to be transformed."""
    parts = _PARTS | _POLAR if "frequency" in map(role_of, names) else _PARTS
    found = defaultdict(list)
    for at, name in enumerate(names):
        if len(kinds := {parts[word] for word in _tokens(name) if word in parts}) == 1:
            rest = tuple(word for word in _tokens(name) if word not in parts)
            scope = re.sub(r"\.?[^.]*$", "", name) if re.search(r"\.[^\W\d]", name) else ""
            found[scope, rest, kinds.pop()].append(at)
    for (scope, rest, kind), firsts in found.items():
        seconds = found.get((scope, rest, {"x": "y", "r": "t"}.get(kind, "")), [])
        # Beside a phase, an angle is the target's.
        seconds = [at for at in seconds if "phase" in words(names[at])] or seconds
        yield from zip(firsts, seconds, strict=False)


def _join(first: Variable, second: Variable) -> Join:
    """How two parts make complex numbers, in the format and units that each of them declares."""
    if not _PARTS.keys().isdisjoint(_tokens(second.name)):
        return cartesian

    @functools.cache
    def units() -> tuple[bool, float]:
        said = {*_tokens(first.name), *words(first.units)}
        # No linear magnitude is negative.
        is_negative = not said & _LINEAR and (first.fetch(0, slice(_SEEN_ROWS)).real < 0).any()
        return bool(said & _DECIBELS or is_negative), _radians_per_unit(second)

    def polar(magnitudes: Array, phases: Array) -> Array:
        is_decibels, scale = units()
        linear = 10 ** (magnitudes.real / 20) if is_decibels else magnitudes.real
        return np.asarray(linear * np.exp(1j * scale * phases.real))

    return polar


def _radians_per_unit(phases: Variable) -> float:
    said = {*_tokens(phases.name), *words(phases.units)}
    if said & (_DEGREES | RADIANS):
        return np.pi / 180 if said & _DEGREES else 1
    values = np.nan_to_num(phases.fetch(0, slice(_SEEN_ROWS)).real)
    if np.abs(values).max() <= 2 * np.pi + 0.01:
        return 1
    # Unwrapped radians step by half a turn at most, along whichever axis is the frequency.
    long = [at for at, size in enumerate(values.shape) if size >= MIN_CELLS]
    if all(np.abs(np.diff(values, axis=at)).max() > np.pi + 0.01 for at in long):
        return np.pi / 180
    raise RangeguardError(
        f"{phases.name!r} may be in degrees or in unwrapped radians; add deg or rad to its name"
    )


def _join_columns(table: Variable) -> Variable:
    if not (columns := table.columns):
        return table
    # Pairs whose headings differ only in their numbers share a format.
    alike = defaultdict(list)
    for pair in _pairs(columns.names):
        if columns.text.keys().isdisjoint(pair) and not _is_aspect(table.column(pair[1])):
            alike[tuple(re.sub(r"\d", "", columns.names[at]) for at in pair)].append(pair)
    if not alike:
        return table
    groups = [np.transpose(pairs).tolist() for pairs in alike.values()]
    joins = [
        _join(*(replace(table.column(*part), name=columns.names[part[0]]) for part in group))
        for group in groups
    ]

    def fetch(axis: int, part: slice) -> Array:
        block = table.fetch(0, ALL if axis else part).astype(complex)
        for (firsts, seconds), join in zip(groups, joins, strict=True):
            block[:, firsts] = join(block[:, firsts].real, block[:, seconds].real)
        return block[:, part] if axis else block

    kept, spent = ({at for group in groups for at in group[side]} for side in (0, 1))
    joined = replace(columns, unused=columns.unused | spent, complex=kept)
    notes = (*table.notes, "pairs of columns are joined as complex numbers")
    return replace(table, dtype=np.dtype(complex), fetch=fetch, columns=joined, notes=notes)


def _is_aspect(column: Variable) -> bool:
    """A column headed "angle" is a phase, unless it holds still through each sweep."""
    return column.role == "aspect" and len(np.unique(column.load())) * MIN_CELLS <= column.size

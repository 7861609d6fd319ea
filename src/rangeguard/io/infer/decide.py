"""Deciding once, for all the files of one kind, how they are read."""

import re
import warnings
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array
from rangeguard.io.blame import blame, printable
from rangeguard.io.infer import units
from rangeguard.io.infer.choose import find
from rangeguard.io.infer.contents import Matrix
from rangeguard.io.infer.metadata import Source, choose_source
from rangeguard.io.infer.orientation import Reading, View, orient
from rangeguard.io.infer.spacing import spacing, stated_cell_size
from rangeguard.io.layout import Layout
from rangeguard.io.limits import MAX_PROFILES, require_within
from rangeguard.io.names import DECIBELS, listing, role_of, words
from rangeguard.io.options import FROM_PATH, ROLES, Options
from rangeguard.io.patterns import is_missing, usable_rows
from rangeguard.io.variable import Variable

# With this many rows, a file's own values can speak against the data set's units.
_TELLING_ROWS = 32


class Decider:
    """Makes each matrix's `Layout` from the pooled evidence of the surveyed ones like it."""

    def __init__(self, surveyed: list[Matrix], options: Options) -> None:
        self._surveyed, self._options = surveyed, options
        self._decided: dict[object, tuple[Reading, str]] = {}

    @np.errstate(all="ignore")  # Bad rows are reported by name, not by NumPy's warnings.
    def layout(self, matrix: Matrix) -> Layout:
        with blame(matrix.path):
            if (kind := _kind(matrix)) not in self._decided:
                peers = [each for each in self._surveyed if _kind(each) == kind]
                self._decided[kind] = self._decide(list(dict.fromkeys([matrix, *peers])))
            reading, unit = self._decided[kind]
            view = reading.view
            if view.matrix is not matrix:
                view = View(matrix, view.orientation, self._options)
            if len(view.numeric) != len(reading.view.numeric):
                reading, unit = self._decide([matrix])
                view = reading.view
            elif len(self._surveyed) > 1 and not (self._options.units or matrix.variable.units):
                _require_same_units(reading, view, unit)
            self._options = replace(self._options, cells=reading.cells)
            return _layout(reading, view, unit)

    def _decide(self, matrices: list[Matrix]) -> tuple[Reading, str]:
        """The reading and the units, or one error with every open question."""
        reading, question = orient(matrices, self._options)
        view, questions = reading.view, [question] if question else []
        require_within(view.count, MAX_PROFILES, "profiles")
        least = MIN_CELLS * (2 if self._options.units == "fmcw" and _is_real(view) else 1)
        if not (view.count and least <= reading.cells <= MAX_CELLS * least // MIN_CELLS):
            raise RangeguardError(
                f"{view.matrix.variable} gives {view.count} profiles of {reading.cells} cells, but "
                f"it needs {MIN_CELLS} to {MAX_CELLS} cells; check --orientation and --columns"
            )
        if len(reading.doubts) and not (questions or self._options.columns):
            cells = view.numeric[np.setdiff1d(reading.kept, reading.doubts)]
            whole, odd = reading.positions(view), view.numeric[reading.doubts]
            questions.append(
                f"column {listing(list(map(str, odd)))} (from 0) is unlike its neighbours; give "
                f"--columns {whole[0]}:{whole[-1] + 1} if it is leakage or an echo, --columns "
                f"{cells[0]}:{cells[-1] + 1} to leave it out, or --aspect {odd[0]} if it is that"
            )
        try:
            unit = self._options.units or _units(reading, view, reading.sample)
        except RangeguardError as error:
            questions.append(str(error))
        if questions:
            raise RangeguardError(". Also, it ".join(questions))
        return reading, unit


def _kind(matrix: Matrix) -> object:
    variable = matrix.variable
    hints = words(variable.name) & (DECIBELS | {"power", "pwr"})
    heading = variable.columns and variable.columns.names[-1].rstrip("0123456789")
    form = (variable.is_vector and variable.shape[0], variable.dtype.kind == "c", variable.axes)
    roles = frozenset(each.role for each in matrix.beside)
    return (
        matrix.path.suffix.lower().strip("0123456789"),
        variable.units,
        hints,
        heading,
        form,
        roles,
    )


def _is_real(view: View) -> bool:
    return view.table.dtype.kind != "c"


def _units(reading: Reading, view: View, sample: Array) -> str:
    variable = view.matrix.variable
    sample = sample[:, np.isin(view.numeric, reading.positions(view))]
    declared = units.declared_units(variable.units, not _is_real(view))
    if variable.units == "native" and _is_real(view):
        # Such a file must open, whatever wrote it, unless it plainly holds decibels.
        if np.mean(sample < 0) > 0.2:
            declared = None
        elif len(rows := usable_rows(sample)) >= _TELLING_ROWS and units.looks_like_decibels(rows):
            said = "`profiles` should be amplitudes but looks like decibels; if so, give --units db"
            warnings.warn(printable(f"{view.matrix.path}: {said}"), stacklevel=1)
    axis = role_of(view.table.axes[-1]) if "frequency" in view.table.axes[-1].lower() else None
    frequencies = view.axis("frequency", reading.cells)
    if frequencies or axis:
        is_attached, axis = bool(axis or (frequencies and frequencies.is_attached)), "frequency"
    elif view.axis("range", reading.cells) or stated_cell_size(view.matrix.beside):
        is_attached, axis = False, "range"
    else:
        is_attached = False
    name = " ".join([variable.name, *view.headings[:1]]).strip()
    if declared and not (is_attached and declared != "sweep" and _is_real(view)):
        return declared
    if _is_real(view):
        return units.real_units(sample, name, axis, is_attached)
    return units.complex_units(sample, name, axis)


def _require_same_units(reading: Reading, view: View, unit: str) -> None:
    own = unit
    if view.count >= _TELLING_ROWS:
        own = _units(reading, view, view.sample.reshape(-1, len(view.numeric)))
    elif unit == "db" and np.mean(reading.sample < 0) > 0.5 and view.sample.min() >= 0:
        own = "amplitude" if view.sample.any() else unit
    if own != unit:
        raise RangeguardError(
            f"looks like {own}, but the other files like {unit}; give --units, or convert them"
        )


def _layout(reading: Reading, view: View, unit: str) -> Layout:
    matrix, options, positions = view.matrix, reading.options, reading.positions(view)
    text = view.table.columns.text if view.table.columns else {}
    for position in sorted(text.keys() & set(positions.tolist())):
        raise RangeguardError(f"column {position} is not of range cells; leave it out of --columns")
    name = f"{matrix.variable.name!r}, " * bool(matrix.variable.name)
    where = f", cells at positions {positions.min()} to {positions.max()}"
    notes = [
        *matrix.variable.notes,
        f"profiles: {name}one per {view.orientation.removesuffix('s')}"
        + where * (len(positions) < view.width)
        + ", then phases, which are not used" * reading.has_phases,
    ]
    sources, metadata = reading.sources(view) + matrix.beside, {}
    unused = dict.fromkeys(each.variable.name for each in sources if each.variable.size > 1)
    for role in ROLES:
        if source := matrix.given.get(role) or _source(role, view, sources, options):
            values = source.column(role, view.count)
            if not is_missing(values).all():
                metadata[role] = values
                notes.append(f"{role}: {source.variable.name}")
                unused.pop(source.variable.name, None)
    if matrix.label and "labels" not in {*metadata, *options.places}:
        metadata["labels"] = np.full(view.count, matrix.label)
        notes.append("labels: the variable's name")
    is_sweep = unit in ("sweep", "fmcw")
    axis = view.axis("frequency" if is_sweep else "range", len(positions))
    cell_m, is_falling = spacing(axis) if axis else (None, False)
    if axis:
        notes.append(f"{axis.role}: {axis.variable.name}" + ", falling, so reversed" * is_falling)
        unused.pop(axis.variable.name, None)
    facts = dict(matrix.facts)
    if cell_m := options.cell_size or stated_cell_size(matrix.beside) or cell_m:
        facts["cell_m"] = cell_m
    if "channels" in facts:
        unused.pop("channels", None)
    notes += [f"not used: {listing(list(unused))}"] * bool(unused) + [f"units: {unit}"]
    positions = positions[::-1] if is_falling else positions
    layout = Layout(
        matrix.path,
        view.table,
        positions,
        matrix.channels,
        unit,
        matrix.pulses,
        metadata,
        facts,
        notes,
    )
    if spare := view.count % layout.rows_per_profile:
        raise RangeguardError(
            f"has {view.count:,} pulses, {spare} more than fill bursts of {layout.pulses}; "
            "check --pulses, or drop them"
        )
    return layout


def _source(role: str, view: View, sources: list[Source], options: Options) -> Source | None:
    place, at = options.places.get(role), options.position(role)
    header = Variable.of("header", view.headings if view.orientation == "columns" else [])
    if place is None:
        claimed = {
            *options.places.values(),
            *(each.variable.name for each in view.matrix.given.values()),
        }
        free = [each for each in sources if each.variable.name not in claimed]
        if role == "labels" and any(view.headings) and header.size:
            free.append(Source(header, None))
        return choose_source(role, free, view.count, view.matrix.variable.name)
    if place.lower() in (*FROM_PATH, "none"):
        return None
    if at is not None and -view.width <= at < view.width:
        return Source(view.table.column(at % view.width), role)
    if role == "elevation" and re.fullmatch(r"-?\d\d?(\.\d*)?", place):
        return Source(Variable.of(f"{place} degrees", float(place)), role)
    if found := find([header, *(each.variable for each in sources)], place):
        return Source(found[0], role)
    choices = listing([each.variable.name for each in sources] + ["none"])
    raise RangeguardError(
        f"has no {place!r} for --{role}; give a column number, a file, or one of: {choices}"
    )

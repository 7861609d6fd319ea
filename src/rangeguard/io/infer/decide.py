"""Deciding once, for all the files of one kind, how they are read."""

import re

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS
from rangeguard.core.text import listing
from rangeguard.io.blame import blame
from rangeguard.io.infer.choose import find
from rangeguard.io.infer.coordinates import require_profiles
from rangeguard.io.infer.metadata import choose_source, column_of, with_categories
from rangeguard.io.infer.orientation import Arrangement, orient
from rangeguard.io.infer.spacing import spacing, stated_cell_size
from rangeguard.io.infer.units import NAMED_UNITS, infer_units
from rangeguard.io.layout import Layout
from rangeguard.io.limits import MAX_PROFILES, require_within
from rangeguard.io.names import words
from rangeguard.io.options import FROM_PATH, ROLES, Options
from rangeguard.io.patterns import is_missing
from rangeguard.io.variable import Variable


class Decider:
    """Completes each layout from the pooled evidence of the surveyed ones like it."""

    def __init__(self, surveyed: list[Layout], options: Options) -> None:
        self._waiting, self._options = dict.fromkeys(surveyed), options
        self._models: dict[object, tuple[Arrangement, str]] = {}

    @np.errstate(all="ignore")  # Bad rows are reported by name, not by NumPy's warnings.
    def decided(self, layout: Layout) -> Layout:
        self._waiting.pop(layout, None)
        with blame(layout.path):
            if (kind := _kind(layout)) not in self._models:
                peers = [each for each in self._waiting if _kind(each) == kind]
                self._models[kind] = _decide([layout, *peers], self._options)
            model, units = self._models[kind]
            view = Arrangement(layout, model.orientation, self._options)
            view.cells = model.cells
            if len(view.numeric) != len(model.numeric):
                view, units = _decide([layout], self._options)
            self._options.cells = len(view.positions)
            _complete(view, units, self._options)
        return layout


def _kind(layout: Layout) -> object:
    """Files that differ in any of this may differ in how they are read."""
    samples, roles = layout.samples, frozenset(each.role for each in layout.beside)
    longer = 0 if samples.shape[0] >= samples.shape[-1] else len(samples.shape) - 1
    is_negative = np.mean(samples.fetch(longer, slice(64)).real < 0) > 0.75
    heading = samples.columns and samples.columns.names[-1].rstrip("0123456789")
    form = samples.is_vector and samples.shape[0], samples.dtype.kind == "c", samples.axes, heading
    units = samples.units, words(samples.name) & NAMED_UNITS, is_negative
    return layout.path.suffix.lower().strip("0123456789"), form, units, roles


def _decide(layouts: list[Layout], options: Options) -> tuple[Arrangement, str]:
    """The view and the units, or one error with every open question."""
    view, question = orient(layouts, options)
    whole, odd = view.positions, view.numeric[view.cells.doubts]
    require_within(view.count, MAX_PROFILES, "profiles")
    cells = len(whole) // (2 if options.units == "fmcw" and view.table.dtype.kind != "c" else 1)
    if not (view.count and MIN_CELLS <= cells <= MAX_CELLS):
        remedy = "check --variable, --orientation and --columns"
        if view.table.dtype.kind != "c" and any(s.role == "frequency" for s in view.attached):
            remedy += "; a sweep needs columns headed like Re and Im, or Magnitude and Phase"
        raise RangeguardError(
            f"{layouts[0].samples} gives {view.count} profiles, but not of {MIN_CELLS} to "
            f"{MAX_CELLS} cells; {remedy}"
        )
    require_profiles(view)
    if len(odd) and not (question or options.columns):
        inner = np.setdiff1d(whole, odd)
        question = (
            f"column {odd[0]} (from 0) is unlike its neighbours; give --columns {whole[0]}:"
            f"{whole[-1] + 1} if it is leakage or an echo, --columns {inner[0]}:{inner[-1] + 1} to "
            f"leave it out, or --aspect {odd[0]} if it is that"
        )
    try:
        units = options.units or infer_units(view)
    except RangeguardError as error:
        question = f"{question}. Also, it {error}" if question else str(error)
    if question:
        raise RangeguardError(question)
    return view, units


def _complete(view: Arrangement, units: str, options: Options) -> None:
    layout, positions = view.layout, view.positions
    is_said = view.table.units == "native" or bool(options.places.keys() & {"labels", "categories"})
    sources = with_categories(view.sources, view.count, is_said)
    if view.table.columns and (text := view.table.columns.text.keys() & set(positions.tolist())):
        raise RangeguardError(f"column {min(text)} is not of range cells; narrow --columns")
    if spare := view.count % layout.rows_per_profile:
        raise RangeguardError(f"has {view.count:,} pulses, {spare} too many; check --pulses")
    note = f"{view.table.name!r}, " * bool(view.table.name) + f"one per {view.orientation[:-1]}"
    if len(positions) < view.width:
        note += f", cells at positions {positions.min()} to {positions.max()}"
    layout.notes.append(f"profiles: {note}" + ", then unused phases" * view.cells.has_phases)
    used = {"channels"}
    for role in ROLES:
        source = _source(role, view, sources, options)
        if source and not is_missing(values := column_of(source, role, view.count)).all():
            layout.metadata[role] = values
            layout.notes.append(f"{role}: {source.name}")
            used.add(source.name)
            if view.table.may_lack_names and not source.is_numeric and role != "tracks":
                layout.may_be_empty.add(role)
    axis = view.axis("frequency" if units in ("sweep", "fmcw") else "range")
    cell_m, is_falling = spacing(axis) if axis else (None, False)
    if axis:
        layout.notes.append(f"{axis.role}: {axis.name}" + ", falling, so reversed" * is_falling)
    if cell_m := options.cell_size or stated_cell_size(sources) or cell_m:
        layout.facts["cell_m"] = cell_m
    if unused := [s.name for s in sources if s.size > 1 and s.name not in used and s is not axis]:
        layout.notes.append(f"not used: {listing(unused)}")
    layout.notes.append(f"units: {units}")
    layout.samples, layout.units = view.table, units
    layout.positions = positions[::-1] if is_falling else positions


def _source(
    role: str, view: Arrangement, sources: list[Variable], options: Options
) -> Variable | None:
    place, at = options.places.get(role), options.positions.get(role)
    if view.orientation == "columns" and any(view.headings):
        sources = [*sources, Variable.of("header", view.headings)]
    if place is None:
        claimed = {*options.places.values(), *(f"column {n}" for n in options.positions.values())}
        claimed |= {each.name for each in sources if each.given_role not in (None, role)}
        free = [each for each in sources if each.name not in claimed]
        return choose_source(role, free, view.count, view.table.name)
    if place.lower() in (*FROM_PATH, "none"):
        return None
    if at is not None and -view.width <= at < view.width:
        return view.table.column(at % view.width)
    if role == "elevation" and re.fullmatch(r"-?\d\d?(\.\d*)?", place):
        return Variable.of(f"{place} degrees", float(place))
    if found := [each for each in sources if each.given_role == role] or find(sources, place):
        return found[0]
    choices = listing([each.name for each in sources] + ["none"])
    raise RangeguardError(f"has no {place!r} for --{role}; give a position, a file or: {choices}")

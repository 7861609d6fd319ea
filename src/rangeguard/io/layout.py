"""Every decision about one matrix of profiles, made once, before its rows are read."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import FACTS, MAX_CELLS, MIN_CELLS, Array, Profiles
from rangeguard.io.blame import blame
from rangeguard.io.choose import choose_profiles, find
from rangeguard.io.formats import open_variables
from rangeguard.io.limits import MAX_PROFILES, require_within
from rangeguard.io.metadata import Source, as_names, choose_source, is_missing, mismatch
from rangeguard.io.names import FREQUENCY, listing, words
from rangeguard.io.options import ROLES, Options
from rangeguard.io.orientation import View, orient
from rangeguard.io.pairs import join_parts
from rangeguard.io.sidecars import Sidecars, as_sources, read_sidecar
from rangeguard.io.units import infer_units, looks_compressed, to_amplitude
from rangeguard.io.variable import Variable

FROM_PATH = ("folder", "filename")


@dataclass
class Layout:
    """Samples, one profile per row, with their units and metadata. `notes` explain the reading."""

    path: Path
    samples: Variable
    units: str
    metadata: dict[str, Array]
    notes: list[str]
    # Keeps track 1 of this file apart from track 1 of another.
    track_prefix: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)

    def batches(self) -> Iterator[Profiles]:
        with blame(self.path):
            start = 0
            for block in self.samples.blocks():
                yield self._record(to_amplitude(block, self.units), start)
                start += len(block)

    def load(self) -> Profiles:
        """All rows, without holding them twice as joining the batches would."""
        with blame(self.path):
            amplitudes, start = np.empty(self.samples.shape, np.float32), 0
            for block in self.samples.blocks():
                amplitudes[start : start + len(block)] = to_amplitude(block, self.units)
                start += len(block)
            return self._record(amplitudes, 0)

    def _record(self, amplitudes: Array, start: int) -> Profiles:
        known = {
            role: each[start : start + len(amplitudes)] for role, each in self.metadata.items()
        }
        if "channels" in self.facts:
            amplitudes = amplitudes.reshape(len(amplitudes), self.facts["channels"].size, -1)
        more = {name: each[start : start + len(amplitudes)] for name, each in self.columns.items()}
        batch = Profiles(
            amplitudes,
            *map(known.get, ROLES),
            **more,
            **self.facts,  # fmt: skip
        )
        if batch.tracks is not None and self.track_prefix:
            batch.tracks = np.strings.add(self.track_prefix, batch.tracks)
        for role, values in known.items():
            if missing := np.flatnonzero(is_missing(values)).tolist():
                for row in sorted(set(missing) - batch.bad_rows().keys()):
                    raise RangeguardError(
                        f"row {start + row} (from 0) has no value for the {role}; "
                        f"fill it in, or give --{role} none"
                    )
        return batch


@np.errstate(all="ignore")  # Bad rows are reported by name, not by NumPy's warnings.
def open_layouts(
    path: Path, options: Options, sidecars: Sidecars, stack: ExitStack
) -> list[Layout]:
    """The layout of each chosen variable in a file."""
    with blame(path):
        variables = join_parts(open_variables(path, stack))
        facts, columns = {}, {}
        if any(each.is_native and each.name == "profiles" for each in variables):
            facts = {each.name: each.load() for each in variables if each.name in FACTS}
            extra = ("individuals", "elevation_deg")
            columns = {each.name: each.load().ravel() for each in variables if each.name in extra}
            variables = [each for each in variables if each.name not in facts | columns]
            for at, each in enumerate(variables):
                if each.name == "profiles" and "channels" in facts:
                    whole = np.load(path)["profiles"]
                    variables[at] = Variable.of("profiles", whole.reshape(len(whole), -1))
                    variables[at].is_native = True
        chosen = choose_profiles(variables, options.variable)
        others = [each for each in variables if each not in chosen]
        beside = [source for each in others for source in as_sources(each)]
        is_named_inside = {each.role for each in beside}
        for role, file in sidecars.of(path):
            if role not in options.places and role not in is_named_inside:
                beside.append(read_sidecar(role, file, stack))
        given = {
            role: read_sidecar(role, Path(place), stack)
            for role, place in options.places.items()
            if is_file(place) and not find(others, place)
        }
        layouts = [_layout(path, variable, beside, given, options) for variable in chosen]
        for variable, layout in zip(chosen, layouts, strict=True):
            layout.facts, layout.columns = facts, columns
            if len(chosen) > 1 and "labels" not in {*layout.metadata, *options.places}:
                layout.metadata["labels"] = np.full(layout.samples.shape[0], variable.name)
                layout.notes.append("labels: the variable's name")
            if unread := [str(each) for each in others if each.is_numeric and not each.is_vector]:
                layout.notes.append(f"other matrices: {listing(unread)}")
        return layouts


def is_file(place: str) -> bool:
    return place.lower() not in (*FROM_PATH, "none") and Path(place).is_file()


def _layout(
    path: Path, variable: Variable, beside: list[Source], given: dict[str, Source], options: Options
) -> Layout:
    for role, place in options.places.items():
        if role not in given and (named := find([each.variable for each in beside], place)):
            given = {**given, role: Source(named[0], role)}
    view = orient(variable, [*given.values(), *beside], options)
    _require_profiles(view)
    samples = view.matrix.take(view.positions)
    sources = view.sources + beside
    notes = [*variable.notes, _describe(view)]
    metadata = {}
    unused = [each.variable.name for each in sources if each.is_attached or each.fits(view.count)]
    for role in ROLES:
        source = given.get(role) or _source(role, view, sources, options.places.get(role))
        if source is None:
            continue
        source.variable.require_readable()
        if source.variable.size > 1 and not source.fits(view.count):
            raise mismatch(role, source, view.count)
        values = source.values(view.count)
        if not is_missing(values).all():
            metadata[role] = _degrees(source, values) if role == "aspect" else as_names(values)
            notes.append(f"{role}: {source.variable.name}")
            unused = [name for name in unused if name != source.variable.name]
    if unused and view.count > 1:
        notes.append(f"not used: {listing(unused)}")
    units = options.units or variable.units or _units(view, samples, sources, notes)
    return Layout(path, samples, units, metadata, [*notes, f"units: {units}"])


def _source(role: str, view: View, sources: list[Source], place: str | None) -> Source | None:
    if place is None:
        claimed = set(view.options.places.values())
        free = [
            each for each in sources if each.variable.name.removeprefix("column ") not in claimed
        ]
        if role == "labels" and view.orientation == "columns" and any(view.headings):
            free.append(Source(Variable.of("header", view.headings), None))
        return choose_source(role, free, view.count, view.variable.name)
    if place.lower() in (*FROM_PATH, "none"):
        return None
    width = view.matrix.shape[1]
    if place.removeprefix("-").isdecimal() and -width <= int(place) < width:
        return Source(view.matrix.column(int(place) % width), role)
    if place.lower() == "header" and view.orientation == "columns" and any(view.headings):
        return Source(Variable.of("header", view.headings), role)
    if found := find([each.variable for each in view.sources], place):
        return Source(found[0], role)
    choices = listing([each.variable.name for each in sources] + ["none"])
    raise RangeguardError(
        f"has no {place!r} for --{role}; give a column number, a file, or one of: {choices}"
    )


def _units(view: View, samples: Variable, sources: list[Source], notes: list[str]) -> str:
    sample = samples.sample()
    has_frequencies = any(
        each.role == "axis" and words(each.variable.name) & FREQUENCY and each.fits(view.cells)
        for each in sources
    )
    name = " ".join([view.variable.name, *view.headings[:1]])
    # The native layout is defined as amplitudes, so only negative values can say otherwise.
    is_declared = view.variable.is_native and view.variable.name == "profiles"
    units = infer_units(sample, f"{name} amplitude" if is_declared else name, has_frequencies)
    if units == "amplitude" and not is_declared and looks_compressed(sample):
        notes.append("peaks are low, as in logarithmic counts; the values are used as they are")
    return units


def _require_profiles(view: View) -> None:
    require_within(view.count, MAX_PROFILES, "profiles")
    if not (view.count and MIN_CELLS <= view.cells <= MAX_CELLS):
        raise RangeguardError(
            f"{view.variable} gives {view.count} profiles of {view.cells} cells, but a profile "
            f"needs {MIN_CELLS} to {MAX_CELLS} cells; check --orientation and --columns"
        )
    text = view.matrix.columns.text if view.matrix.columns else {}
    for position in sorted(text.keys() & set(view.positions.tolist())):
        raise RangeguardError(f"column {position} is not of range cells; leave it out of --columns")


def _describe(view: View) -> str:
    name = f"{view.variable.name!r}, " if view.variable.name else ""
    text = f"profiles: {name}one per {view.orientation.removesuffix('s')}"
    if view.cells < view.matrix.shape[1]:
        text += f", cells at positions {view.positions.min()} to {view.positions.max()}"
    return text + ", then phases, which are not used" * view.has_phases


def _degrees(source: Source, values: Array) -> Array:
    try:
        angles = values.astype(float)
    except ValueError as error:
        raise RangeguardError(
            f"{source.variable.name!r} is not all numbers; repair it, or give --aspect none"
        ) from error
    return np.degrees(angles) if words(source.variable.name) & {"rad", "radians"} else angles

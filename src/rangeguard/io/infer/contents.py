"""Sorting a file's variables into the profiles, with their channels and pulses, and the rest."""

import functools
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.text import printable
from rangeguard.io.blame import blame
from rangeguard.io.formats import open_variables
from rangeguard.io.infer.choose import choose_profiles, find
from rangeguard.io.infer.columns import split_columns
from rangeguard.io.infer.pairs import join_axis, join_channels, join_parts
from rangeguard.io.infer.sidecars import Sidecars, read_sidecar
from rangeguard.io.infer.sweep_tables import gather_sweeps
from rangeguard.io.layout import Layout
from rangeguard.io.names import role_of
from rangeguard.io.options import ROLES, Options
from rangeguard.io.variable import Variable


@np.errstate(all="ignore")  # Bad rows are reported by name, not by NumPy's warnings.
def open_layouts(
    path: Path, options: Options, sidecars: Sidecars, stack: ExitStack
) -> list[Layout]:
    """A layout for each chosen variable, whose outer axes are yet to be told apart."""
    with blame(path):
        found = map(gather_sweeps, join_parts(open_variables(path, stack)))
        variables = join_channels(list(found), options)
        chosen = choose_profiles(variables, options.variable)
        rest = split_columns([each for each in variables if each not in chosen])
        for each in rest:
            if each.fault and not (each.is_unread_text or each.role in ROLES):
                # Without the path, so that a folder of such files warns once.
                warnings.warn(printable(f"not used: {each.name!r} {each.fault}"), stacklevel=1)
        sidecar = functools.cache(lambda role, file: read_sidecar(role, file, stack))
        layouts = []
        for variable in chosen:
            beside = [*variable.beside, *rest]
            for role, place in options.places.items():
                beside += [replace(each, given_role=role) for each in find(beside, place)[:1]]
            said = {*options.places, *(each.role for each in beside)} - sidecars.given.keys()
            beside += [sidecar(*each) for each in sidecars.of(path).items() if each[0] not in said]
            layouts.append(layout := Layout(path, variable, beside, notes=list(variable.notes)))
            _arrange(layout, options)
            if len(chosen) > 1 and "labels" not in {*options.places, *(e.role for e in beside)}:
                beside.append(Variable.of("type name", variable.name))
        return layouts


def _arrange(layout: Layout, options: Options) -> None:
    """Put the pulses and then the channels between the two outer axes."""
    variable, wanted = layout.samples, [name.casefold() for name in options.channels]
    small = [each for each in layout.beside if each.size <= 16 and not each.fault]
    stated = {each.name: each.load().item() for each in small if each.size == 1}
    lists = [each.load() for each in small if each.role == "channels" and not each.is_numeric]
    names = variable.channels or (tuple(lists[0].astype(str).ravel().tolist()) if lists else ())
    known = [name.casefold() for name in names]
    if not set(wanted) <= set(known):
        if names and not wanted[0].isdecimal():
            raise RangeguardError(f"has the channels {', '.join(names)}; give --channels of those")
        names, wanted = names or options.channels, []
    if len(variable.shape) == 2 and len(set(names)) == min(variable.shape) > 1:  # One profile
        variable = Variable.of(variable.name, variable.load()[None], ("profile", "", ""))
    free = list(range(len(variable.shape)))
    channel_axis = _take_axis(variable, free, "channels", len(names))
    pulse_axis = _take_axis(variable, free, "pulses", options.pulses or stated.get("pulses"))
    if len(free) > 2 or (len(options.channels) > 1 and not channel_axis):
        raise RangeguardError(
            f"{variable} has an axis that could be channels or pulses, or lacks the one named; "
            "give --channels with a name for each, as HH,VV or I,Q, or --pulses with their number"
        )
    layout.samples = variable.transposed([free[0], *pulse_axis, *channel_axis, free[1]])
    layout.samples.columns, count = variable.columns, layout.samples.shape[-2]
    if channel_axis and " ".join(names).lower() in ("i q", "re im", "real imag"):
        layout.samples, channel_axis = join_axis(layout.samples), []
    if channel_axis:
        names = names if len(names) == count else tuple(str(at + 1) for at in range(count))
        layout.channels = list(map(known.index, wanted)) or list(range(count))
    if channel_axis or len(names) == 1:
        layout.facts["channels"] = tuple(names[at] for at in layout.channels or [0])
    if pulse_axis:
        layout.pulses = layout.samples.shape[1]
    elif options.pulses not in (None, 1) and "coherent" not in stated:
        layout.pulses = layout.rows_per_profile = options.pulses
    elif "pulses" in stated and ("coherent" in stated or variable.units == "native"):
        layout.facts |= {name: stated[name] for name in ("pulses", "coherent") if name in stated}
        if options.pulses not in (None, stated["pulses"]):
            raise RangeguardError("is already integrated from other bursts; drop --pulses")


def _take_axis(variable: Variable, free: list[int], role: str, size: int | None) -> list[int]:
    """Take from `free` a spare axis that is declared for a role, or else has this size."""
    inner_first = [*free[-2:0:-1], free[-1], free[0]]
    declared = [at for at in inner_first if role_of(variable.axes[at]) == role]
    open_axes = [at for at in inner_first if variable.axes[at] not in ("profile", "cell")]
    found = declared + [at for at in open_axes if variable.shape[at] == size]
    return [free.pop(free.index(found[0]))] if found and len(free) > 2 else []

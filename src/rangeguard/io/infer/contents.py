"""Sorting a file's variables into the profiles, with their channels and pulses, and the rest."""

import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.io.blame import blame, printable
from rangeguard.io.formats import open_variables
from rangeguard.io.infer.choose import choose_profiles, find
from rangeguard.io.infer.metadata import Source, as_sources
from rangeguard.io.infer.pairs import join_channels, join_parts
from rangeguard.io.infer.sidecars import Sidecars, read_sidecar
from rangeguard.io.names import role_of
from rangeguard.io.options import Options
from rangeguard.io.variable import Variable


@dataclass(eq=False)
class Matrix:
    """A chosen variable. One of its outer axes counts profiles, and the other cells."""

    path: Path
    variable: Variable
    beside: list[Source]
    given: dict[str, Source]
    # Set where several variables are read, each as a type.
    label: str | None
    facts: dict[str, Any] = field(default_factory=dict)
    channels: list[int] | None = None
    pulses: int | None = None


@np.errstate(all="ignore")  # Bad rows are reported by name, not by NumPy's warnings.
def open_matrices(
    path: Path, options: Options, sidecars: Sidecars, stack: ExitStack
) -> list[Matrix]:
    with blame(path):
        variables = join_channels(join_parts(open_variables(path, stack)), options)
        chosen = choose_profiles(variables, options.variable)
        others = [each for each in variables if each not in chosen]
        for each in others:
            if each.fault and each.dtype.kind != "U" and not role_of(each.name):
                warnings.warn(printable(f"{path}: {each.name!r} {each.fault}"), stacklevel=1)
        beside = [source for each in others for source in as_sources(each)]
        settled = {*options.places, *(each.role for each in beside)}
        for role, file in sidecars.of(path):
            if role not in settled:
                beside.append(read_sidecar(role, file, stack))
        given = {}
        for role, place in options.places.items():
            if named := find([each.variable for each in beside], place):
                given[role] = Source(named[0], role)
            elif role in sidecars.given:
                given[role] = read_sidecar(role, sidecars.given[role], stack)
        labels = [each.name if len(chosen) > 1 else None for each in chosen]
        found = [Matrix(path, v, beside, given, k) for v, k in zip(chosen, labels, strict=True)]
        for matrix in found:
            _arrange(matrix, others, options)
        return found


def _arrange(matrix: Matrix, others: list[Variable], options: Options) -> None:
    """Put the pulses and then the channels between the two outer axes."""
    variable = matrix.variable
    stated = {each.name: each for each in others if each.size == 1 and not each.fault}
    pulses, coherent = (k in stated and stated[k].load().item() for k in ("pulses", "coherent"))
    lists = [each for each in others if role_of(each.name) == "channels" and not each.fault]
    lists = [each for each in lists if each.size in variable.shape or each.name == "channels"]
    texts = [each.load().ravel().astype(str) for each in lists if each.dtype.kind in "SU"]
    names = variable.channels or (tuple(texts[0].tolist()) if texts else ())
    if len(variable.shape) == 2 and len(names) > 1 and len(names) != min(variable.shape):
        names = ()
    known = [name.casefold() for name in names]
    picked = [known.index(n.casefold()) for n in options.channels if n.casefold() in known]
    if len(picked) < len(options.channels):
        if names and not options.channels[0].isdecimal():
            raise RangeguardError(f"has the channels {', '.join(names)}; give --channels of those")
        names, picked = names or options.channels, []
    if len(variable.shape) == 2 and len(set(names)) == min(variable.shape) > 1:  # One profile
        variable = Variable.of(variable.name, variable.load()[None], ("profile", "", ""))
    free = list(range(len(variable.shape)))
    channel_axis = _take_axis(variable, free, "channels", len(names))
    pulse_axis = _take_axis(variable, free, "pulses", options.pulses or pulses)
    if len(free) > 2 or (len(options.channels) > 1 and not channel_axis):
        raise RangeguardError(
            f"{variable} has an axis that could be channels or pulses, or lacks the one named; "
            "give --channels with a name for each, as HH,VV, or --pulses with their number"
        )
    if channel_axis or pulse_axis:
        arranged = variable.transposed([free[0], *pulse_axis, *channel_axis, free[1]])
        arranged.columns, variable = variable.columns, arranged
    if channel_axis:
        count = variable.shape[-2]
        names = names if len(names) == count else tuple(str(at + 1) for at in range(count))
        matrix.channels = picked or list(range(count))
        matrix.facts["channels"] = tuple(names[at] for at in matrix.channels)
    elif len(names) == 1:
        matrix.facts["channels"] = names
    if pulse_axis:
        matrix.pulses = variable.shape[1]
    elif "coherent" in stated and pulses:
        if options.pulses not in (None, pulses):
            raise RangeguardError(f"is already integrated, from {pulses} pulses; drop --pulses")
        matrix.facts |= {"pulses": pulses, "coherent": coherent}
    elif options.pulses != 1:
        matrix.pulses = options.pulses
    matrix.variable = variable


def _take_axis(variable: Variable, free: list[int], role: str, size: float) -> list[int]:
    """Take from `free` a spare axis that is declared for a role, or else has this size."""
    inner_first = [*free[-2:0:-1], free[-1], free[0]]
    declared = [at for at in inner_first if role_of(variable.axes[at]) == role]
    open_axes = [at for at in inner_first if variable.axes[at] not in ("profile", "cell")]
    found = declared + [at for at in open_axes if variable.shape[at] == size]
    return [free.pop(free.index(found[0]))] if found and len(free) > 2 else []

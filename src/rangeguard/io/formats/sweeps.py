"""Stepped-frequency files: an analyser's Touchstone, and FEKO's far fields."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_SWEEP_BYTES, require_within
from rangeguard.io.names import port_pair
from rangeguard.io.variable import Columns, Variable

_FEKO_COLUMNS = ("Theta", "Phi", "Re(Etheta)", "Im(Etheta)", "Re(Ephi)", "Im(Ephi)")
_FIELD_HEADINGS = ["Frequency (Hz)", "Incident theta", "Incident phi", "Theta", "Phi"]
# The keys of a block's header that differ within one solution.
_VARYING = r"frequency|incident wave direction|efficiency|no\. of .*"


def open_touchstone(path: Path, stack: ExitStack) -> Iterator[Variable]:
    """One sweep, with a channel for each pair of ports, in the order S11, S21, S12, S22."""
    require_within(path.stat().st_size, MAX_SWEEP_BYTES, "bytes")
    # Not skrf.Network, which first tries to unpickle the file.
    file = import_extra("skrf.io.touchstone", "touchstone").Touchstone(path)
    # The library's conversion to S is sound for impedances only.
    if (kind := file.parameter.upper()) not in ("S", "Z"):
        raise RangeguardError(f"holds {kind} parameters, which are no echoes; export S parameters")
    hertz, matrices = file.get_sparameter_arrays()
    ports = range(1, matrices.shape[1] + 1)
    names = tuple(port_pair(receiver, source) for source in ports for receiver in ports)
    sweeps = matrices.T.reshape(1, len(names), len(hertz))
    variable = Variable.of("S", sweeps, ("profile", "channel", "frequency"))
    yield replace(variable, channels=names if len(names) > 1 else ())
    yield Variable.of("frequency", hertz, units="Hz")


def open_far_field(path: Path, stack: ExitStack) -> Iterator[Variable]:
    """For each configuration and request, a table with a row per frequency and direction."""
    require_within(path.stat().st_size, MAX_SWEEP_BYTES, "bytes")
    text = re.sub(r"(?m)(\*\*|^##).*", "", path.read_text("utf-8-sig", "replace"))
    solutions = defaultdict[tuple[tuple[str, str], ...], list[Array]](list)
    for header, body in re.findall(r"(?m)((?:^#.*\n\s*?)+)([^#]+)", text):
        said = {key.lower(): value for key, value in re.findall(r"# *(.*?): *(.*\S)", header)}
        fixed = tuple(each for each in said.items() if not re.fullmatch(_VARYING, each[0]))
        solutions[fixed].append(_field_rows(header, said, body))
    if not solutions:
        raise RangeguardError("holds no block of far fields; export the far field")
    common = set.intersection(*map(set, solutions))
    for fixed, blocks in solutions.items():
        rows = np.vstack(blocks)
        name = "_".join(value for key, value in fixed if (key, value) not in common) or "E"
        if len(np.unique(rows[:, :5].real, axis=0)) < len(rows):
            remedy = "give each source a configuration of its own"
            raise RangeguardError(f"has two fields for one direction and frequency; {remedy}")
        columns = Columns([*_FIELD_HEADINGS, "Etheta", "Ephi"], complex={5, 6})
        yield replace(Variable.of(name, rows, ("profile", "")), columns=columns)


def _field_rows(header: str, said: dict[str, str], body: str) -> Array:
    # Further lines of headings, such as units, come below the names.
    names = re.findall(r'"(.*?)"', "".join(re.findall(r'(?m)^#\s*".*', header)[:1]))
    if not set(_FEKO_COLUMNS) <= set(names):
        raise RangeguardError(f"lacks the columns {', '.join(_FEKO_COLUMNS)}; export the far field")
    rows = np.loadtxt(body.splitlines(), ndmin=2, usecols=list(map(names.index, _FEKO_COLUMNS)))
    directions, fields = rows[:, :2], rows[:, 2::2] + 1j * rows[:, 3::2]
    incident = directions
    if stated := said.get("incident wave direction"):
        incident = np.tile(list(map(float, stated.strip("()").split(","))), (len(rows), 1))
    hertz = np.full(len(rows), float(said["frequency"]))
    return np.column_stack([hertz, incident, directions, fields])

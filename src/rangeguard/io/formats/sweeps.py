"""Stepped-frequency files: an analyser's Touchstone, and FEKO's far fields."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.io.limits import MAX_SWEEP_BYTES, require_within
from rangeguard.io.variable import Variable


def open_touchstone(path: Path, stack: ExitStack) -> Iterator[Variable]:
    """One sweep for each pair of ports, in the order S11, S21, S12, S22."""
    require_within(path.stat().st_size, MAX_SWEEP_BYTES, "bytes")
    # Not skrf.Network, which first tries to unpickle the file.
    library = import_extra("skrf.io.touchstone", "touchstone")
    hertz, matrices = library.Touchstone(path).get_sparameter_arrays()
    sweeps = matrices.T.reshape(matrices.shape[1] ** 2, len(hertz))
    variable = Variable.of("S", sweeps, ("profile", "frequency"))
    yield replace(variable, notes=("a sweep for each pair of ports: S11, S21, S12, S22",))
    yield Variable.of("frequency", hertz, units="Hz")


def open_far_field(path: Path, stack: ExitStack) -> Iterator[Variable]:
    """One sweep for each direction, with the field's two components as channels."""
    require_within(path.stat().st_size, MAX_SWEEP_BYTES, "bytes")
    text = re.sub(r"(?m)^(\*\*|##).*", "", path.read_text("utf-8-sig", "replace"))
    fields: dict[tuple[str, float, float], list[list[complex]]] = defaultdict(list)
    for header, body in re.findall(r"(?m)((?:^#.*\n\s*?)+)([^#]+)", text):
        said = dict(re.findall(r"#(.*?):\s*(.*\S)", header))
        names = re.findall(r'"(.*?)"', header.strip().splitlines()[-1])
        wanted = ("Theta", "Phi", "Re(Etheta)", "Im(Etheta)", "Re(Ephi)", "Im(Ephi)")
        if not set(wanted) <= set(names):
            raise RangeguardError(f"lacks the columns {', '.join(wanted)}; export the far field")
        rows = np.loadtxt(body.splitlines(), ndmin=2, usecols=list(map(names.index, wanted)))
        hertz = float(said.pop("Frequency"))
        for theta, phi, a, b, c, d in rows.tolist():
            fields[str(said), theta, phi].append([hertz, complex(a, b), complex(c, d)])
    if len({tuple(row[0] for row in rows) for rows in fields.values()}) != 1:
        raise RangeguardError("does not have each direction at each frequency; export it again")
    sweeps = np.array(list(fields.values())).transpose(0, 2, 1)
    variable = Variable.of("E", sweeps[:, 1:], ("profile", "channel", "frequency"))
    yield replace(variable, channels=("Etheta", "Ephi"))
    yield Variable.of("frequency", sweeps[0, 0].real, units="Hz")
    yield Variable.of("azimuth", [phi for *_, phi in fields])
    yield Variable.of("elevation", [90 - theta for _, theta, _ in fields])

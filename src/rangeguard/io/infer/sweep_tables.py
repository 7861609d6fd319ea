"""Turning a table with a row per frequency, or per frequency and direction, into sweeps."""

import re
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.io.infer.pairs import quantity
from rangeguard.io.names import POLARISATIONS, RADIANS, port_pair, role_of, words
from rangeguard.io.options import ROLES
from rangeguard.io.variable import Variable

_INCIDENT = words("iwave incident incidence inc")
_PLAIN = _INCIDENT | RADIANS | words("deg degrees angle wave")
_PORTS = re.compile(r"(?:(?:trc|ch) \d+ )?s(?: port)? (\d+)(?:(?: port)? (\d+))?")
# Printing rounds the angles by less, and no sweep over directions steps by so little.
_SAME_DIRECTION_DEG = 1e-3


def gather_sweeps(table: Variable) -> Variable:
    """Profiles x channels x frequencies with all that describes them, or else the table itself."""
    if not (columns := table.columns) or table.dtype.kind != "c":
        return table
    headings, sample = columns.names, table.sample()
    used = [at for at in range(len(headings)) if at not in columns.unused]
    values = [at for at in used if at in columns.complex or sample[:, at].imag.any()]
    others = {headings[at] or f"column {at}": at for at in used if at not in values}
    frequency = next((name for name in others if role_of(name) == "frequency"), None)
    channels = [_channel(headings[at]) for at in values]
    are_named = all(channels) and len(set(channels)) == len(channels)
    if not (frequency and values) or (len(values) >= MIN_CELLS and not are_named):
        return table
    cells = table.load()
    known = {name: columns.text.get(at, cells[:, at].real) for name, at in others.items()}
    hertz, steps = np.unique(known.pop(frequency), return_inverse=True)
    is_long = len(hertz) < len(cells) or any(map(_angle, known))
    if not (is_long or are_named or len(values) == 1):
        return table  # Each column is a sweep.
    if len(hertz) < MIN_CELLS:
        raise RangeguardError(
            f"has {len(hertz)} distinct values of {frequency!r}, so no range profile can be made; "
            f"export a sweep of {MIN_CELLS} frequencies or more"
        )
    notes = table.notes
    if not (is_echo := _is_monostatic(known)).all():
        notes += (f"{np.count_nonzero(~is_echo):,} rows of bistatic directions are left out",)
        cells, steps = cells[is_echo], steps[is_echo]
        known = {name: column[is_echo] for name, column in known.items()}
    if not are_named:
        channels = [" ".join(quantity(headings[at])) for at in values]
        channels = channels if all(channels) and len({*channels}) == len(values) else []
    per_sweep = len(hertz)
    if len(values) == 1 and (name := next((n for n in known if role_of(n) == "channels"), None)):
        kinds, numbers = np.unique(known.pop(name), return_inverse=True)
        channels = [str(kind).removesuffix(".0") for kind in kinds]
        steps, per_sweep = numbers * len(hertz) + steps, len(kinds) * len(hertz)
    keys = {name: column for name, column in known.items() if _is_key(name, column, steps)}
    rows = _rows_of_sweeps(list(keys.values()), steps, per_sweep)
    sweeps = cells[:, values][rows].transpose(0, 2, 1).reshape(len(rows), -1, len(hertz))
    if unused := [name for name in known if name not in keys and role_of(name) != "other"]:
        notes += (f"not used: {', '.join(unused)}",)
    described = _described({name: column[rows[:, 0]] for name, column in keys.items()})
    return replace(
        Variable.of(table.name, sweeps, ("profile", "channel", "frequency")),
        channels=tuple(channels) if sweeps.shape[1] > 1 else (),
        beside=(Variable.of(frequency, hertz), *described),
        notes=notes,
    )


def _channel(heading: str) -> str:
    """The pair of ports, the polarisation or the component of the field that a heading names."""
    said = quantity(heading)
    if ports := _PORTS.fullmatch(" ".join(said)):
        return port_pair(*map(int, ports.groups())) if ports[2] else f"S{ports[1]}"
    if any(map(str.isdecimal, said)):
        return ""
    found = [word.upper() for word in said if word in POLARISATIONS]
    return "".join(found + [word.title() for word in said if word in ("etheta", "ephi")])


def _angle(heading: str) -> tuple[str, bool] | None:
    """Whether a heading is theta or phi, and whether of the incident wave."""
    said = words(heading.replace("/", " "))
    kind = " ".join(said - _PLAIN)
    return (kind, bool(said & _INCIDENT)) if kind in ("theta", "phi") else None


def _directions(known: dict[str, Array]) -> list[dict[str, Array]]:
    """Theta and phi in degrees: of the observer, then of the incident wave."""
    found: list[dict[str, Array]] = [{}, {}]
    for name, column in known.items():
        if angle := _angle(name):
            scale = 180 / np.pi if words(name) & RADIANS else 1
            found[angle[1]][angle[0]] = scale * column.astype(float)
    return found


def _is_monostatic(known: dict[str, Array]) -> Array:
    """Which rows look back along the incident wave. A table with one direction has no others."""
    observer, incident = _directions(known)
    if not observer.keys() & incident.keys():
        return np.array(True)

    def unit_vectors(angles: dict[str, Array]) -> Array:
        theta, phi = np.broadcast_arrays(angles.get("theta", 90), angles.get("phi", 0))
        theta, phi = np.radians([theta, phi])
        return np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])

    apart = unit_vectors(incident | observer) - unit_vectors(observer | incident)
    is_echo: Array = np.linalg.norm(apart, axis=0) < np.radians(_SAME_DIRECTION_DEG)
    if not is_echo.any():
        raise RangeguardError(
            "has only bistatic directions; export the field in the direction of the incident wave"
        )
    return is_echo


def _is_key(name: str, column: Array, steps: Array) -> bool:
    """Whether a column tells sweeps apart: each of its values comes at every frequency."""
    if _angle(name) or role_of(name) in ROLES:
        return True
    distinct, codes = np.unique(column, return_inverse=True)
    count = steps.max() + 1
    return bool(len(np.unique(codes * count + steps)) == len(distinct) * count)


def _rows_of_sweeps(keys: list[Array], steps: Array, per_sweep: int) -> Array:
    """The table's row for each sweep and step, with the sweeps in the order that they begin."""
    group = np.zeros(len(steps), int)
    for key in keys:
        codes = np.unique(key, return_inverse=True)[1]
        group = np.unique(group * len(steps) + codes, return_inverse=True)[1]
    slots = group * per_sweep + steps
    # A step that comes again under the same keys belongs to the next sweep.
    order = np.argsort(slots, kind="stable")
    repeat = np.empty_like(order)
    repeat[order] = np.arange(len(order)) - np.searchsorted(slots[order], slots[order])
    _, starts, sweep, sizes = np.unique(group * len(steps) + repeat, True, True, True)
    for short in np.flatnonzero(sizes != per_sweep)[:1]:
        raise RangeguardError(
            f"does not have each direction at each frequency: the sweep from row {starts[short]} "
            f"(from 0) has {sizes[short]} of {per_sweep} values; check its rows for a gap or a slip"
        )
    rows = np.empty((len(starts), per_sweep), int)
    rows[sweep, steps] = np.arange(len(steps))
    return np.asarray(rows[np.argsort(starts)])


def _described(keys: dict[str, Array]) -> list[Variable]:
    """Each sweep's keys, with the aspect and the elevation that theta and phi give."""
    found = [
        # An unnamed number is a setting of the solver, and no class.
        replace(each, given_role="other" if each.is_numeric and not each.role else None)
        for each in map(Variable.of, keys, keys.values(), strict=True)
    ]
    observer, incident = _directions(keys)
    angles = observer | incident
    # Alone, theta is as often a turntable's angle.
    if "phi" in angles:
        aspect = angles["phi"]
        if "theta" in angles:
            # Past a pole, theta looks from the opposite side.
            theta = (angles["theta"] + 180) % 360 - 180
            aspect = np.where(theta < 0, (aspect + 180) % 360, aspect)
            found.append(Variable.of("elevation", 90 - np.abs(theta)))
        found.append(Variable.of("azimuth", aspect))
    return found

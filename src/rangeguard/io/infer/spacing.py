"""The size of a range cell, as a file states it or as its range or frequency axis implies."""

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.io.names import HERTZ, METRES, words
from rangeguard.io.variable import Variable

_LIGHT_M_PER_S = 299_792_458
_NAMES = "cell, cell size, cell spacing, range step, range spacing, step length, bin size"
_SIZES = {words(f"{start} {name}") for name in _NAMES.split(",") for start in ("range", "")}


def stated_cell_size(sources: list[Variable]) -> float | None:
    for each in sources:
        is_named = (said := words(each.name)).difference(METRES) in _SIZES and len(said) > 1
        if is_named and each.size == 1 and each.is_numeric:
            return float(each.load().item()) * (_unit(each, METRES) or 1)
    return None


def spacing(axis: Variable) -> tuple[float | None, bool]:
    """The cell size in metres, if the axis has a known unit, and whether the axis falls."""
    values = axis.load().ravel().real.astype(float)
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    if np.abs(values - even).max() > 0.3 * abs(step):  # Printing rounds by a part of a step.
        raise RangeguardError(f"{axis.name!r} is not evenly spaced; resample the data")
    if axis.role == "frequency":
        hertz = abs(step) * (_unit(axis, HERTZ) or values.max() > 1e7)
        size = hertz and _LIGHT_M_PER_S / (2 * len(values) * hertz)
    else:  # Without a unit, steps of one count the cells.
        size = abs(step) * (_unit(axis, METRES) or (abs(step) != 1 and 1e-3 < abs(step) < 100))
    return float(size) or None, bool(step < 0)


def _unit(source: Variable, scales: dict[str, float]) -> float | None:
    said = [source.units.strip().lower(), *sorted(words(source.name))]
    return next((scales[word] for word in said if word in scales), None)

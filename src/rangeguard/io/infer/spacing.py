"""The size of a range cell, as a file states it or as its range or frequency axis implies."""

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.io.infer.metadata import Source
from rangeguard.io.names import HERTZ, METRES, words

_LIGHT_M_PER_S = 299_792_458
_NAMES = ("cell", "cell size", "cell spacing", "range step", "range spacing", "step length")
_NAMES_OF_BINS = ("bin size", "bin spacing", "range bin size", "range cell size", "gate spacing")


def stated_cell_size(sources: list[Source]) -> float | None:
    for source in sources:
        said = words(source.variable.name)
        is_size = said - METRES.keys() in map(words, _NAMES + _NAMES_OF_BINS) and said != {"cell"}
        if is_size and source.variable.size == 1:
            return float(source.variable.load().item()) * (_unit(source, METRES) or 1)
    return None


def spacing(axis: Source) -> tuple[float | None, bool]:
    """The cell size in metres, if the axis has a known unit, and whether the axis falls."""
    values = axis.values(axis.variable.size).astype(float)
    step = (values[-1] - values[0]) / (len(values) - 1)
    # Printing rounds the values by a part of a step.
    if np.abs(values - np.linspace(values[0], values[-1], len(values))).max() > 0.3 * abs(step):
        raise RangeguardError(f"{axis.variable.name!r} is not evenly spaced; resample the data")
    if axis.role == "frequency":
        unit = _unit(axis, HERTZ) or (values.max() > 1e7)
        size = _LIGHT_M_PER_S / (2 * len(values) * abs(step) * unit) if unit else None
    else:
        # Without a unit, steps of one count the cells.
        unit = _unit(axis, METRES) or (abs(step) != 1 and 1e-3 < abs(step) < 100)
        size = abs(step) * unit or None
    return size and float(size), bool(step < 0)


def _unit(source: Source, scales: dict[str, float]) -> float | None:
    said = [source.variable.units.strip().lower(), *sorted(words(source.variable.name))]
    return next((scales[word] for word in said if word in scales), None)

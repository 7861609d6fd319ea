"""The false-alarm rate of each type, and what a thin type lacks."""

import math
from dataclasses import dataclass

import numpy as np

from rangeguard.calibration.conformal import rate_interval
from rangeguard.core.sampling import rows_by_type
from rangeguard.model.record import Model
from rangeguard.validation.blocks import THIN

# Simulated aircraft keep their rate from this many tracks of a type on.
ENOUGH_BLOCKS = 20


@dataclass(frozen=True)
class TypeRate:
    label: str
    false_alarms: float | None
    """The share of its held-out profiles that are rejected; None if none was held out."""
    interval: tuple[float, float]
    """A 95% interval on its true rate."""
    needed: int
    """About how many more profiles, from other passes, it needs to keep the asked rate."""


def type_rates(model: Model, false_alarm: float) -> list[TypeRate]:
    threshold = model.calibration.threshold(false_alarm)
    measured, is_too_thin = {}, np.zeros(len(model.types), dtype=bool)
    for scores in (model.too_thin, model.calibration):
        if scores is None or scores.types is None or scores.units is None:
            continue
        for rows in rows_by_type(scores.types):
            number, is_rejected = scores.types[rows[0]], scores.novelty[rows] > threshold
            interval = rate_interval(is_rejected, scores.units[rows])
            measured[number] = float(is_rejected.mean()), interval
            is_too_thin[number] = scores is model.too_thin
    sizes = np.array([each.profiles for each in model.coverage])
    if not len(sizes):
        return []
    typical = float(np.median(np.repeat(sizes, sizes)))
    per_block = float(np.median(np.unique(model.calibration.blocks, return_counts=True)[1]))
    enough = min(ENOUGH_BLOCKS * per_block, typical)

    def of_type(number: int) -> TypeRate:
        rate, interval = measured.get(number, (None, (0.0, 1.0)))
        size = int(sizes[number])
        is_high = rate is not None and rate > 2 * false_alarm and interval[0] > false_alarm
        is_short = is_too_thin[number] or size < min(enough / 2, THIN * typical)
        needed = math.ceil(max(enough - size, size)) if is_high or is_short else 0
        return TypeRate(str(model.types[number]), rate, interval, needed)

    return [of_type(number) for number in range(len(sizes))]

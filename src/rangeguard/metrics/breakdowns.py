"""The main rates under each condition: signal-to-noise ratio, aspect, elevation, individual."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rangeguard.core.intervals import Rate, rates
from rangeguard.core.profiles import Array
from rangeguard.metrics.trials import Trials

CONDITIONS = {
    "snr_db": "Signal to noise (dB)",
    "aspect_deg": "Aspect (degrees)",
    "elevation_deg": "Elevation (degrees)",
    "individual": "Individual",
}
MEASURED = ("false_alarms", "unknowns_caught", "right_type")
MOST_BINS = 8
WIDTHS = (0.5, 1, 2, 5, 10, 15, 30, 45, 90)

Measures = Mapping[str, tuple[Array, Array]]
"""For each rate, the trials where its event happened, and those that it is measured among."""


@dataclass(frozen=True)
class Slice:
    name: str
    limits: tuple[float, float] | None
    """It holds the lower but not the upper, unless they are equal. None for an individual."""
    count: int
    rates: dict[str, Rate]
    """Those of `MEASURED` that it can show."""


def breakdowns(trials: Trials, measures: Measures) -> dict[str, list[Slice]]:
    """For each of `CONDITIONS` that varies among the trials that are measured."""
    found, is_counted = {}, np.any([among for _, among in measures.values()], axis=0)
    for name, values in trials.conditions.items():
        rows = is_counted & np.isfinite(values)
        given = _in_one_piece(values[rows]) if name == "aspect_deg" else values[rows].astype(float)
        limits, cells = bins(given)
        if len(limits) > 1:
            names = [f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in limits]
            own = _rates(measures, rows, cells, trials.groups)
            found[name] = list(
                map(Slice, names, limits, np.bincount(cells).tolist(), own, strict=True)
            )
    # A type's only individual would repeat that type's own figures.
    rows = is_counted & (trials.targets[1] > 1)
    if rows.any():
        _, firsts, cells = np.unique(
            trials.targets[0][rows], return_index=True, return_inverse=True
        )
        firsts = np.flatnonzero(rows)[firsts]
        names = [f"{trials.labels[row]} {trials.individuals[row]}".strip() for row in firsts]
        counts, own = np.bincount(cells).tolist(), _rates(measures, rows, cells, trials.passes)
        found["individual"] = list(map(Slice, names, [None] * len(names), counts, own, strict=True))
    return found


def bins(values: Array) -> tuple[list[tuple[float, float]], Array]:
    """The limits of the round bins that are not empty, and each value's. Few values get one each.

    >>> bins(np.arange(9) * 3.0)[0][:2]
    [(0.0, 5.0), (5.0, 10.0)]
    """
    values, width = values.round(2), 0.0
    lows, cells = np.unique(values, return_inverse=True)
    if len(lows) > MOST_BINS:
        fits = (each for each in WIDTHS if lows[-1] // each - lows[0] // each < MOST_BINS)
        width = next(fits, float(np.ceil(np.ptp(lows) / (MOST_BINS - 1))))
        lows, cells = np.unique(values // width * width, return_inverse=True)
    return [(low + 0.0, low + width) for low in lows.tolist()], cells


def _in_one_piece(aspects: Array) -> Array:
    """From 0 to 360, or from -180 to 180 if that keeps a sector about the nose in one piece."""
    plain, signed = aspects % 360, (aspects + 180) % 360 - 180
    return signed if len(aspects) and np.ptp(signed) < np.ptp(plain) - 45 else plain


def _rates(measures: Measures, rows: Array, cells: Array, groups: Array) -> list[dict[str, Rate]]:
    found: list[dict[str, Rate]] = [{} for _ in range(cells.max() + 1)]
    for name, (events, among) in measures.items():
        chosen = rows & among
        for cell, each in rates(events[chosen], groups[chosen], cells[among[rows]]).items():
            found[cell][name] = each
    return found

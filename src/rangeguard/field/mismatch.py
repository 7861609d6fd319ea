"""Notices field data that would fit the library if it were stretched or mirrored."""

import numpy as np

from rangeguard.core.decisions import CORRUPT, NO_TARGET
from rangeguard.core.profiles import Array, Profiles
from rangeguard.model.record import Model

SAMPLE_ROWS, SEARCHED_ROWS = 96, 32
LEAST_ROWS = 20
STRETCHES = np.geomspace(0.5, 2, 17)
FINE_STRETCHES = np.geomspace(1 / 1.045, 1.045, 7)
# Known targets have a mean p-value of 0.5. Above the first figure nothing is amiss, and a change
# must gain the second as a factor, and the third on top, to count as the cause.
HEALTHY, GAIN, MARGIN = 0.3, 1.3, 0.12


def misfit(model: Model, data: Profiles) -> list[str]:
    """A sentence on the likely cause, if data of the model's geometry fits far better changed."""
    sample = data[np.unique(np.linspace(0, len(data) - 1, SAMPLE_ROWS).astype(int))]
    decisions = model.decide(sample)
    is_usable = ~np.isin(decisions.set_aside, (NO_TARGET, CORRUPT))
    if is_usable.sum() < LEAST_ROWS:
        return []
    as_given = decisions.p_value[is_usable].mean()
    if as_given > HEALTHY:
        return []
    sample = sample[is_usable]

    def novelty_of(rows: Profiles, profiles: Array) -> Array:
        return model.decide(rows.replace(profiles=profiles)).novelty

    def fit_of(profiles: Array) -> float:
        return float(model.decide(sample.replace(profiles=profiles)).p_value.mean())

    # Any batch with many strangers comes here, so the search takes a few of the rows.
    factor, few = 1.0, sample[:: -(-len(sample) // SEARCHED_ROWS)]
    for factors in (STRETCHES, FINE_STRETCHES):
        # P-values are all alike far from the best stretch, but novelty still points towards it.
        tried = factor * factors
        means = [novelty_of(few, _stretched(few.profiles, each)).mean() for each in tried]
        factor = tried[np.argmin(means)]
    mirrored = fit_of(sample.profiles[..., ::-1])
    stretched, smoothed = (fit_of(_stretched(sample.profiles, f)) for f in (factor, 1.0))
    # Interpolation smooths, which can help by itself, so the unstretched copy is a baseline too.
    if max(mirrored, stretched) < GAIN * max(as_given, smoothed) + MARGIN:
        return []
    if mirrored >= stretched:
        return [
            "the profiles fit the library far better mirrored: the range axis looks reversed; "
            "give the nearest cell first, as the library does (for sweeps, see --units fmcw)"
        ]
    return [
        "the profiles look stretched against the library: they fit far better if their cells are "
        f"{factor:.2f} times as long; give each side's true --cell-size, and its elevations"
    ]


def _stretched(profiles: Array, factor: float) -> Array:
    """About each profile's centre of power. Cells from beyond the window mirror its ends."""
    cells = profiles.shape[-1]
    rows = profiles.reshape(len(profiles), -1, cells).astype(float)
    turn = (rows**2).sum(axis=1) @ np.exp(2j * np.pi * np.arange(cells) / cells)
    offsets = (np.arange(cells) - cells // 2) / factor
    beyond = np.maximum(np.abs(offsets) - cells / 2, 0)
    offsets -= np.sign(offsets) * (beyond + beyond % (cells / 8))
    places = (np.angle(turn)[:, None] * cells / (2 * np.pi) + offsets)[:, None]
    left = np.floor(places).astype(int)
    below, above = (np.take_along_axis(rows, (left + k) % cells, axis=2) for k in (0, 1))
    return np.asarray(below + (above - below) * (places - left)).reshape(profiles.shape)

"""Carry out a campaign: turn the planned tracks of every type into amplitude profiles."""

import numpy as np

from rangeguard.core import progress
from rangeguard.core.profiles import Array, Profiles
from rangeguard.simulate.fleet import Campaign, Fleet
from rangeguard.simulate.radar import Radar
from rangeguard.simulate.target import Target
from rangeguard.simulate.tracks import Plan, plan_tracks

PULSES_PER_BATCH = 128
CLUTTER_SHAPE = 1.5
SWELL_CELLS = 4


def record(
    fleet: Fleet,
    campaign: Campaign,
    count: int,
    track_length: int,
    first_track: int,
    rng: np.random.Generator,
    source: str,
) -> Profiles:
    """`count` profiles of each type, with tracks numbered on from `first_track`."""
    profiles = np.empty((len(fleet.types), count, fleet.radar.cells), np.float32)
    tracks, aspect_deg = [], []
    for index, name in progress.track(enumerate(fleet.types), source, len(fleet.types)):
        plan = plan_tracks(fleet, campaign, count, track_length, rng)
        for individual in np.unique(plan.individual):
            target = fleet.build(name, individual)
            rows = np.flatnonzero(plan.individual == individual)
            for batch in np.split(rows, range(PULSES_PER_BATCH, len(rows), PULSES_PER_BATCH)):
                pulses = Plan(*(column[batch] for column in plan))
                profiles[index, batch] = _receive(fleet.radar, target, pulses, rng)
        tracks.append(first_track + index * (plan.track[-1] + 1) + plan.track)
        aspect_deg.append(plan.aspect_deg)
    labels = np.repeat(fleet.types, count)
    return Profiles(profiles.reshape(len(labels), -1), labels, tracks, aspect_deg, source=source)


def _receive(radar: Radar, target: Target, plan: Plan, rng: np.random.Generator) -> Array:
    range_m, amplitude = target.seen_from(plan.aspect_deg, plan.pitch_deg, rng)
    echo = radar.echo(range_m + radar.cell_m * plan.shift_cells[:, None], amplitude)
    # Otherwise a large target would stand further above the noise, which would give it away.
    echo /= np.linalg.norm(echo, axis=1, keepdims=True)
    energy = plan.noise[:, None] + plan.clutter[:, None] * _sea_texture(len(echo), radar.cells, rng)
    return np.asarray(plan.gain[:, None] * np.abs(echo + radar.noise(energy / radar.cells, rng)))


def _sea_texture(pulses: int, cells: int, rng: np.random.Generator) -> Array:
    """Gamma-distributed power of mean 1, which makes Gaussian speckle K-distributed."""
    swells = rng.gamma(CLUTTER_SHAPE, 1 / CLUTTER_SHAPE, (pulses, cells // SWELL_CELLS + 1))
    return swells[:, np.arange(cells) // SWELL_CELLS]

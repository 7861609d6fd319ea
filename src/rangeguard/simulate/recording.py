"""Carry out a campaign: turn the planned tracks of every type into what the radar receives."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rangeguard.core import progress
from rangeguard.core.profiles import Array
from rangeguard.simulate.fleet import Campaign, Fleet
from rangeguard.simulate.radar import Radar
from rangeguard.simulate.target import Target
from rangeguard.simulate.tracks import Sightings, plan_tracks

PULSES_PER_BATCH = 128
CLUTTER_SHAPE = 1.5
SWELL_CELLS = 4


@dataclass(frozen=True)
class Recording:
    samples: Array
    """Amplitudes (n, [channels,] cells), or complex bursts (n, pulses, [channels,] cells)."""
    known: dict[str, Any]
    """What is known of the samples, as keywords for `Profiles` or `integrate`."""


def record(
    fleet: Fleet,
    campaign: Campaign,
    count: int,
    track_length: int,
    first_track: int,
    rng: np.random.Generator,
    source: str,
) -> Recording:
    """`count` profiles or bursts of each type, with tracks numbered on from `first_track`."""
    radar = fleet.radar
    shape = [size for size in (radar.pulses, len(radar.channels or ()), radar.cells) if size > 1]
    kind = np.complex64 if radar.pulses > 1 else np.float32
    samples = np.empty((len(fleet.types), count, *shape), kind)
    per_batch, plans = math.ceil(PULSES_PER_BATCH / radar.pulses), []
    for index, name in progress.track(enumerate(fleet.types), source, len(fleet.types)):
        plan = plan_tracks(fleet, campaign, count, track_length, rng)
        for individual in np.unique(plan.individual):
            target = fleet.build(name, individual)
            rows = np.flatnonzero(plan.individual == individual)
            for batch in np.split(rows, range(per_batch, len(rows), per_batch)):
                seen = Sightings(*(column[batch] for column in plan))
                samples[index, batch] = _receive(radar, target, seen, rng).reshape(-1, *shape)
        plans.append(plan._replace(track=first_track + index * (plan.track[-1] + 1) + plan.track))

    every = Sightings(*map(np.concatenate, zip(*plans, strict=True)))
    labels = np.repeat(fleet.types, count)
    known = {
        "labels": labels,
        "tracks": every.track,
        "individuals": np.char.add(np.char.add(labels, "/"), every.individual.astype("U3")),
        "aspect_deg": every.aspect_deg,
        "elevation_deg": -every.pitch_deg if campaign.logs_elevation else None,
        "cell_m": radar.cell_m,
        "channels": radar.channels,
    }
    given = {name: value for name, value in known.items() if value is not None}
    return Recording(samples.reshape(-1, *shape), given)


def _receive(radar: Radar, target: Target, seen: Sightings, rng: np.random.Generator) -> Array:
    """(n, pulses x channels, cells): complex for bursts, and otherwise amplitudes."""
    echo = _echo(radar, target, seen, rng)
    count, windows, cells = echo.shape
    # Otherwise a large target would stand further above the noise, which would give it away.
    echo /= np.linalg.norm(echo.reshape(count, -1), axis=1)[:, None, None] / math.sqrt(windows)
    energy = seen.noise[:, None] + seen.clutter[:, None] * _sea_texture(count, cells, rng)
    noise = radar.noise(np.repeat(energy / cells, windows, axis=0), rng).reshape(echo.shape)
    received = echo + noise if radar.pulses > 1 else np.abs(echo + noise)
    return np.asarray(seen.gain[:, None, None] * received)


def _echo(radar: Radar, target: Target, seen: Sightings, rng: np.random.Generator) -> Array:
    range_m, amplitude = target.seen_from(seen.aspect_deg, seen.pitch_deg, rng)
    count, centres = range_m.shape
    range_m = (range_m + radar.cell_m * seen.shift_cells[:, None])[:, None]
    if radar.pulses > 1:
        heading = np.cos(np.radians(seen.aspect_deg)) * np.cos(np.radians(seen.pitch_deg))
        approach_m = np.outer(seen.speed_mps * heading, radar.pulse_times_s)
        range_m = range_m - approach_m[..., None] + target.blade_motion_m(approach_m.shape, rng)
    amplitude = np.repeat(amplitude, radar.pulses, axis=0)
    responses = [target.response(name) for name in radar.channels or ()] or [np.array(1.0)]
    echoes = [radar.echo(range_m.reshape(-1, centres), amplitude * each) for each in responses]
    return np.stack(echoes, axis=1).reshape(count, -1, radar.cells)


def _sea_texture(pulses: int, cells: int, rng: np.random.Generator) -> Array:
    """Gamma-distributed power of mean 1, which makes Gaussian speckle K-distributed."""
    swells = rng.gamma(CLUTTER_SHAPE, 1 / CLUTTER_SHAPE, (pulses, cells // SWELL_CELLS + 1))
    return swells[:, np.arange(cells) // SWELL_CELLS]

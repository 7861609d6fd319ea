"""Plan how one type is recorded: who passes, at what angles, and how strong the echo is."""

from typing import NamedTuple

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.simulate.fleet import Campaign, Fleet, Interval

TURN_DEG_PER_PROFILE = 0.2
PITCH_JITTER_DEG = 0.2
SHIFT_JITTER_CELLS = 1.0
LEVEL_JITTER_DB = 1.0
GOLDEN_RATIO = 1.618034


class Sightings(NamedTuple):
    """One value per profile. Noise and clutter are energies, with the target's as 1."""

    track: Array
    individual: Array
    aspect_deg: Array
    pitch_deg: Array
    shift_cells: Array
    gain: Array
    noise: Array
    clutter: Array
    speed_mps: Array


def plan_tracks(
    fleet: Fleet, campaign: Campaign, count: int, track_length: int, rng: np.random.Generator
) -> Sightings:
    track, step = np.divmod(np.arange(count), track_length)
    lengths = np.bincount(track)
    tracks = len(lengths)

    def draw(interval: Interval, jitter: float = 0) -> Array:
        # One track in each equal slice of the interval: a few independent draws would leave
        # gaps in aspect, and would give each type a noise level of its own by chance.
        shares = (rng.permutation(tracks) + rng.random(tracks)) / tracks
        return rng.normal(np.interp(shares, (0, 1), interval)[track], jitter)

    def power(interval_db: Interval) -> Array:
        return np.power(10, draw(interval_db, LEVEL_JITTER_DB) / 10)

    low, high = fleet.aspect_deg
    width = high - low
    # Few tracks turn faster, so that between them they still cover every aspect about twice.
    sweep = np.maximum(TURN_DEG_PER_PROFILE * lengths, 2 * width / tracks)
    sweep *= rng.uniform(0.5, 1.5, tracks) * rng.choice([-1, 1], tracks)
    heading = draw((0, width)) + sweep[track] * ((step + 0.5) / lengths[track] - 0.5)
    clutter_db = fleet.signal_to_clutter_db
    return Sightings(
        track=track,
        individual=np.resize(rng.permutation(campaign.individuals), tracks)[track],
        # A track that reaches either end of the range turns back.
        aspect_deg=high - np.abs(heading % (2 * width) - width),
        pitch_deg=draw(campaign.pitch_deg, PITCH_JITTER_DEG),
        shift_cells=draw(fleet.shift_cells, SHIFT_JITTER_CELLS),
        gain=np.sqrt(power(fleet.gain_db)),
        noise=1 / power(fleet.signal_to_noise_db),
        clutter=np.zeros(count) if clutter_db is None else 1 / power(clutter_db),
        # Speeds take no random draw, so that bursts leave the rest of a recording as it is.
        speed_mps=np.interp(track * GOLDEN_RATIO % 1, (0, 1), fleet.speed_mps),
    )

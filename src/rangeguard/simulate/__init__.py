"""Simulated range profiles of aircraft and ships, from a coherent scattering-centre model."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import TypedDict, Unpack

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Profiles
from rangeguard.signal.bursts import MAX_PULSES
from rangeguard.simulate.aircraft import AIRCRAFT
from rangeguard.simulate.fleet import Fleet
from rangeguard.simulate.recording import Recording, record
from rangeguard.simulate.ships import SHIPS
from rangeguard.simulate.site import Site, site_of
from rangeguard.simulate.target import POLARISATIONS

__all__ = ["FLEETS", "Recording", "Site", "simulate", "simulate_bursts", "simulate_site"]

FLEETS = {"aircraft": AIRCRAFT, "ships": SHIPS}
MIN_PER_TYPE = 10
MAX_PER_TYPE = 100_000
MAX_BYTES = 2**31
ELEVATION_SPREAD_DEG = 1.0


class Conditions(TypedDict, total=False):
    """What may differ from a fleet's own radar and recordings. None changes nothing."""

    bandwidth_hz: float | None
    cells: int | None
    channels: Sequence[str] | None
    """Polarisations: any of HH, HV, VH and VV."""
    elevation_deg: float | None
    """How far the radar is above the target's horizon; negative for an aircraft overhead."""
    snr_db: float | None
    """The echo's energy over that of the noise, in each pulse's window."""


def simulate(
    fleet: str,
    *,
    per_type: int | None = None,
    seed: int = 0,
    track_length: int = 10,
    **conditions: Unpack[Conditions],
) -> tuple[Profiles, Profiles]:
    """Record a training set and a test set, each with every type, its tracks and its aspects.

    "aircraft" gives `per_type` (6,000) profiles of each type in each set. "ships" gives
    `per_type` (12,000) of each class in all, a tenth of them in the test set, on hulls of its own.
    The targets are always the same; `seed` draws the recordings. The conditions are
    `bandwidth_hz`, `cells`, `channels`, `elevation_deg` and `snr_db`.
    """
    train, test = _record_both(fleet, 1, per_type, seed, track_length, conditions)
    return (
        Profiles(train.samples, **train.known, source=f"simulated {fleet} (train)"),
        Profiles(test.samples, **test.known, source=f"simulated {fleet} (test)"),
    )


def simulate_bursts(
    fleet: str,
    pulses: int,
    *,
    per_type: int | None = None,
    seed: int = 0,
    track_length: int = 10,
    **conditions: Unpack[Conditions],
) -> tuple[Recording, Recording]:
    """As `simulate`, with a burst of complex pulses in place of each profile.

    `integrate(recording.samples, **recording.known)` gives the profiles. By default there are as
    many pulses as `simulate` gives profiles.
    """
    _require_whole("the number of pulses", pulses, 2, MAX_PULSES)
    return _record_both(fleet, pulses, per_type, seed, track_length, conditions)


def simulate_site(
    *,
    per_type: int | None = None,
    tracks: int = 150,
    seed: int = 0,
    track_length: int = 10,
    **conditions: Unpack[Conditions],
) -> Site:
    """A solver's drawings of six aircraft types, and two days of a site that real ones pass.

    There are `per_type` (400) drawn profiles of each type. Each day has about `tracks` tracks, of
    which a fifth are strangers. The conditions are as in `simulate`.
    """
    per_type = 400 if per_type is None else per_type
    _require_whole("the number of profiles per type", per_type, MIN_PER_TYPE, MAX_PER_TYPE // 10)
    _require_whole("the track length", track_length, 1, per_type)
    _require_whole("the number of tracks", tracks, 10, MAX_PER_TYPE // track_length)
    _require_whole("the seed", seed, 0, 2**64 - 1)
    return site_of(_changed(AIRCRAFT, 1, **conditions), per_type, tracks, track_length, seed)


def _record_both(
    name: str, pulses: int, per_type: int | None, seed: int, length: int, conditions: Conditions
) -> tuple[Recording, Recording]:
    if not isinstance(name, str) or name not in FLEETS:
        raise RangeguardError(f"there is no fleet {name!r}; choose {' or '.join(FLEETS)}")
    fleet = _changed(FLEETS[name], pulses, **conditions)
    per_type = fleet.per_type // pulses if per_type is None else per_type
    _require_whole("the number of profiles per type", per_type, MIN_PER_TYPE, MAX_PER_TYPE)
    _require_whole("the track length", length, 1, per_type)
    _require_whole("the seed", seed, 0, 2**64 - 1)
    train_size, test_size = fleet.sizes(per_type)
    row_bytes = (
        fleet.radar.cells * len(fleet.radar.channels or "1") * (8 * pulses if pulses > 1 else 4)
    )
    if (size := len(fleet.types) * (train_size + test_size) * row_bytes) > MAX_BYTES:
        raise RangeguardError(
            f"these recordings would take {size / 2**30:.1f} GiB and the limit is "
            f"{MAX_BYTES // 2**30}; ask for at most {per_type * MAX_BYTES // size:,} per type"
        )

    rng = np.random.default_rng(seed)
    train = record(fleet, fleet.train, train_size, length, 0, rng, f"Simulating {name} (train)")
    # No set has more tracks than profiles, so the two sets share no track number.
    first = len(train.samples)
    test = record(fleet, fleet.test, test_size, length, first, rng, f"Simulating {name} (test)")
    return train, test


def _changed(
    fleet: Fleet,
    pulses: int,
    bandwidth_hz: float | None = None,
    cells: int | None = None,
    channels: Sequence[str] | None = None,
    elevation_deg: float | None = None,
    snr_db: float | None = None,
) -> Fleet:
    radar = replace(fleet.radar, pulses=pulses)
    if bandwidth_hz is not None:
        _require_between("the bandwidth in MHz", bandwidth_hz / 1e6, 10, 4000)
        radar = replace(radar, bandwidth_hz=bandwidth_hz)
    if cells is not None:
        _require_whole("the number of cells", cells, MIN_CELLS, MAX_CELLS)
        low, high = (shift * cells / radar.cells for shift in fleet.shift_cells)
        fleet, radar = replace(fleet, shift_cells=(low, high)), replace(radar, cells=cells)
    if channels is not None:
        listed = channels.split(",") if isinstance(channels, str) else channels
        names = tuple(str(name).strip().upper() for name in listed)
        if not names or len(set(names) & set(POLARISATIONS)) < len(names):
            raise RangeguardError(
                f"the channels are {channels!r}; choose from {', '.join(POLARISATIONS)}, each once"
            )
        radar = replace(radar, channels=names)
    if elevation_deg is not None:
        _require_between("the elevation in degrees", elevation_deg, -80, 80)
        pitch_deg = (-elevation_deg - ELEVATION_SPREAD_DEG, -elevation_deg + ELEVATION_SPREAD_DEG)
        train, test = (
            replace(campaign, pitch_deg=pitch_deg, logs_elevation=True)
            for campaign in (fleet.train, fleet.test)
        )
        fleet = replace(fleet, train=train, test=test)
    if snr_db is not None:
        _require_between("the signal-to-noise ratio in dB", snr_db, -40, 100)
        fleet = replace(fleet, signal_to_noise_db=(snr_db, snr_db))
    return replace(fleet, radar=radar)


def _require_whole(name: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise RangeguardError(
            f"{name} is {value!r}; give a whole number from {lowest:,} to {highest:,}"
        )


def _require_between(name: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise RangeguardError(f"{name} is {value!r}; give a number from {lowest:,} to {highest:,}")

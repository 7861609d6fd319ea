"""A site that meets real airframes with a library of drawings. The gap between them is invented."""

from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.profiles import Profiles, concatenate
from rangeguard.core.sampling import numbered
from rangeguard.simulate.aircraft import AIRCRAFT, build
from rangeguard.simulate.fleet import Campaign, Fleet
from rangeguard.simulate.recording import record
from rangeguard.simulate.target import Target

# Each is like some drawn type in size. The last comes only on the second day.
STRANGERS = ("light-turboprop", "regional-jet", "rear-engine-airliner", "long-airliner")
STRANGERS_SHARE = 0.2
DRAWING = 0
DRAWINGS = Campaign(individuals=[DRAWING], pitch_deg=(2, 4))
DAYS = Campaign([1, 2, 3, 4], pitch_deg=(4, 6)), Campaign([3, 4, 5, 6], pitch_deg=(4, 6))
SOLVER_SNR_DB = 60
# How far the type as built, and then each airframe, departs from what it is derived from: in
# metres for the place of each centre, and in log amplitude for its strength.
AS_BUILT, AS_FLOWN = (0.15, 0.4), (0.04, 0.15)


@dataclass(frozen=True)
class Site:
    """All three have labels and tracks. A day's tracks come in random order."""

    drawings: Profiles
    first_day: Profiles
    second_day: Profiles


def site_of(radar_of: Fleet, per_type: int, tracks: int, length: int, seed: int) -> Site:
    """`radar_of` is the aircraft's fleet, with any changes to its radar."""
    fleet, rng = replace(radar_of, build=_airframe), np.random.default_rng(seed)
    drawn = tuple(name for name in AIRCRAFT.types if name not in STRANGERS)

    def recorded(fleet: Fleet, campaign: Campaign, each: int, first_track: int = 0) -> Profiles:
        made = record(fleet, campaign, each, length, first_track, rng, "Simulating the site")
        return Profiles(made.samples, **made.known)

    def day(number: int, strangers: tuple[str, ...]) -> Profiles:
        parts: list[Profiles] = []
        for types, share in ((drawn, 1 - STRANGERS_SHARE), (strangers, STRANGERS_SHARE)):
            each = max(round(tracks * share / len(types)), 1) * length
            first = sum(map(len, parts))
            parts.append(recorded(replace(fleet, types=types), DAYS[number - 1], each, first))
        traffic = concatenate(parts, f"simulated site (day {number})")
        own = numbered(traffic.columns["tracks"])
        places = rng.permutation(own.max() + 1)[own]
        traffic = traffic.replace(tracks=np.char.mod(f"{number}T%03d", places), individuals=None)
        return traffic[np.argsort(places, kind="stable")]

    solver = replace(fleet, types=drawn, signal_to_noise_db=(SOLVER_SNR_DB, SOLVER_SNR_DB))
    drawings = recorded(solver, DRAWINGS, per_type).replace(source="simulated site (drawings)")
    return Site(drawings, day(1, STRANGERS[:-1]), day(2, STRANGERS))


def _airframe(name: str, individual: int) -> Target:
    drawing = build(name, DRAWING)
    if individual == DRAWING:
        return drawing
    return _departing(_departing(drawing, AS_BUILT, name, 0), AS_FLOWN, name, individual)


def _departing(target: Target, by: tuple[float, float], name: str, number: int) -> Target:
    rng = np.random.default_rng([*name.encode(), number])
    return replace(
        target,
        position_m=rng.normal(target.position_m, by[0]),
        amplitude=target.amplitude * rng.lognormal(0, by[1], len(target.amplitude)),
    )

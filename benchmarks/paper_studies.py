"""The reduced experiments behind docs/results.md. paper_tables.py runs and tabulates them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rangeguard import Profiles, read
from rangeguard.core.profiles import concatenate
from rangeguard.experiments import Plan, Split, read_settings
from rangeguard.experiments.methods import PEERS as PEER_NAMES
from rangeguard.experiments.settings import all_but_one, drawn, each_alone
from rangeguard.simulate import simulate

# The peers are at their strongest with the whole library, which `match` also has.
PEERS = tuple(f"{name}={name}(calibrate=False)" for name in PEER_NAMES)
RIVALS = (*PEERS, "kde=kde(calibrate=False)", "dmmsvdd=dmmsvdd(calibrate=False)")
SPHERES = ("deep-svdd", "dmsvdd", "dmmsvdd", "dmmsad")
ON_FLEETS = (*SPHERES, "deep-sad", "lof", "kde", "ocsvm", "iforest", "rpd", *PEERS[:2])
FOR_SIZES = ("ocsvm", "iforest", "kde", "ae", "deep-svdd", "dmsvdd", "dmmsvdd")

# Both have the two types of which others.npz holds another individual.
WITH_BMP2_AND_T72 = {
    "I": ["BMP2", "T72", "D7", "ZIL131", "BTR60", "2S1"],
    "II": ["BMP2", "T72", "BRDM2", "ZSU234", "BTR70", "T62"],
}
# These were recorded with the T72 variants, so their clutter gives nothing away.
BESIDE_VARIANTS = ["D7", "ZIL131", "2S1", "BRDM2", "ZSU234", "T62"]
FAMILIES = [
    (["T72/A04", "T72/A05", "T72/A07"], BESIDE_VARIANTS[:3]),
    (["T72/A07", "T72/A10", "T72/A32"], BESIDE_VARIANTS[3:]),
]


@dataclass(frozen=True)
class Study:
    name: str
    """Studies of one name are the parts of one table."""
    data: Split
    protocol: str
    plan: Plan


def study(name, data, protocol, settings, repeats=1, **choices):
    return Study(name, data, protocol, Plan(settings=settings, repeats=repeats, **choices))


def rivalry(name, data, settings, *conditions, repeats=1):
    return study(name, data, "conditions", settings, repeats, methods=RIVALS, conditions=conditions)


def fleet(name, per_type):
    """With no columns but labels and tracks."""
    sets = simulate(name, per_type=per_type)
    return Split(*(Profiles(s.profiles, s.labels, s.tracks, source=s.source) for s in sets))


def other_vehicles(vehicles, others):
    """The conditions in which the field shows other individuals, or another elevation."""
    train, test = (
        data.replace(tracks=None, individuals=data.labels, elevation_deg=np.full(len(data), angle))
        for data, angle in ((vehicles.train, 17), (vehicles.test, 15))
    )
    is_variant, angle = np.char.startswith(others.individuals, "T72/A"), others.elevation_deg

    def joined(data, rows):
        return concatenate([data, others[rows]], data.source)

    serials = Split(train, joined(test, ~is_variant & (angle != 17)))
    yield rivalry("other-vehicles", serials, WITH_BMP2_AND_T72, "serial", "steep")
    variants = Split(train, joined(test, is_variant & (angle == 15)))
    yield rivalry("variants", variants, WITH_BMP2_AND_T72, "serial")
    train, test = (data[np.isin(data.labels, BESIDE_VARIANTS)] for data in (train, test))
    for number, (learnt, types) in enumerate(FAMILIES):
        is_learnt = np.isin(others.individuals, learnt)
        family = Split(
            joined(train, is_learnt & (angle == 17)),
            joined(test, is_variant & ~is_learnt & (angle == 15)),
        )
        yield rivalry("families", family, {str(number): [*types, "T72"]}, "family")


def sequences(path):
    """Two draws of six known types for each polarisation."""
    stored, rng = np.load(path), np.random.default_rng(0)
    draws = [rng.choice(np.unique(stored["labels"]), 6, replace=False) for _ in range(4)]
    for channel in (0, 1):
        data = Profiles(stored["profiles"][:, channel], stored["labels"], source=path.name)
        settings = {str(number): draws[number] for number in (channel, channel + 2)}
        yield rivalry("sequences", Split(data, data), settings, "sequence")


def studies(folder: Path):
    """The most important first."""
    train, test, others = (read(folder / f"mstar/{n}.npz") for n in ("train", "test", "others"))
    vehicles, libraries = Split(train, test), read_settings(folder / "mstar/libraries.json")
    aircraft, ships = fleet("aircraft", 300), fleet("ships", 2000)
    six, alone, three = (
        drawn(aircraft.types, 0.6, 4),
        each_alone(ships.types),
        all_but_one(ships.types),
    )
    usual = {"I": [aircraft.types[number] for number in (0, 1, 3, 5, 7, 8)]}
    degraded = ("plain", "cropped", "noisy", "faint", "track")

    yield rivalry("degraded", vehicles, libraries, *degraded, repeats=3)
    yield from other_vehicles(vehicles, others)
    yield from sequences(folder / "sequences.npz")
    yield rivalry("faint-aircraft", aircraft, usual, "very-faint")
    yield rivalry("new-hulls", ships, three, "plain")

    yield study("vehicles", vehicles, "rejection", libraries, 3, methods=["all", *PEERS])
    yield study("aircraft", aircraft, "rejection", six, methods=ON_FLEETS)
    yield study("ships", ships, "rejection", alone, methods=ON_FLEETS)

    # These test the papers' claims about their own methods.
    for each in (
        study("published", vehicles, "rejection", libraries, preset="paper-a", methods=SPHERES),
        study("ablation", vehicles, "ablation", libraries),
        study("pollution", ships, "pollution", alone, preset="paper-b", shares=(0, 0.1)),
        study("labelled", ships, "labelled", alone, preset="paper-b", methods=["deep-sad"]),
        study("several-normal", ships, "several-normal", three, preset="paper-b"),
        study("sizes", vehicles, "sizes", libraries, methods=FOR_SIZES),
    ):
        yield replace(each, plan=replace(each.plan, with_match=False))

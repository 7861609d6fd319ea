"""The experiments behind docs/results.md. paper_tables.py runs and tabulates them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rangeguard import Profiles, read
from rangeguard.core.profiles import concatenate
from rangeguard.detectors import METHODS
from rangeguard.experiments import Plan, Split, read_settings
from rangeguard.experiments.methods import PEERS
from rangeguard.experiments.settings import all_but_one, drawn, each_alone
from rangeguard.simulate import simulate

SEEDS = 3
RIVALS = ("match", *PEERS, "kde", "dmmsvdd")
PAPERS_METHODS = tuple(name for name in METHODS if name != "match")
SPHERES = ("deep-svdd", "dmsvdd", "dmmsvdd", "dmmsad")
CLASSIFIERS = tuple(name for name in PEERS if name.startswith("cnn-"))
# The networks of paper A's claims get every seed on the airliners, and the others one.
IN_CLAIMS = (*SPHERES, "mpn")
OTHER_NETWORKS = ("ae", "vae", "hrn", "neutral", "deep-sad", *CLASSIFIERS)
QUICK = ("match", "ocsvm", "iforest", "kde", "lof", "rpd", "sklearn-lof", "pyod-knn")
ON_SHIPS = (*SPHERES, "deep-sad", "cae", "lof", "kde", "ocsvm", "iforest", "rpd")
FOR_SIZES = ("ocsvm", "iforest", "kde", "ae", "deep-svdd", "dmsvdd", "dmmsvdd")
FOR_CONDITIONS = ("match", "lof", "kde", "deep-svdd", "dmmsvdd")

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


def study(name, data, protocol, settings, repeats=SEEDS, **choices):
    """Of the ranking alone, so with one fit a cell."""
    plan = Plan(settings=settings, repeats=repeats, with_match=False, calibrate=False, **choices)
    return Study(name, data, protocol, plan)


def rivalry(name, data, settings, *conditions, repeats=1, methods=RIVALS):
    return study(
        name, data, "conditions", settings, repeats, methods=methods, conditions=conditions
    )


def thresholds(name, data, settings, methods, **choices):
    """Of the models that `fit` makes."""
    as_fitted = [f"{method}={method}(whole_library=False)" for method in methods]
    return study(name, data, "rejection", settings, methods=as_fitted, **choices)


def airliners(path):
    """Every other pulse of the library's airframes, and of the field's."""
    stored = np.load(path)
    columns = {name: stored[name] for name in ("labels", "tracks", "individuals", "aspect_deg")}
    data = Profiles(stored["profiles"], **columns, source=path.name)
    return Split(*(data[stored["part"] == part][::2] for part in ("library", "field")))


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
    jets, aircraft = airliners(folder / "airliners.npz"), fleet("aircraft", 300)
    ships, six = fleet("ships", 2000), drawn(jets.types, 0.6, 4)
    alone, three = each_alone(ships.types), all_but_one(ships.types)
    usual = {"I": [aircraft.types[number] for number in (0, 1, 3, 5, 7, 8)]}
    degraded = ("plain", "noisy", "faint", "track")
    paper_a = {"airliners": (jets, six), "vehicles": (vehicles, libraries)}

    yield study("airliners", jets, "rejection", six, methods=[*QUICK, *IN_CLAIMS])
    yield study("airliners", jets, "rejection", six, 1, methods=OTHER_NETWORKS)
    yield study("vehicles", vehicles, "rejection", libraries, methods=["all", *PEERS])
    for name, (data, settings) in paper_a.items():
        yield study(f"ablation, {name}", data, "ablation", settings)
    yield thresholds("rates, vehicles", vehicles, libraries, PAPERS_METHODS, repeats=1)
    # Withheld sectors of the training file, which differ from the library in aspect alone.
    for seed in range(SEEDS):
        unshifted = Split.of(train, seed=seed)
        yield thresholds("unshifted", unshifted, libraries, PAPERS_METHODS, repeats=1, seed=seed)

    yield rivalry("degraded", vehicles, libraries, "cropped", *degraded, repeats=SEEDS)
    yield from other_vehicles(vehicles, others)
    yield from sequences(folder / "sequences.npz")
    yield rivalry("faint-aircraft", aircraft, usual, "very-faint")
    yield rivalry("new-hulls", ships, three, "plain")

    yield study("pollution, ships", ships, "pollution", alone, preset="paper-b")
    yield study("labelled, ships", ships, "labelled", alone, preset="paper-b", methods=["deep-sad"])
    yield study("several-normal", ships, "several-normal", three, preset="paper-b")
    for name, (data, settings) in paper_a.items():
        as_published = {"preset": "paper-a", "methods": SPHERES}
        yield study(f"published, {name}", data, "rejection", settings, 1, **as_published)
    yield study("sizes, vehicles", vehicles, "sizes", libraries, 1, methods=FOR_SIZES)
    yield study("sizes, airliners", jets, "sizes", six, 1, methods=FOR_SIZES)
    yield study("ships", ships, "rejection", alone, 1, methods=["match", *ON_SHIPS])
    yield rivalry("noisy-airliners", jets, six, *degraded, repeats=SEEDS, methods=FOR_CONDITIONS)
    yield rivalry("noisy-ships", ships, alone, *degraded, methods=FOR_CONDITIONS)

"""Measures `match` on libraries that are small, unlabelled or polluted.

    python benchmarks/match_figures.py DATA [TABLE ...] [--update]

DATA holds mstar/ and three-class/. By default it measures both tables.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pages import arguments, show

from rangeguard import Profiles, Rejector, read
from rangeguard.experiments.export import markdown_table
from rangeguard.metrics import auc
from rangeguard.simulate import simulate

Rows = Iterator[list[str]]
RATES = ["AUC", "False alarms", "Unknowns caught"]


def of_types(data: Profiles, types) -> Profiles:
    return data[np.isin(data.labels, types)]


def vehicle_settings(folder: Path):
    train, test = (read(folder / "mstar" / name) for name in ("train.npz", "test.npz"))
    libraries = json.loads((folder / "mstar" / "libraries.json").read_text())
    return [(train, types, test) for types in libraries.values()]


def ship_settings():
    train, test = simulate("ships", per_type=2000)
    return [(train, [name], test) for name in np.unique(train.labels)]


def rates(rejector: Rejector, test: Profiles, types) -> list[float]:
    decisions, is_unknown = rejector.decide(test), ~np.isin(test.labels, types)
    rejected = [decisions.unknown[rows].mean() for rows in (~is_unknown, is_unknown)]
    return [auc(decisions.novelty, is_unknown), *rejected]


def mean_row(name: str, results) -> list[str]:
    return [name, *(f"{100 * value:.1f}" for value in np.mean(results, axis=0))]


def libraries(folder: Path) -> Rows:
    """Libraries that say less about themselves, or have fewer types."""
    yield ["Library", *RATES]
    results = defaultdict(list)

    def measure(name, library, test, types):
        results[name].append(rates(Rejector().fit(library), test, types))

    for train, types, test in vehicle_settings(folder):
        library = of_types(train, types)
        shuffled = np.random.default_rng(0).permutation(library.profiles)
        measure("Six vehicles, shuffled, with no metadata", shuffled, test, types)
        in_power = (data.replace(profiles=data.profiles**2) for data in (library, test))
        measure("Six vehicles, in unnamed power", *in_power, types)
        measure("Two vehicles", of_types(train, types[:2]), test, types[:2])
        measure("One vehicle", of_types(train, types[-1:]), test, types[-1:])
    for train, types, test in ship_settings():
        measure("One simulated ship class", of_types(train, types), test, types)
    train, test = (read(folder / "three-class" / f"{n}_hrrp.mat") for n in ("Train", "Test"))
    for name in np.unique(train.labels):
        pair = np.setdiff1d(train.labels, [name])
        measure("Two of the three-class set", of_types(train, pair), test, pair)
    yield from (mean_row(name, values) for name, values in results.items())


def strangers(folder: Path) -> Rows:
    """Each unknown type in turn makes up a tenth of the library, or is given as examples."""
    cases, parts = ("Clean", "Polluted", "Given"), ("that type", "others")
    yield ["AUC", *(f"{case}, {part}" for case in cases for part in parts)]
    draws = np.random.default_rng(0)
    sets = {"Vehicles": vehicle_settings(folder), "Simulated ships": ship_settings()}
    for name, settings in sets.items():
        results = []
        for train, types, test in settings:
            is_learnt, is_known = np.isin(train.labels, types), np.isin(test.labels, types)
            clean = Rejector().fit(train[is_learnt], self_test=False)
            for stranger in np.setdiff1d(train.labels, types):
                extra = draws.permutation(np.flatnonzero(train.labels == stranger))
                extra = np.sort(extra[: is_learnt.sum() // 9])
                labels = np.r_[train.labels[is_learnt], draws.choice(types, len(extra))]
                polluted = train[np.r_[np.flatnonzero(is_learnt), extra]].replace(labels=labels)
                fits = [
                    clean,
                    Rejector().fit(polluted, self_test=False),
                    Rejector().fit(train[is_learnt], train[extra], self_test=False),
                ]
                chosen = [is_known | (test.labels == stranger), test.labels != stranger]
                scores = [fit.decide(test).novelty for fit in fits]
                results.append([auc(n[rows], ~is_known[rows]) for n in scores for rows in chosen])
        yield mean_row(name, results)


TABLES = {table.__name__: table for table in (libraries, strangers)}

if __name__ == "__main__":
    given = arguments(__doc__, TABLES)
    for name in given.tables:
        show({name: markdown_table(list(TABLES[name](given.data)))}, given.update)

"""Measures the figures in docs/match.md.

    python benchmarks/match_figures.py DATA [TABLE ...]

DATA holds mstar/ (train.npz, test.npz, libraries.json) and three-class/. The tables are
vehicles, fleets, ablation, strangers, enroll and tracks; all of them by default.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rangeguard import Profiles, Rejector, read
from rangeguard.experiments.degrade import cropped, noisy
from rangeguard.experiments.export import markdown_table
from rangeguard.metrics import auc, evaluate
from rangeguard.simulate import simulate

Rows = Iterator[list[str]]
RATES = ["AUC", "False alarms", "Unknowns caught"]


def of_types(data: Profiles, types) -> Profiles:
    return data[np.isin(data.labels, types)]


def vehicle_settings(folder: Path):
    train, test = (read(folder / "mstar" / name) for name in ("train.npz", "test.npz"))
    libraries = json.loads((folder / "mstar" / "libraries.json").read_text())
    return [(train, types, test) for types in libraries.values()]


def fleet_settings(fleet: str, per_type: int):
    train, test = simulate(fleet, per_type=per_type)
    types = np.unique(train.labels)
    if fleet == "ships":
        return [(train, [name], test) for name in types]
    draws = np.random.default_rng(0)
    return [(train, list(draws.choice(types, 6, replace=False)), test) for _ in range(4)]


def rates(rejector: Rejector, test: Profiles, types) -> list[float]:
    decisions, is_unknown = rejector.decide(test), ~np.isin(test.labels, types)
    rejected = [decisions.unknown[rows].mean() for rows in (~is_unknown, is_unknown)]
    return [auc(decisions.novelty, is_unknown), *rejected]


def mean_row(name: str, results) -> list[str]:
    return [name, *(f"{100 * value:.1f}" for value in np.mean(results, axis=0))]


def vehicles(folder: Path) -> Rows:
    yield ["Condition", *RATES]
    results: dict[str, list] = {}
    for train, types, test in vehicle_settings(folder):
        library = of_types(train, types)
        rejector = Rejector().fit(library)
        shuffled = np.random.default_rng(0).permutation(library.profiles)
        by_track = evaluate(rejector, test, by_track=True)
        # Alternate 30 degree sectors recalibrate and are judged, so that no view is in both.
        is_field = test.aspect_deg // 30 % 2 == 0
        measured = {
            "plain": rates(rejector, test, types),
            "cropped": rates(Rejector().fit(cropped(library)), cropped(test), types),
            "noisy": rates(rejector, noisy(test, 0), types),
            "track": [by_track.auc, by_track.false_alarms, by_track.unknowns_caught],
            "shuffled, no metadata": rates(Rejector().fit(shuffled), test, types),
            "after calibrate": rates(
                rejector.calibrate(of_types(test[is_field], types)), test[~is_field], types
            ),
        }
        for name, values in measured.items():
            results.setdefault(name, []).append(values)
    yield from (mean_row(name, values) for name, values in results.items())
    train, test = (read(folder / "three-class" / f"{n}_hrrp.mat") for n in ("Train", "Test"))
    pairs = [np.setdiff1d(train.labels, [name]) for name in np.unique(train.labels)]
    results = [rates(Rejector().fit(of_types(train, pair)), test, pair) for pair in pairs]
    yield mean_row("three-class set", results)


def fleets(_: Path) -> Rows:
    """The simulator's full size, beside the shallow methods that lead on smaller libraries."""
    yield ["AUC", "Aircraft (simulated)", "Ships (simulated)"]
    columns = [fleet_settings("aircraft", 6000), fleet_settings("ships", 12000)]
    for method in ("match", "kde", "lof"):
        aucs = [
            [
                rates(Rejector(method).fit(of_types(train, types)), test, types)[0]
                for train, types, test in settings
            ]
            for settings in columns
        ]
        yield [method, *(f"{100 * value:.3f}" for value in np.mean(aucs, axis=1))]


def ablation(folder: Path) -> Rows:
    yield ["AUC", "Vehicles", "Noisy vehicles", "Aircraft (simulated)", "Ships (simulated)"]
    variants = {
        "match": {},
        "no radius": {"radius_weight": 0},
        "no rivals": {"rival_weight": 0},
        "no noise allowance": {"noise_weight": 0},
        "no echo term": {"echo_weight": 0},
        "nearest templates only": {
            f"{term}_weight": 0 for term in ("radius", "rival", "echo", "outline")
        },
        "detail view only": {"outline_weight": 0},
        "outline view only": {"outline_weight": 1},
    }
    plain = vehicle_settings(folder)
    columns = [
        plain,
        [(train, types, noisy(test, 0)) for train, types, test in plain],
        fleet_settings("aircraft", 300),
        fleet_settings("ships", 2000),
    ]
    for name, options in variants.items():
        aucs = [
            [
                rates(Rejector(options=options).fit(of_types(train, types)), test, types)[0]
                for train, types, test in settings
            ]
            for settings in columns
        ]
        yield mean_row(name, np.transpose(aucs))


def strangers(folder: Path) -> Rows:
    """Each unknown type in turn makes up a tenth of the library, or is given as examples."""
    yield ["AUC", *(f"{case}, {part}" for case in ("clean", "polluted", "given")
                    for part in ("that type", "others"))]  # fmt: skip
    draws = np.random.default_rng(0)
    sets = {
        "Vehicles": vehicle_settings(folder),
        "Ships (simulated)": fleet_settings("ships", 2000),
    }
    for name, settings in sets.items():
        results = []
        for train, types, test in settings:
            library, is_known = of_types(train, types), np.isin(test.labels, types)
            clean = Rejector().fit(library)
            for stranger in np.setdiff1d(train.labels, types):
                extra = of_types(train, [stranger])
                extra = extra[np.sort(draws.permutation(len(extra))[: len(library) // 9])]
                polluted = Profiles(
                    np.r_[library.profiles, extra.profiles],
                    np.r_[library.labels, draws.choice(types, len(extra))],
                    None if train.tracks is None else np.r_[library.tracks, extra.tracks],
                    np.r_[library.aspect_deg, extra.aspect_deg],
                )
                fits = [clean, Rejector().fit(polluted), Rejector().fit(library, extra)]
                parts = [is_known | (test.labels == stranger), test.labels != stranger]
                scores = [fit.decide(test).novelty for fit in fits]
                results.append([auc(n[rows], ~is_known[rows]) for n in scores for rows in parts])
        yield mean_row(name, results)


def enroll(folder: Path) -> Rows:
    yield ["The sixth type", "Seconds", *RATES]
    sets = {"Vehicles": vehicle_settings(folder), "Aircraft": fleet_settings("aircraft", 6000)[:1]}
    for name, settings in sets.items():
        results = {"fit": [], "enroll": []}
        for train, types, test in settings:
            works = {
                "enroll": (Rejector().fit(of_types(train, types[:5])).enroll, types[5:]),
                "fit": (Rejector().fit, types),
            }
            for work, (learn, taught) in works.items():
                data, start = of_types(train, taught), time.perf_counter()
                rejector = learn(data)
                results[work].append([time.perf_counter() - start, *rates(rejector, test, types)])
        for work, values in results.items():
            label, *cells = mean_row(f"{name}, {work}", np.array(values)[:, 1:])
            yield [label, f"{np.mean(values, axis=0)[0]:.2f}", *cells]


def tracks(_: Path) -> Rows:
    """Training and test tracks come from one recording, so that only their length differs."""
    lengths = [1, 3, 10, 30, 100]
    yield ["False alarms, by track length", *map(str, lengths)]
    for trained in (10, 100):
        results = []
        for seed in range(3):
            library = simulate("aircraft", per_type=2000, track_length=trained, seed=seed)[0]
            rejector, row = Rejector().fit(library), []
            for length in lengths:
                size = max(300, 20 * length)
                field = simulate("aircraft", per_type=size, track_length=length, seed=9 + seed)[0]
                row.append(rejector.decide(field, by_track=True).unknown.mean())
            results.append(row)
        yield mean_row(f"library tracks of {trained}", results)


TABLES = {
    table.__name__: table for table in (vehicles, fleets, ablation, strangers, enroll, tracks)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(TABLES):
        sys.exit(__doc__)
    for table in sys.argv[2:] or TABLES:
        print(markdown_table(list(TABLES[table](Path(sys.argv[1])))), end="\n\n", flush=True)

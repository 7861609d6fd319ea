"""Prints the tables of docs/thresholds.md.

    python benchmarks/threshold_figures.py DATA [SECTION ...]

DATA holds mstar/ and sequences.npz. The slow sections, `seeds` and `scale`, run only by name.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from rangeguard import Profiles, Rejector, read
from rangeguard.calibration.conformal import Calibration
from rangeguard.core.profiles import Array, concatenate
from rangeguard.signal.clutter import with_noise
from rangeguard.simulate import simulate

DATA = Path(sys.argv[1])
KNOWN_AIRCRAFT = [0, 1, 3, 5, 7, 8]


@cache
def vehicles(name: str) -> Profiles:
    return read(DATA / "mstar" / f"{name}.npz")


@cache
def fleet(name: str, per_type: int, seed: int = 0) -> tuple[Profiles, Profiles]:
    return simulate(name, per_type=per_type, seed=seed)


def of_types(data: Profiles, types: Iterable[str]) -> Profiles:
    return data[np.isin(data.columns["labels"], list(types))]


def libraries() -> list[Profiles]:
    settings = json.loads((DATA / "mstar" / "libraries.json").read_text())
    return [of_types(vehicles("train"), types) for types in settings.values()]


@cache
def vehicle_model(number: int, method: str = "match", cropped: bool = False) -> Rejector:
    return Rejector(method).fit(crop(libraries()[number], cropped))


def crop(data: Profiles, cropped: bool = True) -> Profiles:
    return data.replace(profiles=data.profiles[:, 32:96]) if cropped else data


def bare(data: Profiles, shuffled: bool = False) -> Profiles:
    data = data[np.random.default_rng(0).permutation(len(data))] if shuffled else data
    return Profiles(data.profiles, data.labels)


def rates(rejector: Rejector, field: Profiles) -> list[float]:
    """The false alarms and the catch."""
    is_known = np.isin(field.columns["labels"], rejector.types)
    rejected = rejector.decide(field.profiles).unknown
    return [rejected[is_known].mean(), rejected[~is_known].mean()]


def table(*headings: str) -> Callable[..., None]:
    print(f"\n| {' | '.join(headings)} |\n| --- |{' --: |' * (len(headings) - 1)}")

    def row(*cells: object) -> None:
        texts = (f"{100 * c:.1f}" if isinstance(c, float | np.floating) else str(c) for c in cells)
        print(f"| {' | '.join(texts)} |", flush=True)

    return row


def blocks() -> None:
    row = table("Library", "Held out by", "False alarms", "Caught")

    def measure(name: str, rejector: Rejector, field: Profiles) -> None:
        row(name, rejector.model_.calibration.kind, *rates(rejector, field))

    def fit(library: Profiles) -> Rejector:
        return Rejector().fit(library, self_test=False)

    measure("Vehicles", vehicle_model(0), vehicles("test"))
    measure("Vehicles, no aspects", fit(bare(libraries()[0])), vehicles("test"))

    others, three = vehicles("others"), ["T72/A04", "T72/A05", "T72/A07"]
    names, elevations = others.columns["individuals"], others.columns["elevation_deg"]
    rest = of_types(vehicles("train"), ["D7", "ZIL131", "2S1"])
    variants = others[np.isin(names, three) & (elevations == 17)].replace(elevation_deg=None)
    family = concatenate([rest.replace(individuals=rest.labels), variants], "family")
    new = others[np.char.startswith(names, "T72/A") & ~np.isin(names, three) & (elevations == 15)]
    strangers = of_types(vehicles("test"), ["BRDM2", "ZSU234", "T62"])
    field = concatenate([bare(new), bare(strangers)], "field")
    measure("Three T72 variants, others in the field", fit(family), field)

    pulses = np.load(DATA / "sequences.npz")
    data = Profiles(pulses["profiles"][:, 0], pulses["labels"])
    is_later = np.arange(len(data)) // 64 % 2 == 1
    library = of_types(data[~is_later], np.unique(pulses["labels"])[:6])
    measure("Sequences of pulses, no metadata", fit(library), data[is_later])

    train, test = fleet("ships", 1500)
    ships = of_types(train, np.unique(train.columns["labels"])[:3])
    measure("Simulated ships", fit(ships), test)
    measure("Simulated ships, shuffled, no metadata", fit(bare(ships, shuffled=True)), test)


def copies() -> None:
    row = table("Library", "False alarms", "Caught")
    library = libraries()[0]
    rounded = library.replace(profiles=np.round(library.profiles * 2, 0))
    shifted = library[::10].replace(profiles=np.roll(library.profiles[::10], 5, axis=1) * 0.3)
    row("The vehicles", *rates(vehicle_model(0), vehicles("test")))
    for name, extra in (
        ("Beside a copy rounded to 8 bits", rounded),
        ("A tenth again, shifted and scaled", shifted),
    ):
        rejector = Rejector().fit(concatenate([library, extra], name))
        row(name, *rates(rejector, vehicles("test")))


def types() -> None:
    row = table("Thin type", "Its false alarms", "Printed", "Other types'", "Caught")
    train, test = fleet("aircraft", 2000)
    test, labels = test[::3], train.columns["labels"]
    names = np.unique(labels)[KNOWN_AIRCRAFT]
    place = np.arange(len(train)) % 2000
    for count, thin in ((200, names[0]), (200, names[3]), (10, names[0])):
        is_kept = np.isin(labels, names) & ((labels != thin) | (place < count))
        rejector = Rejector().fit(train[is_kept], self_test=False)
        rejected, truth = rejector.decide(test.profiles).unknown, test.columns["labels"]
        own = next(each for each in rejector.type_rates if each.label == thin)
        printed = f"{own.false_alarms:.0%}, needs {own.needed} more" if own.needed else "-"
        is_known = np.isin(truth, names)
        shares = [rejected[rows].mean() for rows in (is_known & (truth != thin), ~is_known)]
        row(f"{thin}, {count} profiles", rejected[truth == thin].mean(), printed, *shares)


def catch() -> None:
    row = table("Method and data", "Expected", "Caught", "Largest difference")
    for method, cropped in (("match", False), ("match", True), ("lof", False)):
        models = [vehicle_model(number, method, cropped) for number in range(4)]
        field = crop(vehicles("test"), cropped)
        pairs = np.array([(each.expected_catch, rates(each, field)[1]) for each in models])
        name = f"`{method}`, vehicles{', cells 32 to 96' * cropped}"
        row(name, *pairs.mean(axis=0), np.abs(np.diff(pairs)).max())


def noise() -> None:
    row = table("Added noise", "Set aside", "Strangers called known", "Known called novel")
    field, rng = vehicles("test")[::4], np.random.default_rng(1)
    for snr_db in (None, 20, 10, 5, 0):
        profiles = (
            with_noise(field.profiles, (snr_db or 0,) * 2, rng)
            if snr_db is not None
            else field.profiles
        )
        figures = []
        for rejector in map(vehicle_model, range(4)):
            reason = rejector.decide(profiles).reason
            is_known = np.isin(field.columns["labels"], rejector.types)
            events = (
                ~np.isin(reason, ["", "novel"]),
                reason[~is_known] == "",
                reason[is_known] == "novel",
            )
            figures.append([each.mean() for each in events])
        row("none" if snr_db is None else f"{snr_db} dB", *np.mean(figures, axis=0))


def coverage() -> None:
    """Calibrate on tracks drawn from a large pool, whose own rate is the truth."""
    row = table(
        "Tracks of 10", "Coverage at 5%", "Median interval", "Coverage at 1%", "Median interval"
    )
    train = fleet("aircraft", 300)[0]
    names = np.unique(train.columns["labels"])[KNOWN_AIRCRAFT]
    rejector = Rejector().fit(of_types(train, names), self_test=False)
    pool = rejector.decide(of_types(fleet("aircraft", 2000)[1], names).profiles).novelty.reshape(
        -1, 10
    )
    rng = np.random.default_rng(0)
    for count in (3, 10, 30, 100):
        cells: list[object] = []
        for rate in (0.05, 0.01):
            draws = [pool[rng.choice(len(pool), count)].ravel() for _ in range(1000)]
            fields = [
                Calibration(draw, np.arange(len(draw)) // 10, "tracks", is_from_field=True)
                for draw in draws
            ]
            truths = np.array([np.mean(pool > each.threshold(rate)) for each in fields])
            intervals = [each.interval(rate) for each in fields]
            cells += covered(truths, intervals) if 10 * count * rate >= 1 else ["-", "-"]
        row(count, *cells)


def seeds() -> None:
    """Fit on new recordings each time, and measure on others made in the same conditions."""
    row = table("Library's tracks", "Asked", "Got, mean", "Got, highest", "Interval held")
    names = np.unique(fleet("aircraft", 300)[0].columns["labels"])[KNOWN_AIRCRAFT]
    pool, store = (of_types(fleet("aircraft", *each)[0], names) for each in ((1000, 999), (2000,)))

    def at_random(seed: int) -> Profiles:
        rng = np.random.default_rng(seed)
        return store[np.repeat(np.ravel([rng.permutation(200) < 30 for _ in names]), 10)]

    def evenly(seed: int) -> Profiles:
        return of_types(simulate("aircraft", per_type=300, seed=seed)[0], names)

    for name, draw in (("at random aspects", at_random), ("evenly spread", evenly)):
        results: dict[float, list[tuple[float, ...]]] = {0.05: [], 0.01: []}
        for seed in range(20):
            rejector = Rejector(seed=seed).fit(draw(seed), self_test=False)
            p_value, calibration = (
                rejector.decide(pool.profiles[::2]).p_value,
                rejector.model_.calibration,
            )
            for rate, found in results.items():
                found.append((float(np.mean(p_value <= rate)), *calibration.interval(rate)))
        for rate, found in results.items():
            got, low, high = np.transpose(found)
            held = f"{np.sum((low <= got) & (got <= high))} of {len(got)}"
            row(name, f"{rate:.0%}", got.mean(), got.max(), held)


def scale() -> None:
    row = table("Types of 100 profiles", "CPU seconds to fit")
    rng = np.random.default_rng(0)
    for count in (50, 500):
        shapes = rng.lognormal(size=(count, 1, 128)) * (np.abs(np.arange(128) - 64) < 20) + 0.05
        profiles = (shapes * rng.lognormal(sigma=0.4, size=(count, 100, 128))).reshape(-1, 128)
        rows, start = np.arange(len(profiles)), time.process_time()
        Rejector().fit(Profiles(profiles, rows // 100, rows // 10))
        row(count, f"{time.process_time() - start:.1f}")


def covered(truths: Array, intervals: Sequence[tuple[float, float]]) -> list[object]:
    low, high = np.transpose(intervals)
    typical = f"{100 * np.median(low):.1f} to {100 * np.median(high):.1f}"
    return [np.mean((low <= truths) & (truths <= high)), typical]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    usual = ["blocks", "copies", "types", "catch", "noise", "coverage"]
    for section in sys.argv[2:] or usual:
        globals()[section]()

"""Measures the tables of docs/rates.md.

    python benchmarks/rate_figures.py DATA [TABLE ...] [--update]

DATA holds mstar/, three-class/, sequences.npz, airliners.npz and foods.npz. By default it measures
every table.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cache

import numpy as np
from pages import arguments, show

from rangeguard import Profiles, Rejector, read
from rangeguard.calibration.conformal import Conformal
from rangeguard.core.profiles import concatenate
from rangeguard.experiments.export import markdown_table
from rangeguard.metrics import auc
from rangeguard.signal.clutter import with_noise
from rangeguard.simulate import simulate

Rows = Iterator[list[object]]
RATES = (0.05, 0.01)
KNOWN_AIRCRAFT = [0, 1, 3, 5, 7, 8]
DRAWN_TRACKS = 400
fleet = cache(simulate)


@cache
def vehicles(name: str) -> Profiles:
    data = read(DATA / "mstar" / f"{name}.npz")
    return data[np.lexsort((data.aspect_deg, data.labels))] if name == "test" else data


def of_types(data: Profiles, types) -> Profiles:
    return data[np.isin(data.labels, list(types))]


@cache
def libraries() -> list[Profiles]:
    settings = json.loads((DATA / "mstar" / "libraries.json").read_text())
    return [of_types(vehicles("train"), types) for types in settings.values()]


@cache
def vehicle_models() -> list[Rejector]:
    return [Rejector().fit(library) for library in libraries()]


def aircraft(data: Profiles) -> Profiles:
    return of_types(data, np.unique(data.labels)[KNOWN_AIRCRAFT])


def sequences() -> tuple[Profiles, Profiles]:
    stored = np.load(DATA / "sequences.npz")
    data = Profiles(stored["profiles"][:, 0], stored["labels"])
    is_later = np.arange(len(data)) // 64 % 2 == 1
    return of_types(data[~is_later], np.unique(data.labels)[:6]), data[is_later]


def noisy(data: Profiles, snr_db: tuple[float, float] | None) -> Profiles:
    rng = np.random.default_rng(1)
    return data.replace(profiles=with_noise(data.profiles, snr_db, rng)) if snr_db else data


def bare(data: Profiles) -> Profiles:
    return Profiles(data.profiles, data.labels)


def rates(rejector: Rejector, field: Profiles) -> list[float]:
    """The false alarms and the catch."""
    is_known, rejected = (
        np.isin(field.labels, rejector.types),
        rejector.decide(field.profiles).unknown,
    )
    return [rejected[is_known].mean(), rejected[~is_known].mean()]


def first_labels(data: Profiles):
    return data.labels[np.sort(np.unique(data.tracks, return_index=True)[1])]


def blocks() -> Rows:
    yield ["Library", "Held out by", "False alarms", "Caught"]
    others, three = vehicles("others"), ["T72/A04", "T72/A05", "T72/A07"]
    names, elevations = others.individuals, others.elevation_deg
    rest = of_types(vehicles("train"), ["D7", "ZIL131", "2S1"])
    variants = others[np.isin(names, three) & (elevations == 17)].replace(elevation_deg=None)
    new = others[np.char.startswith(names, "T72/A") & ~np.isin(names, three) & (elevations == 15)]
    strangers = of_types(vehicles("test"), ["BRDM2", "ZSU234", "T62"])
    train, test = fleet("ships", per_type=1500)
    ships = of_types(train, np.unique(train.labels)[:3])
    shuffled = bare(ships[np.random.default_rng(0).permutation(len(ships))])
    for name, (library, field) in {
        "One library of vehicles": (libraries()[0], vehicles("test")),
        "The same, no aspects": (bare(libraries()[0]), vehicles("test")),
        "Three T72 variants, others in the field": (
            concatenate([rest.replace(individuals=rest.labels), variants], "family"),
            concatenate([bare(new), bare(strangers)], "field"),
        ),
        "Sequences, no metadata": sequences(),
        "Simulated ships": (ships, test),
        "The same, shuffled, no metadata": (shuffled, test),
    }.items():
        rejector = Rejector().fit(library, self_test=False)
        yield [name, rejector.model_.calibrator.kind, *rates(rejector, field)]


def thin() -> Rows:
    yield ["Thin type", "Its false alarms", "Other types'", "Caught"]
    train, test = fleet("aircraft", per_type=2000)
    test, names = test[::3], np.unique(train.labels)[KNOWN_AIRCRAFT]
    for tracks, name in ((20, names[0]), (20, names[3]), (1, names[0])):
        is_kept = (train.labels != name) | (np.arange(len(train)) % 2000 < 10 * tracks)
        rejected = Rejector().fit(of_types(train[is_kept], names)).decide(test.profiles).unknown
        is_own, is_known = test.labels == name, np.isin(test.labels, names)
        shares = (rejected[rows].mean() for rows in (is_own, is_known & ~is_own, ~is_known))
        yield [f"{name}, {tracks} of 200 tracks", *shares]


def enrolling() -> Rows:
    """Each stranger of two libraries in turn is enrolled from five passes of 22 profiles."""
    yield [
        "Enrolments",
        "Its false alarms",
        "Other strangers caught, before",
        "After",
        "Largest loss",
    ]
    test, results = vehicles("test"), []
    for rejector in vehicle_models()[:2]:
        before = rejector.decide(test).unknown
        for name in np.setdiff1d(test.labels, rejector.types):
            own = of_types(vehicles("train"), [name])
            rows = np.argsort(own.aspect_deg)[
                (np.arange(5)[:, None] * len(own) // 5 + np.arange(22)).ravel()
            ]
            enrolled = copy(rejector).enroll(own[rows].replace(tracks=np.arange(110) // 22))
            after, others = enrolled.decide(test).unknown, ~np.isin(test.labels, enrolled.types)
            results.append(
                [after[test.labels == name].mean(), before[others].mean(), after[others].mean()]
            )
    yield [len(results), *np.mean(results, axis=0), max(b - a for _, b, a in results)]


def catch() -> Rows:
    yield ["Library", "Expected catch", "Real refits without each type"]
    planes, foods = np.load(DATA / "airliners.npz"), read(DATA / "foods.npz")
    rows = (planes["part"] == "library") & (planes["tracks"] % 3 == 0)
    planes = Profiles(*(planes[name][rows] for name in ("profiles", "labels", "tracks")))
    for name, library in {
        "Vehicles": libraries()[0],
        "Sequences": sequences()[0],
        "Simulated airliners": of_types(planes, np.unique(planes.labels)[:6]),
        "Foods": of_types(foods, np.unique(foods.labels)[:4]),
        "Three-class set": read(DATA / "three-class" / "Train_hrrp.mat"),
    }.items():
        caught = []
        for label in np.unique(library.labels):
            refit = Rejector().fit(library[library.labels != label], self_test=False)
            caught.append(np.mean(refit.decide(library[library.labels == label]).p_value <= 0.05))
        # Its forecast, since a catch this low may be an error in `fit`.
        yield [
            name,
            Rejector().fit(library, self_test=False).model_.forecast.catch,
            np.mean(caught),
        ]


def noise() -> Rows:
    yield [
        "Noise added to the vehicles",
        "Set aside",
        "Strangers called known",
        "Known called novel",
    ]
    for snr_db in (None, 20, 15, 12, 10, 8, 5, 0):
        field, results = (
            noisy(vehicles("test")[::3], None if snr_db is None else (snr_db, snr_db)),
            [],
        )
        for rejector in vehicle_models():
            reason, is_known = rejector.decide(field).reason, np.isin(field.labels, rejector.types)
            events = (
                ~np.isin(reason, ["", "novel"]),
                reason[~is_known] == "",
                reason[is_known] == "novel",
            )
            results.append([each.mean() for each in events])
        yield ["None" if snr_db is None else f"{snr_db} dB", *np.mean(results, axis=0)]


def fits() -> Rows:
    """Fit on new recordings each time, and measure on others made in the same conditions."""
    yield ["Library's tracks", "Asked", "Got, mean", "Got, highest", "Interval held"]
    pool = aircraft(fleet("aircraft", per_type=1000, seed=999)[0])[::2]
    store = aircraft(fleet("aircraft", per_type=2000)[0])

    def at_random(seed: int) -> Profiles:
        rng = np.random.default_rng(seed)
        return store[np.repeat(np.ravel([rng.permutation(200) < 30 for _ in range(6)]), 10)]

    def evenly(seed: int) -> Profiles:
        return aircraft(simulate("aircraft", per_type=300, seed=seed)[0])

    for name, draw in (("At random aspects", at_random), ("Evenly spread", evenly)):
        results = defaultdict(list)
        for seed in range(10):
            rejector = Rejector(seed=seed).fit(draw(seed), self_test=False)
            p_value, held = (
                rejector.decide(pool.profiles).p_value,
                rejector.model_.calibrator.conformal,
            )
            for rate in RATES:
                results[rate].append((np.mean(p_value <= rate), *held.interval(rate)))
        for rate, found in results.items():
            got, low, high = np.transpose(found)
            held = f"{np.sum((low <= got) & (got <= high))} of {len(got)}"
            yield [name, rate, got.mean(), got.max(), held]


def calibrations() -> Rows:
    """Calibrate on tracks drawn from a large pool, whose own rate is the truth."""
    yield ["Tracks of 10", "Coverage at 5%", "Median interval", "Coverage at 1%", "Median interval"]
    rejector = Rejector().fit(aircraft(fleet("aircraft", per_type=300)[0]), self_test=False)
    pool = rejector.decide(aircraft(fleet("aircraft", per_type=2000)[1]).profiles).novelty
    rng = np.random.default_rng(0)
    for count in (10, 30, 100):
        tracks, row = np.arange(10 * count) // 10, [count]
        draws = [rng.choice(pool.reshape(-1, 10), count).ravel() for _ in range(1000)]
        fields = [Conformal(draw, tracks, tracks, is_from_field=True) for draw in draws]
        for rate in RATES:
            truths = np.array([np.mean(pool > each.threshold(rate)) for each in fields])
            low, high = np.transpose([each.interval(rate) for each in fields])
            typical = f"{100 * np.median(low):.1f} to {100 * np.median(high):.1f}"
            row += [np.mean((low <= truths) & (truths <= high)), typical]
        yield row


def whole() -> Rows:
    at_rates = (f"{what} at {rate:.0%}" for rate in RATES for what in ("False alarms", "Caught"))
    yield ["Vehicle tracks of 8", "AUC", *at_rates]
    for name, snr_db in (("As recorded", None), ("At 5 to 15 dB", (5, 15))):
        data, results = noisy(vehicles("test"), snr_db), []
        for rejector in vehicle_models():
            is_unknown = ~np.isin(first_labels(data), rejector.types)
            found = [at_rate(rejector, rate).decide(data, by_track=True) for rate in RATES]
            shares = (
                each.unknown[rows].mean() for each in found for rows in (~is_unknown, is_unknown)
            )
            results.append([auc(found[0].novelty, is_unknown), *shares])
        yield [name, *np.mean(results, axis=0)]


@cache
def at_rate(rejector: Rejector, rate: float) -> Rejector:
    return copy(rejector).set_params(false_alarm=rate)


def followed(rejector: Rejector, decisions, rows):
    """The reason after each profile of each track, which is given as rows of `decisions`."""
    names = np.repeat(np.arange(len(rows)), rows.shape[1])
    states = rejector.model_.new_tracks().follow(names, decisions, rows.ravel())
    return rejector.model_.decide_tracks(states).reason.reshape(rows.shape)


@cache
def passes(rejector: Rejector):
    """The decisions on the vehicles, and passes of friends and strangers that turn either way."""
    test, rng = vehicles("test"), np.random.default_rng(0)

    def of(types, length: int):
        own = (np.flatnonzero(test.labels == name) for name in np.resize(types, DRAWN_TRACKS))
        steps = np.arange(length)
        return np.array(
            [
                np.roll(r, rng.integers(len(r)))[:: rng.choice([-1, 1])].take(steps, mode="wrap")
                for r in own
            ]
        )

    strangers = rng.permutation(of(np.setdiff1d(test.labels, rejector.types), 100))
    return rejector.decide(test), of(rejector.types, 200), strangers


def life() -> Rows:
    lengths = np.array([8, 30, 100])
    yield ["Share of tracks, by length", *lengths.tolist()]
    results = defaultdict(list)
    for rejector in vehicle_models():
        decisions, friends, strangers = passes(rejector)
        for rate in RATES:
            found = followed(at_rate(rejector, rate), decisions, friends)
            results[f"Known vehicles ever `novel`, {rate:.0%} asked"].append(found == "novel")
        results["Known vehicles `known`"].append(followed(rejector, decisions, friends) == "")
        is_known = followed(rejector, decisions, strangers) == ""
        results["Strangers ever `known`"].append(is_known.cumsum(axis=1) > 0)
    for seed in range(2):
        rejector = Rejector().fit(fleet("aircraft", per_type=300, seed=seed)[0])
        field = simulate("aircraft", per_type=1200, track_length=100, seed=1000 + seed)[0]
        decisions, rows = rejector.decide(field), np.arange(len(field)).reshape(-1, 100)
        for rate in RATES:
            found = followed(at_rate(rejector, rate), decisions, rows)
            results[f"Simulated aircraft ever `novel`, {rate:.0%} asked"].append(found == "novel")
    for name, found in results.items():
        yield [name, *np.concatenate(found)[:, lengths - 1].mean(axis=0)]


def swap() -> Rows:
    pasts, delays = [0, 20, 100, 200], defaultdict(list)
    yield ["Profiles to `novel`, by known ones before", *pasts]
    for rejector in vehicle_models():
        decisions, friends, strangers = passes(rejector)
        for rate in RATES:
            for past in pasts:
                rows = np.c_[friends[:, :past], strangers]
                found = followed(at_rate(rejector, rate), decisions, rows) == "novel"
                after = found[~found[:, :past].any(axis=1), past:]
                delays[rate, past].extend((~after).sum(axis=1) + 1)
    for rate in RATES:
        for name, share in (("median", 0.5), ("9 in 10", 0.9)):
            found = (np.quantile(delays[rate, past], share) for past in pasts)
            yield [
                f"{rate:.0%} asked, {name}",
                *(f"{n:.0f}" if n <= 100 else "over 100" for n in found),
            ]


def naming() -> Rows:
    yield [
        "Ten vehicles",
        "Named rightly",
        "Largest error of confidence",
        "Short list covers",
        "Its size",
    ]
    train, test = vehicles("train"), vehicles("test")
    whole_window = Rejector().fit(train)
    cropped = Rejector().fit(train.replace(profiles=train.profiles[:, 32:96]))
    for name, (rejector, data, by_track) in {
        "As recorded": (whole_window, test, False),
        "Cells 32 to 96": (cropped, test.replace(profiles=test.profiles[:, 32:96]), False),
        "At 15 to 30 dB": (whole_window, noisy(test, (15, 30)), False),
        "Tracks of 8": (whole_window, test, True),
        "Tracks at 5 to 15 dB": (whole_window, noisy(test, (5, 15)), True),
    }.items():
        found = rejector.decide(data, by_track=by_track)
        truth, accepted = first_labels(data) if by_track else data.labels, ~found.unknown
        confidence, is_right = found.confidence[accepted], (found.label == truth)[accepted]
        quartiles = np.array_split(np.argsort(confidence), 4)
        yield [
            name,
            np.mean(found.label == truth),
            max(abs(float(confidence[rows].mean()) - is_right[rows].mean()) for rows in quartiles),
            np.mean([own in listed for own, listed in zip(truth, found.candidates, strict=True)]),
            f"{np.mean(list(map(len, found.candidates))):.2f}",
        ]


TABLES = {
    table.__name__: table
    for table in (
        noise,
        whole,
        life,
        swap,
        naming,
        enrolling,
        catch,
        blocks,
        thin,
        fits,
        calibrations,
    )
}

if __name__ == "__main__":
    given = arguments(__doc__, TABLES)
    DATA = given.data
    for table in given.tables:
        rows = [
            [f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in row]
            for row in TABLES[table]()
        ]
        show({table: markdown_table(rows)}, given.update)

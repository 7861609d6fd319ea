"""Measures the figures in docs/deployment.md.

    python benchmarks/track_figures.py DATA [TABLE ...]

DATA holds mstar/ (train.npz, test.npz, libraries.json). The tables are whole, life, swap, seeds
and alerts; all of them by default.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from rangeguard.tracking.sequential import Boundary, advance

from rangeguard import Profiles, Rejector, read
from rangeguard.experiments.export import markdown_table
from rangeguard.metrics import auc
from rangeguard.simulate import simulate
from rangeguard.tracking.persistence import normal_scores
from rangeguard.tracking.tracks import WEIGHTS, Tracks
from rangeguard.watch import Watcher

Rows = Iterator[list[str]]
RATES = (0.05, 0.01)
DRAWN_TRACKS = 600


@cache
def vehicles(folder: Path) -> list[tuple[Rejector, Profiles]]:
    """Each library's rejector, and the test profiles with each vehicle in order of aspect."""
    train, test = (read(folder / "mstar" / name) for name in ("train.npz", "test.npz"))
    test = test[np.lexsort((test.aspect_deg, test.labels))].replace(elevation_deg=None)
    libraries = json.loads((folder / "mstar" / "libraries.json").read_text()).values()
    return [(Rejector().fit(train[np.isin(train.labels, types)]), test) for types in libraries]


@cache
def aircraft(seed: int, method: str = "match") -> tuple[Rejector, Profiles]:
    """A library of tracks of 10, and 120 new tracks of 100. Other methods hold out only a fifth."""
    library = simulate("aircraft", per_type=300 if method == "match" else 600, seed=seed)[0]
    field = simulate("aircraft", per_type=1200, track_length=100, seed=1000 + seed)[0]
    return Rejector(method).fit(library, self_test=method == "match"), field


def with_noise(data: Profiles, lowest_db: float, highest_db: float) -> Profiles:
    rng, x = np.random.default_rng(0), data.profiles
    ratio = 10 ** (rng.uniform(lowest_db, highest_db, (len(x), 1)) / 10)
    noise = rng.normal(size=x.shape) + 1j * rng.normal(size=x.shape)
    return data.replace(profiles=x + np.sqrt((x**2).mean(1, keepdims=True) / ratio / 2) * noise)


def percents(results) -> list[str]:
    return [f"{100 * value:.1f}" for value in np.mean(results, axis=0)]


def rejections(rejector: Rejector, decisions, rows: np.ndarray, rate: float) -> np.ndarray:
    """Whether each track, given as rows of `decisions`, is `novel` after each of its profiles."""
    boundary = Boundary.of(rejector.model_.calibration, rate)
    weights = np.array(WEIGHTS)[decisions.set_aside][rows]
    excess = weights * boundary.excess(normal_scores(decisions.p_value)[rows], np.minimum)
    surplus, peaks = 0.0, [0.0]
    for step, length in zip(excess.T, np.cumsum(weights > 0, axis=1).T, strict=True):
        surplus, peak = advance(surplus, peaks[-1], step, length, np.maximum, np.log)
        peaks.append(peak)
    return boundary.p_values(np.transpose(peaks[1:])) <= rate


def passes(test: Profiles, types, length: int, rng) -> np.ndarray:
    """Rows of vehicles that turn either way, from any aspect."""
    tracks = []
    for name in np.resize(types, DRAWN_TRACKS):
        rows = np.flatnonzero(test.labels == name)
        steps = rng.integers(len(rows)) + rng.choice([-1, 1]) * np.arange(length)
        tracks.append(rows[steps % len(rows)])
    return rng.permutation(tracks)


def whole(folder: Path) -> Rows:
    at_rates = (f"{what} at {rate:.0%}" for rate in RATES for what in ("False alarms", "Caught"))
    yield ["Vehicle tracks of 8", "AUC", *at_rates]
    for name, noise in (("as recorded", None), ("at 5 to 15 dB", (5, 15))):
        results = []
        for rejector, test in vehicles(folder):
            data = with_noise(test, *noise) if noise else test
            tracks = Tracks().add(data, rejector.decide(data))
            first_rows = np.sort(np.unique(data.tracks, return_index=True)[1])
            is_unknown = ~np.isin(data.labels[first_rows], rejector.types)
            results.append([auc(tracks.novelty, is_unknown)])
            for rate in RATES:
                unknown = tracks.decide(rejector.model_.calibration, rate).unknown
                results[-1] += [unknown[~is_unknown].mean(), unknown[is_unknown].mean()]
        yield [name, *percents(results)]


def life(folder: Path) -> Rows:
    lengths = np.array([8, 30, 100])
    yield ["Known tracks ever rejected, by length", *map(str, lengths)]
    results: dict[str, list] = {}
    for rejector, test in vehicles(folder):
        decisions = rejector.decide(test)
        rows = passes(test, rejector.types, lengths[-1], np.random.default_rng(0))
        for rate in RATES:
            found = rejections(rejector, decisions, rows, rate)[:, lengths - 1].mean(axis=0)
            results.setdefault(f"vehicles, {rate:.0%} asked", []).append(found)
    for rejector, field in map(aircraft, range(2)):
        decisions, rows = rejector.decide(field), np.arange(len(field)).reshape(-1, 100)
        for rate in RATES:
            found = rejections(rejector, decisions, rows, rate)[:, lengths - 1].mean(axis=0)
            results.setdefault(f"simulated aircraft, {rate:.0%} asked", []).append(found)
    for name, found in results.items():
        yield [name, *percents(found)]


def swap(folder: Path) -> Rows:
    pasts, horizon = [0, 20, 100, 200], 100
    yield ["Profiles to notice a stranger, by known ones before", *map(str, pasts)]
    delays: dict[tuple[float, int], list] = {}
    for rejector, test in vehicles(folder):
        rng, decisions = np.random.default_rng(0), rejector.decide(test)
        known = passes(test, rejector.types, max(pasts), rng)
        strangers = passes(test, np.setdiff1d(test.labels, rejector.types), horizon, rng)
        for rate in RATES:
            for past in pasts:
                found = rejections(rejector, decisions, np.c_[known[:, :past], strangers], rate)
                after = found[~found[:, :past].any(axis=1), past:]
                delays.setdefault((rate, past), []).extend((~after).sum(axis=1) + 1)
    for rate in RATES:
        for name, share in (("median", 0.5), ("9 in 10", 0.9)):
            found = (np.quantile(delays[rate, past], share) for past in pasts)
            texts = (f"{each:.0f}" if each <= horizon else f"over {horizon}" for each in found)
            yield [f"{rate:.0%} asked, {name}", *texts]


def seeds(_: Path, count: int = 12) -> Rows:
    """Many libraries, with a method that fits quickly; the track rules are the same for all."""
    yield [f"False alarms in {count} libraries", "Mean", "Highest", "Libraries within the interval"]
    results: dict[str, list] = {}
    for seed in range(count):
        rejector, field = aircraft.__wrapped__(seed, "lof")
        decisions, calibration = rejector.decide(field), rejector.model_.calibration
        rows = np.arange(len(field))
        for rate in RATES:
            found = {
                f"whole tracks of {length}": Tracks()
                .add(field.replace(tracks=rows // length), decisions)
                .decide(calibration, rate)
                .unknown
                for length in (10, 100)
            }
            found["running tracks of 100"] = rejections(
                rejector, decisions, rows.reshape(-1, 100), rate
            )[:, -1]
            for name, unknown in found.items():
                result = unknown.mean(), unknown.mean() <= calibration.interval(rate)[1]
                results.setdefault(f"{name}, {rate:.0%} asked", []).append(result)
    for name, found in results.items():
        rates, is_within = np.transpose(found)
        yield [name, *percents([[rates.mean(), rates.max()]]), f"{is_within.sum():.0f}"]


def alert_rows(rejector: Rejector, data: Profiles, is_tracked: bool = True) -> list[int]:
    watcher, rows = Watcher(rejector), []
    for first in range(0, len(data), 1000):
        part = data[first : first + 1000]
        lines = [
            json.dumps({"profile": x.tolist(), "track": name if is_tracked else None}).encode()
            for x, name in zip(part.profiles.astype(float).round(6), part.tracks, strict=True)
        ]
        rows += [answer["row"] for answer in watcher.answer(lines) if "alert" in answer]
    return rows


def alerts(folder: Path) -> Rows:
    yield ["Stream", "Profiles", "Alerts", "Profiles to the first"]
    streams: dict[str, list] = {}
    for seed, name in enumerate(("named", "not named")):
        streams[f"simulated aircraft in turn, {name}"] = [(*aircraft(seed), not seed)]
    for rejector, test in vehicles(folder):
        is_known = np.isin(test.labels, rejector.types)
        known, emptied = test[is_known], test[is_known].copy()
        emptied.profiles[::5] = with_noise(known[::5], -60, -60).profiles / 1000
        for name, data in {
            "known vehicles in turn": known,
            "a fifth of their windows noise": emptied,
            "their echoes at 5 dB": with_noise(known, 5, 5),
            "unknown vehicles": test[~is_known],
        }.items():
            streams.setdefault(name, []).append((rejector, data))
    for name, cases in streams.items():
        found = [alert_rows(*case) for case in cases]
        first = f"{max(rows[0] for rows in found) + 1}" if all(found) else "-"
        profiles = sum(len(case[1]) for case in cases)
        yield [name, f"{profiles:,}", str(sum(map(len, found))), first]


TABLES = {table.__name__: table for table in (whole, life, swap, seeds, alerts)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(TABLES):
        sys.exit(__doc__)
    for table in sys.argv[2:] or TABLES:
        print(markdown_table(list(TABLES[table](Path(sys.argv[1])))), end="\n\n", flush=True)

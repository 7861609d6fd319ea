"""Measures `adapt`, for docs/robustness.md and docs/speed.md.

    python benchmarks/site_figures.py DATA [TABLE ...] [--update]

DATA holds mstar/ and airliners.npz, and sites.py lies beside it. The tables are sites, safety and
scaling; all of them by default.
"""

import sys
from collections.abc import Iterator
from copy import copy
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
from pages import arguments, show
from timing import command

from rangeguard import Profiles, Rejector
from rangeguard.experiments.export import markdown_table
from rangeguard.io import write_native
from rangeguard.simulate import simulate_site

STAGES = ("as fitted", "no labels", "20 answers", "all labels")
DAYS, WRONG_SHARE = 10, 0.1
TRACK_COUNTS, TRACK_LENGTH = (250, 1000, 2000), 50


def sites(script: ModuleType) -> Iterator[list[str]]:
    figures = script.measure(script.sites())
    yield ["Site", *(stage.capitalize() for stage in STAGES)]
    for name in dict.fromkeys(name for name, _ in figures):
        yield [name, *("{:.1f} / {:.1f}".format(*figures[name, each][1:3]) for each in STAGES)]


def safety(script: ModuleType) -> Iterator[list[str]]:
    yield ["Site", "Learnt from", "Strangers' tracks adopted", "Before", "After"]
    firsts = {}
    for name, *site in script.sites():
        firsts.setdefault(name, site)
    for name in ("serials", "drawings"):
        library, first, second = firsts[name]
        fitted = Rejector().fit(Profiles(**library))
        for case, days, judged_on in _hard_cases(script, fitted.types, first, second):
            rejector, adopted, came = copy(fitted), 0, 0
            for day, labels in days:
                summary = rejector.adapt(script.as_the_radar_gives(day, labels)).adaptation
                strangers = set(map(str, day["tracks"][~np.isin(day["labels"], fitted.types)]))
                adopted += sum(len(strangers.intersection(own)) for own in summary.adopted.values())
                came += len(strangers)
            rates = (script.judged(each, library, judged_on)[1:3] for each in (fitted, rejector))
            yield [
                name,
                case,
                f"{adopted} of {came}",
                *("{:.0f} / {:.0f}".format(*r) for r in rates),
            ]


def _hard_cases(script: ModuleType, types: list[str], first: dict, second: dict) -> Iterator[tuple]:
    """Each case's name, its days with their labels, and the day that it is judged on."""
    rng, rows = np.random.default_rng(0), script.rows
    is_stranger = ~np.isin(second["labels"], types)
    yield "strangers alone", [(rows(second, is_stranger), None)], first
    for name in np.unique(second["labels"][is_stranger]):
        yield f"{name} alone", [(rows(second, second["labels"] == name), None)], first

    tracks = first["tracks"]
    says = first["labels"][np.unique(tracks, return_index=True)[1]].astype(object)
    for track in rng.permutation(len(says))[: round(WRONG_SHARE * len(says))]:
        right = says[track] if says[track] in types else "unknown"
        says[track] = rng.choice([name for name in (*types, "unknown") if name != right])
    yield "all labels, a tenth wrong", [(first, says[tracks].astype(str))], second

    # Both days' tracks are dealt out, and two parts more are kept to judge on.
    both = script.joined([first, second | {"tracks": second["tracks"] + tracks.max() + 1}])
    parts = (rng.permutation(both["tracks"].max() + 1) % (DAYS + 2))[both["tracks"]]
    kept = rows(both, parts >= DAYS)
    kept["tracks"] = np.unique(kept["tracks"], return_inverse=True)[1]
    yield f"{DAYS} short days", [(rows(both, parts == day), None) for day in range(DAYS)], kept


def scaling(_: ModuleType) -> Iterator[list[str]]:
    yield ["Tracks", "Seconds", "Peak MB"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        site = simulate_site(tracks=max(TRACK_COUNTS), track_length=TRACK_LENGTH)
        Rejector().fit(site.drawings, synthetic=True).save(folder / "drawn.rg")
        for count in TRACK_COUNTS:
            day = site.first_day[: count * TRACK_LENGTH].replace(labels=None)
            write_native(day, folder / "day.npz")
            seconds, megabytes = command("adapt drawn.rg day.npz -o site.rg", folder)
            yield [f"{len(day) // TRACK_LENGTH:,}", f"{seconds:.0f}", f"{megabytes:.0f}"]


TABLES = {"sites": sites, "safety": safety, "scaling": scaling}

if __name__ == "__main__":
    given = arguments(__doc__, TABLES)
    sys.path.append(str(given.data.resolve().parent))
    for table in given.tables:
        show({table: markdown_table(list(TABLES[table](import_module("sites"))))}, given.update)

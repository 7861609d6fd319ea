"""Times every command, and `match` through Python and beside its peers, for speed.py."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import faiss
import numpy as np
import orjson
from sklearn.neighbors import NearestNeighbors
from timing import Race, command, seconds, timed

from rangeguard import Profiles, Rejector, read
from rangeguard.experiments.classifier import Classifier
from rangeguard.io import write_native

KNOWN_TYPES = [0, 1, 3, 5, 7, 8]
# For the commands that refit: their cost lies in the library.
FEW = 200
# `decide` and the peers are linear in the queries, so they race on a share of a large set.
MOST_QUERIES, ROUNDS = 10_000, 3

COMMANDS = {
    "`inspect` the library": "inspect known.npz",
    "`inspect` the model": "inspect model.rg",
    "`convert` the library": "convert known.npz -o copy.npz",
    "`convert --pulses 32`, as many pulses": "convert bursts/test.npz --pulses 32 -o copy.npz",
    "`audit`": "audit known.npz",
    "`fit` on two channels": "fit both.npz -o other.rg",
    "`enroll` a type": "enroll model.rg new.npz -o other.rg",
    "`remove` a type": "remove model.rg {type} -o other.rg",
    f"`calibrate` on {FEW * 5:,} profiles": "calibrate model.rg friends.npz -o other.rg",
    "`score`": "score model.rg field.npz -o out.csv",
    "`score --by-track`, to `.mat`": "score model.rg field.npz --by-track -o out.mat",
    f"`score` {FEW} profiles": "score model.rg few.npz -o out.csv",
    "the same with `--aspect-error`": "score model.rg few.npz --aspect-error 5 -o out.csv",
    "the same with 25% longer cells": "score model.rg coarse.npz -o out.csv",
    "the same at another elevation": "score model.rg steep.npz -o out.csv",
    "`watch`, with tracks": "watch model.rg < field.jsonl",
    "`evaluate`": "evaluate model.rg field.npz",
    "`compare`": "compare model.rg other.rg field.npz",
    "`report`": "report model.rg field.npz -o out.html",
    "`export`": "export model.rg -o out.onnx",
    "`export --by-track`": "export model.rg --by-track -o out.onnx",
}


@dataclass
class Bench:
    """Simulated aircraft in a folder: a library of six types, and a field of all ten."""

    per_type: int
    cells: int
    folder: Path

    def __post_init__(self) -> None:
        # The window keeps its length in metres.
        self.radar = f"aircraft --cells {self.cells} --bandwidth {400 * self.cells / 256}"
        self.simulating = self.run(
            f"simulate {self.radar} --per-type {self.per_type} --channels HH,HV -o ."
        )
        train, test = (read(self.folder / f"{name}.npz") for name in ("train", "test"))
        train, test = (data.replace(elevation_deg=np.zeros(len(data))) for data in (train, test))
        is_known = np.isin(train.labels, np.unique(train.labels)[KNOWN_TYPES])
        self.both, self.others = train[is_known], _first_channel(train[~is_known])
        self.known, self.field = _first_channel(self.both), _first_channel(test)
        self.write(known=self.known, field=self.field)

    @property
    def title(self) -> str:
        return f"{len(self.known):,} × {self.cells}"  # noqa: RUF001

    def run(self, line: str) -> tuple[float, float]:
        return command(line, self.folder)

    def write(self, **files: Profiles) -> None:
        for name, data in files.items():
            write_native(data, self.folder / f"{name}.npz")

    def write_lines(self, name: str, count: int) -> None:
        """The field as JSON Lines, repeated as often as needed, in tracks of ten."""
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        with (self.folder / name).open("wb") as file:
            for row in range(count):
                line = {"profile": self.field.profiles[row % len(self.field)], "track": row // 10}
                file.write(orjson.dumps(line, option=options))

    @cached_property
    def fitting(self) -> tuple[float, float]:
        return self.run("fit known.npz -o model.rg")

    @cached_property
    def rejector(self) -> Rejector:
        assert self.fitting
        return Rejector.load(self.folder / "model.rg")


def _first_channel(data: Profiles) -> Profiles:
    return data.replace(profiles=data.profiles[:, 0], channels=None)


def races(bench: Bench) -> Iterator[Race]:
    """The searches only find each profile's 5 nearest neighbours, with no alignment or decision.

    `cnn-knn` is trained on its least budget, which leaves the time that it takes to score the same.
    """
    library, queries = bench.known.profiles, bench.field.profiles[:MOST_QUERIES]
    index, neighbours = faiss.IndexFlatL2(bench.cells), NearestNeighbors(n_jobs=-1).fit(library)
    index.add(library)
    classifier = Classifier(steps=1, device="cpu").fit(library, bench.known.labels)
    searches = {
        "`cnn-knn`": lambda: classifier.score_samples(queries),
        "FAISS, exact search": lambda: index.search(queries, 5),
        "scikit-learn's neighbours": lambda: neighbours.kneighbors(queries, 5),
    }
    ours = partial(bench.rejector.decide, bench.field[:MOST_QUERIES])
    # A shared machine's speed drifts, so all take turns and each keeps its best time.
    rounds = [
        [bench.run(COMMANDS["`score`"])[0], *map(seconds, (ours, *searches.values()))]
        for _ in range(ROUNDS)
    ]
    whole, *best = np.min(rounds, axis=0)
    deciding, *searching = np.multiply(best, len(bench.field) / len(queries))
    for peer, theirs in zip(searches, searching, strict=True):
        yield Race("`match`, `decide`", peer, theirs, deciding)
        yield Race("`match`, whole `score` command", peer, theirs, whole)


def in_python(bench: Bench) -> dict[str, str]:
    model, rejector = bench.folder / "model.rg", bench.rejector
    latencies = [timed(lambda r=r: rejector.decide(r), 1)[1] for r in bench.field.profiles[:500]]
    median, slow = 1000 * np.quantile(latencies, [0.5, 0.99])
    return {
        "`fit`, s": f"{seconds(lambda: Rejector().fit(bench.known)):.1f}",
        "`load`, s": f"{seconds(lambda: Rejector.load(model)):.2f}",
        "`decide` on the field, s": f"{seconds(lambda: rejector.decide(bench.field)):.2f}",
        "`decide` on one profile, median, ms": f"{median:.2f}",
        "the same, 99th percentile, ms": f"{slow:.2f}",
        "Model file, MB": f"{model.stat().st_size / 1e6:,.1f}",
    }


def commands(bench: Bench) -> dict[str, str]:
    field, others = bench.field, bench.others
    few = field[:: len(field) // FEW][:FEW]
    friends = field[np.isin(field.labels, bench.known.labels)]
    bench.write(
        both=bench.both,
        new=others[others.labels == others.labels[0]],
        friends=friends[np.linspace(0, len(friends) - 1, 5 * FEW).astype(int)],
        few=few,
        coarse=few.replace(cell_m=1.25 * few.cell_m),
        steep=few.replace(elevation_deg=np.full(FEW, 30)),
    )
    bench.write_lines("field.jsonl", len(field))
    bench.run(
        f"simulate {bench.radar} --per-type {max(10, bench.per_type // 32)} --pulses 32 -o bursts"
    )
    first = {"`simulate` both sets, two channels": bench.simulating, "`fit`": bench.fitting}
    costs = dict(first)
    for work, line in COMMANDS.items():
        try:
            costs[work] = bench.run(line.format(type=bench.known.labels[0]))
        except RuntimeError as error:
            print(error, file=sys.stderr)
    return {work: shown(costs[work]) if work in costs else "failed" for work in first | COMMANDS}


def shown(cost: tuple[float, float]) -> str:
    return f"{cost[0]:.1f} s, {cost[1]:,.0f} MB"


def streams(bench: Bench) -> dict[str, str]:
    """Memory and time as the input grows, and the commands that take no input."""
    costs = {"`--help`": min(bench.run("--help") for _ in range(5)), "`demo`": bench.run("demo")}
    assert bench.fitting
    for count in (30_000, 300_000):
        rows = np.arange(count) % len(bench.field)
        bench.write(many=Profiles(bench.field.profiles[rows]))
        bench.write_lines("many.jsonl", count)
        costs[f"`score`, {count:,} profiles"] = bench.run("score model.rg many.npz -o out.csv")
        costs[f"`watch`, {count:,} profiles"] = bench.run("watch model.rg < many.jsonl")
    return {work: shown(cost) for work, cost in costs.items()}

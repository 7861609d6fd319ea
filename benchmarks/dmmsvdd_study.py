"""Measures the DMMSVDD tables in docs/deep-methods.md, over four draws of the known types.

    python benchmarks/dmmsvdd_study.py options TRAIN.npz
    python benchmarks/dmmsvdd_study.py enroll TRAIN.npz TEST.npz

`options` changes one option at a time. So that no test file shapes a default, it withholds every
fifth 8-degree aspect sector of the training file and scores all the types there.
`enroll` adds the last known type to a model of the others, and compares that with a refit.
"""

import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from rangeguard import Profiles, Rejector, read
from rangeguard.core.checkpoints import resumable
from rangeguard.core.profiles import Array
from rangeguard.detectors import Dmmsvdd, make_detector
from rangeguard.metrics import auc
from rangeguard.preprocess import make_steps

SPLITS = 4
KNOWN_SHARE = 0.6
SECTOR_DEG = 8

STARTS: dict[str, dict[str, Any]] = {
    "paper's preset": {**Dmmsvdd.presets["paper-a"], "preprocess": "paper-a"},
    "defaults": {**Dmmsvdd().get_params(), "preprocess": Dmmsvdd.preprocessing},
}
CHANGES: list[dict[str, Any]] = [
    {},
    *({"components": count} for count in (1, 10, 64)),
    *({"epochs": count} for count in (0, 3, 20)),
    {"learning_rate": 1e-3},
    *({"ridge": share} for share in (1e-4, 0.1, 1.0)),
    *({"preprocess": recipe} for recipe in ("paper-a", "paper-a,compress:0.3")),
    {"pretrain_epochs": 0},
    {"pretrain_epochs": 20, "pretrain_learning_rate": 1e-3},
    {"pretrain_epochs": 30, "pretrain_learning_rate": 1e-2},
    *({"standardise": on} for on in (False, True)),
]


@dataclass
class Split:
    known: Array
    queries: Array
    is_unknown: Array

    def preprocessed(self, recipe: str) -> "Split":
        steps = make_pipeline(*make_steps(recipe)).fit(self.known)
        return Split(steps.transform(self.known), steps.transform(self.queries), self.is_unknown)


def libraries(train: Profiles) -> list[Array]:
    if train.labels is None or train.aspect_deg is None:
        sys.exit(f"{train.source}: the study needs labels and aspects")
    types, rng = np.unique(train.labels), np.random.default_rng(0)
    return [rng.permutation(types)[: round(KNOWN_SHARE * len(types))] for _ in range(SPLITS)]


def splits(train: Profiles) -> Iterator[Split]:
    for number, known_types in enumerate(libraries(train)):
        is_known = np.isin(train.labels, known_types)
        withheld = train.aspect_deg // SECTOR_DEG % 5 == number
        yield Split(
            train.profiles[is_known & ~withheld], train.profiles[withheld], ~is_known[withheld]
        )


def nearest_neighbour_auc(known: Array, queries: Array, is_unknown: Array) -> float:
    distances, _ = NearestNeighbors(n_neighbors=1).fit(known).kneighbors(queries)
    return auc(distances[:, 0], is_unknown)


def measure(settings: Mapping[str, Any], split: Split, seed: int) -> list[float]:
    """The AUC of DMMSVDD, and of the nearest neighbour among its features and among its inputs."""
    options = {**settings, "seed": seed}
    split = split.preprocessed(options.pop("preprocess"))
    detector = make_detector("dmmsvdd", **options).fit(split.known)
    features = (detector.program_.run(x, "features")[0] for x in (split.known, split.queries))
    return [
        auc(-detector.score_samples(split.queries), split.is_unknown),
        nearest_neighbour_auc(*features, split.is_unknown),
        nearest_neighbour_auc(split.known, split.queries, split.is_unknown),
    ]


def options_table(train: Profiles) -> Iterator[list[str]]:
    yield ["Change", *(f"From the {name}" for name in STARTS)]
    # Most changes leave the pretraining as it was, so its checkpoint spares repeating it.
    with tempfile.TemporaryDirectory() as folder, resumable(folder):
        yield from changed_options(train)


def changed_options(train: Profiles) -> Iterator[list[str]]:
    """A change that a start already has leaves its cell empty."""
    parts, unchanged = list(splits(train)), []
    for change in CHANGES:
        cells = [", ".join(f"`{name}={value}`" for name, value in change.items()) or "none"]
        for start in STARTS.values():
            if change and start | change == start:
                cells.append("")
                continue
            aucs = 100 * np.array([measure(start | change, s, i) for i, s in enumerate(parts)])
            cells.append(f"{aucs[:, 0].mean():.1f} ± {aucs[:, 0].std(ddof=1):.1f}")
            if not change:
                unchanged.append(aucs.mean(axis=0))
        yield cells
    for column, space in enumerate(("features", "inputs"), start=1):
        yield [f"nearest neighbour among the {space}", *(f"{a[column]:.1f}" for a in unchanged)]


def enroll_table(train: Profiles, test: Profiles) -> Iterator[list[str]]:
    yield ["", "CPU seconds", "AUC", "Old types accepted", "New type accepted", "Unknowns caught"]
    results: dict[str, list[list[float]]] = {"before": [], "`enroll`": [], "refit": []}
    for seed, types in enumerate(libraries(train)):
        is_old, is_new = np.isin(test.labels, types[:-1]), test.labels == types[-1]
        is_unknown = ~(is_old | is_new)
        grown, fresh = Rejector("dmmsvdd", seed=seed), Rejector("dmmsvdd", seed=seed)
        lessons = (grown.fit, types[:-1]), (grown.enroll, types[-1:]), (fresh.fit, types)
        for rows, (learn, taught) in zip(results.values(), lessons, strict=True):
            start = time.process_time()
            rejector = learn(train[np.isin(train.labels, taught)])
            seconds, decisions = time.process_time() - start, rejector.decide(test)
            accepted = ~decisions.unknown
            rates = (
                accepted[is_old].mean(),
                accepted[is_new].mean(),
                1 - accepted[is_unknown].mean(),
            )
            rows.append([seconds, *100 * np.array([auc(decisions.novelty, is_unknown), *rates])])
    for name, rows in results.items():
        yield [name, *(f"{value:.1f}" for value in np.mean(rows, axis=0))]


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["options", train_path]:
            table = options_table(read(train_path))
        case ["enroll", train_path, test_path]:
            table = enroll_table(read(train_path), read(test_path))
        case _:
            sys.exit(__doc__)
    for row in table:
        print(f"| {' | '.join(row)} |", flush=True)

"""Measures the tables on the methods' defaults in docs/results.md, on four draws of known types.

    python benchmarks/method_studies.py preprocessing|baselines|options|enroll VEHICLES [--update]

VEHICLES holds train.npz and test.npz. With `--update` the table replaces that in the docs.
So that no test file shapes a default, all but `enroll` withhold every fifth 8-degree aspect sector
of the training file and score all the types there.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pages import show
from scipy.stats import spearmanr
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from rangeguard import Profiles, Rejector, read
from rangeguard.core.checkpoints import resumable
from rangeguard.core.profiles import Array
from rangeguard.detectors import Dmmsvdd, make_detector
from rangeguard.detectors.base import Detector
from rangeguard.metrics import auc
from rangeguard.preprocess import make_steps
from rangeguard.simulate import simulate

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
class Draw:
    known: Array
    queries: Array
    is_unknown: Array

    def preprocessed(self, recipe: str) -> Draw:
        steps = make_pipeline(*make_steps(recipe)).fit(self.known)
        return Draw(steps.transform(self.known), steps.transform(self.queries), self.is_unknown)

    def auc_of(self, detector: Detector) -> float:
        return auc(-detector.score_samples(self.queries), self.is_unknown)


def libraries(train: Profiles) -> list[Array]:
    if train.labels is None or train.aspect_deg is None:
        sys.exit(f"{train.source}: the study needs labels and aspects")
    types, rng = np.unique(train.labels), np.random.default_rng(0)
    return [rng.permutation(types)[: round(KNOWN_SHARE * len(types))] for _ in range(SPLITS)]


def splits(train: Profiles) -> Iterator[Draw]:
    for number, known_types in enumerate(libraries(train)):
        is_known = np.isin(train.labels, known_types)
        withheld = train.aspect_deg // SECTOR_DEG % 5 == number
        yield Draw(
            train.profiles[is_known & ~withheld], train.profiles[withheld], ~is_known[withheld]
        )


def nearest_neighbour_auc(known: Array, queries: Array, is_unknown: Array) -> float:
    distances, _ = NearestNeighbors(n_neighbors=1).fit(known).kneighbors(queries)
    return auc(distances[:, 0], is_unknown)


def measure(settings: Mapping[str, Any], split: Draw, seed: int) -> list[float]:
    """The AUC of DMMSVDD, and of the nearest neighbour among its features and among its inputs."""
    options = {**settings, "seed": seed}
    split = split.preprocessed(options.pop("preprocess"))
    detector = make_detector("dmmsvdd", **options).fit(split.known)
    features = (detector.program_.run(x, "features")[0] for x in (split.known, split.queries))
    return [
        split.auc_of(detector),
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


def simulated(fleet: str, per_type: int, libraries: list[list[int]]) -> Iterator[Draw]:
    """Other recordings than those of docs/results.md."""
    train, test = simulate(fleet, per_type=per_type, seed=5)
    for numbers in libraries:
        types = np.unique(train.labels)[numbers]
        known = train.profiles[np.isin(train.labels, types)]
        yield Draw(known, test.profiles, ~np.isin(test.labels, types))


def preprocessing_table(train: Profiles) -> Iterator[list[str]]:
    """The neighbour methods, on which the compression tells most."""
    exponents = (1, 0.5, 0.3, 0.1)
    methods = {f"`lof` with {k}": ("lof", {"neighbours": k}) for k in (5, 48)} | {
        "`kde`": ("kde", {})
    }
    sets = {
        "vehicles": list(splits(train)),
        "simulated aircraft": list(
            simulated("aircraft", 150, [[0, 1, 3, 5, 7, 8], [2, 3, 4, 6, 8, 9]])
        ),
        "simulated ships": list(simulated("ships", 800, [[0], [1], [2], [3]])),
    }

    def mean_auc(draws: list[Draw], exponent: float, method: str, options: dict[str, Any]) -> str:
        parts = [draw.preprocessed(f"paper-a,compress:{exponent}") for draw in draws]
        aucs = [part.auc_of(make_detector(method, **options).fit(part.known)) for part in parts]
        return f"{100 * np.mean(aucs):.1f}"

    yield ["Exponent", *map(str, exponents)]
    for (name, draws), (label, method) in product(sets.items(), methods.items()):
        yield [f"{label}, {name}", *(mean_auc(draws, each, *method) for each in exponents)]


def baselines_table(train: Profiles) -> Iterator[list[str]]:
    """What HRN learns, and what MPN's two errors are worth."""
    found: dict[str, list[float]] = defaultdict(list)
    for seed, raw in enumerate(splits(train)):
        split = raw.preprocessed(Dmmsvdd.preprocessing)
        known, queries = (x - x.mean(1, keepdims=True) for x in (split.known, split.queries))
        template = queries @ known.mean(axis=0)
        hrn = make_detector("hrn", seed=seed).fit(split.known)
        agreement = spearmanr(hrn.score_samples(split.queries), template).statistic
        found["`hrn`: rank correlation with the mean template's score"].append(agreement)
        found["`hrn`: AUC"].append(split.auc_of(hrn))
        found["The mean template: AUC"].append(auc(-template, split.is_unknown))
        for share in (0.0, 0.1, 0.5, 1.0):
            mpn = make_detector("mpn", seed=seed, compactness_share=share).fit(split.known)
            found[f"`mpn` with `compactness_share={share:g}`: AUC"].append(split.auc_of(mpn))
    yield ["Figure", "Percent"]
    yield from ([name, f"{100 * np.mean(values):.1f}"] for name, values in found.items())


if __name__ == "__main__":
    tables = {
        "preprocessing": preprocessing_table,
        "baselines": baselines_table,
        "options": options_table,
        "enroll": lambda train: enroll_table(train, read(Path(sys.argv[2], "test.npz"))),
    }
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in tables:
        sys.exit(__doc__)
    headings, *rows = tables[sys.argv[1]](read(Path(sys.argv[2], "train.npz")))
    rule = ["---", *["--:"] * (len(headings) - 1)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    show({sys.argv[1]: table}, sys.argv[3:] == ["--update"])

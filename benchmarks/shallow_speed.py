"""Times the shallow methods beside FAISS, scikit-learn and NumPy, on the same float32 arrays."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import faiss
import numpy as np
from joblib import parallel_config
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM
from timing import Race, timed

from rangeguard import Profiles
from rangeguard.core.profiles import Array
from rangeguard.detectors import IForest, Kde, Lof, OcSvm, Rpd
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import compile_rule
from rangeguard.graph.runtime import Program, thread_count
from rangeguard.metrics import auc
from rangeguard.preprocess import make_steps

Peers = dict[str, Callable[[Any], Any]]

AUC_TOLERANCE = 0.002


def compare(train: Profiles, test: Profiles) -> list[Race]:
    """Both sides score the same evenly spaced test rows, after the default preprocessing."""
    steps = make_pipeline(*make_steps(Detector.preprocessing))
    known = Profiles(steps.fit_transform(train.profiles), train.labels, train.tracks)
    queries, is_unknown = steps.transform(test.profiles), ~np.isin(test.labels, train.labels)

    def race(name: str, ours: Detector, most: int, fits: bool, peers: Peers) -> Iterator[Race]:
        """Each of `peers` makes a twin of the fitted detector."""
        rows = np.arange(0, len(queries), math.ceil(len(queries) / most))
        chosen = queries[rows]
        program, our_fit = timed(lambda: _fit(ours, known))
        our_scores, our_scoring = timed(lambda: program.run(chosen, "novelty")[0])
        for library, make in peers.items():
            # Only within this block does scikit-learn's forest score on several cores.
            with parallel_config("threading", n_jobs=thread_count()):
                twin, fit = timed(lambda make=make: make(ours).fit(known.profiles))
                scores, scoring = timed(lambda twin=twin: -twin.score_samples(chosen))
            our_auc, its_auc = (auc(each, is_unknown[rows]) for each in (our_scores, scores))
            if not abs(our_auc - its_auc) <= AUC_TOLERANCE:
                raise RuntimeError(f"{name} has the AUC {our_auc:.4f} and {library} {its_auc:.4f}")
            if fits:
                yield Race(f"{name} fit", library, fit, our_fit)
            yield Race(f"{name} scoring", library, scoring, our_scoring)

    def forest(ours: IForest) -> IsolationForest:
        size = min(ours.subsample, len(known))
        return IsolationForest(n_estimators=ours.trees, max_samples=size, random_state=ours.seed)

    def density(ours: Kde) -> KernelDensity:
        # A single leaf: in this many dimensions the tree prunes nothing and its sums go wrong.
        return KernelDensity(bandwidth=ours.bandwidth_, leaf_size=len(known))

    neighbours = {
        "FAISS": lambda ours: _FaissLof(ours.neighbours),
        "scikit-learn": lambda ours: LocalOutlierFactor(ours.neighbours, novelty=True, n_jobs=-1),
    }
    return [
        *race("LOF", Lof(), 5_000, True, neighbours),
        *race("RPD", Rpd(), 60_000, True, {"NumPy": lambda ours: _DirectRpd(ours.directions_)}),
        # scikit-learn grows both forests, and is handed the support vectors and the bandwidth.
        *race("Isolation Forest", IForest(), 60_000, False, {"scikit-learn": forest}),
        *race("OC-SVM", OcSvm(), 2_400, False, {"scikit-learn": _RefittedOcSvm}),
        *race("KDE", Kde(), 300, False, {"scikit-learn": density}),
    ]


def rates(known: Profiles) -> dict[str, float]:
    """The GFLOP/s of each scoring rule's matrix product, with all its other work in the time."""
    queries, found = known.profiles[:10_000], {}
    for name, detector in (("RPD", Rpd()), ("KDE", Kde()), ("LOF", Lof())):
        library = known[:10_000]
        program = _fit(detector, library)
        columns = detector.projections if name == "RPD" else len(library)
        elapsed = timed(lambda program=program: program.run(queries, "novelty"))[1]
        found[f"{name} scoring"] = 2 * queries.size * columns / elapsed / 1e9
    return found


class _FaissLof:
    """LOF on FAISS's exact search."""

    def __init__(self, neighbours: int) -> None:
        self.neighbours = neighbours

    def fit(self, profiles: Array) -> _FaissLof:
        self.index = faiss.IndexFlatL2(profiles.shape[1])
        self.index.add(profiles)
        squares, rows = (found[:, 1:] for found in self.index.search(profiles, self.neighbours + 1))
        self.radius = np.sqrt(squares[:, -1])
        self.density = 1 / self._reach(squares, rows)
        return self

    def score_samples(self, profiles: Array) -> Array:
        squares, rows = self.index.search(profiles, self.neighbours)
        return -self._reach(squares, rows) * self.density[rows].mean(axis=1)

    def _reach(self, squares: Array, rows: Array) -> Array:
        return np.maximum(np.sqrt(squares), self.radius[rows]).mean(axis=1)


class _RefittedOcSvm:
    """scikit-learn's OC-SVM, fitted on the support vectors alone.

    The other rows have no weight, so the solution is the same, in seconds instead of minutes.
    """

    def __init__(self, ours: OcSvm) -> None:
        self.support = ours.support_ * ours.frame_.spread + ours.frame_.centre
        self.machine = OneClassSVM(nu=ours.weights_.mean(), gamma=ours.gamma_)

    def fit(self, profiles: Array) -> OneClassSVM:
        return self.machine.fit(self.support)


class _DirectRpd:
    def __init__(self, directions: Array) -> None:
        self.directions = directions

    def fit(self, profiles: Array) -> _DirectRpd:
        projected = profiles @ self.directions.T
        self.medians = np.median(projected, axis=0)
        self.deviations = np.median(np.abs(projected - self.medians), axis=0)
        return self

    def score_samples(self, profiles: Array) -> Array:
        return -(np.abs(profiles @ self.directions.T - self.medians) / self.deviations).max(axis=1)


def _fit(detector: Detector, known: Profiles) -> Program:
    """Learn, compile and start the rule: all that precedes scoring."""
    program = compile_rule(detector.fit_library(Library(known)).rule, known.cells)
    program.run(known.profiles[:1], "novelty")
    return program

"""Times the shallow methods beside scikit-learn and NumPy, on the same float32 arrays."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from rangeguard import Profiles
from rangeguard.core.profiles import Array
from rangeguard.detectors import IForest, Kde, Lof, OcSvm, Rpd
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import compile_rule
from rangeguard.graph.runtime import Program, thread_count
from rangeguard.metrics import auc
from rangeguard.preprocess import make_steps

Result = TypeVar("Result")
Row = tuple[str, str, float, float]

AUC_TOLERANCE = 0.002
MOST_REPEATS = 3
ENOUGH_SECONDS = 3.0


def compare(train: Profiles, test: Profiles, quadratic: bool = True) -> list[Row]:
    """(work, peer, peer seconds, our seconds) for each method, after paper A's preprocessing.

    Both sides score the same evenly spaced test rows, whose count `work` states. `quadratic=False`
    keeps to the methods whose cost is linear in the library.
    """
    steps = make_pipeline(*make_steps("paper-a"))
    known = Profiles(steps.fit_transform(train.profiles), train.labels, train.tracks)
    queries, is_unknown = steps.transform(test.profiles), ~np.isin(test.labels, train.labels)

    def race(name: str, ours: Detector, peer: Callable[[Any], Any], most: int) -> list[Row]:
        """The fit's row and the scoring's. `peer` makes the twin of the fitted detector."""
        rows = np.arange(0, len(queries), math.ceil(len(queries) / most))
        chosen = queries[rows]
        program, our_fit = _timed(lambda: _fit(ours, known))
        our_scores, our_scoring = _timed(lambda: program.run(chosen, "novelty")[0])
        # Only within this block does scikit-learn's forest score on several cores.
        with parallel_config("threading", n_jobs=thread_count()):
            twin, peer_fit = _timed(lambda: peer(ours).fit(known.profiles))
            peer_scores, peer_scoring = _timed(lambda: -twin.score_samples(chosen))
        our_auc, peer_auc = (auc(scores, is_unknown[rows]) for scores in (our_scores, peer_scores))
        if not abs(our_auc - peer_auc) <= AUC_TOLERANCE:
            raise RuntimeError(f"{name} has the AUC {our_auc:.4f} and its peer {peer_auc:.4f}")
        library = "NumPy" if isinstance(twin, _DirectRpd) else "scikit-learn"
        return [
            (f"{name} fit", library, peer_fit, our_fit),
            (f"{name} score, {len(rows):,} profiles", library, peer_scoring, our_scoring),
        ]

    def forest(ours: IForest) -> IsolationForest:
        size = min(ours.subsample, len(known))
        return IsolationForest(n_estimators=ours.trees, max_samples=size, random_state=ours.seed)

    def neighbours(ours: Lof) -> LocalOutlierFactor:
        return LocalOutlierFactor(ours.neighbours, novelty=True, n_jobs=-1)

    def density(ours: Kde) -> KernelDensity:
        # A single leaf: in this many dimensions the tree prunes nothing and its sums go wrong.
        return KernelDensity(bandwidth=ours.bandwidth_, leaf_size=len(known))

    # The forest is grown by scikit-learn on both sides.
    results = race("Isolation Forest", IForest(), forest, 60_000)[1:]
    results += race("RPD", Rpd(), lambda ours: _DirectRpd(ours.directions_), 60_000)
    if quadratic:
        results += race("LOF", Lof(), neighbours, 10_000)
        # These peers are handed the support vectors or the bandwidth, so only scoring compares.
        results += race("OC-SVM", OcSvm(), _RefittedOcSvm, 4_000)[1:]
        results += race("KDE", Kde(), density, 1_000)[1:]
    return results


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

    def fit(self, profiles: Array) -> "_DirectRpd":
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


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result and the shortest time. Brief work is repeated, since one run of it is noisy."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)

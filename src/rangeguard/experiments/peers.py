"""Gives a scikit-learn or PyOD detector all that a `Rejector` gives its method."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rangeguard.calibration.conformal import Conformal
from rangeguard.core.decisions import JUDGED, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.detectors.base import Detector
from rangeguard.graph import compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.training import prepare
from rangeguard.preprocess import make_steps
from rangeguard.signal.front import Front
from rangeguard.validation.blocks import for_one_fit

_last_front: dict[str, Program] = {}


def front_end(library: Profiles) -> Program:
    """The last one is kept, since every method of a grid gets the same library in turn."""
    digest = library.digest()
    if (program := _last_front.get(digest)) is None:
        front = Front.fit(library.profiles)
        _last_front.clear()
        program = _last_front[digest] = compile_rule(front.rule, front.shape)
    return program


def fresh_copy(detector: Any, options: Mapping[str, Any], seed: int) -> Any:
    """An unfitted copy, seeded by the repeat wherever its owner left `random_state` open."""
    try:
        copy = clone(detector).set_params(**options)
    except (TypeError, ValueError, RuntimeError) as error:
        raise RangeguardError(
            f"{type(detector).__name__} cannot be copied ({str(error).splitlines()[0]}); "
            "give an instance of a scikit-learn or PyOD detector"
        ) from error
    if not hasattr(copy, "score_samples") and not hasattr(copy, "decision_function"):
        raise RangeguardError(
            f"{type(copy).__name__} cannot score new profiles; it needs score_samples or "
            "decision_function (for LocalOutlierFactor, pass novelty=True)"
        )
    unset = [name for name, value in copy.get_params().items() if value is None]
    return copy.set_params(**{name: seed for name in unset if name.endswith("random_state")})


@dataclass
class Peer:
    """Without `calibrate` it learns the whole library, and its p-values are NaN."""

    estimator: Any
    preprocess: str
    false_alarm: float
    seed: int
    calibrate: bool

    def fit(self, known: Profiles, unknown: Profiles | None = None) -> Self:
        if known.channels and len(known.channels) > 1:
            raise RangeguardError(
                f"{known.source}: has the channels {', '.join(known.channels)} and a peer takes "
                f"one; choose it, as with --channels {known.channels[0]}"
            )
        held, self.steps_ = for_one_fit(known, self.seed), make_steps(self.preprocess)
        self.front_ = front_end(known)
        amplitudes, reasons = self.front_.run(known.profiles, "amplitude", "reason")
        examples = None if unknown is None else self.front_.run(unknown.profiles, "amplitude")[0]
        undone = known.replace(profiles=amplitudes)
        prepared = prepare(
            self.steps_, undone, examples, held, self.false_alarm, keeps_back=self.calibrate
        )
        library, rows = prepared.library.known, prepared.held_out
        if isinstance(self.estimator, Detector):
            self.estimator.fit_library(prepared.library)
            self.estimator.program_ = compile_rule(self.estimator.rule, library.shape)
        elif takes_labels(self.estimator):
            self.estimator.fit(library.profiles, library.labels)
        else:
            self.estimator.fit(library.profiles)
        self.conformal_ = None
        if self.calibrate:
            # As in a `Rejector`, what the front end sets aside has no say, unless that is most.
            if (reasons[rows] == JUDGED).mean() >= 0.5:
                rows = rows & (reasons == JUDGED)
            rows = held.order[rows[held.order]]
            self.conformal_ = Conformal(
                self._novelty(amplitudes[rows]), held.passes[rows], held.blocks[rows]
            )
        return self

    def decide(self, data: Profiles) -> Decisions:
        amplitudes, reasons = self.front_.run(data.profiles, "amplitude", "reason")
        novelty, is_judged = self._novelty(amplitudes), reasons == JUDGED
        if self.conformal_ is None:
            return undecided(novelty)
        p_value = self.conformal_.p_values(novelty)
        unknown, labels = (p_value <= self.false_alarm) | ~is_judged, np.full(len(data), "")
        return Decisions(
            novelty, p_value, unknown, labels, set_aside=reasons, weight=is_judged.astype(float)
        )

    def _novelty(self, profiles: Array) -> Array:
        estimator = self.estimator
        for step in self.steps_:
            profiles = step.transform(profiles)
        # PyOD's scores rise with novelty, and scikit-learn's fall.
        if any(map(_is_pyods, type(_last_step(estimator)).__mro__)):
            novelty = estimator.decision_function(profiles)
        elif hasattr(estimator, "score_samples"):
            novelty = -estimator.score_samples(profiles)
        else:
            novelty = -estimator.decision_function(profiles)
        if np.shape(novelty) != (len(profiles),) or np.isnan(novelty).any():
            raise RangeguardError(
                f"{type(estimator).__name__} must give one score per profile, and no NaN"
            )
        return np.asarray(novelty, dtype=np.float64)


def undecided(novelty: Array) -> Decisions:
    """Scores without a threshold."""
    count = len(novelty)
    return Decisions(novelty, np.full(count, np.nan), np.zeros(count, bool), np.full(count, ""))


def takes_labels(estimator: Any) -> bool:
    """Whether `fit` has a place for the types. In PyOD's own, `y` would mark the outliers."""
    fit = _last_step(estimator).fit
    try:
        inspect.signature(fit).bind("X", "y")
    except TypeError:
        return False
    return not _is_pyods(fit)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _is_pyods(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] == "pyod"

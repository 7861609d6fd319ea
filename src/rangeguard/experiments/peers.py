"""Gives a scikit-learn or PyOD detector the preprocessing and threshold that a `Rejector` has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from rangeguard.calibration.conformal import Conformal
from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.detectors.base import Detector
from rangeguard.model.learning import prepare
from rangeguard.preprocess import make_steps
from rangeguard.validation.blocks import hold_out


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
        held, self.steps_ = hold_out(known, self.seed), make_steps(self.preprocess)
        examples = None if unknown is None else unknown.profiles
        prepared = prepare(
            self.steps_, known, examples, held, self.false_alarm, keeps_back=self.calibrate
        )
        library, rows = prepared.library.known, prepared.held_out
        if isinstance(self.estimator, Detector):
            self.estimator.fit(library, unknown=prepared.library.unknown)
        elif _needs_labels(self.estimator):
            self.estimator.fit(library.profiles, library.labels)
        else:
            self.estimator.fit(library.profiles)
        self.conformal_ = None
        if self.calibrate:
            rows = held.order[rows[held.order]]
            self.conformal_ = Conformal(
                self._novelty(known[rows]), held.passes[rows], held.blocks[rows]
            )
        return self

    def decide(self, data: Profiles) -> Decisions:
        novelty = self._novelty(data)
        if self.conformal_ is None:
            return undecided(novelty)
        p_value = self.conformal_.p_values(novelty)
        return Decisions(novelty, p_value, p_value <= self.false_alarm, np.full(len(data), ""))

    def _novelty(self, data: Profiles) -> Array:
        estimator, profiles = self.estimator, data.profiles
        for step in self.steps_:
            profiles = step.transform(profiles)
        # PyOD's scores rise with novelty, and scikit-learn's fall.
        if _is_pyod(estimator):
            novelty = estimator.decision_function(profiles)
        elif hasattr(estimator, "score_samples"):
            novelty = -estimator.score_samples(profiles)
        else:
            novelty = -estimator.decision_function(profiles)
        if np.shape(novelty) != (len(data),) or np.isnan(novelty).any():
            raise RangeguardError(
                f"{type(estimator).__name__} must give one score per profile, and no NaN"
            )
        return np.asarray(novelty, dtype=np.float64)


def undecided(novelty: Array) -> Decisions:
    """Scores without a threshold."""
    count = len(novelty)
    return Decisions(novelty, np.full(count, np.nan), np.zeros(count, bool), np.full(count, ""))


def _needs_labels(estimator: Any) -> bool:
    return isinstance(estimator, BaseEstimator) and get_tags(estimator).target_tags.required


def _is_pyod(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _is_pyod(estimator[-1])
    return any(kind.__module__.partition(".")[0] == "pyod" for kind in type(estimator).__mro__)

"""Gives a scikit-learn or PyOD detector the preprocessing and threshold that a `Rejector` has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.detectors.base import Detector
from rangeguard.preprocess import make_steps
from rangeguard.thresholds.calibration import Calibration, needed_for
from rangeguard.thresholds.holdout import hold_out
from rangeguard.thresholds.tracks import TrackScore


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
        held = hold_out(known, self.seed)
        is_held = held.fifth & self.calibrate
        if self.calibrate and is_held.sum() < needed_for(self.false_alarm):
            raise RangeguardError(
                f"{known.source}: {is_held.sum()} held-out profiles are too few for a false-alarm "
                f"rate of {self.false_alarm:g}; bring more, or ask for a higher rate"
            )
        library, self.steps_ = known[~is_held], make_steps(self.preprocess)
        for step in self.steps_:
            library = library[step.fit(library.profiles).selects(library.profiles)]
            library.profiles = step.transform(library.profiles)
        if isinstance(self.estimator, Detector):
            examples = None if unknown is None else self._prepared(unknown)
            self.estimator.fit(library, unknown=examples)
        else:
            self.estimator.fit(library.profiles)
        if self.calibrate:
            rows = held.order[is_held[held.order]]
            self.calibration_ = Calibration(
                self._novelty(known[rows]), held.blocks[rows], held.kind
            )
        return self

    def decide(self, data: Profiles) -> Decisions:
        novelty = self._novelty(data)
        p_value = self.calibration_.p_values(novelty) if self.calibrate else None
        return self._decisions(novelty, p_value)

    def decide_tracks(self, tracks: Mapping[str, TrackScore]) -> Decisions:
        novelty, lengths = np.transpose([(each.novelty, each.length) for each in tracks.values()])
        if not self.calibrate:
            return self._decisions(novelty, None)
        p_value = self.calibration_.track_p_values(novelty, lengths.clip(1), self.false_alarm)
        return self._decisions(novelty, p_value)

    def _decisions(self, novelty: Array, p_value: Array | None) -> Decisions:
        p_value = np.full(len(novelty), np.nan) if p_value is None else p_value
        return Decisions(novelty, p_value, p_value <= self.false_alarm, np.full(len(novelty), ""))

    def _prepared(self, data: Profiles) -> Array:
        profiles = data.profiles
        for step in self.steps_:
            profiles = step.transform(profiles)
        return profiles

    def _novelty(self, data: Profiles) -> Array:
        estimator, profiles = self.estimator, self._prepared(data)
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


def _is_pyod(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _is_pyod(estimator[-1])
    return any(kind.__module__.partition(".")[0] == "pyod" for kind in type(estimator).__mro__)

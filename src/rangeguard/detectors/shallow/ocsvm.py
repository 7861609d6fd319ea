"""The one-class support vector machine."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.shallow.geometry import (
    Frame,
    gaussian,
    log_gaussian_sum,
    require_positive,
    squared_distances,
    warn_if_long,
)
from rangeguard.detectors.shallow.support_vectors import solve_dual
from rangeguard.graph import Value


class OcSvm(Detector):
    """OC-SVM (Schölkopf et al., 2001; paper B's eq. 1) with k(x, y) = exp(-gamma |x - y|²).

    The weights a minimise aᵀKa subject to 0 ≤ a_i ≤ 1 and Σ a_i = nu n, and
    novelty = -Σ a_i k(x, x_i). By default gamma = 1 / (features · variance).
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": {"nu": 0.1},
        "paper-b": {"nu": 0.1},
    }

    def __init__(self, nu: float = 0.1, gamma: float | None = None) -> None:
        self.nu = nu
        self.gamma = gamma

    def _fit(self, library: Library) -> None:
        profiles = library.known.profiles
        warn_if_long(type(self).__name__.lower(), profiles)
        self.frame_ = Frame.of(profiles)
        if self.gamma is None:
            self.gamma_ = 1 / (profiles.shape[1] * float(profiles.var(dtype=np.float64)) or 1.0)
        else:
            require_positive(gamma=self.gamma)
            self.gamma_ = self.gamma
        points = self.frame_.place(profiles)
        weights = solve_dual(points, self._kernel, self.nu)
        self.support_, self.weights_ = points[weights > 0], weights[weights > 0]

    def rule(self, x: Value) -> dict[str, Value]:
        return {"novelty": -self._kernel_sum(x)}

    def _kernel(self, rows: Array, columns: Array) -> Array:
        return gaussian(squared_distances(rows, columns), self._frame_gamma)

    def _kernel_sum(self, x: Value) -> Value:
        x = self.frame_.apply(x)
        return log_gaussian_sum(x, self.support_, self.weights_, self._frame_gamma).exp()

    @property
    def _frame_gamma(self) -> float:
        return self.gamma_ * self.frame_.spread**2

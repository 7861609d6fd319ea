"""Random projection depth."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.shallow.geometry import Frame, blocks, require_count
from rangeguard.graph import Value

# In spreads, so that it does not depend on the amplitude.
SMALLEST_DEVIATION = 1e-4


class Rpd(Detector):
    """RPD (Zuo, 2003; paper B's eq. 4): novelty = max_u |u·x - median(u·X)| / MAD(u·X).

    u runs over random unit vectors. The depth of eq. 3 is 1 / (1 + novelty).
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-b": {"projections": 1000}}

    def __init__(self, projections: int = 1000, seed: int = 0) -> None:
        self.projections = projections
        self.seed = seed

    def _fit(self, library: Library) -> None:
        require_count(projections=self.projections)
        require_count(least=0, seed=self.seed)
        self.frame_ = Frame.of(library.known.profiles)
        points = self.frame_.place(library.known.profiles)
        draws = np.random.default_rng(self.seed).normal(size=(self.projections, points.shape[1]))
        self.directions_ = (draws / np.linalg.norm(draws, axis=1, keepdims=True)).astype(np.float32)
        statistics = [
            _median_and_deviation(projection)
            for block in blocks(self.projections, 128)
            for projection in self.directions_[block] @ points.T
        ]
        self.medians_, self.deviations_ = np.transpose(statistics)

    def rule(self, x: Value) -> dict[str, Value]:
        scale = 1 / np.maximum(self.deviations_, SMALLEST_DEVIATION)
        scores = self.frame_.apply(x).affine(self.directions_.T * scale, -self.medians_ * scale)
        return {"novelty": scores.max().maximum(-scores.min())}


def _median_and_deviation(values: Array) -> tuple[float, float]:
    median = _median(values)
    return median, _median(np.abs(values - median))


def _median(values: Array) -> float:
    """Reorders the values. NumPy vectorises one partition, but not the several in its median."""
    half = len(values) // 2
    values.partition(half)
    return float(values[: len(values) - half].max() + values[half]) / 2

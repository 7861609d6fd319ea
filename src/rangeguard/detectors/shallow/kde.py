"""Kernel density estimation."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.shallow.geometry import (
    Frame,
    blocks,
    gaussian,
    log_gaussian_sum,
    require_positive,
    squared_distances,
    warn_if_long,
)
from rangeguard.graph import Value
from rangeguard.validation.blocks import hold_out

# Candidates, in units of the library's spread.
BANDWIDTHS = 2 ** np.arange(-9, 0.5, 0.5)
TRIAL_ROWS = 512


class Kde(Detector):
    """Gaussian KDE (Parzen, 1962): novelty = -log mean_i N(x; x_i, bandwidth² I), summed exactly.

    By default the bandwidth is the one under which profiles are likeliest, each given the library
    without its own hold-out block.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-a": {}}

    def __init__(self, bandwidth: float | None = None) -> None:
        self.bandwidth = bandwidth

    def _fit(self, library: Library) -> None:
        profiles = library.known.profiles
        warn_if_long("kde", profiles)
        self.frame_ = Frame.of(profiles)
        self.points_ = self.frame_.place(profiles)
        if self.bandwidth is None:
            groups = (library.hold_out or hold_out(library.known)).blocks
            self.bandwidth_ = _likeliest_bandwidth(self.points_, groups) * self.frame_.spread
        else:
            require_positive(bandwidth=self.bandwidth)
            self.bandwidth_ = self.bandwidth

    def rule(self, x: Value) -> dict[str, Value]:
        count, width = self.points_.shape
        gamma = (self.frame_.spread / self.bandwidth_) ** 2 / 2
        log_sum = log_gaussian_sum(self.frame_.apply(x), self.points_, np.ones(count), gamma)
        log_volume = width * math.log(self.bandwidth_ * math.sqrt(2 * math.pi))
        return {"novelty": math.log(count) + log_volume - log_sum}


def _likeliest_bandwidth(points: Array, groups: Array) -> float:
    if np.ptp(groups) == 0:
        groups = np.arange(len(points))
    trials = np.arange(0, len(points), math.ceil(len(points) / TRIAL_ROWS))
    gammas = 0.5 / BANDWIDTHS**2
    likelihood = -len(trials) * points.shape[1] * np.log(BANDWIDTHS)
    for block in blocks(len(trials), 64):
        rows = trials[block]
        squares = squared_distances(points[rows], points)
        squares[groups[rows, None] == groups] = np.inf
        for row in squares:
            excess = row - row.min()
            sums = [gaussian(excess, gamma).sum() for gamma in gammas.tolist()]
            likelihood += np.log(sums) - gammas * row.min()
    return float(BANDWIDTHS[likelihood.argmax()])

"""Finds what no echo looks like: a blanked stretch, an interference spike, a target cut short.

Each sign is a ratio of amplitudes. Its limit lies beyond what the library shows, clean or noisy,
so a sign that this radar's own echoes can give is never held against a profile.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compute, stack
from rangeguard.signal.clutter import with_noise
from rangeguard.signal.window import Neighbours, neighbours, relative

REACH = 4
SNR_DB = (0.0, 30.0)
LIBRARY_SHARE = 0.005
# Undamaged signs lie at most this many steps, each from median to 80th percentile, beyond that.
TAIL = 4
# For a blank, a spike of one cell, a spike of two, and a cut. Under Hamming weighting, a point
# stands 7 dB above the next cell, and its two best cells 14 dB above the next two.
LEAST_DB = np.array([15.0, 11.0, 18.0, 6.0])
MARGIN_DB = np.array([6.0, 1.5, 4.0, 0.5])
# No null of clutter lies this far under the typical level.
DEAD_DB = 70.0


@dataclass(frozen=True)
class Damage:
    cells: int
    highest_level: Array
    """(channels, 1): what a blank is measured from at most, since a long target raises the mean."""
    limits: Array
    """For each channel and sign, the largest ratio that is not damage."""

    @classmethod
    def fit(cls, profiles: Array, rng: np.random.Generator, trusted: bool) -> Self:
        """Learn from a sample of the library, (n, channels, cells)."""
        cells = profiles.shape[-1]

        level = np.quantile(compute(lambda x: _level(relative(x)), profiles), 0.9, axis=0)

        def anywhere(x: Value) -> Value:
            # A circular shift can bring any step to the edge of the window.
            return _signs(x, cells, level, cut_anywhere=True)

        clean, noisy = (
            _highest(compute(anywhere, rows), trusted)
            for rows in (profiles, with_noise(profiles, SNR_DB, rng))
        )
        # The steps of heavy noise would hide every cut, and are seldom at the edge.
        noisy[:, -1] = 0
        limits = np.maximum(clean, noisy) * 10 ** (MARGIN_DB / 20)
        return cls(cells, level, np.maximum(limits, 10 ** (LEAST_DB / 20)))

    def rule(self, x: Value) -> tuple[Value, Value]:
        """Whether each of (n, channels, cells) looks damaged, and whether it is so past doubt."""
        signs = _signs(x, self.cells, self.highest_level, cut_anywhere=False)
        dead = np.maximum(self.limits[:, 0], 10 ** (DEAD_DB / 20))
        return (signs / self.limits).max((1, 2)) > 1.0, (signs[..., 0] / dead).max() > 1.0


def _highest(signs: Array, trusted: bool) -> Array:
    highest = np.quantile(signs, 1 - LIBRARY_SHARE, axis=0, method="higher")
    median, high = np.quantile(signs, [0.5, 0.8], axis=0)
    return np.asarray(highest if trusted else np.minimum(highest, high * (high / median) ** TAIL))


def _level(amplitude: Value) -> Value:
    """The geometric mean, in which zeros count as 60 dB under the mean."""
    return (amplitude + amplitude.mean(keepdims=True) * 1e-3 + 1e-9).log().mean(keepdims=True).exp()


def _signs(x: Value, cells: int, highest_level: Array, cut_anywhere: bool) -> Value:
    """(n, channels, 4): the worst of each sign."""
    amplitude = relative(x) + 1e-9
    mean = amplitude.mean(keepdims=True)
    typical = _level(amplitude).minimum(highest_level)
    at = neighbours(amplitude, cells, REACH)
    before, after, second = at(-1), at(1), at(2)
    # The mean keeps the peaks of mere noise from counting.
    base = before.maximum(mean)
    pair = amplitude.minimum(after)
    # A blank starts abruptly, unlike the quiet floor beside a long target.
    blank = (
        typical.minimum(at(-2).maximum(at(-3))) / amplitude.maximum(before, after, second)
    ).max()
    spikes = (amplitude / base.maximum(after)).max(), (pair / base.maximum(second)).max()
    edge = at if cut_anywhere else lambda k: amplitude[..., k : k + 1 or None]
    return stack([blank, *spikes, _step(edge, mean).max()])


def _step(at: Neighbours, mean: Value) -> Value:
    """How abruptly an echo starts or ends between cells -1 and 0."""
    behind = (mean * 0.5).maximum(*(at(-1 - k) for k in range(REACH)))
    ahead = (mean * 0.5).maximum(*(at(k) for k in range(REACH)))
    return (at(0) / behind).maximum(at(-1) / ahead)

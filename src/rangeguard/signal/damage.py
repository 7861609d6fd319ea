"""Finds what no echo looks like: a blanked stretch, an interference spike, a target cut short.

Each sign is a ratio of amplitudes. Its limit lies beyond what the library shows, clean or noisy,
so a sign that this radar's own echoes can give is never held against a profile.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compute, concatenate
from rangeguard.signal.window import FAINTEST, wrapped

REACH = 4
LIBRARY_SHARE = 0.005
# Undamaged signs lie at most this many steps, each from median to 80th percentile, beyond that.
TAIL = 4
# For a blank, a spike of one cell, a spike of two, and a cut. Under Hamming weighting, a point
# stands 7 dB above the next cell, and its two best cells 14 dB above the next two.
LEAST_DB = np.array([15.0, 11.0, 18.0, 6.0])
MARGIN_DB = np.array([6.0, 1.5, 4.0, 0.5])
# No null of clutter lies this far under the floor.
DEAD_DB = 70.0


@dataclass(frozen=True)
class Damage:
    highest_floor: Array
    """(channels, 1): what a blank is measured from at most, since a long target raises the mean."""
    limits: Array
    """For each channel and sign, the largest ratio that is not damage."""

    @classmethod
    def fit(cls, clean: Array, noisy: Array, trusted: bool) -> Self:
        """Learn from a library's amplitudes, (n, channels, cells), and from noisy copies."""
        rows = np.concatenate([clean, noisy])
        rows /= rows.max(axis=(1, 2), keepdims=True)
        floors = np.exp(np.log(rows[: len(clean)] + FAINTEST).mean(axis=-1, keepdims=True))
        floor = np.quantile(floors, 0.9, axis=0)

        def as_if_cut_at_peak(x: Value) -> Value:
            # A circular shift can bring the steepest step to the edge of the window.
            return _signs(x, (x + FAINTEST).log(), floor, cut_at_peak=True)

        signs = compute(as_if_cut_at_peak, rows)
        # The steps of heavy noise would hide every cut, and are seldom at the edge.
        signs[len(clean) :, :, -1] = 1
        highest = np.maximum(*(_highest(each, trusted) for each in np.split(signs, [len(clean)])))
        return cls(floor, np.maximum(highest * 10 ** (MARGIN_DB / 20), 10 ** (LEAST_DB / 20)))

    def rule(self, amplitude: Value, logs: Value) -> tuple[Value, Value]:
        """Whether each of (n, channels, cells) looks damaged, and whether it is so past doubt."""
        signs = _signs(amplitude, logs, self.highest_floor, cut_at_peak=False)
        dead = np.maximum(self.limits[:, 0], 10 ** (DEAD_DB / 20))
        return (signs / self.limits).max((1, 2)) > 1.0, (signs[..., 0] / dead).max() > 1.0


def _highest(signs: Array, trusted: bool) -> Array:
    highest = np.quantile(signs, 1 - LIBRARY_SHARE, axis=0, method="higher")
    median, high = np.quantile(signs, [0.5, 0.8], axis=0)
    return np.asarray(highest if trusted else np.minimum(highest, high * (high / median) ** TAIL))


def _signs(x: Value, logs: Value, highest_floor: Array, cut_at_peak: bool) -> Value:
    """(n, channels, 4): each sign, of amplitudes whose peak is about 1, and their logarithms."""
    ring = wrapped(x, REACH) + 1e-9
    mean, floor = ring.mean(keepdims=True), logs.mean(keepdims=True).exp().minimum(highest_floor)
    # A blank of four cells starts abruptly, unlike the quiet floor beside a long target.
    twos = ring[..., 1:].maximum(ring[..., :-1])
    blank = floor.minimum(twos[..., :-4]) / twos[..., 2:-2].maximum(twos[..., 4:])

    peak = ring.take_along(x.argmax(keepdims=True) + np.arange(2 * REACH + 1))
    top = peak[..., REACH : REACH + 1]
    first, second = (peak[..., [REACH - k, REACH + k]] for k in (1, 2))
    single = top / first.max(keepdims=True).maximum(mean)
    pair = first / first[..., [1, 0]].maximum(second, mean)

    # An echo starts at the first cell, or ends at the last.
    ends, beyond = [x[..., :1], x[..., -1:]], [ring[..., : 2 * REACH]]
    if cut_at_peak:
        ends, beyond = [*ends, top, top], [*beyond, peak[..., :REACH], peak[..., -REACH:]]
    outside = concatenate(beyond).reshape(0, 0, -1, REACH).max()
    cut = concatenate(ends) / outside.maximum(mean * 0.5)
    return concatenate(
        [blank.max(keepdims=True), single, pair.max(keepdims=True), cut.max(keepdims=True)]
    )

"""Judges whether a window holds a usable target, before any method compares it with a library."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET
from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compute, where
from rangeguard.signal.damage import Damage
from rangeguard.signal.presence import Presence
from rangeguard.signal.window import neighbours, relative

SAMPLE_VALUES = 2**19
LEAST_SAMPLE_ROWS = 400


@dataclass(frozen=True)
class Screen:
    """A rule on raw amplitudes, (n, cells) or (n, channels, cells), that ignores their gain."""

    presence: Presence
    damage: Damage

    @classmethod
    def fit(cls, profiles: Array, *, trusted: bool = True) -> Self:
        """Learn from a library. If it is not `trusted`, up to a sixth of it may be corrupt."""
        rng, cells = np.random.default_rng(0), profiles.shape[-1]
        count = max(LEAST_SAMPLE_ROWS, SAMPLE_VALUES // profiles[0].size)
        rows = np.unique(np.linspace(0, len(profiles) - 1, count).astype(int))
        sample = profiles[rows].reshape(len(rows), -1, cells)
        sample = sample / np.abs(sample).max(axis=(1, 2), keepdims=True)
        presence = Presence.fit(compute(lambda x: _combined(x, sample.shape[1]), sample), rng)
        return cls(presence, Damage.fit(sample, rng, trusted))

    def rule(self, x: Value) -> dict[str, Value]:
        """`reason` (n,), a code of `core.decisions`, and `clarity` (n,), in dB."""
        channels, cells = len(self.damage.limits), self.damage.cells
        x = x.reshape(0, channels, cells)
        amplitude = _combined(x, channels)
        is_damaged, is_dead = self.damage.rule(x)
        holds_whole, holds_damaged = self.presence.rule(amplitude)
        # Clutter has spikes and nulls of its own, so only a target can be corrupt.
        is_corrupt = is_dead | (is_damaged & (holds_whole | holds_damaged))
        return {
            "reason": where(is_corrupt, CORRUPT, where(holds_whole, JUDGED, NO_TARGET)),
            "clarity": clarity(amplitude, cells),
        }

    def reasons(self, profiles: Array) -> Array:
        return compute(lambda x: self.rule(x)["reason"], profiles)


def clarity(amplitude: Value, cells: int) -> Value:
    """How far a profile's shape stands above its noise, in dB. White noise alone gives about -9.

    The shape is the spread of the amplitudes averaged over 4 cells. The noise is the geometric
    mean of their second differences, which the target's few sharp peaks hardly move.
    """
    at = neighbours(amplitude, cells, 2)
    sides = at(-1) + at(1)
    smooth = sides + amplitude + at(2)
    shape = (smooth - smooth.mean(keepdims=True)).reduce("SumSquare") / (16.0 * cells)
    noise = (abs(sides - amplitude * 2.0) + amplitude.mean(keepdims=True) * 1e-4).log().mean()
    return ((shape + 1e-20).log() * 0.5 - noise) * float(20 / np.log(10))


def _combined(x: Value, channels: int) -> Value:
    """(n, cells): the channels summed in power."""
    scaled = relative(x, (1, 2))
    return (scaled * scaled).sum(1).sqrt() if channels > 1 else scaled.reshape(0, -1)

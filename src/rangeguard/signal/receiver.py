"""What a receiver did to its profiles, estimated from a library and undone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value
from rangeguard.signal.cells import dead, fixed_echoes, oversampling, stand_ins, unpadded
from rangeguard.signal.clipping import Clipping
from rangeguard.signal.floor import Evened, Floor
from rangeguard.signal.window import relative


@dataclass(frozen=True)
class Receiver:
    shape: tuple[int, ...]
    """Of one raw profile: (cells,) or (channels, cells)."""
    live: Array
    """The raw cells that are no padding."""
    step: int
    """How many of them stand for one."""
    sources: Array
    """The raw cell that each kept cell is read from: another, if its own holds a fixed echo."""
    clipping: Clipping
    floor: Floor

    @classmethod
    def fit(cls, profiles: Array) -> Self:
        """Learn from a sample of raw amplitudes."""
        amplitudes = summed(profiles)
        live = unpadded(amplitudes)
        step = oversampling(amplitudes[:, live])
        cells = live[::step]
        kept = amplitudes[:, cells]
        sources = cells[stand_ins(fixed_echoes(kept) | dead(kept))]
        read = profiles[..., sources]
        clipping, floor = Clipping.fit(read), Floor.fit(summed(read))
        return cls(profiles.shape[1:], live, step, sources, clipping, floor)

    @property
    def cells(self) -> Array:
        """The raw place of each kept cell."""
        return self.live[:: self.step]

    def rule(self, x: Value) -> tuple[Value, Evened]:
        """The amplitudes (n, [channels,] kept cells) at their own gain, and their sum, evened."""
        if not np.array_equal(self.sources, np.arange(self.shape[-1])):
            x = x.take(self.sources)
        x = self.clipping.restored(x, (*self.shape[:-1], len(self.sources)))
        if len(self.shape) == 1:
            evened = self.floor.evened(x)
            return x * evened.gain, evened
        scaled = relative(x, (1, 2))
        evened = self.floor.evened((scaled * scaled).sum(1).sqrt())
        return x * evened.gain[:, None], evened

    def sound(self, profiles: Array) -> Array:
        """(n, kept cells): the channels' sum, without what the receiver does to every profile."""
        return np.asarray(summed(profiles[..., self.sources]) / np.exp(self.floor.constant), "f")

    def delivered(self, amplitudes: Array) -> Array:
        """Raw windows (n, cells) that this receiver would give for (n, kept cells)."""
        raw = np.zeros((len(amplitudes), self.shape[-1]), np.float32)
        held = np.repeat(amplitudes * np.exp(self.floor.constant), self.step, axis=1)
        raw[:, self.live] = held[:, : len(self.live)]
        return raw


def summed(profiles: Array) -> Array:
    """(n, cells): the channels summed in power, over the peak."""
    rows = profiles.reshape(len(profiles), -1, profiles.shape[-1])
    rows = rows / np.maximum(np.abs(rows).max(axis=(1, 2), keepdims=True), 1e-44)
    total = np.linalg.norm(rows, axis=1)
    return np.asarray(total / np.maximum(total.max(axis=1, keepdims=True), 1e-44))

"""Gives back to a clipped profile the peaks that the library's profiles would have had there.

A cell's lost height is regressed on which of its neighbours are clipped too, and on how many cells
are. That restores the echo's size and energy, but not the shape of its top.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value
from rangeguard.signal.traits import FLAT
from rangeguard.signal.window import wrapped

# Two cells may share the peak by rounding or symmetry.
FEWEST_CELLS = 3
# The library's copies are clipped in up to this share of their cells.
MOST_CLIPPED = 0.1
REACH = 3


@dataclass(frozen=True)
class Clipping:
    kernel: Array
    """The log height that a cell has lost: for itself, and for each clipped neighbour."""
    growth: float
    """And for each unit of the log of the number of clipped cells."""

    @classmethod
    def fit(cls, profiles: Array) -> Self:
        """Learn from clipped copies of a library's amplitudes."""
        cells = profiles.shape[-1]
        rows = profiles.reshape(-1, cells)
        most = max(FEWEST_CELLS, int(MOST_CLIPPED * cells))
        counts = np.resize(np.arange(FEWEST_CELLS, most + 1), (len(rows), 1))
        ceilings = np.take_along_axis(np.sort(rows), -counts, axis=1)
        is_clipped = (rows >= ceilings) & (ceilings > 0)
        row, cell = np.nonzero(is_clipped)
        around = is_clipped[row[:, None], (cell[:, None] + np.arange(-REACH, REACH + 1)) % cells]
        design = np.column_stack([around, np.log(is_clipped.sum(axis=1)[row])])
        weights = np.linalg.lstsq(design, np.log(rows[row, cell]) - np.log(ceilings[row, 0]))[0]
        return cls(weights[:-1], float(weights[-1]))

    def restored(self, x: Value, shape: tuple[int, ...]) -> Value:
        """Of amplitudes (n, *shape). Each channel is clipped at its own peak."""
        x = x.reshape(-1, 1, shape[-1])
        at_peak = (x > x.max(keepdims=True) * (1 - FLAT)).astype(np.float32)
        count = at_peak.sum(keepdims=True).maximum(1.0)
        is_clipped = at_peak * (count >= float(FEWEST_CELLS)).astype(np.float32)
        ring = wrapped(is_clipped, REACH)
        lost = ring.correlate(self.kernel[None, None]) + count.log() * self.growth
        return (x * (lost.relu() * is_clipped).exp()).reshape(-1, *shape)

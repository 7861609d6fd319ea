"""Brings profiles to another cell size, window or elevation, as a graph rule."""

import math
from dataclasses import dataclass

import numpy as np

from rangeguard.graph import Value, where
from rangeguard.signal.window import centre_cell, neighbours, relative

# The RMS width of a point's power response, in cells, under Hamming weighting.
RESPONSE_CELLS = 0.53
# Steeper than this, a profile shows a target's height rather than its length.
STEEPEST_DEG = 75.0


@dataclass(frozen=True)
class Resampling:
    """From `cells` to `new_cells` about the target, each `step` times as long (at least 1)."""

    cells: int
    new_cells: int
    step: float = 1.0
    elevations_deg: tuple[float, ...] = ()
    """Each profile is stretched to its length at the nearest of these, if there are any."""

    @property
    def changes_nothing(self) -> bool:
        return (self.new_cells, self.step, self.elevations_deg) == (self.cells, 1, ())

    def rule(
        self, x: Value, elevation_deg: Value | None = None, phase: Value | None = None
    ) -> Value:
        """(n, channels, new_cells) from (n, channels, cells). The channels move together.

        Cells are merged in power, which averages their speckle, or else with this `phase`.
        """
        if self.changes_nothing:
            return x
        scaled = relative(x, (1, 2))
        power = scaled * scaled
        harmonics = max(round(self.cells / (self.new_cells * self.step)), 1)
        centre = centre_cell(power.sum(1), self.cells, harmonics)
        offsets = x.graph.constant((np.arange(self.new_cells) - self.new_cells // 2) * self.step)
        if elevation_deg is not None:
            offsets = self._folded(offsets * self.foreshortening(elevation_deg)[:, None])
        places = offsets + (centre + self.cells).astype(np.float32)
        widening, peak = RESPONSE_CELLS**2 * (self.step**2 - 1), x.max((1, 2), keepdims=True)
        if phase is not None:
            real, imaginary = (
                _interpolated(self._blurred(scaled * part, 2 * widening), self.cells, places)[0]
                for part in (phase.cos(), phase.sin())
            )
            return (real * real + imaginary * imaginary).sqrt() * peak
        if self.step > 1:
            x = self._blurred(power, widening).sqrt() * peak
        curve, lower_neighbour = _interpolated(x, self.cells, places)
        # Beside a sharp peak the curve would dip to a null that no echo had.
        return curve.maximum(lower_neighbour * 0.7)

    def foreshortening(self, elevation_deg: Value) -> Value:
        """A target's length as seen, over that at the nearest elevation; 1 if none is given."""
        least = math.cos(math.radians(STEEPEST_DEG))
        lengths = np.maximum(np.abs(np.cos(np.radians(self.elevations_deg))), least)
        is_given = elevation_deg.isfinite()
        seen = abs((where(is_given, elevation_deg, 0.0) * (np.pi / 180)).cos()).maximum(least)
        nearest = (-abs(seen[:, None] - lengths)).argmax().lookup(lengths)
        return where(is_given, seen / nearest, 1.0)

    def _folded(self, offsets: Value) -> Value:
        """Beyond the window, repeats its outer eighth, which holds noise and no second target."""
        half, fold = self.cells / 2, self.cells / 8
        beyond = (abs(offsets) - half).relu()
        back = fold - abs(beyond - (beyond / (2 * fold)).floor() * (2 * fold) - fold)
        return offsets - where(offsets < 0.0, -(beyond + back), beyond + back)

    def _blurred(self, x: Value, variance: float) -> Value:
        reach = min(int(np.ceil(3 * np.sqrt(variance))), self.cells)
        at = neighbours(x, self.cells, reach)
        side = np.exp(-(np.arange(reach + 1) ** 2) / (2 * variance))
        if variance < 0.4:
            # A Gaussian this narrow falls between the cells; three weights keep its variance.
            side = np.r_[1 - variance, variance / 2, np.zeros(reach - 1)]
        weights: list[float] = (side / (2 * side.sum() - side[0])).tolist()
        sides = ((at(-k) + at(k)) * weights[k] for k in range(1, reach + 1))
        return sum(sides, x * weights[0])


def _interpolated(x: Value, cells: int, places: Value) -> tuple[Value, Value]:
    """Catmull-Rom's curve through (n, channels, cells), and the lower of the two nearest cells.

    The places, (n, new cells), must not be negative.
    """
    left = places.floor()
    t, first = (places - left)[..., None], left.astype(np.int64) + (cells - 1)
    by_cell = x.transpose(0, 2, 1)
    a, b, c, d = (by_cell.per_row((first + k) % cells) for k in range(4))
    curve = (
        b + t * (c - a + t * (a * 2.0 - b * 5.0 + c * 4.0 - d + t * ((b - c) * 3.0 + d - a))) / 2.0
    )
    return curve.transpose(0, 2, 1), b.minimum(c).transpose(0, 2, 1)

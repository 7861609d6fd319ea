"""The form in which `match` compares profiles: centred, smoothed and free of gain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly
from rangeguard.graph import Value, compute, concatenate
from rangeguard.signal.window import centre_cell, relative

# Power 35 dB below a profile's mean is not told apart from none.
FLOOR = 3e-4
# In cells. Any more would merge scatterers that the radar resolves.
WIDEST_SMOOTHING = 0.9
SHORTEST_WINDOW = 128
# The centre is sought over about this many cells, so that a long window's noise cannot hide it.
CENTRING_CELLS = 256
THIRD_DIFFERENCE = np.array([1.0, -3.0, 3.0, -1.0, 0.0]) / np.sqrt(20)
# Noise power over (mean root of that difference)^4: 4.4 on a strong echo and 10.4 on none.
NOISE_SCALE = 5.0
# A single pulse's floor is noise, up to this many times what its steps suggest: a taper hides it.
HIDDEN_NOISE = 4.0


@dataclass(frozen=True)
class Echo:
    """A batch of profiles as they are compared. Each channel has a mean power of 1."""

    amplitude: Value
    """(n, channels, cells)"""
    smooth: Value
    """The same, with its speckle averaged."""
    grounds: Value
    """(n, channels, 2): the power of its noise, and of its floor, be that noise or clutter."""
    gain: Value
    """(n, channels): the log amplitude of each channel, but for a common term."""
    start: Value
    """(n, 1): the raw cell at which the window begins."""


@dataclass(frozen=True)
class Framing:
    channels: int
    raw_cells: int
    cells: int
    """How many cells around the target are kept."""
    smoothing: float
    """The width of the Gaussian that averages speckle, in cells."""

    @classmethod
    def suited_to(cls, profiles: Array) -> Self:
        """Single pulses are rough with speckle and need more smoothing than averaged profiles."""
        sample, cells = profiles[evenly(len(profiles), 500)], profiles.shape[-1]
        whole = cls(profiles[0].size // cells, cells, cells, smoothing=1.0)
        amplitude = compute(lambda x: whole.echo(x).amplitude, sample)
        window = _window(amplitude)
        amplitude = amplitude[..., (cells - window) // 2 :][..., :window]
        levels = np.log(amplitude**2 + FLOOR) / 2
        roughness = np.median(np.mean(np.diff(levels, min(3, cells - 1)) ** 2, axis=-1)) / 20
        smoothing = 0.3 + 2.4 * float(np.sqrt(np.nan_to_num(roughness)))
        return replace(whole, cells=window, smoothing=min(smoothing, WIDEST_SMOOTHING))

    def echo(self, x: Value) -> Echo:
        """From profiles, (n, cells) or (n, channels, cells)."""
        x = abs(x).reshape(-1, self.channels, self.raw_cells)
        shapes = relative(x)
        power = shapes * shapes
        # Only what stands above the floor counts, since a floor may slope.
        raised = (power - power.mean(keepdims=True)).relu().sum(axis=1)
        centre = centre_cell(raised, self.raw_cells, max(1, self.raw_cells // CENTRING_CELLS))
        start = (centre + (self.raw_cells - self.cells // 2)) % self.raw_cells
        # Negative indices count from the end, which wraps the window without a Mod per cell.
        places = start[:, None] + (np.arange(self.cells) - self.raw_cells)
        kept = shapes.take_along(places.broadcast(1, self.channels, 1))
        amplitude = kept.unit() * float(np.sqrt(self.cells))
        gain = (relative(x.max()) + 1e-3) * (kept.reduce("L2") + 1e-6)
        return self._measured(amplitude, gain.log(), start)

    def with_noise(self, echo: Echo, share: Value) -> Echo:
        """With this share of its power turned to noise, which is always the same draw."""
        real, imaginary = np.random.default_rng(0).normal(0, 0.5**0.5, (2, self.cells))
        in_phase = echo.amplitude * (1.0 - share).sqrt() + share.sqrt() * real
        amplitude = (in_phase * in_phase + share * imaginary**2).sqrt()
        return self._measured(amplitude, echo.gain, echo.start)

    def _measured(self, amplitude: Value, gain: Value, start: Value) -> Echo:
        kernels = np.array([bell(self.smoothing, reach=2), THIRD_DIFFERENCE])
        filtered = self.filtered(amplitude, kernels)
        smooth = filtered[:, :, 0]
        # The root keeps the steps at strong scatterers from passing for noise.
        step = abs(filtered[:, :, 1:]).sqrt().mean()
        step, weak = step * step, 1.0 / (1.0 / (smooth + FLOOR**0.5)).mean(keepdims=True)
        noise, floor = step * step * NOISE_SCALE, weak * weak
        if self.smoothing == WIDEST_SMOOTHING:
            # The library is as rough as single pulses are.
            noise = (noise * HIDDEN_NOISE).minimum(floor)
        grounds = concatenate([noise, floor])
        return Echo(amplitude, smooth, grounds, gain, start)

    def filtered(self, x: Value, kernels: Array) -> Value:
        """(n, channels, cells) to (n, channels, kernels, cells), by odd kernels, circularly."""
        x, reach = x.reshape(-1, 1, self.cells), kernels.shape[1] // 2
        before, after = (np.arange(start, start + reach) % self.cells for start in (-reach, 0))
        rows = concatenate([x[..., before], x, x[..., after]]).correlate(kernels[:, None])
        return rows.reshape(-1, self.channels, len(kernels), self.cells)


def bell(width: float, reach: int) -> Array:
    """A Gaussian kernel that sums to 1."""
    kernel = np.exp(-np.minimum(0.5 * (np.arange(-reach, reach + 1) / width) ** 2, 30))
    return np.asarray(kernel / kernel.sum())


def _window(amplitude: Array) -> int:
    """The span of the library's echoes and a quarter as much again. The rest holds only noise."""
    cells = amplitude.shape[-1]
    if cells <= SHORTEST_WINDOW:
        return int(cells)
    power = np.convolve(np.mean(amplitude**2, axis=(0, 1)), np.ones(15) / 15, "same")
    echoes = np.flatnonzero(power > 1.3 * np.quantile(power, 0.2) + FLOOR)
    reach = np.abs(echoes - cells // 2).max() if len(echoes) else cells
    return int(np.clip(8 * np.ceil(2.5 * reach / 8), SHORTEST_WINDOW, cells))

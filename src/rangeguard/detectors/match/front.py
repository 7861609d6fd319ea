"""The form in which `match` compares profiles: centred, smoothed and free of gain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compute, concatenate
from rangeguard.preprocess import normalise, window_start

# Power 35 dB below a profile's mean is not told apart from none.
FLOOR = 3e-4
# In cells. Any more would merge scatterers that the radar resolves.
WIDEST_SMOOTHING = 0.9
SAMPLE_ROWS = 500
SHORTEST_WINDOW = 128
THIRD_DIFFERENCE = np.array([[0.0, 1.0, -3.0, 3.0, -1.0]]) / np.sqrt(20)
# Noise power over (mean root of that difference)^4: 4.4 on a strong echo and 10.4 on none.
NOISE_SCALE = 5.0


@dataclass(frozen=True)
class Echo:
    """A batch of profiles as they are compared. Each channel has a mean power of 1."""

    amplitude: Value
    """(n, channels, cells)"""
    power: Value
    """The same, smoothed and squared."""
    noise: Value
    """(n, channels, 1): the power of the white noise in it."""
    gain: Value
    """(n, channels): the log amplitude of each channel against the strongest."""
    start: Value
    """(n, 1): the raw cell at which the window begins, not wrapped."""


@dataclass(frozen=True)
class FrontEnd:
    channels: int
    raw_cells: int
    window: int
    """How many raw cells around the target are kept."""
    oversampling: int
    """How many raw cells make one compared cell."""
    smoothing: float
    """The width of the Gaussian that averages speckle, in cells."""

    @classmethod
    def suited_to(cls, profiles: Array) -> Self:
        """Single pulses are rough with speckle and need more smoothing than averaged profiles."""
        sample = profiles[:: max(1, len(profiles) // SAMPLE_ROWS)]
        cells = profiles.shape[-1]
        plain = cls(profiles[0].size // cells, cells, cells, 1, smoothing=1.0)
        amplitude = compute(lambda x: plain.echo(x).amplitude, sample)
        window, oversampling = _window(amplitude), _oversampling(amplitude)
        start = (cells - window) // 2
        levels = np.log(amplitude[..., start : start + window : oversampling] ** 2 + FLOOR) / 2
        roughness = np.median(np.mean(np.diff(levels, min(3, window - 1)) ** 2, axis=-1)) / 20
        smoothing = min(float(0.3 + 2.4 * np.sqrt(np.nan_to_num(roughness))), WIDEST_SMOOTHING)
        return replace(plain, window=window, oversampling=oversampling, smoothing=smoothing)

    @property
    def cells(self) -> int:
        return -(-self.window // self.oversampling)

    @property
    def is_speckled(self) -> bool:
        """Whether the library is as rough as single pulses are."""
        return self.smoothing == WIDEST_SMOOTHING

    def echo(self, x: Value) -> Echo:
        """From raw profiles, (n, cells) or (n, channels, cells)."""
        x = abs(x).reshape(-1, self.channels, self.raw_cells)
        shapes = normalise(x)
        power = (shapes * shapes).sum(axis=1)
        margin = (self.raw_cells - self.window) // 2
        start = window_start(power, self.raw_cells) + margin
        if margin:
            # The noise of the long window blurred the first centre.
            within = power.take_along((start + np.arange(self.window)) % self.raw_cells)
            start = start + (window_start(within, self.window) + self.window // 2) % self.window
            start = start + (self.raw_cells - self.window // 2)
        # Negative indices count from the end, which wraps the window without a Mod per cell.
        start = start % self.raw_cells
        places = start[:, None] + (np.arange(0, self.window, self.oversampling) - self.raw_cells)
        kept = shapes.take_along(places.broadcast(1, self.channels, 1))
        amplitude = kept.unit() * float(np.sqrt(self.cells))

        smooth = self.filtered(amplitude, bell(self.smoothing)[None])[:, :, 0]
        # The root keeps the steps at strong scatterers from passing for noise.
        typical = abs(self.filtered(amplitude, THIRD_DIFFERENCE)).sqrt().mean()
        typical = typical * typical
        peaks = x.max()
        gain = (peaks / peaks.max(keepdims=True).maximum(1e-44) + 1e-3).log() - (
            shapes.max() + 1e-6
        ).log()
        return Echo(amplitude, smooth * smooth, typical * typical * NOISE_SCALE, gain, start)

    def filtered(self, x: Value, kernels: Array) -> Value:
        """(n, channels, cells) to (n, channels, kernels, cells)."""
        rows = convolve(x.reshape(-1, self.cells), kernels, self.cells)
        return rows.reshape(-1, self.channels, len(kernels), self.cells)


def convolve(x: Value, kernels: Array, cells: int) -> Value:
    """Filter (n, cells) circularly with each odd-length kernel, giving (n, kernels, cells)."""
    reach = kernels.shape[1] // 2
    if reach <= cells:
        padded = concatenate([x[:, -reach:], x, x[:, :reach]])
    else:
        padded = x[:, np.arange(-reach, cells + reach) % cells]
    return padded[:, None].correlate(kernels[:, None, :])


def bell(width: float, reach: int | None = None) -> Array:
    """A Gaussian kernel that sums to 1."""
    reach = reach or int(np.ceil(3 * width))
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


def _oversampling(amplitude: Array) -> int:
    """Differences grow as the square of the lag only while it is finer than the resolution."""
    shapes, lag = np.sqrt(amplitude), 1
    while amplitude.shape[-1] // (lag + 1) >= SHORTEST_WINDOW:
        near, far = (np.mean((shapes - np.roll(shapes, k, -1)) ** 2) for k in (lag, 2 * lag))
        if far < 3 * near:
            break
        lag += 1
    return lag

"""The form in which `match` compares profiles: aligned, smoothed log amplitudes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule, concatenate
from rangeguard.preprocess import align, normalise

# Power 30 dB below a profile's mean is not told apart from none.
FLOOR = 1e-3
# In cells. Any more would merge scatterers that the radar resolves.
WIDEST_SMOOTHING = 1.0
SAMPLE_ROWS = 1000
SHORTEST_WINDOW = 256


@dataclass(frozen=True)
class FrontEnd:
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
        cells = profiles.shape[1]
        plain = cls(cells, _window(sample), _oversampling(sample), smoothing=1.0)
        program = compile_rule(
            lambda x: {"roughness": roughness(plain.amplitude(x), plain.cells)}, cells
        )
        typical = np.median(program.run(sample, "roughness")[0])
        return replace(plain, smoothing=min(float(0.3 + 2.4 * np.sqrt(typical)), WIDEST_SMOOTHING))

    @property
    def cells(self) -> int:
        return -(-self.window // self.oversampling)

    @property
    def noise_gain(self) -> float:
        """The share of white noise power that passes the smoothing."""
        return float(np.sum(gaussian(self.smoothing) ** 2))

    def amplitude(self, x: Value) -> Value:
        """Centred on the target, with a mean power of 1."""
        centred = align(x, self.raw_cells)
        if self.window < self.raw_cells:
            # The noise of the long window blurred the first centre.
            start = (self.raw_cells - self.window) // 2
            centred = align(centred[..., start : start + self.window], self.window)
        if self.oversampling > 1:
            centred = centred[:, :: self.oversampling]
        return normalise(abs(centred)) * float(np.sqrt(self.cells))

    def levels(self, amplitude: Value) -> Value:
        """The logarithm makes weak scatterers count; without its mean, gain does not."""
        smooth = convolve(amplitude, gaussian(self.smoothing)[None], self.cells).reshape(0, -1)
        levels = _log_amplitude(smooth)
        return levels - levels.mean(keepdims=True)


def roughness(amplitude: Value, cells: int) -> Value:
    """The variance of white noise in the log amplitude, from its third differences."""
    third_difference = np.array([[0.0, 1.0, -3.0, 3.0, -1.0]]) / np.sqrt(20 * cells)
    differences = convolve(_log_amplitude(amplitude), third_difference, cells)
    return differences.reshape(0, -1).reduce("SumSquare")


def convolve(x: Value, kernels: Array, cells: int) -> Value:
    """Filter (n, cells) circularly with each odd-length kernel, giving (n, kernels, cells)."""
    reach = kernels.shape[1] // 2
    before, after = np.arange(-reach, 0) % cells, np.arange(reach) % cells
    padded = concatenate([x[:, before], x, x[:, after]])
    return padded.reshape(0, 1, -1).correlate(kernels[:, None, :])


def gaussian(width: float, reach: int | None = None) -> Array:
    reach = reach or int(np.ceil(3 * width))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.asarray(kernel / kernel.sum())


def _log_amplitude(amplitude: Value) -> Value:
    return (amplitude * amplitude + FLOOR).log() * 0.5


def _window(profiles: Array) -> int:
    """The span of the library's echoes and half as much again. The rest holds only noise."""
    cells = profiles.shape[1]
    if cells <= SHORTEST_WINDOW:
        return int(cells)
    program = compile_rule(lambda x: {"shape": normalise(align(x, cells))}, cells)
    power = np.mean(program.run(profiles, "shape")[0] ** 2, axis=0)
    power = np.convolve(power, np.ones(15) / 15, "same")
    echoes = np.flatnonzero(power > 1.3 * np.quantile(power, 0.2) + FLOOR / cells)
    reach = np.abs(echoes - cells // 2).max() if len(echoes) else cells
    return int(np.clip(3 * reach, SHORTEST_WINDOW, cells))


def _oversampling(profiles: Array) -> int:
    """Differences grow as the square of the lag only while it is finer than the resolution."""
    peak = np.abs(profiles).max(axis=1, keepdims=True).astype(np.float64)
    shapes = np.sqrt(np.abs(profiles) / np.maximum(peak, 1e-44))
    lag = 1
    while profiles.shape[1] // (lag + 1) >= 128:
        near, far = (np.mean((shapes - np.roll(shapes, k, 1)) ** 2) for k in (lag, 2 * lag))
        if far < 3 * near:
            break
        lag += 1
    return lag

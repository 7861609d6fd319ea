"""A wideband radar: from point echoes to complex, pulse-compressed range cells."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from rangeguard.core.profiles import Array

LIGHT_SPEED = 299_792_458.0
# An echo's envelope is placed to this fraction of a cell; its carrier phase is exact.
STEPS_PER_CELL = 16
PULSE_RATE_HZ = 8000.0


@dataclass(frozen=True)
class Radar:
    """Samples a circular range window once per resolution cell, with a Hamming-weighted band."""

    carrier_hz: float
    bandwidth_hz: float
    cells: int
    channels: tuple[str, ...] | None = None
    """Polarisations, such as "HV". Without them, every centre returns its whole amplitude."""
    pulses: int = 1

    @property
    def cell_m(self) -> float:
        return LIGHT_SPEED / (2 * self.bandwidth_hz)

    @property
    def pulse_times_s(self) -> Array:
        """From the middle of a burst."""
        return (np.arange(self.pulses) - (self.pulses - 1) / 2) / PULSE_RATE_HZ

    def echo(self, range_m: Array, amplitude: Array) -> Array:
        """Sum pulses x scatterers coherently into pulses x cells. Range 0 is the middle cell."""
        steps = self.cells * STEPS_PER_CELL
        step = np.rint(range_m / self.cell_m * STEPS_PER_CELL + steps / 2).astype(int) % steps
        phase = -4 * np.pi * self.carrier_hz / LIGHT_SPEED * range_m
        impulses = np.zeros((len(range_m), steps), np.complex64)
        pulse = np.arange(len(range_m))[:, None]
        np.add.at(impulses, (pulse, step), (amplitude * np.exp(1j * phase)).astype(np.complex64))
        band = np.rint(fft.fftfreq(self.cells) * self.cells).astype(int)
        return self._compress(fft.fft(impulses, overwrite_x=True)[:, band])

    def noise(self, power: Array, rng: np.random.Generator) -> Array:
        """Complex Gaussian returns of the given mean power, pulses x cells, after compression."""
        in_phase, quadrature = rng.standard_normal((2, *power.shape)) * np.sqrt(power / 2)
        return self._compress(fft.fft(in_phase + 1j * quadrature))

    def _compress(self, spectrum: Array) -> Array:
        window = 0.54 + 0.46 * np.cos(2 * np.pi * fft.fftfreq(self.cells))
        return np.asarray(fft.ifft(spectrum * window / np.sqrt(np.mean(window**2))))

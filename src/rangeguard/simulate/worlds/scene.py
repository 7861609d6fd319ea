"""A random radar and its background: from scattering centres to amplitude profiles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from rangeguard.core.profiles import Array
from rangeguard.simulate.worlds.bodies import Bodies, log_uniform, one_of

# An echo's envelope is placed to this fraction of a cell.
STEPS_PER_CELL = 4


@dataclass(frozen=True)
class Scene:
    cells: int
    length: float
    """Of a typical target."""
    oversampling: float
    taper: float
    """The raised cosine over the band: 0 leaves the sidelobes whole, and 0.46 is Hamming's."""
    waves_per_cell: float
    looks: float
    """How many independent speckles are averaged."""
    wobble: float
    """Of each centre's phase from profile to profile, in radians."""
    elevation: float
    background: str
    """Noise, sea or ground."""
    contrast_db: float
    """A typical profile's mean power over the background's."""
    fading_db: float
    """How much the contrast varies by chance, as it does with distance."""
    texture: float
    diffuse: float
    """The power that the rough surfaces between the centres return, against the centres' own."""
    shadow: float
    exponent: float
    """Some libraries hold power, or compressed amplitudes, without saying so."""

    @classmethod
    def random(cls, rng: np.random.Generator, cells: int, at_sea: bool) -> Self:
        background = str(
            rng.choice(
                ["noise", "sea", "ground"], p=[0.3, 0.7, 0] if at_sea else [0.48, 0.06, 0.46]
            )
        )
        on_ground = background == "ground"
        is_averaged = rng.random() < (0.85 if on_ground else 0.3)
        return cls(
            cells=cells,
            length=log_uniform(
                rng, max(14, 0.17 * cells), (0.55 if on_ground or at_sea else 0.8) * cells
            ),
            oversampling=one_of(rng, [1, rng.uniform(1, 1.5), rng.uniform(1, 2.2)]),
            taper=one_of(rng, [0, rng.uniform(0.2, 0.5), 0.46], p=[0.25, 0.375, 0.375]),
            waves_per_cell=log_uniform(rng, 4, 60),
            looks=log_uniform(rng, 3, 60) if is_averaged else 1,
            wobble=one_of(rng, [0.02, 0.3, 3]),
            elevation=np.radians(rng.uniform(5, 35) if on_ground else rng.uniform(-5, 10)),
            background=background,
            contrast_db=rng.uniform(-3, 20)
            if on_ground
            else rng.uniform(*one_of(rng, [(3, 25), (15, 60)])),
            fading_db=rng.uniform(0.2, 1.5) if on_ground and is_averaged else rng.uniform(0.5, 5),
            texture={"noise": 0, "sea": 0.7, "ground": 0.3}[background] * rng.uniform(0.2, 1.3),
            diffuse=log_uniform(rng, 0.02, 1.5) * (rng.random() < (0.8 if on_ground else 0.3)),
            shadow=rng.uniform(0.1, 0.9) ** 1.5 * on_ground,
            exponent=one_of(rng, [1, 2, 0.6], p=[0.93, 0.05, 0.02]),
        )

    def record(
        self,
        rng: np.random.Generator,
        bodies: Bodies,
        which: Array,
        aspect: Array,
        elevation: float,
    ) -> Array:
        """One profile of each of these bodies, from its aspect."""
        count = len(which)
        ranges, amplitude, phase = bodies.seen_from(
            which, aspect, rng.normal(elevation, 0.003, count)
        )
        phase = phase + np.float32(2 * np.pi * self.waves_per_cell) * ranges
        phase += np.float32(self.wobble) * _normal(rng, phase.shape)
        amplitude *= np.exp(np.float32(0.05 * self.wobble**0.5) * _normal(rng, phase.shape))
        ranges += _normal(rng, (count, 1))

        floor = self._floor(rng, bodies, which, aspect, ranges)
        real, imaginary = (
            self._strewn(ranges, amplitude * part(phase)) @ self._response
            for part in (np.cos, np.sin)
        )
        if self.looks == 1:
            noise = np.sqrt(floor / 2) * self._speckle(rng, (2, count))
            return np.asarray(np.hypot(real + noise[0], imaginary + noise[1]))
        # One speckle, diluted, has the variance of the mean of many.
        share = np.float32(self.looks**-0.5)
        mean = self._strewn(ranges, amplitude**2) @ self._response**2
        echo = share * (real**2 + imaginary**2) + (1 - share) * mean
        crossed, own = self._speckle(rng, (2, count))
        power = (np.sqrt(echo) + share * np.sqrt(floor / 2) * crossed) ** 2
        return np.asarray(np.sqrt(power + floor * np.exp(share * own)))

    def _floor(
        self, rng: np.random.Generator, bodies: Bodies, which: Array, aspect: Array, ranges: Array
    ) -> Array:
        """The mean power of noise or clutter, profiles x cells."""
        count, level = len(which), np.float32(np.log(10) / 10)
        # The same probe for library and field, so that a strong type stands out in both.
        turn = np.linspace(0, 2 * np.pi, 256)
        probe = bodies.seen_from(np.arange(256) % len(bodies.x), turn, np.full(256, self.elevation))
        typical = np.median((probe[1] ** 2).sum(axis=1)) * self.oversampling / self.cells
        sites = rng.normal(0, one_of(rng, [0.3, 1, 2]), (3, len(bodies.x)))[:, which]
        decibels = sites[0] + (sites[1] * np.cos(aspect) + sites[2] * np.sin(aspect)) / 2
        decibels += rng.normal(-self.contrast_db, self.fading_db, count)
        patches = _normal(rng, (count, self.cells)) @ _blur(self.cells, rng.uniform(1, 6))
        floor = typical * np.exp(level * decibels[:, None] + self.texture * patches)
        if self.shadow:
            place = np.arange(self.cells, dtype=np.float32) - self.cells / 2
            near, far = np.quantile(ranges, [0.3, 0.95], axis=1).astype(np.float32)[..., None]
            height = bodies.z.max(axis=1)[which, None] / np.tan(max(self.elevation, 0.2))
            end = far + np.minimum(height, 0.3 * self.cells).astype(np.float32)
            floor *= 1 - self.shadow * expit((place - near) / 2) * expit((end - place) / 2.5)
        if self.diffuse:
            nearness = (ranges.mean(axis=1, keepdims=True) - ranges) / np.float32(self.length)
            weights = np.exp(2 * bodies.style.shading * nearness) * (bodies.strength[which] > -9)
            hull = self._strewn(ranges, weights.astype(np.float32)) @ self._response**2
            hull = hull @ _blur(self.cells, 1.0)
            floor = floor + hull * (self.diffuse * typical / (hull.mean() + 1e-9))
        return np.asarray(floor, dtype=np.float32)

    def _strewn(self, ranges: Array, weights: Array) -> Array:
        steps = self.cells * STEPS_PER_CELL
        step = np.rint(ranges * STEPS_PER_CELL + steps / 2).astype(int) % steps
        impulses = np.zeros(len(ranges) * steps, np.float32)
        np.add.at(
            impulses, (step + steps * np.arange(len(ranges))[:, None]).ravel(), weights.ravel()
        )
        return impulses.reshape(-1, steps)

    def _speckle(self, rng: np.random.Generator, rows: tuple[int, ...]) -> Array:
        """Unit Gaussian noise after pulse compression."""
        response = self._response[::STEPS_PER_CELL]
        return np.asarray(
            _normal(rng, (*rows, self.cells)) @ response / np.linalg.norm(response[0])
        )

    @cached_property
    def _response(self) -> Array:
        """The compressed pulse, from each step of range to each cell."""
        steps = self.cells * STEPS_PER_CELL
        band = np.fft.rfftfreq(steps) * STEPS_PER_CELL * self.oversampling
        window = (band <= 0.5) * (1 - self.taper + self.taper * np.cos(2 * np.pi * band))
        pulse = np.fft.irfft(window, steps)
        lags = np.arange(self.cells) * STEPS_PER_CELL - np.arange(steps)[:, None]
        return np.asarray(pulse[lags] / pulse[0], dtype=np.float32)


def with_noise(rng: np.random.Generator, profiles: Array, share: float) -> Array:
    """This share of the profiles as if from further away: at 0 to 35 dB over the noise.

    The noise is white, or as a tapered pulse compression leaves it.
    """
    count = len(profiles)
    decibels = np.clip(rng.normal(rng.uniform(5, 25), 6, count), 0, 35)
    power = np.mean(profiles**2, axis=1) / 10 ** (decibels / 10) * (rng.random(count) < share)
    noise = _normal(rng, (2, *profiles.shape)) @ _blur(
        profiles.shape[1], one_of(rng, [0.1, 0.1, 0.7])
    )
    noise *= np.sqrt(power / 2, dtype=np.float32)[:, None]
    return np.asarray(np.hypot(profiles + noise[0], noise[1]))


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def _blur(cells: int, width: float) -> Array:
    """A matrix that smooths white noise and keeps its variance."""
    lags = (np.arange(cells) - np.arange(cells)[:, None] + cells // 2) % cells - cells // 2
    kernel = np.exp(-np.minimum(0.5 * (lags / width) ** 2, 30))
    return np.asarray(kernel / np.linalg.norm(kernel[0]), dtype=np.float32)

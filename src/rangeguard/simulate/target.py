"""A target as scattering centres in its own frame: x forward, y to port, z up, in metres."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rangeguard.core.profiles import Array

Point = tuple[float, float, float]

POLARISATIONS = ("HH", "HV", "VH", "VV")
# What wobbles more than this is a spinning blade, which moves even within a burst.
SLOW_WOBBLE_M = 0.01


class Part(NamedTuple):
    """Scattering centres strewn along a line on the port side, and mirrored to starboard."""

    start: Point
    end: Point
    centres: int
    amplitude: float
    # Each centre faces this way plus a Gaussian vector, so a longer one aligns them more.
    facing: Point = (0, 1, 0)
    wobble_m: float = 0.001


@dataclass(frozen=True)
class Target:
    """One row per centre. A centre seen at an angle t from where it faces is weakened by
    exp(directivity (cos t - 1)), and moves by `wobble_m` (RMS) from profile to profile.

    Its scattering matrix is diag(1, `cross_gain`), turned by `tilt` radians about the line of
    sight. The gain is 1 for a plate, 0 for an edge and -1 for a dihedral corner.
    """

    position_m: Array
    amplitude: Array
    facing: Array
    directivity: Array
    wobble_m: Array
    cross_gain: Array | float = 1.0
    tilt: Array | float = 0.0

    def seen_from(
        self, aspect_deg: Array, pitch_deg: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Range and complex amplitude, pulses x centres. Aspect 0 is head-on; positive pitch
        shows the underside."""
        aspect, pitch = np.radians(aspect_deg), np.radians(pitch_deg)
        to_radar = np.column_stack(
            [np.cos(pitch) * np.cos(aspect), np.cos(pitch) * np.sin(aspect), -np.sin(pitch)]
        )
        range_m = rng.normal(-to_radar @ self.position_m.T, self.wobble_m)
        return range_m, self.amplitude * np.exp(self.directivity * (to_radar @ self.facing.T - 1))

    def blade_motion_m(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """(*shape, centres): how far each centre is from where `seen_from` put it."""
        wobble_m = self.wobble_m * (self.wobble_m > SLOW_WOBBLE_M)
        return rng.normal(0, wobble_m, (*shape, len(wobble_m)))

    def response(self, polarisation: str) -> Array:
        """Each centre's entry of its scattering matrix, for one of `POLARISATIONS`."""
        cosine, sine = np.cos(self.tilt), np.sin(self.tilt)
        along, across = {"H": cosine, "V": sine}, {"H": -sine, "V": cosine}
        sent, received = polarisation[0], polarisation[1]
        return np.asarray(
            along[sent] * along[received] + self.cross_gain * across[sent] * across[received]
        )


def assemble(parts: Iterable[Part], rng: np.random.Generator) -> Target:
    """Draw the centres of every part, with their own strengths, phases, lobes and tilts."""
    start, end, _, strength, facing, wobble_m = (
        np.array(column, dtype=float)
        for column in zip(*(part for part in parts for _ in range(part.centres)), strict=True)
    )
    count = len(start)
    position_m = start + rng.random((count, 1)) * (end - start)
    amplitude = strength * rng.lognormal(0, 0.5, count) * np.exp(2j * np.pi * rng.random(count))
    facing += rng.normal(0, (1, 1, 0.3), (count, 3))
    facing /= np.linalg.norm(facing, axis=1, keepdims=True)
    mirror = np.array([1, -1, 1])
    return Target(
        position_m=np.vstack([position_m, position_m * mirror]),
        amplitude=np.tile(amplitude, 2),
        facing=np.vstack([facing, facing * mirror]),
        directivity=np.tile(np.exp(rng.uniform(np.log(0.7), np.log(12), count)), 2),
        wobble_m=np.tile(wobble_m, 2),
        cross_gain=np.tile(rng.uniform(-1, 1, count), 2),
        tilt=np.outer([1, -1], rng.uniform(0, np.pi, count)).ravel(),
    )

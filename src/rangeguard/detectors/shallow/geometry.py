"""What the shallow methods share: distances in float32, by matrix products over library blocks."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate

# Library rows per matrix product, so that a chunk of queries times a block stays in cache.
BLOCK = 1024
# In spreads: beyond any real target, yet its square fits float32 with room to spare.
FARTHEST = 1e10
# Pairs of rows times values per row; about 50,000 profiles of 256 cells.
LONG_RUN = 6.4e11


@dataclass(frozen=True)
class Frame:
    """Coordinates in which the library lies about 1 from the origin, whatever its amplitude.

    |x|² - 2 x·p + |p|² loses its digits in float32 unless x and p are near the origin.
    """

    centre: Array
    spread: float

    @classmethod
    def of(cls, profiles: Array) -> Frame:
        # Medians, since one very strong echo would drag a mean away from all other profiles.
        sample = profiles[:: math.ceil(len(profiles) / 1024)].astype(np.float64)
        centre = np.median(sample, axis=0).astype(np.float32)
        radii = np.linalg.norm(sample - centre, axis=1)
        spread = np.median(radii[radii > 0]) if radii.any() else np.abs(centre).max() or 1.0
        return cls(centre, float(np.float32(min(spread, 1e38))))

    def place(self, profiles: Array) -> Array:
        points: Array = profiles - self.centre
        with np.errstate(over="ignore"):
            points /= self.spread
        return points.clip(-FARTHEST, FARTHEST, out=points)

    def apply(self, x: Value) -> Value:
        return ((x - self.centre) / self.spread).clip(-FARTHEST, FARTHEST)


def squared_norms(points: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", points, points))


def squared_distances(rows: Array, columns: Array) -> Array:
    squares: Array = (-2 * rows) @ columns.T
    squares += squared_norms(rows)[:, None]
    squares += squared_norms(columns)
    return squares.clip(min=0, out=squares)


def gaussian(squares: Array, gamma: float) -> Array:
    """exp(-gamma squares), stopping short of subnormal numbers, which are many times slower."""
    return np.asarray(np.exp(np.minimum(squares, 60 / gamma) * -gamma))


def blocks(count: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def log_gaussian_sum(x: Value, points: Array, weights: Array, gamma: float) -> Value:
    """log Σ_i weights_i exp(-gamma |x - points_i|²), without underflow."""
    offsets = np.log(weights) - gamma * squared_norms(points)
    sums = [
        _log_sum_exp(x.affine(2 * gamma * points[block].T, offsets[block]))
        for block in blocks(len(points))
    ]
    total = _log_sum_exp(concatenate(sums))[:, 0]
    return total - x.reduce("SumSquare") * gamma


def _log_sum_exp(logits: Value) -> Value:
    # ONNX Runtime vectorises LogSoftmax but not ReduceLogSumExp, which also overflows in tract.
    return logits.max(keepdims=True) - logits.log_softmax().max(keepdims=True)


def warn_if_long(method: str, profiles: Array) -> None:
    rows, width = profiles.shape
    if rows**2 * max(width, 64) > LONG_RUN:
        warnings.warn(
            f"the cost of {method} is quadratic in the library, so {rows:,} profiles will be "
            "slow; use fewer, or a method that grows linearly, such as match",
            stacklevel=2,
        )


def require_positive(**options: object) -> None:
    for name, value in options.items():
        if (
            isinstance(value, bool)
            or not isinstance(value, Real)
            or not 0 < float(value) < math.inf
        ):
            raise RangeguardError(f"the option {name} must be a positive number, not {value!r}")


def require_count(least: int = 1, **options: object) -> None:
    for name, value in options.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise RangeguardError(
                f"the option {name} must be a whole number of at least {least}, not {value!r}"
            )

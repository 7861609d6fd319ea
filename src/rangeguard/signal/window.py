"""Graph rules on the range window, which is the last axis and is taken as circular."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from rangeguard.core.decisions import Tensor
from rangeguard.core.profiles import Array

# Scoring centres arrays too, and must not wait for the package that writes graphs.
if TYPE_CHECKING:
    from rangeguard.graph import Value

# From a number of cells k to the window whose cell i is the original's i + k.
Neighbours = Callable[[int], "Value"]
# Decibels in one unit of log amplitude.
DB = float(20 / np.log(10))
# Amplitudes 100 dB under the peak are not told apart from none.
FAINTEST = 1e-5


def wrapped(x: Value, reach: int) -> Value:
    """With so many cells from the other end added at each end."""
    parts: list[Tensor] = [x[..., -reach:], x, x[..., :reach]]
    padded: Value = np.concatenate(parts, axis=-1)  # type: ignore[assignment]
    return padded


def neighbours(x: Value, cells: int, reach: int) -> Neighbours:
    padded = wrapped(x, reach)
    return lambda k: padded[..., reach + k : reach + k + cells] if k else x


def relative(x: Value, axes: int | tuple[int, ...] = -1) -> Value:
    """Amplitudes over their peak, whose squares stay within float32 whatever the gain."""
    return x / x.max(axes, keepdims=True).maximum(1e-44)


def centre_cell(weights: Tensor, cells: int, harmonics: int = 1) -> Tensor:
    """(..., 1): where the weights peak once cut down to their first few harmonics.

    With one harmonic, that is their circular centre of gravity.
    """
    order = np.arange(1, harmonics + 1)
    phase = 2 * np.pi * np.arange(cells)[:, None] * order / cells
    basis: Array = np.hstack([np.cos(phase), np.sin(phase)])
    # A hair late, so that a symmetric target centred between two cells always rounds up.
    phase = phase - 2 * np.pi * 0.003 * order / cells
    tapered: Array = np.hstack([np.cos(phase), np.sin(phase)]) / np.tile(order, 2)
    return (weights @ basis @ tapered.T).argmax(-1, keepdims=True)


def lanczos(distance: Value, reach: int, axis: int = -1) -> Value:
    """Interpolation weights for samples at these distances, in cells; they sum to 1 on `axis`."""
    angle = abs(distance).clip(1e-4, float(reach)) * np.pi
    weights = angle.sin() * (angle / float(reach)).sin() / (angle * angle)
    return weights / weights.sum(axis, keepdims=True)


def means(groups: Array) -> Array:
    """The matrix that averages each group of cells."""
    members = groups[:, None] == np.unique(groups)
    return np.asarray(members / members.sum(axis=0))

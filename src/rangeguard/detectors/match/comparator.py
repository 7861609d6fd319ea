"""The comparator: a small network that says whether a profile is of its templates' type.

It was trained on random simulated worlds alone, by `rangeguard.pretraining`. It sees differences
within about 35 cells and pools them without regard to place, so it knows how profiles vary and
not what any type looks like.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.framing import FLOOR
from rangeguard.detectors.match.templates import KEPT, NEAREST, Candidates, excess_noise
from rangeguard.graph import Value, concatenate

Weights = Mapping[str, Array] | Mapping[str, Value]

WEIGHTS_FILE = "comparator.safetensors"
PLANES, CONTEXT, ATTENTION_HEADS = 16, 7, 2
# Of all the layers together.
STRIDE = 8
# Cells under this multiple of a profile's excess noise are not told apart.
NOISE_FLOOR = 1.5
# Brings the differences near the size of the levels.
GAP_SCALE = 3.0


@cache
def shipped_weights() -> Mapping[str, Array]:
    return safetensors.numpy.load(files(__package__).joinpath(WEIGHTS_FILE).read_bytes())


def inputs(found: Candidates) -> dict[str, Value]:
    """For each channel, the `levels` of a profile and its templates, none cleaner than it.

    Levels are log amplitudes without their mean; each type's come nearest first. `noise` has the
    level of the profile's noise, and of its excess over the library's. `is_alone` is 1 where no
    other type could be compared.
    """
    own = found.noise[:, :, :1]
    added = excess_noise(own, found.noise)
    floor = found.excess[:, :, None] * NOISE_FLOOR + FLOOR
    logs = (found.power + (added + floor) / (1.0 - added)).log()
    centres = logs.mean(keepdims=True)
    noise = concatenate([own[:, :, 0], found.excess])
    is_alone = 1.0 - found.is_usable[:, None, 1:2].astype(np.float32)
    levels = (logs - centres) * 0.5
    sizes = abs(levels[:, :, 1:] - levels[:, :, :1]).mean((1, 3)).reshape(-1, 2, KEPT)
    ranked = (sizes.top(KEPT, largest=False)[1] + np.array([[1], [1 + KEPT]])).reshape(0, -1)
    levels = levels.transpose(0, 2, 1, 3).per_row(concatenate([ranked[:, :1] * 0, ranked]))
    return {
        "levels": levels.transpose(0, 2, 1, 3),
        "noise": ((noise + FLOOR).log() - centres[:, :, 0]) * 0.5,
        "is_alone": is_alone + found.excess * 0.0,
    }


def compare(given: Mapping[str, Value], cells: int, weights: Weights) -> dict[str, Value]:
    """For each channel's two candidates: the log `odds` of being the type, and its `features`."""

    def filtered(name: str, maps: Value, stride: int = 1) -> Value:
        kernels, offsets = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return maps.correlate(kernels, offsets, strides=[1, stride], pads=[0, 1, 0, 1])

    def mixed(name: str, values: Value) -> Value:
        return values @ weights[f"{name}.weight"].transpose(1, 0) + weights[f"{name}.bias"]

    levels = given["levels"].reshape(-1, 1 + 2 * KEPT, cells)
    if cells < STRIDE:
        # A bare detector takes any width, so a window too short for the strides is repeated.
        levels, cells = levels[..., np.arange(STRIDE) % cells], STRIDE
    planes, distances = _planes(levels, given["noise"].reshape(-1, 2), cells)
    fine = filtered("fine", filtered("first", planes, 2).relu()).relu()
    maps = filtered("down", fine, 2).relu()
    coarse = filtered("coarse", (filtered("middle", maps) + maps).relu(), 2)[:, :, 0]
    values, attention = coarse[:, ATTENTION_HEADS:].relu(), coarse[:, :ATTENTION_HEADS].softmax()
    attended = (attention @ values.transpose(0, 2, 1)).reshape(0, -1)
    context = _context(distances, given["is_alone"].reshape(-1, 1, 1), cells)
    pooled = concatenate([attended, values.max(), fine.pooled().reshape(0, -1)])
    features = concatenate([_paired(pooled), context])

    single = mixed("single", features).relu()
    joint = mixed("joint", concatenate([single, single[:, [1, 0]]])).relu()
    return {"odds": mixed("verdict", joint)[..., 0], "features": features}


def _paired(rows: Value) -> Value:
    """From (2 n, width) to (n, 2, width), whatever the width."""
    return rows.transpose(1, 0).reshape(0, -1, 2).transpose(1, 2, 0)


def _planes(levels: Value, noise: Value, cells: int) -> tuple[Value, Value]:
    """(2 n, PLANES, 1, cells) for each candidate in turn; and the distances, (n, 2, KEPT).

    Each difference is given in level, which weighs weak scatterers, and in root amplitude, which
    weighs the strong ones.
    """
    roots = (levels * 0.5).exp()
    roots = roots * (2.0 / (levels * 2.0).exp().mean(keepdims=True).sqrt().sqrt())
    noisiness = ((noise[..., None] - levels[:, :1]) * 2.0).sigmoid()[:, None].broadcast(2, 1, 1)
    (in_level, sizes), (in_root, _) = (
        _differences(levels, cells, 0),
        _differences(roots, cells, 1.6),
    )
    planes = concatenate([*in_level, *in_root, noisiness], axis=2)
    return planes.reshape(-1, PLANES, 1, cells), (sizes.mean() * (1 / GAP_SCALE) + 1e-3).log()


def _differences(values: Value, cells: int, centre: float) -> tuple[list[Value], Value]:
    """The profile, how it differs from the templates and they from each other; each gap's size."""
    seen = values[:, None, :1]
    gaps = (seen - values[:, 1:].reshape(-1, 2, KEPT, cells)) * GAP_SCALE
    near, mean = gaps[:, :, :NEAREST].mean(2, keepdims=True), gaps.mean(2, keepdims=True)
    sizes, spread = abs(gaps), abs(gaps - mean).mean(2, keepdims=True)
    own = (seen - float(centre)).broadcast(2, 1, 1)
    least = sizes.min(2, keepdims=True)
    return [own, gaps[:, :, :1], near, mean, least, spread, near[:, [1, 0]]], sizes


def _context(distances: Value, is_alone: Value, cells: int) -> Value:
    """(n, 2, CONTEXT): how far each candidate and its rival are, and the window's length."""
    own = distances + 1.5
    near, rivals = own[..., :NEAREST].mean(keepdims=True), own[:, 1:].mean(keepdims=True)
    shared = concatenate([rivals, is_alone, is_alone * 0.0 + float(np.log(cells / 128))])
    parts = [own.min(keepdims=True), near, own.mean(keepdims=True), (near - rivals) * GAP_SCALE]
    return concatenate([*parts, shared.broadcast(2, 1)]).clip(-5.0, 5.0)

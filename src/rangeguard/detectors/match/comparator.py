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
from rangeguard.detectors.match.templates import KEPT, NEAREST, Candidates
from rangeguard.graph import Value, concatenate, stack

WEIGHTS_FILE = "comparator.safetensors"
PLANES, CONTEXT = 16, 7
ATTENTION_HEADS = 2
# Of all the layers together.
STRIDE = 8
# Brings the differences near the size of the levels.
GAP_SCALE = 3.0


@cache
def shipped_weights() -> Mapping[str, Array]:
    return safetensors.numpy.load(files(__package__).joinpath(WEIGHTS_FILE).read_bytes())


def planes(levels: Value, noise: Value, cells: int) -> Value:
    """What the network sees: (2 n, PLANES, 1, cells), for each of the two candidates in turn.

    `levels` (n, 1 + 2 KEPT, cells) holds a profile and then its templates. Each difference is given
    in level, which weighs weak scatterers, and in root amplitude, which weighs the strong ones.
    """
    roots = (levels * 0.5).exp()
    amplitudes = roots * roots
    roots = roots / (amplitudes.reduce("SumSquare", keep=True) * (1 / (16 * cells))).sqrt().sqrt()
    noisiness = ((noise[..., None] - levels[:, :1]) * 2.0).sigmoid()[:, None].broadcast(2, 1, 1)
    parts = [*_differences(levels, cells, 0.0), *_differences(roots, cells, 1.6), noisiness]
    return concatenate(parts, axis=2).reshape(-1, PLANES, 1, cells)


def _differences(values: Value, cells: int, centre: float) -> list[Value]:
    seen = values[:, None, :1]
    gaps = (seen - values[:, 1:].reshape(-1, 2, KEPT, cells)) * GAP_SCALE
    near, mean = gaps[:, :, :NEAREST].mean(2, keepdims=True), gaps.mean(2, keepdims=True)
    least, spread = abs(gaps).min(2, keepdims=True), abs(gaps - mean).mean(2, keepdims=True)
    return [
        (seen - centre).broadcast(2, 1, 1),
        gaps[:, :, :1],
        near,
        mean,
        least,
        spread,
        near[:, [1, 0]],
    ]


def inputs(candidates: Candidates, channels: int, cells: int) -> dict[str, Value]:
    """The `levels`, `noise` and `context` of each channel of each profile, (n, channels, ...)."""
    templates = candidates.templates.reshape(-1, 2 * KEPT, channels, cells).transpose(0, 2, 1, 3)
    own = candidates.distances + 1.5
    rivals = candidates.rivals[:, None, None] + 1.5
    is_alone = candidates.is_alone.astype(np.float32)[:, None, None]
    size = float(np.log(cells / 128))
    shared = concatenate([rivals, is_alone, is_alone.clip(size, size)])
    ranks = stack([own[..., 0], own[..., :NEAREST].mean(), own.mean()])
    lead = (own[..., :NEAREST].mean(keepdims=True) - rivals) * GAP_SCALE
    context = concatenate([ranks, lead, shared.broadcast(2, 1)]).clip(-5.0, 5.0)
    return {
        "levels": concatenate([candidates.seen[:, :, None], templates], axis=2),
        "noise": candidates.noise,
        "context": context[:, None].broadcast(channels, 1, 1),
    }


def compare(
    candidates: Candidates, channels: int, cells: int, weights: Mapping[str, Array]
) -> tuple[Value, Value]:
    """The log odds, (n, 2), that each candidate is the type, and the likelier's features."""

    def filtered(name: str, maps: Value, stride: int = 1) -> Value:
        kernels, offsets = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return maps.correlate(kernels, offsets, strides=[1, stride], pads=[0, 1, 0, 1])

    def mixed(name: str, values: Value) -> Value:
        return values.affine(weights[f"{name}.weight"].T, weights[f"{name}.bias"])

    given = inputs(candidates, channels, cells)
    levels = given["levels"].reshape(-1, 1 + 2 * KEPT, cells)
    if cells < STRIDE:
        # A bare detector takes any width, so a window too short for the strides is repeated.
        levels, cells = levels[..., np.arange(STRIDE) % cells], STRIDE
    maps = filtered("first", planes(levels, given["noise"].reshape(-1, 2), cells), 2).relu()
    fine = filtered("fine", maps).relu()
    maps = filtered("down", fine, 2).relu()
    maps = (filtered("middle", maps) + maps).relu()
    coarse = filtered("coarse", maps, 2)[:, :, 0]
    values, attention = coarse[:, ATTENTION_HEADS:].relu(), coarse[:, :ATTENTION_HEADS].softmax()
    attended = attention @ values.transpose(0, 2, 1)
    pooled = [attended[:, head] for head in range(ATTENTION_HEADS)]
    pooled += [values.max(), fine.mean((2, 3)), given["context"].reshape(-1, CONTEXT)]
    features = concatenate(pooled)
    single = mixed("single", features).relu()

    hidden, width = weights["single.weight"].shape
    other = single.reshape(-1, 2, hidden)[:, [1, 0]].reshape(-1, hidden)
    joint = mixed("joint", concatenate([single, other])).relu()
    odds = mixed("verdict", joint).reshape(-1, channels, 2).mean(axis=1)
    features = features.reshape(-1, channels, 2, width).mean(axis=1)
    return odds, (odds.softmax()[:, None] @ features)[:, 0]

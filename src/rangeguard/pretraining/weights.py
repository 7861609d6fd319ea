"""The comparator's weights before training: random ones, or the best part of an earlier network."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.comparator import ATTENTION_HEADS, CONTEXT, PLANES


class Widths(NamedTuple):
    """How many units each layer has. `middle` is added to `down`, and so has as many."""

    first: int = 32
    fine: int = 32
    down: int = 32
    coarse: int = 12
    single: int = 64
    joint: int = 32


def random_weights(widths: Widths, rng: np.random.Generator) -> dict[str, Array]:
    """Uniform within one over the root of a unit's inputs, as in PyTorch's layers."""
    first, fine, down, coarse, single, joint = widths
    shapes = {
        "first": (first, PLANES, 1, 4),
        "fine": (fine, first, 1, 3),
        "down": (down, fine, 1, 4),
        "middle": (down, down, 1, 3),
        "coarse": (coarse, down, 1, 4),
        "single": (single, (ATTENTION_HEADS + 1) * (coarse - ATTENTION_HEADS) + fine + CONTEXT),
        "joint": (joint, 2 * single),
        "verdict": (1, joint),
    }
    return {
        f"{name}.{part}": (rng.uniform(-1, 1, size) / np.sqrt(np.prod(shape[1:]))).astype("f4")
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[:1]))
    }


def narrowed(weights: Mapping[str, Array], widths: Widths) -> dict[str, Array]:
    """With the units whose own weights are largest. Weight decay has emptied the idle ones."""
    kept, counts = {"verdict": np.arange(1)}, {}
    for name, width in widths._asdict().items():
        units = weights[f"{name}.weight"]
        sizes, counts[name] = np.linalg.norm(units.reshape(len(units), -1), axis=1), len(units)
        sizes[: ATTENTION_HEADS * (name == "coarse")] = np.inf
        kept[name] = np.sort(np.argsort(-sizes)[:width])
    kept["middle"] = kept["down"]

    values = kept["coarse"][ATTENTION_HEADS:] - ATTENTION_HEADS
    starts = np.arange(ATTENTION_HEADS + 2) * (counts["coarse"] - ATTENTION_HEADS)
    others = np.r_[kept["fine"], counts["fine"] + np.arange(CONTEXT)]
    sources = {
        "first": np.arange(PLANES),
        "fine": kept["first"],
        "down": kept["fine"],
        "middle": kept["down"],
        "coarse": kept["down"],
        "single": np.r_[(starts[:-1, None] + values).ravel(), starts[-1] + others],
        "joint": np.r_[kept["single"], counts["single"] + kept["single"]],
        "verdict": kept["joint"],
    }
    return {
        f"{name}.weight": weights[f"{name}.weight"][kept[name]].take(columns, axis=1)
        for name, columns in sources.items()
    } | {f"{name}.bias": weights[f"{name}.bias"][kept[name]] for name in sources}

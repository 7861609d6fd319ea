"""The comparator's weights before training."""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.comparator import ATTENTION_HEADS, CONTEXT, HIDDEN, PLANES


def first_weights(narrow: int, wide: int, rng: np.random.Generator) -> dict[str, Array]:
    """Uniform within one over the root of a unit's inputs, as in PyTorch's layers."""
    pooled = (ATTENTION_HEADS + 1) * (wide - ATTENTION_HEADS) + narrow + CONTEXT
    shapes = {
        "first": (narrow, PLANES, 1, 4),
        "fine": (narrow, narrow, 1, 3),
        "down": (wide, narrow, 1, 4),
        "middle": (wide, wide, 1, 3),
        "coarse": (wide, wide, 1, 4),
        "single": (HIDDEN, pooled),
        "joint": (HIDDEN // 2, 2 * HIDDEN),
        "verdict": (1, HIDDEN // 2),
    }
    return {
        f"{name}.{part}": (rng.uniform(-1, 1, size) / np.sqrt(np.prod(shape[1:]))).astype("f4")
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[:1]))
    }

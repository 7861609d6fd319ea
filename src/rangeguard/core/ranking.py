"""How well one set of scores lies above another."""

import numpy as np

from rangeguard.core.profiles import Array


def auc(strangers: Array, known: Array) -> float:
    """The chance that a stranger scores above a known target; ties count half."""
    return float(share_above(strangers, known).mean())


def share_above(scores: Array, references: Array) -> Array:
    """For each reference, the share of the scores above it; ties count half."""
    ranked = np.sort(scores)
    below = (ranked.searchsorted(references, "left") + ranked.searchsorted(references, "right")) / 2
    return np.asarray(1 - below / len(ranked))

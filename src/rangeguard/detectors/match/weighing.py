"""Weighs the views by how well they tell the library's own types apart, and levels out noise."""

from collections.abc import Mapping

import numpy as np

from rangeguard.core.profiles import Array

# Only what a view's d' has over this share of the best one's counts. From 0 to 0.5 did equally
# well on withheld types, and more leaves fewer views to compute.
OUTDONE = 0.3
# A view with less of the weight than this is not worth its time.
LEAST_SHARE = 0.05
# Without a second type, the comparator's median log odds on held-out profiles set the shares. The
# first of each pair suited simulated ship classes, and the second single vehicles and aircraft.
FAMILIARITY = (0.2, 1.0)
LONE_SHARES = {"comparator": (0.35, 0.5), "detail": (0.0, 0.5), "outline": (0.65, 0.0)}


def by_separation(scores: Mapping[str, Array], is_stranger: Array) -> dict[str, float]:
    """Shares from each view's deflection d' between strangers and known targets.

    A regression could also use how the views correlate, but fits the few types that it sees.
    """
    deflections = {
        name: float(novelty[is_stranger].mean() - novelty[~is_stranger].mean())
        / spread(novelty, is_stranger)
        for name, novelty in scores.items()
    }
    least = OUTDONE * max(0, *deflections.values())
    return {name: max(each - least, 1e-3) ** 2 for name, each in deflections.items()}


def spread(novelty: Array, is_stranger: Array) -> float:
    """The standard deviation within known targets and within strangers."""
    groups = (novelty[rows] for rows in (is_stranger, ~is_stranger) if rows.any())
    return float(np.sqrt(np.mean([group.var() for group in groups]))) + 1e-6


def by_familiarity(comparator_novelty: Array) -> dict[str, float]:
    """Shares for a library of one type: details count as far as its profiles repeat each other."""
    odds = -np.median(comparator_novelty)
    return {name: float(np.interp(odds, FAMILIARITY, ends)) for name, ends in LONE_SHARES.items()}


def normalised(shares: Mapping[str, float]) -> dict[str, float]:
    """The shares that are worth having, with a sum of 1."""
    kept = {k: share for k, share in shares.items() if share >= LEAST_SHARE * sum(shares.values())}
    return {name: share / sum(kept.values()) for name, share in kept.items()}

"""Fits `match` to one library: how far to trust each piece of evidence, as a weighted sum.

The evidence is a row of numbers: the novelty by the comparator and by the outline, and then
features. It comes from episodes of known targets and strangers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array

# Two columns of the evidence are novelties in themselves.
COMPARATOR, OUTLINE, NOVELTIES = 0, 1, 2
# The regression sees the comparator's odds too, so they would otherwise count twice. On the
# development libraries, any share from 0.15 to 0.5 does about as well.
COMPARATOR_SHARE = 0.4
# Folds and types are left out of a regression in this many groups.
GROUPS = 5
# Against features of unit variance. Less fits the library's own types, and not the next stranger.
# Few types call for more: one class of simulated ships gains 3 points from a ridge of 1.
LEAST_RIDGE = 0.1
# Added to each count of episodes, so that a rare case gets no great weight.
PRIOR_EPISODES = 10
# With a smaller share than this, the outline is not worth its time.
LEAST_SHARE = 0.06


@dataclass(frozen=True)
class Judge:
    """novelty = evidence . weights + offset, in the units of the comparator's log odds"""

    weights: Array
    """(1 + GROUPS, evidence + 1): from all episodes, then without each group of folds. The last
    column is the offset."""
    outline_share: float

    @classmethod
    def fit(
        cls, evidence: Array, is_stranger: Array, folds: Array, types: Array, closest: Array
    ) -> Self:
        """Blend the two novelties and a ridge regression on the features.

        Each counts by how well it parts strangers from known targets. One regression over all
        three could also use how they correlate, but fits the few types that it sees.
        """
        mean = evidence.mean(axis=0)
        novelties, features = np.hsplit(evidence - mean, [NOVELTIES])
        # A regression is tried on types that it has not met, as it has not met a stranger's.
        kinds = (types if np.ptp(types) else folds) % GROUPS
        left_out = [each == group for each in (folds % GROUPS, kinds) for group in range(GROUPS)]
        ridge = max(LEAST_RIDGE, len(np.unique(types)) ** -2.0)
        heads = _ridges(features, is_stranger, _balanced(closest, is_stranger), ridge, left_out)
        adapted = np.einsum("ij,ij->i", features, heads[1 + GROUPS + kinds])
        scores = np.column_stack([novelties, adapted])

        known, strangers = scores[~is_stranger], scores[is_stranger]
        spreads = np.sqrt((known.var(axis=0) + strangers.var(axis=0)) / 2) + 1e-6
        deflections = (strangers.mean(axis=0) - known.mean(axis=0)) / spreads
        shares = np.maximum(deflections, 1e-3 * (np.arange(NOVELTIES + 1) == COMPARATOR)) ** 2
        shares[COMPARATOR] *= COMPARATOR_SHARE
        shares[OUTLINE] *= shares[OUTLINE] >= LEAST_SHARE * shares.sum()
        shares /= shares.sum()
        scales = shares / spreads * spreads[COMPARATOR]
        weights = np.hstack(
            [np.tile(scales[:-1], (1 + GROUPS, 1)), heads[: 1 + GROUPS] * scales[-1]]
        )
        offsets = mean[COMPARATOR] - weights @ mean
        return cls(np.column_stack([weights, offsets]), float(shares[OUTLINE]))

    def without(self, folds: Array) -> Array:
        """For each row, the weights that were fitted without its fold."""
        return np.asarray(self.weights[1 + folds % GROUPS])

    def rescaled(self, own: Array, other: Array) -> Self:
        """So that the median and the upper tail of its `own` novelties fall on the `other` ones."""
        (middle, tail), (new_middle, new_tail) = (np.quantile(x, [0.5, 0.95]) for x in (own, other))
        scale = (new_tail - new_middle + 1e-6) / (tail - middle + 1e-6)
        weights = self.weights * scale
        weights[:, -1] += new_middle - middle * scale
        return replace(self, weights=weights)


def _balanced(closest: Array, is_stranger: Array) -> Array:
    """Weights under which each type is as often closest to a stranger as to a known target.

    Which types attract the library's own strangers says little about the next one.
    """
    cases = 2 * closest + is_stranger
    counts = np.bincount(cases, minlength=2 * closest.max() + 2) + PRIOR_EPISODES
    return np.asarray(np.sqrt(counts[cases ^ 1] / counts[cases]))


def _ridges(
    features: Array, is_stranger: Array, weights: Array, ridge: float, left_out: list[Array]
) -> Array:
    """(1 + len(left_out), features): regressions on all rows, and then without each set of them."""
    spread = features.std(axis=0)
    scale = 1 / (spread + 0.05 * spread.mean() + 1e-6)
    values = np.column_stack([features * scale, is_stranger])
    values -= np.average(values, axis=0, weights=weights)
    values = (values * np.sqrt(weights / weights.mean())[:, None]).astype(np.float32)
    whole = values.T @ values

    def without(rows: Array) -> Array:
        moments = (whole - values[rows].T @ values[rows]) / max(1, len(values) - rows.sum())
        ridged = moments[:-1, :-1] + ridge * np.eye(len(scale))
        return np.asarray(np.linalg.solve(ridged, moments[:-1, -1]))

    return np.array([without(rows) * scale for rows in (np.zeros(len(values), bool), *left_out)])

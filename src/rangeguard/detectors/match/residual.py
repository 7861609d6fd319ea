"""The residual view: does the profile differ from its templates as known targets do?"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.templates import principal_directions
from rangeguard.detectors.match.view import Evidence
from rangeguard.graph import Value, compute, stack

DIRECTIONS = 32
# Chosen on withheld types of the vehicles and the sequences.
RIVAL_WEIGHT = 0.7


class Residual:
    """novelty = log m - 0.7 log m', of the nearer and the further candidate

    m is the Mahalanobis length of the profile's difference from the candidate's mean template,
    under the covariance of held-out known targets. So scatterers that flicker count for little.
    """

    def __init__(self, gaps: Array, folds: Array) -> None:
        """`gaps` (n, values) are those of known targets from their own type."""
        self.usual = _usual(gaps)
        # A held-out profile is judged by the folds of the other parity.
        self.held_out = [_usual(gaps[folds % 2 != parity]) for parity in (0, 1)]

    def on_other_folds(self, gaps: Array, folds: Array) -> Array:
        return compute(self._novelty, gaps, fold=folds)

    def judge(self, evidence: Evidence) -> dict[str, Value]:
        return {
            "novelty": self._novelty(gaps_of(evidence, len(self.usual)), evidence.left_out.fold)
        }

    def _novelty(self, gaps: Value, fold: Value | None) -> Value:
        if fold is None:
            usual = (gaps @ self.usual).reduce("SumSquare")
        else:
            by_parity = stack([(gaps @ each).reduce("SumSquare") for each in self.held_out], axis=1)
            usual = by_parity.per_row(abs(fold) % 2)
        lengths = (gaps.reduce("SumSquare") - usual).maximum(1e-4).log()
        return lengths.min() - lengths.max() * RIVAL_WEIGHT


def gaps_of(evidence: Evidence, values: int) -> Value:
    """(n, 2, values): each candidate's mean template less the profile, over all the channels."""
    found = evidence.candidates
    return (found.templates.mean(axis=2) - found.seen[:, None]).reshape(-1, 2, values)


def _usual(gaps: Array) -> Array:
    """U, so that |g|² - |g U|² is g's squared length under the covariance plus its mean."""
    if not gaps.any():
        return np.zeros((gaps.shape[1], 1))
    directions = principal_directions(gaps, DIRECTIONS)
    variances = np.mean((gaps @ directions) ** 2, axis=0)
    return np.asarray(directions * np.sqrt(variances / (variances + np.mean(gaps**2))))

"""Tells a window that holds a target from one of noise or clutter.

No fixed threshold can: a spiky sea stands further above its own floor than a vehicle does above
grass. So logistic regressions, fitted to each library and one for each kind of empty window, weigh
how the energy gathers in one place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate
from rangeguard.signal.clutter import CLUTTER

# The share of the library that may be taken for each kind of empty window.
LIBRARY_SHARE = 0.0015
# Single pulses that fill their window look like clutter, to the methods as well. Where over the
# first share of it would pass, the second share of the library is given up to each kind.
LEAKING, STRICT_SHARE = 0.03, 0.015
# Up to this share of it may truly be empty, if their typical log odds are under the next.
MOST_EMPTY, CLEARLY_EMPTY = 0.3, -3.0


@dataclass(frozen=True)
class Presence:
    centre: Array
    weights: Array
    offsets: Array

    @classmethod
    def fit(
        cls, copies: Sequence[Array], others: Array, empty: Sequence[Array], trusted: bool
    ) -> Self:
        """Learn from the features of windows. A row of NaN stands for no window.

        `copies` are the library's rows as they are, then weakened in some ways, and last damaged.
        `others` are targets unlike the library. `empty` has each kind of window without one.
        A library that is not `trusted` is itself being judged, so none of it is given up.
        """
        # Kinds beyond the first four are special cases, and would pull it from a usual floor.
        centre = np.median(np.concatenate(empty[:4]), axis=0)

        def bent(features: Array) -> Array:
            return np.hstack([features - centre, abs(features - centre)])

        def learnt_from(rows: Array) -> tuple[Array, Array]:
            targets = bent(np.concatenate([others, *(each[rows] for each in copies[:-1])]))
            weights = np.column_stack([_logistic(bent(kind), targets) for kind in empty])
            return weights, bent(copies[0]) @ weights[:-1] + weights[-1]

        whole, log_odds = learnt_from(np.arange(len(copies[0])))
        is_doubtful = log_odds.min(axis=1) < 0
        # A few empty windows in the library must not teach that noise is a target.
        if len(empty) * LIBRARY_SHARE < is_doubtful.mean() < MOST_EMPTY:
            without, judged = learnt_from(~is_doubtful)
            if np.median(judged[is_doubtful].min(axis=1)) < CLEARLY_EMPTY:
                whole, log_odds = without, judged[~is_doubtful]
        limits = np.minimum(np.quantile(log_odds, LIBRARY_SHARE, axis=0), 0)
        passes = (bent(empty[CLUTTER]) @ whole[:-1] + whole[-1] >= limits).all(axis=1)
        if trusted and passes.mean() > LEAKING:
            limits = np.quantile(log_odds, STRICT_SHARE, axis=0)
        whole[-1] -= limits
        damaged = _logistic(bent(np.concatenate(empty)[:: len(empty)]), bent(copies[-1]))
        every = np.column_stack([whole, damaged])
        return cls(centre, every[:-1], every[-1])

    def rule(self, features: Value) -> tuple[Value, Value]:
        """Whether each window holds a target: if it is whole, and if it is damaged."""
        centred = features - self.centre
        log_odds = concatenate([centred, abs(centred)]).affine(self.weights, self.offsets)
        return log_odds[:, :-1].min() >= 0.0, log_odds[:, -1] >= 0.0


def _logistic(empty: Array, targets: Array) -> Array:
    """The slopes and then the offset of the log odds on a target."""
    # Imported here, so that scoring never waits for scikit-learn.
    from sklearn.linear_model import LogisticRegression

    features = np.concatenate([empty, targets[np.isfinite(targets[:, 0])]], dtype=float)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    model = LogisticRegression(
        alpha=1 / 3, class_weight="balanced", solver="newton-cholesky", tol=1e-3
    )
    model.fit((features - mean) / spread, np.arange(len(features)) >= len(empty))
    slopes = model.coef_[0] / spread
    return np.append(slopes, model.intercept_[0] - mean @ slopes)

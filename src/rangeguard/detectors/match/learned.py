"""The two views that rest on the comparator: as it was trained, and adapted to the library."""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.view import Evidence
from rangeguard.graph import Value, where

# Folds and types are left out of a head in this many groups.
GROUPS = 5
# Against features of unit variance. Less fits the library's own types, and not the next stranger.
RIDGE = 0.15


class Comparator:
    """novelty = minus the log odds that either candidate is the type"""

    def judge(self, evidence: Evidence) -> dict[str, Value]:
        odds = evidence.odds
        likelier = evidence.candidates.types.take_along(odds.argmax(keepdims=True))[:, 0]
        return {"novelty": odds.log_softmax().max() - odds.max(), "type": likelier}


class Adapted:
    """A ridge regression from the comparator's features to whether a profile played a stranger.

    A profile that is scored without its fold or type gets a head fitted without them.
    """

    def __init__(self, features: Array, is_stranger: Array, folds: Array, types: Array) -> None:
        self.mean, spread = features.mean(axis=0), features.std(axis=0)
        scale = 1 / (spread + 0.05 * spread.mean() + 1e-6)
        values = np.column_stack([(features - self.mean) * scale, is_stranger - 0.5]).astype("f4")
        whole = values.T @ values

        def head_without(rows: Array) -> Array:
            moments = (whole - values[rows].T @ values[rows]) / max(1, len(values) - rows.sum())
            ridged = moments[:-1, :-1] + RIDGE * np.eye(len(scale))
            return np.asarray(np.linalg.solve(ridged, moments[:-1, -1]) * scale)

        groups = [tags % GROUPS == group for tags in (folds, types) for group in range(GROUPS)]
        self.heads = np.column_stack([*map(head_without, [np.zeros(len(values), bool), *groups])])

    def on_other_types(self, features: Array, types: Array) -> Array:
        """The novelty by heads that never met these rows' types, as none has met a stranger's."""
        heads = self.heads.T[1 + GROUPS + types % GROUPS]
        return np.asarray(np.einsum("ij,ij->i", features - self.mean, heads))

    def judge(self, evidence: Evidence) -> dict[str, Value]:
        features, left_out = evidence.features - self.mean, evidence.left_out
        if left_out.fold is None or left_out.type_number is None:
            return {"novelty": (features @ self.heads[:, :1])[:, 0]}
        by_fold, by_type = (
            abs(tags) % GROUPS + 1 for tags in (left_out.fold, left_out.type_number)
        )
        head = where(left_out.type_number >= 0, by_type + GROUPS, by_fold)
        return {"novelty": (features @ self.heads).take_along(head[:, None])[:, 0]}

"""Picks the tracks whose labels would settle the most doubt."""

import numpy as np
from scipy import sparse

from rangeguard.core.profiles import Array
from rangeguard.field.beliefs import Beliefs, Evidence

# A friend that is unlike the library looks like a sure stranger, and only an answer can tell. So
# this much doubt stays with those; on random worlds, none at all missed whole types.
DOUBT_OF_STRANGERS, LEAST_DOUBT = 0.3, 0.02


def most_telling(evidence: Evidence, beliefs: Beliefs, may_ask: Array, count: int) -> Array:
    """Track numbers, best first. Each is picked as if the earlier ones had been answered."""
    settles = evidence.kinship.copy()
    settles.data /= 1 + settles.data
    settles = sparse.csr_array(settles + sparse.eye_array(len(may_ask)))
    chances, picked, may_ask = beliefs.chances, [], may_ask.copy()
    doubt = 1 - chances.max(axis=1) + DOUBT_OF_STRANGERS * chances[:, -1] + LEAST_DOUBT

    def answer(track: int) -> None:
        row = slice(*settles.indptr[track : track + 2])
        doubt[settles.indices[row]] *= 1 - settles.data[row]

    for track in np.flatnonzero(beliefs.trust).tolist():
        answer(track)
    for _ in range(min(count, int(may_ask.sum()))):
        picked.append(int(np.where(may_ask, settles @ doubt, -1).argmax()))
        may_ask[picked[-1]] = False
        answer(picked[-1])
    return np.array(picked, dtype=np.int64)

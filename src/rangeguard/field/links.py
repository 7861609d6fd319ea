"""Links the tracks of one site by how alike they look.

Tracks of one type resemble each other at a shared aspect, whatever sets the site apart from the
library. So what is known of one track says something of those that it is linked to.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, sparse

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type

# The constants were chosen on random worlds, and on vehicles and airliners, by how often links
# join tracks of one type.
# A look is the mean of this many successive profiles, which calms their speckle.
LOOK_PROFILES, LOOK_STRIDE = 4, 2
MOST_LOOKS, FEWEST_LOOKS_PER_TRACK = 5000, 5
REACH_CELLS = 3
# A look is linked to its nearest few, by how far they stand out from its nearest several.
LINKED, SURROUNDING = 3, 10
SHARPNESS, MOST_LEAD = 8.0, 0.3
ONE_SIDED = 0.1
# A larger day is dealt into hands of this many tracks, so that time grows linearly.
HAND = 1500
CHUNK_LOOKS = 1000
NEGLIGIBLE = 0.003


@dataclass(frozen=True, eq=False)
class Links:
    hands: list[tuple[Array, sparse.csr_array]]
    """Some of the tracks, and the weight of the link between each two. A typical sum is 1."""

    @classmethod
    def of(cls, seen: Array, tracks: Array) -> Self:
        """From profiles as the method sees them, in order, and their tracks, numbered from 0."""
        seen, rows = seen.reshape(len(seen), -1, seen.shape[-1]), rows_by_type(tracks)
        count = -(-len(rows) // HAND)
        hands = (np.arange(first, len(rows), count) for first in range(count))
        return cls([(hand, _weights(*_looks(seen, [rows[n] for n in hand]))) for hand in hands])

    def smoother(self, pull: float) -> sparse.csr_array:
        """Row i averages over the tracks near i. `pull` weighs its links against itself."""
        return self._joined([_smoother(weights, pull) for _, weights in self.hands])

    def kinship(self, pull: float) -> sparse.csr_array:
        """From 0 to 1 for each two different tracks: how much their neighbourhoods overlap."""

        def within(weights: sparse.csr_array) -> Array:
            near = _smoother(weights, pull)
            near /= np.linalg.norm(near, axis=1, keepdims=True)
            return np.asarray((near @ near.T) ** 2 * (1 - np.eye(len(near))))

        return self._joined([within(weights) for _, weights in self.hands])

    def _joined(self, blocks: list[Array]) -> sparse.csr_array:
        kept = [sparse.csr_array(block * (block > NEGLIGIBLE)) for block in blocks]
        places = np.argsort(np.concatenate([hand for hand, _ in self.hands]))
        return sparse.csr_array(sparse.block_diag(kept, format="csr"))[places][:, places]


def _smoother(weights: sparse.csr_array, pull: float) -> Array:
    dense = weights.toarray() * pull
    near = np.linalg.inv(np.diag(1 + dense.sum(axis=1)) - dense)
    near *= near > NEGLIGIBLE
    return np.asarray(near / near.sum(axis=1, keepdims=True))


def _looks(seen: Array, tracks: list[Array]) -> tuple[Array, Array]:
    """(looks, channels, cells), each of length 1 and mean 0, and the track of each."""
    most, members = max(FEWEST_LOOKS_PER_TRACK, MOST_LOOKS // len(tracks)), []
    for rows in tracks:
        spare = max(len(rows) - LOOK_PROFILES, 0)
        starts = np.linspace(0, spare, min(round(spare / LOOK_STRIDE) + 1, most)).round()
        members.append(rows[(starts.astype(int)[:, None] + np.arange(LOOK_PROFILES)) % len(rows)])
    owners = np.repeat(np.arange(len(tracks)), [len(each) for each in members])

    cells = seen.shape[-1]
    lags = np.arange(-2 * REACH_CELLS, 2 * REACH_CELLS + 0.5, 0.5)
    turns = np.exp(-2j * np.pi / cells * np.outer(lags, np.arange(cells // 2 + 1))).astype("c8")
    first, *others = np.concatenate(members).T
    total = fft.rfft(seen[first])
    for rows in others:
        spectra = fft.rfft(seen[rows])
        best = ((spectra * total.conj()).sum(axis=1) @ turns.T).real.argmax(axis=1)
        total += spectra * turns[best, None]
    total[..., 0] = 0
    looks = fft.irfft(total, cells)
    return looks / (np.linalg.norm(looks, axis=(1, 2), keepdims=True) + 1e-12), owners


def _weights(looks: Array, owners: Array) -> sparse.csr_array:
    count = int(owners.max()) + 1
    surrounding = min(SURROUNDING, len(looks) - int(np.bincount(owners).max()))
    if surrounding < 1:
        return sparse.csr_array((count, count))
    nearest, distances = _nearest(looks, owners, surrounding)
    # At some aspects all targets look alike, and there a short distance means little.
    usual = distances.mean(axis=1)
    nearest, distances = nearest[:, :LINKED], distances[:, :LINKED]
    leads = (usual[:, None] + usual[nearest]) / 2 - distances
    shares = np.exp(SHARPNESS * leads.clip(max=MOST_LEAD)) / np.bincount(owners)[owners, None]
    ends = np.repeat(owners, nearest.shape[1]), owners[nearest].ravel()
    chosen = sparse.csr_array((shares.ravel(), ends), shape=(count, count))
    weights = (chosen * chosen.T).sqrt() + ONE_SIDED * (chosen + chosen.T)
    return sparse.csr_array(weights / np.median(weights.sum(axis=1)))


def _nearest(looks: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """For each look, the nearest ones of other tracks and their log distances, nearest first."""
    flat, nearest, distances = looks.reshape(len(looks), -1), [], []
    for rows in np.array_split(np.arange(len(looks)), -(-len(looks) // CHUNK_LOOKS)):
        cosines = np.full((len(rows), len(looks)), -1, np.float32)
        for shift in range(-REACH_CELLS, REACH_CELLS + 1):
            shifted = np.roll(looks[rows], shift, axis=-1).reshape(len(rows), -1)
            np.maximum(cosines, shifted @ flat.T, out=cosines)
        cosines[owners[rows, None] == owners] = -2
        best = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosines, best, 1)), 1)
        nearest.append(best)
        distances.append(np.log(np.maximum(1 - np.take_along_axis(cosines, best, 1), 1e-6)))
    return np.concatenate(nearest), np.concatenate(distances)

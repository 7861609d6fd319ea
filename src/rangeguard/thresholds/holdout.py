"""Groups near-copies of a profile into blocks, so that they are held out together.

Neighbouring pulses and aspects look almost the same. A threshold set on randomly held-out rows
therefore rejects many times more known targets than asked.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rangeguard.core.profiles import Array, Profiles

FOLDS = 5
# A track is a recording of its own, as a field track will be, so few are held out with it.
TRACK_FOLDS = 8 * FOLDS
SECTOR_DEG = 6.0
MIN_BLOCKS = 3
# Without tracks or aspects, each type is cut into at most this many runs.
RUNS_PER_TYPE = 45
SHORTEST_RUN = 5


@dataclass(frozen=True)
class HoldOut:
    blocks: Array
    """For each row, the number of its block."""
    folds: Array
    """For each row, its fold; a block lies in one fold, and each fold samples every type."""
    order: Array
    """The rows block by block, each block in the order in which a track would meet them."""
    kind: str
    passes: Array
    """For each row, the number of its track, sector or run. An individual's block has many."""

    @property
    def fifth(self) -> Array:
        """The rows that a method sets aside if it cannot hold out every fold in turn."""
        return np.asarray(self.folds % FOLDS == 0)

    def __getitem__(self, rows: Array) -> "HoldOut":
        order = np.argsort(np.argsort(self.order)[rows])
        return HoldOut(self.blocks[rows], self.folds[rows], order, self.kind, self.passes[rows])

    def followed_by(self, other: "HoldOut") -> "HoldOut":
        return HoldOut(
            np.concatenate([self.blocks, other.blocks + self.blocks.max() + 1]),
            np.concatenate([self.folds, other.folds]),
            np.concatenate([self.order, other.order + len(self.order)]),
            ", ".join(sorted({*self.kind.split(", "), *other.kind.split(", ")})),
            np.concatenate([self.passes, other.passes + self.passes.max() + 1]),
        )


def hold_out(known: Profiles, seed: int = 0) -> HoldOut:
    """Block each type by its tracks, else its aspect sectors, else contiguous runs of rows.

    Where the order of the rows does not keep near-copies together, clusters replace the runs.
    """
    turn = np.random.default_rng(seed).integers(FOLDS)
    blocks, folds = np.zeros((2, len(known)), dtype=np.int64)
    position = np.arange(len(known), dtype=float)
    types, kinds, first_block = type_numbers(known), set(), 0
    for number in range(types.max() + 1):
        rows = np.flatnonzero(types == number)
        kind, groups = _group(known[rows])
        kinds.add(kind)
        groups = np.unique(groups, return_inverse=True)[1]
        blocks[rows] = first_block + groups
        first_block += groups.max() + 1
        if kind == "aspect sectors" and known.aspect_deg is not None:
            position[rows] = known.aspect_deg[rows] % 360
        # Folds take turns, so that neighbouring blocks are never held out together, and in step
        # across types, since a view that the library lacks is usually lacking for all of them.
        count = TRACK_FOLDS if kind == "tracks" else FOLDS
        folds[rows] = (groups - turn % (groups.max() + 1)) % count
    return HoldOut(blocks, folds, np.lexsort((position, blocks)), ", ".join(sorted(kinds)), blocks)


def type_numbers(data: Profiles) -> Array:
    """Each row's index into the sorted type names; 0 without labels."""
    if data.labels is None:
        return np.zeros(len(data), dtype=np.int64)
    return np.unique(data.labels, return_inverse=True)[1]


def rows_by_type(types: Array) -> list[Array]:
    """The rows of each type that occurs, in sorted order."""
    order = np.argsort(types, kind="stable")
    return np.split(order, np.flatnonzero(types[order][1:] != types[order][:-1]) + 1)


def evenly_per_type(types: Array, wanted: Callable[[int], int]) -> Array:
    """Evenly spaced rows of each type, sorted; `wanted` gives their number from the type's size."""
    chosen = []
    for rows in rows_by_type(types):
        count = min(wanted(len(rows)), len(rows))
        chosen.append(rows[np.arange(count) * len(rows) // max(count, 1)])
    return np.sort(np.concatenate(chosen))


def _group(one_type: Profiles) -> tuple[str, Array]:
    if one_type.tracks is not None and len(np.unique(one_type.tracks)) >= MIN_BLOCKS:
        return "tracks", one_type.tracks
    if one_type.aspect_deg is not None:
        sectors = one_type.aspect_deg % 360 // SECTOR_DEG
        if len(np.unique(sectors)) >= MIN_BLOCKS:
            return "aspect sectors", sectors
    count = len(one_type)
    runs = np.arange(count) * np.clip(count // SHORTEST_RUN, FOLDS, RUNS_PER_TYPE) // count
    if count < 2 * FOLDS:
        return "contiguous runs", runs
    # Imported here, since it loads scikit-learn and most libraries never need it.
    from rangeguard.thresholds.recordings import NearCopies

    copies = NearCopies(one_type.profiles)
    if copies.stay_within(runs):
        return "contiguous runs", runs
    return "clusters of similar profiles", copies.clusters(RUNS_PER_TYPE)

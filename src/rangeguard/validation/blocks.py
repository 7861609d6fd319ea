"""Groups a library into blocks that differ from each other as the field will differ from them.

Neighbouring pulses and aspects look almost the same, and one hull is more like itself than like its
sisters. A threshold set on randomly held-out rows rejects many times more known targets than asked.
"""

from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import numbered, rows_by_type, type_numbers
from rangeguard.validation.recordings import find_recordings

FOLDS = 5
# A track is a recording of its own, as a field track will be, so few are held out with it.
TRACK_FOLDS = 8 * FOLDS
SECTOR_DEG = 6.0
# A method that keeps the whole library leaves the field no holes, so its own must be narrower.
# With 5% asked, `match` rejects 5.1% of the vehicles at this width, and 3.3% at the other.
NARROW_SECTOR_DEG = 4.5
MIN_BLOCKS = 3
# Without an individual that holds more of its type than this, too little of the type would be left.
LARGEST_INDIVIDUAL = 0.75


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

    def __getitem__(self, rows: Array) -> HoldOut:
        order = np.argsort(np.argsort(self.order)[rows])
        return HoldOut(self.blocks[rows], self.folds[rows], order, self.kind, self.passes[rows])

    def followed_by(self, other: HoldOut) -> HoldOut:
        return HoldOut(
            np.concatenate([self.blocks, other.blocks + self.blocks.max() + 1]),
            np.concatenate([self.folds, other.folds]),
            np.concatenate([self.order, other.order + len(self.order)]),
            ", ".join(sorted({*self.kind.split(", "), *other.kind.split(", ")})),
            np.concatenate([self.passes, other.passes + self.passes.max() + 1]),
        )


def hold_out(
    known: Profiles, seed: int = 0, sector_deg: float = SECTOR_DEG, sources: Array | int = 0
) -> HoldOut:
    """Block each type by its individuals, else tracks, else aspect sectors, else recordings.

    Rows of different `sources`, such as the library and the field, are blocked apart.
    """
    turn = np.random.default_rng(seed).integers(FOLDS)
    blocks, folds, passes = np.zeros((3, len(known)), dtype=np.int64)
    position = np.arange(len(known), dtype=float)
    kinds, first_block, first_pass = set(), 0, 0
    for rows in _alike_in_metadata(known, sources):
        part = known[rows]
        kind, own_passes = _passes(part, sector_deg)
        if kind == "aspect sectors":
            position[rows] = part.columns["aspect_deg"] % 360
        groups = own_passes
        if (individuals := _individuals(part, own_passes)) is not None:
            kind, groups = "individuals", individuals
            own_passes = np.unique(groups * len(rows) + own_passes, return_inverse=True)[1]
        kinds.add(kind)
        blocks[rows], passes[rows] = first_block + groups, first_pass + own_passes
        first_block, first_pass = first_block + groups.max() + 1, first_pass + own_passes.max() + 1
        # Folds take turns, so that neighbouring blocks are never held out together, and in step
        # across types, since a view that the library lacks is usually lacking for all of them.
        count = TRACK_FOLDS if kind in ("tracks", "individuals") else FOLDS
        folds[rows] = (groups - turn % (groups.max() + 1)) % count if groups.any() else 1
    return HoldOut(blocks, folds, np.lexsort((position, passes)), ", ".join(sorted(kinds)), passes)


def for_one_fit(known: Profiles, seed: int = 0) -> HoldOut:
    """For a method that holds out only a `fifth`: each type gives other aspect sectors.

    Every fifth sector is 30 degrees on, so the same ones of all types would hold either every
    cardinal aspect, where echoes are least usual, or none.
    """
    held, types = hold_out(known, seed), type_numbers(known)
    if held.kind != "aspect sectors":
        return held
    fold_counts = np.bincount(np.unique(types * FOLDS + held.folds) // FOLDS)
    return replace(held, folds=(held.folds + types * (fold_counts[types] == FOLDS)) % FOLDS)


def independent_groups(data: Profiles, held: HoldOut) -> Array:
    """The blocks, except that the pieces of one track, cut for want of others, count as one."""
    if data.tracks is None:
        return held.blocks
    tracks = numbered(numbered(data.tracks) * len(data) + type_numbers(data))
    first_rows = np.unique(tracks, return_index=True)[1]
    return np.where(data.tracks == "", held.blocks, held.blocks[first_rows][tracks])


def _alike_in_metadata(known: Profiles, sources: Array | int) -> list[Array]:
    """The rows of each type. Where `enroll` has left blanks, those rows are blocked apart."""
    key = (type_numbers(known) + len(known) * sources) * 3
    if known.tracks is not None:
        key += known.tracks == ""
    if known.aspect_deg is not None:
        is_untracked = True if known.tracks is None else known.tracks == ""
        key += is_untracked & ~np.isfinite(known.aspect_deg)
    return rows_by_type(key)


def _passes(one_type: Profiles, sector_deg: float) -> tuple[str, Array]:
    if (
        one_type.tracks is not None
        and (tracks := numbered(one_type.tracks)).max() >= MIN_BLOCKS - 1
    ):
        return "tracks", tracks
    if one_type.aspect_deg is not None and np.isfinite(one_type.aspect_deg).all():
        sectors = np.unique(one_type.aspect_deg % 360 // sector_deg, return_inverse=True)[1]
        if sectors.max() >= MIN_BLOCKS - 1:
            return "aspect sectors", sectors
    return find_recordings(one_type.profiles)


def _individuals(one_type: Profiles, passes: Array) -> Array | None:
    """Each row's block, given several individuals. A dominant or unnamed one goes by passes."""
    if one_type.individuals is None or not (numbers := numbered(one_type.individuals)).any():
        return None
    is_dominant = np.bincount(numbers)[numbers] > LARGEST_INDIVIDUAL * len(numbers)
    return numbered(np.where(is_dominant | (one_type.individuals == ""), -1 - passes, numbers))

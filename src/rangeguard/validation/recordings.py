"""Recovers the recordings among profiles that come with no tracks or aspects.

Rows in recording order are cut at their sharpest breaks, into pieces long enough to decorrelate.
Rows in no order are gathered by chains of nearest neighbours.
"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.validation.copies import similar_groups

SKETCH_WIDTH = 128
SHORTEST_RUN = 5
# A type is cut into at least about this many pieces, and at most about this many.
FEWEST_PIECES, MOST_PIECES = 5, 200
# The rows are in recording order if this share have their nearest in their own run. Simulated
# tracks give 0.27 or more; shuffled rows, and a turntable's interleaved sweeps, 0.05 or less.
IN_ORDER = 0.2
# The rows have decorrelated at the lag where their distance has made this share of its rise.
DECORRELATED = 0.8
# A piece lasts this many decorrelation lags, so that few of its rows resemble the next piece.
LAGS_PER_RUN = 2
BREAK_REACH = 3
# Each round joins this share of the clusters to their nearest, and the last is the one that widens
# the gaps by less than this factor. Chosen on shuffled vehicles, ships, aircraft and sequences.
JOINED_SHARE, WIDENING = 0.25, 1.12
# Clusters closer than this share of the distance between unrelated rows are always joined.
TOUCHING = 0.2
# Neighbours are sought among this many rows at most, which keeps the cost linear.
SEARCHED_ROWS = 8192


def find_recordings(profiles: Array) -> tuple[str, Array]:
    """What the groups are, and each row's group."""
    count = len(profiles)
    if count < 2 * SHORTEST_RUN:
        return "contiguous runs", np.arange(count) * min(count, FEWEST_PIECES) // count
    sketches = _sketches(profiles)
    runs = _runs(sketches, _shortest_run(sketches))
    nearest = _nearest_outside(sketches, np.arange(count))[0]
    if count < FEWEST_PIECES * SHORTEST_RUN or np.mean(runs[nearest] == runs) >= IN_ORDER:
        return "contiguous runs", runs
    return "clusters of similar profiles", _clusters(sketches, nearest)


def _sketches(profiles: Array) -> Array:
    """The spectrum's modulus, which needs no alignment.

    On simulated ships its nearest neighbour is of the same track for 96% of the rows, against 79%
    for aligned log amplitudes.
    """
    amplitude = profiles.reshape(len(profiles), -1, profiles.shape[-1]).sum(axis=1)
    step = -(-amplitude.shape[1] // (2 * SKETCH_WIDTH))
    spectra = np.abs(np.fft.rfft(amplitude / amplitude.max(axis=1, keepdims=True))[:, 1::step])
    return np.asarray(spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-30))


def _apart(sketches: Array, lag: int) -> Array:
    """The squared distance from each row to the one `lag` later."""
    return np.asarray(((sketches[lag:] - sketches[:-lag]) ** 2).sum(axis=1))


def _shortest_run(sketches: Array) -> int:
    count, unrelated = len(sketches), 2 * float(sketches.var(axis=0).sum())
    longest = max(1, count // (FEWEST_PIECES + 1))
    adjacent, lag = float(_apart(sketches, 1).mean()), 1
    enough = adjacent + DECORRELATED * (unrelated - adjacent)
    while lag * LAGS_PER_RUN < longest and _apart(sketches, lag).mean() < enough:
        lag += 1 + lag // 4
    return min(longest, max(lag * LAGS_PER_RUN, SHORTEST_RUN, count // MOST_PIECES))


def _runs(sketches: Array, shortest: int) -> Array:
    """Cut at the sharpest break that leaves no run too short, until none is left."""
    count = len(sketches)
    sharpness = np.zeros(count)
    for lag in range(1, BREAK_REACH + 1):
        # Each pair of rows speaks for all the gaps that lie between them.
        sharpness[1:] += np.convolve(_apart(sketches, lag), np.ones(lag)) / lag**2
    is_free, starts = np.zeros((2, count), dtype=bool)
    is_free[shortest : count - shortest + 1] = True
    for row in np.argsort(-sharpness, kind="stable").tolist():
        if is_free[row]:
            starts[row], is_free[max(0, row - shortest + 1) : row + shortest] = True, False
    return np.cumsum(starts)


def _clusters(sketches: Array, nearest: Array) -> Array:
    """Join each row to its nearest. Then join the closest clusters while that widens the gaps."""
    groups = _components(nearest)
    if groups.max() + 1 < FEWEST_PIECES:
        return np.arange(len(sketches)) * FEWEST_PIECES // len(sketches)
    touching = TOUCHING * np.sqrt(2 * sketches.var(axis=0).sum())
    neighbours, gaps = _nearest_outside(sketches, groups)
    while True:
        closest = np.lexsort((gaps, groups))[np.cumsum(np.r_[0, np.bincount(groups)[:-1]])]
        is_close = gaps[closest] <= max(np.quantile(gaps[closest], JOINED_SHARE), touching)
        links = np.where(is_close, groups[neighbours[closest]], np.arange(len(closest)))
        joined = _components(links)[groups]
        if not FEWEST_PIECES <= joined.max() + 1 <= groups.max():
            return groups
        neighbours, wider = _nearest_outside(sketches, joined)
        before, after = np.quantile([gaps, wider], JOINED_SHARE, axis=1)
        if touching < after < WIDENING * before:
            return joined
        groups, gaps = joined, wider


def _nearest_outside(points: Array, groups: Array) -> tuple[Array, Array]:
    """Each row's nearest in another group, and its distance."""
    nearest = np.empty(len(points), dtype=np.int64)
    for part in similar_groups(points, SEARCHED_ROWS, np.random.default_rng(0)):
        members = points[part]
        for rows in np.array_split(part, -(-len(part) // 512)):
            nearness = points[rows] @ members.T
            nearness[groups[rows, None] == groups[part]] = -np.inf
            nearest[rows] = part[nearness.argmax(axis=1)]
    return nearest, np.linalg.norm(points - points[nearest], axis=1)


def _components(nearest: Array) -> Array:
    """Following the links ends in a pair that point at each other, which names the group."""
    ends = nearest
    for _ in range(len(nearest).bit_length()):
        ends = ends[ends]
    return np.unique(np.minimum(ends, nearest[ends]), return_inverse=True)[1]

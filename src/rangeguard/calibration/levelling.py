"""Makes one threshold give every type the same false-alarm rate.

A sparsely recorded or varied type is more novel to itself than the others are. Each type therefore
has an offset, taken off the novelty of whatever is closest to it. The offset rests on the type's
held-out scores as far as they are certain, and the shape of the tail is borrowed from the pool.
"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.validation.blocks import thin_types

# Types are levelled at this expectile: in the upper tail, yet steadier than a quantile.
EXPECTILE = 0.9
# A thin type with fewer blocks than this, or mostly taken for another, cannot be levelled.
FEWEST_BLOCKS = 5
# With this many passes a type is not thin, however large the others are.
AMPLE_PASSES = 40
# A thin type is expected to be more novel, so it gets the benefit of the doubt, in standard errors.
THIN_MARGIN = 2.5


def few_passes(types: Array, passes: Array) -> Array:
    """For each type, whether it has far fewer rows than the others, and few passes in all."""
    counts = np.bincount(types[np.unique(passes, return_index=True)[1]])
    return np.asarray(thin_types(types) & (counts < AMPLE_PASSES))


def too_thin(types: Array, closest: Array, blocks: Array, is_thin: Array) -> Array:
    """For each type, whether its held-out scores must stay out of the threshold.

    They look like strangers', and would raise it for every type without saving their own.
    """
    count = len(is_thin)
    rows = np.bincount(types, minlength=count)
    right = np.bincount(types, closest == types, count)
    block_counts = np.bincount(types[np.unique(blocks, return_index=True)[1]], minlength=count)
    is_lost = right / rows.clip(1) < right.sum() / rows.sum() / 2
    return np.asarray(is_thin & ((block_counts < FEWEST_BLOCKS) | is_lost))


def level(
    novelty: Array, types: Array, closest: Array, blocks: Array, is_levelled: Array, is_thin: Array
) -> tuple[Array, Array]:
    """Each type's offset, and the held-out scores less theirs.

    A block's scores get offsets that were found without it, as the field's will.
    """
    count = len(is_levelled)
    _, first, blocks = np.unique(blocks, return_index=True, return_inverse=True)
    block_types = types[first]
    block_counts = np.bincount(block_types, minlength=count)
    is_seen = block_counts > 1
    if is_seen.sum() < 2:
        return np.zeros(count, dtype=np.float32), novelty
    weights = np.ones(len(novelty))
    for _ in range(8):
        totals = np.bincount(types, weights, count) + 1e-30
        heights = np.bincount(types, weights * novelty, count) / totals
        excess = novelty - heights[types]
        weights = np.where(excess > 0, EXPECTILE, 1 - EXPECTILE)
    totals = np.bincount(types, weights, count) + 1e-30
    pull, block_weights = np.bincount(blocks, weights * excess), np.bincount(blocks, weights)
    # How far a type's height moves when one block is left out: the jackknife.
    moves = -pull / np.maximum(totals[block_types] - block_weights, 1e-3)
    doubts = np.bincount(block_types, moves**2, count) * (1 - 1 / block_counts.clip(1))

    usual = float(np.median(heights[types]))
    lifts = heights - usual
    # The share to believe, were the true lifts as widely spread as the measured ones suggest.
    spread = np.maximum(np.mean((lifts**2 - doubts)[is_seen]), lifts**2 - 2 * doubts).clip(0)
    belief = is_levelled * is_seen * np.where(is_thin, 1, spread / (spread + doubts + 1e-30))
    offsets = belief * (lifts + is_thin * THIN_MARGIN * np.sqrt(doubts))
    own = offsets[closest] + (closest == types) * belief[types] * moves[blocks]
    return offsets.astype(np.float32), (novelty - own).astype(np.float32)

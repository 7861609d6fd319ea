"""The coarse outline of a profile about its target, and how far that stands above the noise."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate
from rangeguard.signal.floor import Evened
from rangeguard.signal.window import DB, FAINTEST, centre_cell, means

BLOCKS = 32
# Rings about the target, in blocks.
RINGS = (1, 2, 4, 6, 8, 12)
# A longer window is looked at only about its target, over this many of the target's lengths.
SHORTEST_SPAN, SPAN_LENGTHS = 256, 8
# The mean second difference of the log amplitudes of noise: 1.2 if it is white, 0.85 under
# Hamming weighting, and this under Blackman's. A smoother floor is only partly noise.
SPECKLE_ROUGHNESS = 0.7


def span_of(amplitudes: Array) -> int:
    """How many cells about the target to look at, from a library's amplitudes (n, cells)."""
    smooth = uniform_filter1d(np.log(amplitudes + FAINTEST), 5, mode="wrap")
    halfway = (smooth.max(axis=1) + np.median(smooth, axis=1)) / 2
    length = np.quantile(np.sum(smooth > halfway[:, None], axis=1), 0.9)
    return int(min(amplitudes.shape[1], max(SHORTEST_SPAN, SPAN_LENGTHS * length)))


def outline(evened: Evened, cells: int, span: int) -> dict[str, Value]:
    """`features` (n, k) that ignore gain, and `clarity` (n,) in dB.

    Clarity is the spread of the smoothed amplitudes over the noise. The noise is the floor away
    from the target, as far as that is speckled, so a taper on the noise does not hide it.
    """
    centre = centre_cell(evened.amplitude, cells, harmonics=4 * cells // span)
    # Negative indices count from the end, which wraps the window without a Mod per cell.
    start = (centre + (cells - span // 2)) % cells
    logs = evened.logs - evened.logs.mean(keepdims=True)
    logs = logs.take_along(start + (np.arange(span) - cells))
    to_blocks = means(np.arange(span) * BLOCKS // span)
    offset = np.arange(BLOCKS) - (BLOCKS - 1) / 2
    ring, halves = np.digitize(abs(offset), RINGS), means(abs(offset) > BLOCKS / 5)

    twice = logs + logs
    heights, amplitudes = logs @ to_blocks, (twice.exp() @ to_blocks).sqrt()
    same = np.eye(BLOCKS)
    # The fine roughness near the target and far from it, the spread, and coarser roughnesses.
    measures = [
        abs(logs[:, 2:] + logs[:, :-2] - twice[:, 1:-1]) @ (to_blocks @ halves)[1:-1],
        (amplitudes @ ((same - 1 / BLOCKS) / BLOCKS**0.5)).reduce("L2", keep=True),
        abs(logs[:, 3:] - logs[:, :-3]) @ (to_blocks @ halves)[3:],
        *(abs(heights @ (same - np.roll(same, lag, axis=0))) @ halves for lag in (1, 4)),
        amplitudes @ means(ring),
    ]
    sizes = (concatenate(measures) + 1e-3).log()
    extremes = logs.max(keepdims=True), heights.max(keepdims=True), heights.min(keepdims=True)
    features = concatenate(
        [sizes, heights @ means(ring * np.sign(offset)), *extremes, evened.relief]
    )

    outer_roughness, spread = sizes[:, 1:2], sizes[:, 2:3]
    speckle = (outer_roughness - float(np.log(SPECKLE_ROUGHNESS))).minimum(0.0)
    clarity = (spread - speckle - heights @ halves[:, 1:]) * DB
    return {"features": features, "clarity": clarity.reshape(-1)}

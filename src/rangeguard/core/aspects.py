"""Which aspects a set of recordings covers."""

from collections.abc import Sequence

import numpy as np

from rangeguard.core.profiles import Array

NARROWEST_GAP_DEG = 15.0
# A coarse, even grid of aspects has no gaps; a step this many times the usual one is a gap.
GAP_STEPS = 2.5
MOST_ARCS = 6


def covered_arcs(aspect_deg: Array) -> list[tuple[float, float]]:
    """The arcs between the gaps, rising. One that begins just short of 360 starts below 0.

    >>> covered_arcs(np.r_[0:31, 90:121, 340:360])
    [(-20.0, 30.0), (90.0, 120.0)]
    """
    angles = np.unique(np.round(aspect_deg[np.isfinite(aspect_deg)].astype(float) % 360, 1) % 360)
    if len(angles) < 2:
        return [(angle, angle) for angle in angles.tolist()]
    steps = np.diff(angles, append=angles[0] + 360)
    usual = np.quantile(steps, 0.5, method="lower")
    is_gap = steps > min(max(NARROWEST_GAP_DEG, GAP_STEPS * usual), 90)
    if not is_gap.any():
        return [(0.0, 360.0)]
    ends, starts = angles[is_gap], np.roll(angles[np.roll(is_gap, 1)], int(not is_gap[-1]))
    starts[starts > ends] -= 360
    arcs = list(zip(starts.round(1).tolist(), ends.tolist(), strict=True))
    if arcs[0][0] < -90:
        return [(0.0, arcs[0][1]), *arcs[1:], (round(arcs[0][0] + 360, 1), 360.0)]
    return arcs


def describe_aspects(aspect_deg: Array) -> str:
    """Such as "-20 to 30, 90 to 120 degrees"."""
    return describe_arcs(covered_arcs(aspect_deg))


def describe_arcs(arcs: Sequence[Sequence[float]]) -> str:
    words = [f"{start:g} to {end:g}" if start < end else f"{end:g}" for start, end in arcs]
    more = f" and {len(arcs) - MOST_ARCS} more arcs" if len(arcs) > MOST_ARCS else ""
    return f"{', '.join(words[:MOST_ARCS])} degrees{more}" if arcs else "none given"

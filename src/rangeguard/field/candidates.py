"""Groups strangers' tracks into candidate types."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly, rows_by_type
from rangeguard.field.links import HAND, Links

# A type's tracks form a chain across aspects, so kinship must reach far. On random worlds, vehicles
# and airliners, these gave about two groups for each type. Fewer mixed the types.
PULL, LEAST_KINSHIP = 30.0, 0.4
# Shorter tracks than this make a chain of more links.
USUAL_PROFILES = 12
FEWEST_TRACKS, FEWEST_PROFILES = 2, 10


def alike_tracks(seen: Array, tracks: Array, labels: Array | None = None) -> list[Array]:
    """Groups of track numbers, largest first. A track that is like no other joins none.

    `seen` and `tracks` are as for `Links`. Tracks that share one of the `labels` are one group,
    with those that are most like them.
    """
    count = int(tracks.max()) + 1
    chosen = evenly(count, HAND)
    labels = np.full(len(chosen), "") if labels is None else labels[chosen]
    is_chosen = np.isin(tracks, chosen)
    seen, tracks = seen[is_chosen], chosen.searchsorted(tracks[is_chosen])
    pull = PULL * max(USUAL_PROFILES * len(chosen) / len(tracks), 1)
    kinship = np.sqrt(Links.of(seen, tracks).kinship(pull).toarray())
    numbers = np.zeros(len(chosen), dtype=np.int64)
    if len(chosen) > 1:
        tree = linkage((1 - kinship[np.triu_indices(len(chosen), 1)]).clip(0), "average")
        numbers = fcluster(tree, 1 - LEAST_KINSHIP, "distance")

    named = np.flatnonzero(labels != "")
    if len(named):
        np.fill_diagonal(kinship, 2)
        is_together = numbers[:, None] == numbers[named]
        closest = named[(kinship[:, named] + 2 * is_together).argmax(axis=1)]
        by_label = -1 - np.unique(labels, return_inverse=True)[1][closest]
        numbers = np.where(is_together.any(axis=1), by_label, numbers)
    sizes = np.bincount(tracks)
    groups = [
        chosen[group]
        for group in rows_by_type(numbers)
        if numbers[group[0]] < 0
        or (len(group) >= FEWEST_TRACKS and sizes[group].sum() >= FEWEST_PROFILES)
    ]
    return sorted(groups, key=len, reverse=True)

"""Groups of rejected profiles that look alike, each of which may be a new type."""

from collections.abc import Collection

import numpy as np

from rangeguard.core.decisions import NOVEL
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.report.findings import Findings, sample

SMALLEST_GROUP = 10
MOST_GROUPS = 25
CLUSTERED_ROWS = 3000
STRAY_GAP = 1.5


def candidate_groups(findings: Findings) -> list[Array]:
    """Each group's indices into `findings.data`, largest group first.

    A profile of the wrong type would spoil the library, so the groups are the densest clusters
    only. One type may give several, and a profile unlike the rest joins none.
    """
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.neighbors import NearestNeighbors

    rejected = np.flatnonzero(findings.decisions.reason == NOVEL)
    if len(rejected) < SMALLEST_GROUP:
        return []
    features = findings.features(rejected)
    clustered = features[sample(len(features), CLUSTERED_ROWS)]
    smallest = max(SMALLEST_GROUP, len(clustered) // MOST_GROUPS)
    search = HDBSCAN(smallest, min_samples=2, cluster_selection_method="leaf", copy=True)
    numbers = search.fit_predict(clustered)
    if numbers.max() < 0:
        numbers[:] = 0  # One new type alone has no second cluster to stand out against.
    neighbours = NearestNeighbors(n_neighbors=SMALLEST_GROUP).fit(clustered)
    gaps = neighbours.kneighbors(clustered)[0][:, -1]
    for number in range(numbers.max() + 1):
        # A cluster also collects the stray false alarms that lie nearest to it.
        is_member = numbers == number
        numbers[is_member & (gaps > STRAY_GAP * np.median(gaps[is_member]))] = -1
    numbers = numbers[pairwise_distances_argmin(features, clustered)]
    groups = [rejected[numbers == number] for number in range(numbers.max() + 1)]
    groups = [group for group in groups if len(group) >= SMALLEST_GROUP]
    return sorted(groups, key=len, reverse=True)


def new_type(findings: Findings, numbers: Collection[int], name: str) -> Profiles:
    """The groups with these numbers, from 1 as on the page, as one type ready for `enroll`."""
    groups = candidate_groups(findings)
    if not numbers or not all(1 <= number <= len(groups) for number in numbers):
        choices = f"choose from 1 to {len(groups)}" if groups else "bring more rejected profiles"
        raise RangeguardError(
            f"{findings.data.source}: has no candidate group {','.join(map(str, numbers))}; "
            f"{choices}"
        )
    chosen = findings.data[np.unique(np.concatenate([groups[number - 1] for number in numbers]))]
    # A library without labels can enroll only profiles without them.
    return chosen.replace(labels=np.full(len(chosen), name) if findings.rejector.types else None)

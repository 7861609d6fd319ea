"""Groups of rejected profiles that look alike, each of which may be a new type."""

from collections.abc import Collection

import numpy as np

from rangeguard.core.decisions import NOVEL
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly, numbered, rows_by_type
from rangeguard.field.candidates import alike_tracks
from rangeguard.field.links import HAND
from rangeguard.report.findings import Findings

# Of each track. More would link it no better.
MOST_ROWS = 64


def candidate_groups(findings: Findings) -> list[Array]:
    """Each group's indices into `findings.data`, largest group first.

    A group is made of whole tracks, most of whose profiles are novel. Without tracks, each profile
    stands alone. One type may give several groups, and a track unlike the rest joins none.
    """
    data = findings.data
    names = data.columns.get("tracks", np.full(len(data), ""))
    tracks = numbered(np.where(names == "", -1 - np.arange(len(data)), numbered(names)))
    is_novel = np.bincount(tracks, findings.decisions.reason == NOVEL) > np.bincount(tracks) / 2
    novel = [rows for rows, is_kept in zip(rows_by_type(tracks), is_novel, strict=True) if is_kept]
    if not novel:
        return []
    novel = [novel[number] for number in evenly(len(novel), HAND)]
    linked = np.concatenate([rows[evenly(len(rows), MOST_ROWS)] for rows in novel])
    seen = findings.rejector.model_.scorer.run(data[linked], "seen")["seen"]
    groups = alike_tracks(np.nan_to_num(seen).clip(-1e9, 1e9), numbered(tracks[linked]))
    rows = (np.sort(np.concatenate([novel[number] for number in group])) for group in groups)
    return sorted(rows, key=len, reverse=True)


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

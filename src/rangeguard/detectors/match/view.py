"""What the views of `match` share: the library's rows, what is left out of it, and the evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type
from rangeguard.detectors.match.front import Echo
from rangeguard.detectors.match.templates import FAR, Candidates
from rangeguard.graph import Value, stack

# Stands for no fold, no type or no block.
NONE = -1
GROUP_ROWS = 4096


@dataclass(frozen=True)
class Tags:
    """What is known of each library row. An aspect that is not known is NaN."""

    types: Array
    blocks: Array
    folds: Array
    aspect_deg: Array
    field_types: Array
    """The type of a row from the field, and a number that matches nothing for the others."""

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def in_groups(self) -> list[Array]:
        """The rows in groups of whole types, each small enough to compare every row with all."""
        firsts = np.cumsum(counts := np.bincount(self.types)) - counts
        return rows_by_type(firsts[self.types] // GROUP_ROWS)


@dataclass(frozen=True)
class LeftOut:
    """The library rows that each profile must not be compared with. Each value is (n,)."""

    reach_deg: float = 180.0
    """Rows further than this from the profile's aspect are left out, where both are known."""
    fold: Value | None = None
    type_number: Value | None = None
    block: Value | None = None
    aspect_deg: Value | None = None
    absent_type: Value | None = None

    def penalty(self, tags: Tags) -> Value | None:
        """(n, rows): FAR where a row is left out."""
        pairs = (
            (self.fold, tags.folds),
            (self.type_number, tags.types),
            (self.block, tags.blocks),
            (self.absent_type, tags.field_types),
        )
        masks = [
            own[:, None].astype(np.int32).equals(theirs.astype(np.int32))
            for own, theirs in pairs
            if own is not None
        ]
        if self.aspect_deg is not None and self.reach_deg < 180:
            own, theirs = self.aspect_deg * (np.pi / 180), np.radians(tags.aspect_deg)
            cosines = stack([own.cos(), own.sin()]) @ np.array([np.cos(theirs), np.sin(theirs)])
            masks.append(cosines < float(np.cos(np.radians(self.reach_deg))))
        if not masks:
            return None
        for mask in masks[1:]:
            masks[0] = masks[0] | mask
        return masks[0].astype(np.float32) * FAR


@dataclass(frozen=True)
class Evidence:
    """What is found for a batch of profiles once, for all the views."""

    echo: Echo
    left_out: LeftOut
    candidates: Candidates
    odds: Value
    """(n, 2): the comparator's log odds that each candidate is the profile's type."""
    features: Value
    """(n, width): what the comparator saw in the likelier."""


class View(Protocol):
    def judge(self, evidence: Evidence) -> Mapping[str, Value]:
        """`novelty`, (n,). Optionally the `type`, and the `lead` of a nearer unknown example."""

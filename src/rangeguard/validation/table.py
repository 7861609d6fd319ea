"""The table of held-out trials, from which everything about a model's decisions is calibrated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from rangeguard.core.decisions import JUDGED
from rangeguard.core.profiles import Array

KNOWN, STRANGER, EMPTY = range(3)
NO_TYPE = -1
# What a scorer gives for each profile.
SCORES = ("novelty", "shortlist", "affinity", "clarity", "reason")

Scores = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Table:
    """A row for each trial, scored by a method that had not learnt it. Passes stay in order."""

    role: Array
    """KNOWN, STRANGER (scored without its type) or EMPTY (a window without a target)."""
    is_field: Array
    """Whether it was recorded at the site, and not for the library."""
    snr_db: Array
    """Its mean power over that of added noise; infinite as recorded."""
    types: Array
    """Its true type, as an index into the sorted names, or NO_TYPE."""
    passes: Array
    """Its track, aspect sector or run."""
    groups: Array
    """Rows of different groups are independent: individuals, or else the passes."""
    reason: Array
    """Why the screen set it aside, or JUDGED."""
    clarity: Array
    novelty: Array
    """As the method gave it, before any allowance."""
    shortlist: Array
    affinity: Array

    @classmethod
    def of(cls, scores: Scores, role: int = KNOWN, **known: Any) -> Self:
        """What is `known` of the rows may be one value for all."""
        count = len(scores["novelty"])
        usual = {"is_field": False, "snr_db": np.inf, "types": NO_TYPE, "passes": 0, "groups": 0}
        columns = usual | known | {"role": role}
        return cls(
            **{name: np.full(count, values) for name, values in columns.items()},
            **{name: scores[name] for name in SCORES},
        )

    @classmethod
    def joined(cls, parts: Sequence[Table]) -> Self:
        return cls(
            *(np.concatenate([getattr(p, each.name) for p in parts]) for each in fields(cls))
        )

    def __len__(self) -> int:
        return len(self.role)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def after(self, other: Table) -> Self:
        """With passes and groups numbered apart from the other's."""
        passes, groups = (each.max(initial=-1) + 1 for each in (other.passes, other.groups))
        return replace(self, passes=self.passes + passes, groups=self.groups + groups)

    @property
    def closest(self) -> Array:
        return self.shortlist[:, 0]

    @property
    def is_judged(self) -> Array:
        return np.asarray(self.reason == JUDGED)

    def as_recorded(self, role: int) -> Array:
        """Which rows have this role, and no added noise."""
        return np.asarray((self.role == role) & np.isinf(self.snr_db))

"""What a rejector answers."""

from dataclasses import dataclass

import numpy as np

from rangeguard.profiles import Array


@dataclass(eq=False)
class Decisions:
    """One entry per profile, or per track, in the order of the input."""

    novelty: Array
    """Higher is more likely unknown; infinite for a bad profile."""
    p_value: Array
    """The share of known targets that look at least this novel."""
    unknown: Array
    """True where the target is rejected."""
    label: Array
    """The closest known type; empty if the library has no labels or the profile is bad."""
    tracks: Array | None = None
    """The track of each entry, when deciding by track."""

    def __len__(self) -> int:
        return len(self.novelty)

    @property
    def decision(self) -> Array:
        return np.where(self.unknown, "unknown", "known")

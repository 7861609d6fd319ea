"""What a rejector answers."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.profiles import Array

# Why a window was set aside, by the graph's `reason` output; 0 means that it was judged.
SET_ASIDE = ("", "no-target", "too-faint", "corrupt", "unseen-aspect")
JUDGED, NO_TARGET, TOO_FAINT, CORRUPT, UNSEEN_ASPECT = range(len(SET_ASIDE))
NOVEL = "novel"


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
    set_aside: Array | int = JUDGED
    """For each entry, its place in `SET_ASIDE`."""

    def __len__(self) -> int:
        return len(self.novelty)

    @property
    def decision(self) -> Array:
        return np.where(self.unknown, "unknown", "known")

    @property
    def reason(self) -> Array:
        """Empty for a known target; otherwise `novel`, or why the window could not be judged."""
        return np.where(self.unknown, np.array([NOVEL, *SET_ASIDE[1:]])[self.set_aside], "")

"""The episodes from which `match` learns a library: its rows as known targets and as strangers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.signal.clutter import with_noise
from rangeguard.signal.effects import sloped

# The share of episodes with noise added, and its range under the mean power.
NOISY, NOISE_DB = 0.45, (0, 35)
# The spread of the slopes that the front end leaves.
SLOPE_DB = 2.0


@dataclass(frozen=True)
class Episodes:
    """Copies of library rows: first as known targets, then the same as strangers."""

    profiles: Array
    rows: Array
    lost_types: Array
    """The type that each is scored without, or -1."""
    is_stranger: Array

    @classmethod
    def of(cls, profiles: Array, types: Array, among: Array, count: int) -> Self:
        """At most `count` pairs, from the rows `among`."""
        rng = np.random.default_rng(0)
        rows = np.resize(rng.permutation(among), min(count, 3 * len(among)))
        copies, plain = profiles[rows], len(rows) - int(NOISY * len(rows))
        fainter = with_noise(profiles[rows], NOISE_DB, rng)
        slopes = rng.normal(0, SLOPE_DB, (len(rows), *[1] * (profiles.ndim - 1)))
        copies[plain:] = sloped(fainter, slopes)[plain:]

        names, own = np.unique(types[rows], return_inverse=True)
        if len(names) == 1:
            # For want of another type, the strangers are targets turned end for end.
            strangers, lost = copies[..., ::-1], np.full(2 * len(rows), -1)
        else:
            # A known target loses a type too, or the number of rivals would give strangers away.
            other = (own + rng.integers(1, len(names), len(rows))) % len(names)
            strangers, lost = copies, names[np.r_[other, own]]
        is_stranger = np.repeat([False, True], len(rows))
        return cls(np.concatenate([copies, strangers]), np.r_[rows, rows], lost, is_stranger)

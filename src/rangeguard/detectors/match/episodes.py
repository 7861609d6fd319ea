"""The episodes from which `match` learns a library: its rows as known targets and as strangers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.view import NONE, Tags
from rangeguard.signal.clutter import with_noise

PLAIN_ROWS, NOISY_ROWS = 1000, 800
NOISE_DB = (0, 35)


@dataclass(frozen=True)
class Episodes:
    """Copies of library rows, each with the fold and the type that it is scored without."""

    profiles: Array
    rows: Array
    folds: Array
    types: Array
    is_stranger: Array
    is_noisy: Array

    @classmethod
    def of(cls, profiles: Array, tags: Tags, are_single_pulses: bool) -> Self:
        rng, count = np.random.default_rng(0), int(tags.types.max()) + 1
        plain = rng.permutation(len(profiles))[:PLAIN_ROWS]
        noisy = np.resize(rng.permutation(len(profiles)), min(NOISY_ROWS, 3 * len(profiles)))
        rows = np.r_[plain, noisy]
        # A single pulse's noise is often tapered, which hides half of it from the front end.
        fainter = with_noise(profiles[noisy], NOISE_DB, rng, tapered=are_single_pulses)
        copies = np.concatenate([profiles[plain], fainter])
        is_noisy = np.arange(len(rows)) >= len(plain)
        if count == 1:
            none = np.full(len(rows), NONE)
            return cls(copies, rows, tags.folds[rows], none, none != NONE, is_noisy)
        # A known target loses a type too, or the number of rivals would give the strangers away.
        own = tags.types[rows]
        types = np.r_[(own + rng.integers(1, count, len(rows))) % count, own]
        twice = np.tile(np.arange(len(rows)), 2)
        is_stranger = np.repeat([False, True], len(rows))
        rows = rows[twice]
        return cls(copies[twice], rows, tags.folds[rows], types, is_stranger, is_noisy[twice])

"""Simulated range profiles of aircraft and ships, from a coherent scattering-centre model."""

from numbers import Integral

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles
from rangeguard.simulate.aircraft import AIRCRAFT
from rangeguard.simulate.recording import record
from rangeguard.simulate.ships import SHIPS

__all__ = ["FLEETS", "simulate"]

FLEETS = {"aircraft": AIRCRAFT, "ships": SHIPS}
MIN_PER_TYPE = 10
MAX_PER_TYPE = 100_000  # 2 GB of aircraft profiles


def simulate(
    fleet: str, *, per_type: int | None = None, seed: int = 0, track_length: int = 10
) -> tuple[Profiles, Profiles]:
    """Record a training set and a test set, each with every type, its tracks and its aspects.

    "aircraft" gives `per_type` (6,000) profiles of each type in each set. "ships" gives
    `per_type` (12,000) of each class in all, a tenth of them in the test set, on hulls of its own.
    The targets are always the same; `seed` draws the recordings.
    """
    if not isinstance(fleet, str) or fleet not in FLEETS:
        raise RangeguardError(f"there is no fleet {fleet!r}; choose {' or '.join(FLEETS)}")
    chosen = FLEETS[fleet]
    per_type = chosen.per_type if per_type is None else per_type
    _require_whole("the number of profiles per type", per_type, MIN_PER_TYPE, MAX_PER_TYPE)
    _require_whole("the track length", track_length, 1, per_type)
    _require_whole("the seed", seed, 0, 2**64 - 1)

    rng = np.random.default_rng(seed)
    train_size, test_size = chosen.sizes(per_type)
    source = f"simulated {fleet}"
    train = record(chosen, chosen.train, train_size, track_length, 0, rng, f"{source} (train)")
    # No set has more tracks than profiles, so the two sets share no track number.
    test = record(chosen, chosen.test, test_size, track_length, len(train), rng, f"{source} (test)")
    return train, test


def _require_whole(name: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise RangeguardError(
            f"{name} is {value!r}; give a whole number from {lowest:,} to {highest:,}"
        )

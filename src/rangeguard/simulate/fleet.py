"""What defines a fleet: its targets, its radar and the conditions it is recorded in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rangeguard.simulate.radar import Radar
from rangeguard.simulate.target import Target

Interval = tuple[float, float]


@dataclass(frozen=True)
class Campaign:
    """What sets the training recordings apart from the test recordings."""

    individuals: Sequence[int]
    pitch_deg: Interval
    logs_elevation: bool = False


@dataclass(frozen=True)
class Fleet:
    """Each interval is sampled once per track, in the same way for every type."""

    types: tuple[str, ...]
    build: Callable[[str, int], Target]  # from a type and an individual's number
    radar: Radar
    per_type: int
    sizes: Callable[[int], tuple[int, int]]  # training and test profiles, from `per_type`
    train: Campaign
    test: Campaign
    aspect_deg: Interval
    shift_cells: Interval
    gain_db: Interval
    speed_mps: Interval
    # Both are the target's energy over that of the interference in the whole window.
    signal_to_noise_db: Interval
    signal_to_clutter_db: Interval | None = None

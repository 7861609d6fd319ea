"""The labelled training and test profiles of a benchmark."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import COLUMNS, Array, Profiles
from rangeguard.core.sampling import evenly_per_type, type_numbers
from rangeguard.simulate import simulate
from rangeguard.validation.blocks import hold_out, independent_groups


@dataclass(frozen=True, eq=False)
class Split:
    """Both sets hold every type: a protocol picks the known ones from `train`."""

    train: Profiles
    test: Profiles

    def __post_init__(self) -> None:
        train, test = self.train, self.test
        for label in np.setxor1d(labels_of(train), labels_of(test)).tolist():
            raise RangeguardError(
                f"only one of {train.source} and {test.source} has the type {label!r}; "
                "give every type in both"
            )
        if len(self.types) < 2:
            raise RangeguardError(f"{train.source}: has one type; a benchmark needs two or more")
        if train.cells != test.cells:
            raise RangeguardError(
                f"{test.source}: has {test.cells} cells but {train.source} has {train.cells}; "
                "use the same range window"
            )
        if train.channels != test.channels:
            raise RangeguardError(
                f"{test.source} and {train.source} have different channels; "
                "choose those that both have with --channels"
            )
        train.require_valid()
        test.require_valid()

    @classmethod
    def simulated(cls, fleet: str, per_type: int | None = None) -> Split:
        return cls(*simulate(fleet, per_type=per_type))

    @classmethod
    def of(cls, data: Profiles, test_share: float = 0.2, seed: int = 0) -> Split:
        """Split each type by whole tracks or, without tracks, by the hold-out's blocks."""
        if not 0 < test_share < 1:
            raise RangeguardError(f"the test share must lie between 0 and 1, not {test_share}")
        data.require_valid()
        labels, rng = labels_of(data), np.random.default_rng(seed)
        blocks = hold_out(data).blocks if data.tracks is None else track_names(data)
        is_test = np.zeros(len(data), dtype=bool)
        for label in np.unique(labels).tolist():
            own = rng.permutation(np.unique(blocks[labels == label]))
            if len(own) < 2:
                raise RangeguardError(
                    f"{data.source}: the type {label!r} is one track, which cannot be split; "
                    "give a test set with --test, or read it with --tracks none"
                )
            is_test |= np.isin(
                blocks, own[: np.clip(round(test_share * len(own)), 1, len(own) - 1)]
            )
        return cls(data[~is_test], data[is_test])

    def at_most(self, per_type: int) -> Split:
        if per_type < 1:
            raise RangeguardError(f"the profiles per type must be positive, not {per_type}")
        train, test = (
            each[evenly_per_type(type_numbers(each), lambda _: per_type)]
            for each in (self.train, self.test)
        )
        return Split(train, test)

    @cached_property
    def types(self) -> list[str]:
        return [str(label) for label in np.unique(labels_of(self.train))]

    @cached_property
    def test_blocks(self) -> Array:
        """For each test row, its individual, track or sector: what varies independently."""
        return independent_groups(self.test, hold_out(self.test))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for data in (self.train, self.test):
            digest.update(data.profiles.data)
            columns = (getattr(data, name) for name in COLUMNS)
            text = [None if values is None else values.tolist() for values in columns]
            digest.update(repr((data.shape, data.facts, text)).encode())
        return digest.hexdigest()

    def describe(self) -> str:
        return (
            f"{len(self.train):,} training profiles from {self.train.source} and "
            f"{len(self.test):,} test profiles from {self.test.source}: "
            f"{len(self.types)} types, {self.train.cells} cells"
        )


def labels_of(data: Profiles) -> Array:
    if data.labels is None:
        raise RangeguardError(f"{data.source}: has no labels; name them with --labels")
    return data.labels


def track_names(data: Profiles) -> Array:
    """Names that differ between types, since many files number each type's tracks from one."""
    assert data.tracks is not None
    return np.asarray(type_numbers(data).astype(str) + " " + data.tracks)


def thinned(data: Profiles, fraction: float) -> Profiles:
    """Evenly spaced rows of each type, so that a smaller set covers the same aspects."""
    return data[evenly_per_type(type_numbers(data), lambda count: math.ceil(fraction * count))]

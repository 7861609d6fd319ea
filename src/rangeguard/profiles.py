"""The record that every reader gives and every method takes."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rangeguard.errors import RangeguardError

Array = NDArray[Any]

MIN_CELLS = 32
MAX_CELLS = 4096
METADATA = ("labels", "tracks", "aspect_deg")


@dataclass(init=False, eq=False)
class Profiles:
    """Range profiles as linear amplitudes, one per row, with what is known about each.

    Complex samples become their modulus. Labels and tracks become text, so that 3, 3.0 and "3"
    name one type. `source` and `first_row` let errors name the file and the row.
    """

    profiles: NDArray[np.float32]
    labels: NDArray[np.str_] | None
    tracks: NDArray[np.str_] | None
    aspect_deg: NDArray[np.float64] | None
    source: str
    first_row: int

    def __init__(
        self,
        profiles: ArrayLike,
        labels: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        aspect_deg: ArrayLike | None = None,
        source: str = "profiles",
        first_row: int = 0,
    ) -> None:
        self.source = source
        self.first_row = first_row
        try:
            self.profiles = _amplitudes(profiles)
            self.labels = None if labels is None else _names(labels)
            self.tracks = None if tracks is None else _names(tracks)
            self.aspect_deg = None if aspect_deg is None else np.ravel(aspect_deg).astype(float)
        except (TypeError, ValueError) as error:
            raise RangeguardError(f"{source}: {error}") from error
        for name in METADATA:
            values = getattr(self, name)
            if values is not None and len(values) != len(self):
                raise RangeguardError(
                    f"{source}: {len(values)} {name} for {len(self)} profiles; give one per profile"
                )

    def __len__(self) -> int:
        return len(self.profiles)

    def __getitem__(self, rows: slice | Array) -> "Profiles":
        labels, tracks, aspect_deg = (
            None if values is None else values[rows]
            for values in (self.labels, self.tracks, self.aspect_deg)
        )
        return Profiles(self.profiles[rows], labels, tracks, aspect_deg, self.source)

    @property
    def cells(self) -> int:
        return int(self.profiles.shape[1])

    def digest(self) -> str:
        """The SHA-256 of the amplitudes, by which a model knows the data that it has seen."""
        return hashlib.sha256(self.profiles.data).hexdigest()

    def bad_rows(self) -> dict[int, str]:
        """The rows that cannot be range profiles, each with its cause."""
        lowest, highest = self.profiles.min(axis=1), self.profiles.max(axis=1)
        is_bad = ~((lowest >= 0) & (highest > 0) & (highest < np.inf))
        return {row: _fault(lowest[row], highest[row]) for row in is_bad.nonzero()[0].tolist()}

    def require_valid(self) -> None:
        """Raise an error that names the first bad row, if there is one."""
        for row, cause in self.bad_rows().items():
            raise RangeguardError(
                f"{self.source}: row {self.first_row + row} (from 0) {cause}; repair or remove it "
                "(`rangeguard inspect` lists every bad row)"
            )


def as_profiles(data: Profiles | ArrayLike) -> Profiles:
    return data if isinstance(data, Profiles) else Profiles(data)


def concatenate(parts: Sequence[Profiles], source: str) -> Profiles:
    """Join data sets row after row. Each kind of metadata must be in all of them or in none."""
    first = parts[0]
    for part in parts[1:]:
        if part.cells != first.cells:
            raise RangeguardError(
                f"{part.source}: has {part.cells} cells but {first.source} has {first.cells}; "
                "one data set needs one cell count"
            )
        for name in METADATA:
            if (getattr(part, name) is None) != (getattr(first, name) is None):
                raise RangeguardError(
                    f"only one of {first.source} and {part.source} has {name}; "
                    "give them for both or for neither"
                )
    profiles = np.concatenate([part.profiles for part in parts])
    labels, tracks, aspect_deg = (
        None if getattr(first, name) is None else np.concatenate([getattr(p, name) for p in parts])
        for name in METADATA
    )
    return Profiles(profiles, labels, tracks, aspect_deg, source)


def _fault(lowest: float, highest: float) -> str:
    if not (math.isfinite(lowest) and math.isfinite(highest)):
        return "has a missing or non-finite value"
    if lowest < 0:
        return "has negative amplitudes (for decibels, read it with --units db)"
    return "is all zero"


def _amplitudes(profiles: ArrayLike) -> NDArray[np.float32]:
    values = np.atleast_2d(profiles)
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"expected a profiles x cells matrix, found the shape {values.shape}")
    if np.iscomplexobj(values):
        values = np.abs(values)
    # A value too large for float32 becomes infinite, and so a bad row.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, dtype=np.float32)


def _names(values: ArrayLike) -> NDArray[np.str_]:
    names = np.ravel(values)
    if names.dtype.kind == "f" and (np.abs(names) < 2**63).all() and (names % 1 == 0).all():
        names = names.astype(np.int64)
    if names.dtype.kind in "iu" and names.size:
        # NumPy would otherwise reserve 21 characters for every integer.
        return names.astype(f"U{max(len(str(names.min())), len(str(names.max())))}")
    return names.astype(np.str_, copy=False)

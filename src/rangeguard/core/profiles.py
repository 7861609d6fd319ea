"""The record that every reader gives and every method takes."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rangeguard.core.errors import RangeguardError

Array = NDArray[Any]

MIN_CELLS = 32
MAX_CELLS = 4096
NAME_COLUMNS = ("labels", "tracks", "individuals", "categories")
ANGLE_COLUMNS = ("aspect_deg", "elevation_deg")
# What is known of each profile, and what is known of them all.
COLUMNS = (*NAME_COLUMNS, *ANGLE_COLUMNS)
FACTS = ("cell_m", "channels", "pulses", "coherent")


@dataclass(init=False, eq=False)
class Profiles:
    """Range profiles as linear amplitudes, one per row, with what is known about each.

    Parameters
    ----------
    profiles : (n, cells) or (n, channels, cells)
        Complex samples become their modulus, and masked ones NaN, which makes a bad row.
    labels, tracks, individuals : (n,), optional
        Each profile's type, track, and hull, tail or serial number. They become text, so that 3,
        3.0 and "3" name one type.
    categories : (n,), optional
        A wider class for each profile's type, such as "tank" for a T62 or a T72.
    aspect_deg, elevation_deg : (n,), optional
        The line of sight in the target's frame.
    cell_m : float, optional
        The spacing of the range cells, in metres.
    channels : names, optional
        Such as ("HH", "VH"). Three-dimensional profiles need them.
    pulses, coherent : optional
        How many pulses were integrated into each profile, and whether with their phases.
    source, first_row : optional
        These let errors name the file and the row.

    Examples
    --------
    >>> data = Profiles(np.ones((2, 64)), labels=[7, 8], cell_m=0.3)
    >>> data[1:].replace(labels=["T72"]).cell_m
    0.3
    """

    profiles: NDArray[np.float32]
    labels: NDArray[np.str_] | None
    tracks: NDArray[np.str_] | None
    aspect_deg: NDArray[np.float64] | None
    individuals: NDArray[np.str_] | None
    categories: NDArray[np.str_] | None
    elevation_deg: NDArray[np.float64] | None
    cell_m: float | None
    channels: tuple[str, ...] | None
    pulses: int | None
    coherent: bool | None
    source: str
    first_row: int

    def __init__(
        self,
        profiles: ArrayLike,
        labels: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        aspect_deg: ArrayLike | None = None,
        *,
        individuals: ArrayLike | None = None,
        categories: ArrayLike | None = None,
        elevation_deg: ArrayLike | None = None,
        cell_m: float | None = None,
        channels: ArrayLike | None = None,
        pulses: int | None = None,
        coherent: bool | None = None,
        source: str = "profiles",
        first_row: int = 0,
    ) -> None:
        self.source, self.first_row = source, first_row
        try:
            self.channels = None if channels is None else tuple(map(str, np.ravel(channels)))
            self.profiles = _amplitudes(profiles, self.channels)
            self.labels = _names(labels, "labels")
            self.tracks = _names(tracks, "tracks")
            self.individuals = _names(individuals, "individuals")
            self.categories = _names(categories, "categories")
            self.aspect_deg, self.elevation_deg = _angles(aspect_deg), _angles(elevation_deg)
            self.cell_m = None if cell_m is None else float(np.asarray(cell_m).item())
            self.pulses = None if pulses is None else int(np.asarray(pulses).item())
            self.coherent = None if coherent is None else bool(coherent)
            if self.cell_m is not None and not 0 < self.cell_m < math.inf:
                raise ValueError(f"cell_m must be a positive length in metres, not {self.cell_m}")
        except (TypeError, ValueError) as error:
            raise RangeguardError(f"{source}: {error}") from error
        for name, values in self.columns.items():
            if len(values) != len(self):
                raise RangeguardError(
                    f"{source}: {len(values)} {name} for {len(self)} profiles; give one per profile"
                )

    def __len__(self) -> int:
        return len(self.profiles)

    def __getitem__(self, rows: slice | Array) -> Profiles:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return self.replace(profiles=self.profiles[rows], first_row=0, **columns)

    def replace(self, **changes: Any) -> Profiles:
        """A copy with some of the constructor's arguments changed. It shares the other arrays."""
        return dataclasses.replace(self, **changes)

    def copy(self) -> Profiles:
        """A copy that shares no array."""
        columns = {name: values.copy() for name, values in self.columns.items()}
        return self.replace(profiles=self.profiles.copy(), **columns)

    @property
    def cells(self) -> int:
        return int(self.profiles.shape[-1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one profile: (cells,) or (channels, cells)."""
        return self.profiles.shape[1:]

    @property
    def columns(self) -> dict[str, Array]:
        """What is known of each profile, by name."""
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    @property
    def facts(self) -> dict[str, Any]:
        """What is known of all the profiles, by name."""
        return {name: value for name in FACTS if (value := getattr(self, name)) is not None}

    def digest(self) -> str:
        """The SHA-256 of the amplitudes, by which a model knows the data that it has seen."""
        return hashlib.sha256(self.profiles.data).hexdigest()

    def bad_rows(self) -> dict[int, str]:
        """The rows that cannot be range profiles, each with its cause."""
        rows = self.profiles.reshape(len(self), -1)
        lowest, highest = rows.min(axis=1), rows.max(axis=1)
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
    """Join data sets row after row. They must have the same columns and agree on their facts."""
    first = parts[0]
    for part in parts[1:]:
        if part.cells != first.cells:
            raise RangeguardError(
                f"{part.source}: has {part.cells} cells but {first.source} has {first.cells}; "
                "one data set needs one cell count"
            )
        for name in sorted((part.columns | part.facts).keys() ^ (first.columns | first.facts)):
            raise RangeguardError(
                f"only one of {first.source} and {part.source} has {name}; "
                "give them for both or for neither"
            )
        for name, value in part.facts.items():
            expected = first.facts[name]
            if not (
                math.isclose(value, expected, rel_tol=1e-4)
                if name == "cell_m"
                else value == expected
            ):
                raise RangeguardError(
                    f"{part.source}: has {name} {value} but {first.source} has {expected}; "
                    "one data set needs one value"
                )
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in first.columns}
    profiles = np.concatenate([part.profiles for part in parts])
    return first.replace(profiles=profiles, source=source, first_row=0, **columns)


def _fault(lowest: float, highest: float) -> str:
    if not (math.isfinite(lowest) and math.isfinite(highest)):
        return "has a missing or non-finite value"
    if lowest < 0:
        return "has negative amplitudes (for decibels, read it with --units db)"
    return "is all zero"


def _amplitudes(profiles: ArrayLike, channels: tuple[str, ...] | None) -> NDArray[np.float32]:
    values = np.atleast_2d(profiles)
    count = len(channels) if channels else 1
    if values.ndim == 3 and values.shape[1] == count == 1:
        values = values[:, 0]
    if values.ndim == 3 and not channels:
        raise ValueError(
            f"the middle axis of the shape {values.shape} could be channels or pulses; name the "
            "channels with `channels=`, or integrate the pulses with `rangeguard.integrate`"
        )
    if values.size == 0 or values.shape[1:-1] != ((count,) if count > 1 else ()):
        wanted = (
            f"profiles x {count} channels x cells" if count > 1 else "a profiles x cells matrix"
        )
        raise ValueError(f"expected {wanted}, found the shape {values.shape}")
    if channels and len(set(channels)) < count:
        raise ValueError(f"the channels {', '.join(channels)} repeat a name")
    if np.iscomplexobj(values):
        values = np.abs(values)
    # A value too large for float32 becomes infinite, and so a bad row.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(_filled(values, np.float32))


def _angles(values: ArrayLike | None) -> NDArray[np.float64] | None:
    return None if values is None else np.ravel(_filled(np.asanyarray(values), np.float64))


def _filled(values: Array, kind: type) -> Array:
    """With NaN for what a mask hides."""
    converted: Array = values.astype(kind, copy=False)
    return converted if type(converted) is np.ndarray else np.ma.filled(converted, np.nan)


def _names(values: ArrayLike | None, column: str) -> NDArray[np.str_] | None:
    if values is None:
        return None
    if type(values) is np.ndarray and values.dtype.kind == "U":
        return values.ravel()
    names = np.ravel(values)
    # NumPy would spell a NaN or None among texts as a name.
    entries = names if names.dtype.kind in "fiub" else np.ravel(np.array(values, dtype=object))
    is_missing = (
        (entries != entries) | np.equal(entries, np.array(None)) | np.ma.getmaskarray(names)
    )
    for row in np.flatnonzero(np.ma.filled(is_missing, True)):
        raise ValueError(f"row {row} (from 0) has no value in {column}; give one, or remove it")
    names = np.asarray(names)
    if names.dtype.kind == "f" and (np.abs(names) < 2**63).all() and (names % 1 == 0).all():
        names = names.astype(np.int64)
    if names.dtype.kind in "iu" and names.size:
        # NumPy would otherwise reserve 21 characters for every integer.
        return names.astype(f"U{max(len(str(names.min())), len(str(names.max())))}")
    return names.astype(np.str_, copy=False)

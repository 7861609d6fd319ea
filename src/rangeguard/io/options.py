"""What the user may say about how to read the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import COLUMNS

UNITS = ("amplitude", "power", "db", "complex", "sweep", "fmcw")
ORIENTATIONS = ("rows", "columns")
# The option for each column of `Profiles`.
ROLES = {column.removesuffix("_deg"): column for column in COLUMNS}
FROM_PATH = ("folder", "filename", "prefix")


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`. docs/data.md describes each."""

    cells: int | None
    variable: str | None
    orientation: str | None
    units: str | None
    columns: str | None
    labels: StrPath | int | None
    tracks: StrPath | int | None
    individuals: StrPath | int | None
    aspect: StrPath | int | None
    elevation: StrPath | float | None
    track_ids: str | None
    cell_size: str | float | None
    channels: str | int | Sequence[str] | None
    pulses: str | int | None


@dataclass(frozen=True)
class Options:
    """`ReadOptions`, checked. `places` says where the values of each role are."""

    cells: int | None
    variable: str | None
    orientation: str | None
    units: str | None
    columns: slice | None
    places: dict[str, str]
    track_ids: str | None
    cell_size: float | None
    channels: tuple[str, ...]
    pulses: int | None

    @classmethod
    def parse(cls, given: ReadOptions) -> "Options":
        for name in given.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"{name!r} is not one of {', '.join(ReadOptions.__annotations__)}")
        places = {role: str(place) for role in ROLES if (place := given.get(role)) is not None}
        if (place := places.get("elevation")) in ("0", "1", "2", "3"):
            raise RangeguardError(f"for --elevation, write {place}.0 (degrees) or 'column {place}'")
        return cls(
            given.get("cells"),
            given.get("variable"),
            one_of("orientation", given.get("orientation"), ORIENTATIONS),
            one_of("units", given.get("units"), UNITS),
            _span(given.get("columns")),
            places,
            one_of("track-ids", given.get("track_ids"), ("shared", "per-file")),
            _positive("cell-size", given.get("cell_size"), float, "length in metres"),
            _channels(given.get("channels")),
            _positive("pulses", given.get("pulses"), int, "whole number"),
        )

    def position(self, role: str) -> int | None:
        """The column that a role's option names by number. A plain elevation is in degrees."""
        bare = r"(?:-|(?=\d{3}))" if role == "elevation" else "-?"
        match = re.fullmatch(rf"column (-?\d+)|({bare}\d+)", self.places.get(role, ""))
        return int(match[1] or match[2]) if match else None


def one_of(option: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise RangeguardError(f"--{option} {value!r} is not one of {', '.join(choices)}")
    return value and value.lower()


def _span(text: str | None) -> slice | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text.replace(" ", ""))):
        raise RangeguardError(f"--columns {text!r} is not a span; write it as 0:291, 3: or :-1")
    return slice(*(int(bound) if bound else None for bound in match.groups()))


def _positive(option: str, value: object, kind: type, what: str) -> Any:
    try:
        if value is None or 0 < (value := kind(str(value))) < float("inf"):
            return value
    except ValueError:
        pass
    raise RangeguardError(f"--{option} {value} is not a positive {what}")


def _channels(given: str | int | Sequence[str] | None) -> tuple[str, ...]:
    if re.fullmatch(r"\d\d?", str(given)):
        return tuple(str(number + 1) for number in range(int(str(given))))
    names = str(given).split(",") if isinstance(given, str | int) else given
    return () if names is None else tuple(str(name).strip() for name in names)

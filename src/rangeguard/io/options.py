"""What the user may say about how to read the data."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypedDict

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import COLUMNS

UNITS = ("amplitude", "power", "db", "complex", "sweep", "fmcw")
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
    categories: StrPath | int | None
    aspect: StrPath | int | None
    elevation: StrPath | float | None
    track_ids: str | None
    cell_size: str | float | None
    channels: str | int | Sequence[str] | None
    pulses: str | int | None


class Options:
    """`ReadOptions`, checked. `places` says where a role's values are, `positions` by number."""

    def __init__(self, given: ReadOptions) -> None:
        for name in given.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"{name!r} is not one of {', '.join(ReadOptions.__annotations__)}")
        self.cells, self.variable = given.get("cells"), given.get("variable")
        self.orientation = one_of("orientation", given.get("orientation"), ("rows", "columns"))
        self.units = one_of("units", given.get("units"), UNITS)
        self.track_ids = one_of("track-ids", given.get("track_ids"), ("shared", "per-file"))
        self.cell_size = _positive("cell-size", given.get("cell_size"), float, "length in metres")
        self.pulses = _positive("pulses", given.get("pulses"), int, "whole number")
        span, names = given.get("columns"), given.get("channels") or ()
        if not (ends := re.fullmatch(r"(-?\d+)?:(-?\d+)?", (span or ":").replace(" ", ""))):
            raise RangeguardError(f"--columns {span!r} is not a span; write it as 0:291, 3: or :-1")
        self.columns = slice(*(end and int(end) for end in ends.groups())) if span else None
        if re.fullmatch(r"\d\d?", str(names)):
            names = [str(number + 1) for number in range(int(str(names)))]
        listed = str(names).split(",") if isinstance(names, str | int) else names
        self.channels = tuple(str(name).strip() for name in listed)
        self.places = {role: str(given.get(role)) for role in ROLES if given.get(role) is not None}
        self.positions = {}
        for role, place in self.places.items():
            if role == "elevation" and re.fullmatch(r"[0-3]", place):
                raise RangeguardError(f"give --elevation {place}.0 (degrees) or 'column {place}'")
            is_angle = role == "elevation" and re.fullmatch(r"\d\d?", place)
            if not is_angle and (number := re.fullmatch(r"(?:column )?(-?\d+)", place)):
                self.positions[role] = int(number[1])


def one_of(option: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise RangeguardError(f"--{option} {value!r} is not one of {', '.join(choices)}")
    return value and value.lower()


def _positive(option: str, value: object, kind: type, what: str) -> Any:
    with suppress(ValueError):
        if value is None or 0 < (value := kind(str(value))) < float("inf"):
            return value
    raise RangeguardError(f"--{option} {value} is not a positive {what}")

"""What the user may say about how to read the data."""

import re
from dataclasses import dataclass
from typing import TypedDict

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath

UNITS = ("amplitude", "power", "db", "complex", "sweep")
ORIENTATIONS = ("rows", "columns")
ROLES = ("labels", "tracks", "aspect")


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`. docs/data.md describes each."""

    cells: int | None
    variable: str | None
    orientation: str | None
    units: str | None
    columns: str | None
    labels: StrPath | int | None
    tracks: StrPath | int | None
    aspect: StrPath | int | None


@dataclass(frozen=True)
class Options:
    """`ReadOptions`, checked. `places` says where the labels, tracks or aspects are."""

    cells: int | None
    variable: str | None
    orientation: str | None
    units: str | None
    columns: slice | None
    places: dict[str, str]

    @classmethod
    def parse(cls, given: ReadOptions) -> "Options":
        for name in given.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"{name!r} is not one of {', '.join(ReadOptions.__annotations__)}")
        return cls(
            given.get("cells"),
            given.get("variable"),
            one_of("orientation", given.get("orientation"), ORIENTATIONS),
            one_of("units", given.get("units"), UNITS),
            _span(given.get("columns")),
            {role: str(place) for role in ROLES if (place := given.get(role)) is not None},
        )


def one_of(option: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise RangeguardError(f"--{option} {value!r} is not one of {', '.join(choices)}")
    return value and value.lower()


def _span(text: str | None) -> slice | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text.replace(" ", ""))):
        raise RangeguardError(f"--columns {text!r} is not a span; write it as 0:291, 3: or :-1")
    return slice(*(bound and int(bound) for bound in match.groups()))

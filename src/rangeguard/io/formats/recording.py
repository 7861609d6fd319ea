"""A stream's recording: JSON Lines, as `rangeguard watch` takes them."""

import codecs
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.formats.cells import name
from rangeguard.io.formats.stored import Stored, spool
from rangeguard.io.limits import (
    MAX_FIELDS,
    MAX_LINE_CHARACTERS,
    MAX_PROFILES,
    MAX_TEXT_CHARACTERS,
    require_within,
)
from rangeguard.io.variable import Variable

# Any other field is the sender's own, and is used only if an option names it.
_KNOWN = ("track", "label", "individual", "category", "aspect_deg", "elevation_deg")
# These hold for a whole track, on whichever of its lines they come.
_OF_TRACK = ("label", "individual", "category")
# These hold for the whole recording.
_OF_FILE = ("cell_m", "channels")

Record = dict[str, Any]


def open_recording(path: Path, stack: ExitStack) -> list[Variable]:
    fields, tracks = dict[str, dict[int, Any]](), _Tracks()
    of_rows, first, facts = list[Record](), list[Array](), dict[str, Any]()

    def pieces() -> Iterator[bytes]:
        for line, record in _records(stack.enter_context(path.open("rb"))):
            try:
                samples, track = _samples(record), tracks.of(record, line)
                if samples is None:
                    continue
                for key in _OF_FILE:
                    _take_fact(record, key, facts)
                first[:] = first or [samples]
                if (samples.shape, samples.dtype) != (first[0].shape, first[0].dtype):
                    found, usual = _described(samples), _described(first[0])
                    raise RangeguardError(f"has {found} but the first profile has {usual}")
            except RangeguardError as error:
                raise RangeguardError(f"line {line} {error}; repair or remove it") from error
            for key, value in record.items():
                is_kept = key in _KNOWN or key in fields or len(fields) < MAX_FIELDS
                if is_kept and isinstance(value, str | int | float):
                    fields.setdefault(key, {})[len(of_rows)] = value
            of_rows.append(track)
            require_within(len(of_rows), MAX_PROFILES, "profiles or more")
            yield samples.tobytes()

    file = spool(pieces(), stack)
    if not first:
        raise RangeguardError('has no line with a "profile"; give a recording of profiles')
    for key in (*_OF_TRACK, *["track"] * ("track" in fields)):
        fields[key] = {row: track[key] for row, track in enumerate(of_rows) if key in track}
    beside = [_column(key, values, len(of_rows)) for key, values in fields.items() if values]
    beside += [Variable.of(key, np.array(value)) for key, value in facts.items()]
    stored = Stored(lambda: (file, 0), (len(of_rows), *first[0].shape), first[0].dtype)
    profiles = Variable.of("", stored, ("profile", *[""] * (first[0].ndim - 1), "cell"))
    return [replace(profiles, beside=tuple(beside), may_lack_names=True)]


class _Tracks:
    """What is known of each track. A name that comes again after its end is another track."""

    def __init__(self) -> None:
        self._open, self._uses, self._taken = dict[str, Record](), Counter[str](), set[str]()

    def of(self, record: Record, line: int) -> Record:
        """The line's track, with what the line adds. A line that names none is a track alone."""
        if not (called := _name(record, "track")):
            track = self._new(f"line {line}")
        else:
            track = self._open[called] = self._open.get(called) or self._new(called)
            if record.get("end") is True:
                del self._open[called]
        for key in _OF_TRACK:
            if (value := _name(record, key)) and track.setdefault(key, value) != value:
                raise RangeguardError(
                    f"gives track {called!r} the {key} {value!r} after {track[key]!r}"
                )
        return track

    def _new(self, called: str) -> Record:
        unique = called
        while unique in self._taken:
            self._uses[called] += 1
            unique = f"{called}#{self._uses[called] + 1}"
        self._taken.add(unique)
        return {"track": unique}


def _take_fact(record: Record, key: str, facts: Record) -> None:
    if (value := record.pop(key, None)) is None:
        return
    are_names = isinstance(value, list) and all(isinstance(each, str) for each in value)
    if not (are_names if key == "channels" else isinstance(value, int | float)):
        raise RangeguardError('needs "cell_m" as a number, and "channels" as a list of texts')
    if facts.setdefault(key, value) != value:
        raise RangeguardError(f'has another "{key}" than an earlier line')


def _records(file: IO[bytes]) -> Iterator[tuple[int, Record]]:
    for line in count(1):
        if not (text := file.readline(MAX_LINE_CHARACTERS + 1)):
            return
        require_within(len(text), MAX_LINE_CHARACTERS, "characters or more in one line")
        if text := text.removeprefix(codecs.BOM_UTF8).strip():
            try:
                record = orjson.loads(text)
            except orjson.JSONDecodeError as error:
                cause = f"line {line} is not JSON ({error.msg})"
                raise RangeguardError(f"{cause}; give one object on each line") from error
            record = record if isinstance(record, dict) else {"profile": record}
            yield line, {key.lower(): value for key, value in record.items()}


def _samples(record: Record) -> Array | None:
    """None for a line that only ends or labels a track. A null makes a bad row."""
    is_split = "profile" not in record and {"i", "q"} <= record.keys()
    if not is_split and record.get("profile") is None:
        if record.get("track") is None or not record.keys() & {"end", *_OF_TRACK}:
            raise RangeguardError('has no "profile", and neither ends nor labels a track')
        return None
    try:
        samples = np.array([record["i"], record["q"]] if is_split else record["profile"], float)
    except (ValueError, TypeError) as error:
        raise RangeguardError("has a profile that is not numbers in lists of one length") from error
    if samples.ndim <= is_split or not samples.size:
        raise RangeguardError("has a profile that is not a list of numbers")
    samples = np.moveaxis(samples, 0, -1) if is_split else samples
    # No profile is two cells long, so these are pairs of I and Q.
    is_paired = samples.ndim > 1 and samples.shape[-1] == 2
    return np.ascontiguousarray(samples).view(complex)[..., 0] if is_paired else samples


def _described(samples: Array) -> str:
    return " x ".join(map(str, samples.shape)) + " complex" * np.iscomplexobj(samples) + " samples"


def _name(record: Record, key: str) -> str:
    if isinstance(value := record.get(key), list | dict):
        raise RangeguardError(f'has a "{key}" that is neither a number nor a text')
    return "" if value is None else name(value)[:MAX_TEXT_CHARACTERS]


def _column(key: str, values: dict[int, Any], rows: int) -> Variable:
    cells = [values.get(row) for row in range(rows)]
    if key.endswith("_deg") or not any(isinstance(cell, str) for cell in cells):
        column = np.array([np.nan if cell in (None, "") else cell for cell in cells])
    else:
        column = np.array(
            ["" if cell is None else str(cell)[:MAX_TEXT_CHARACTERS] for cell in cells]
        )
    role = "categories" if key == "category" else None if key in _KNOWN else "other"
    return replace(Variable.of(key, column), given_role=role)

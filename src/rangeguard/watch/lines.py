"""Reads the lines of a live stream."""

import codecs
import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from typing import Any, NamedTuple

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.units import to_range_cells
from rangeguard.signal.geometry import Geometry

MAX_LINE_BYTES = 2**20
# A line may be longer if it must hold this much text for the I and Q of each sample.
BYTES_PER_SAMPLE = 56
MAX_NAME_CHARACTERS = 256
# Of unfinished bursts: 256 MB.
MAX_WAITING_SAMPLES = 2**25

Answer = dict[str, Any]
Name = str | int | float

_VERDICT_KEYS = ("novelty", "p_value", "decision", "reason", "label")
_NAMING_KEYS = ("confidence", "candidates", "category", "probabilities")
# A line's own keys of these names are not echoed, so that none can pass for a decision.
ANSWER_KEYS = frozenset(
    {"row", "model", "error", "pulse", "given_label", "end", "events", "alert", "logged"}
    | {"track_id", "track_length", "track_error"}
    | {prefix + key for prefix in ("", "track_") for key in (*_VERDICT_KEYS, *_NAMING_KEYS)}
)
_SAMPLE_KEYS = frozenset({"profile", "i", "q"})
_PASSED_ON = ("time", "aspect_deg", "elevation_deg")
_NOT_EXTRA = ANSWER_KEYS | _SAMPLE_KEYS | {"id", "track", *_PASSED_ON}


class Line(NamedTuple):
    """What a line says of its track."""

    track: Name | None
    time: float | None
    label: str
    ends: bool
    extra: dict[str, Any]
    """The sender's own keys."""
    record: dict[str, Any]
    """All of it, with its keys in lower case."""

    @property
    def is_note(self) -> bool:
        """Whether it only labels or ends a track."""
        return bool(self.ends or self.label) and _SAMPLE_KEYS.isdisjoint(self.record)


class Window(NamedTuple):
    samples: Array
    """The range cells of one profile, or of each pulse of one burst; real or complex."""
    angles: dict[str, float]

    @property
    def kind(self) -> tuple[object, ...]:
        """Windows of one kind can be scored together."""
        return self.samples.ndim, self.samples.dtype, len(self.angles)


class LineReader:
    """Turns lines into windows of one geometry. With `gathers`, a line may be a single pulse."""

    def __init__(self, geometry: Geometry, units: str, gathers: bool) -> None:
        self.geometry, self.units, self.gathers = geometry, units, gathers
        self._shape = geometry.shape
        samples = math.prod(self._shape) * (geometry.pulses or 1)
        self.max_bytes = max(MAX_LINE_BYTES, BYTES_PER_SAMPLE * samples)
        self._max_waiting = max(1, MAX_WAITING_SAMPLES // samples)
        self._waiting: OrderedDict[int | None, list[Window]] = OrderedDict()

    def arrivals(self, source: BufferedIOBase) -> Iterator[list[bytes]]:
        """The complete, non-blank lines that are waiting. An overlong one is cut short."""
        unfinished = bytearray()
        while chunk := source.read1(MAX_LINE_BYTES):
            first, *lines = chunk.split(b"\n")
            unfinished += first[: self.max_bytes + 1 - len(unfinished)]
            if lines:
                lines, unfinished = [bytes(unfinished), *lines[:-1]], bytearray(lines[-1])
                yield [line for line in lines if line.strip()]
        if unfinished.strip():
            yield [bytes(unfinished)]

    def read(self, text: bytes, answer: Answer) -> Line:
        """All but the samples. What is echoed goes into the answer."""
        given = self._parsed(text)
        record = {key.lower(): value for key, value in given.items()}
        for key in ("id", "track"):
            if (name := record.get(key)) is not None:
                answer[key] = _checked_name(key, name)
        extra = {key: value for key, value in given.items() if key.lower() not in _NOT_EXTRA}
        own = {key: record[key] for key in _PASSED_ON if record.get(key) is not None}
        answer |= _writable(own | extra)
        # MATLAB writes an empty value as a list.
        if record.get("label") not in (None, "", []):
            answer["given_label"] = _checked_name("label", record["label"])
        if (ends := record.get("end")) not in (None, True, False):
            raise RangeguardError('"end" must be true or false')
        if ends and "track" not in answer:
            raise RangeguardError('"end" needs the "track" that ends')
        time = record.get("time") if type(record.get("time")) in (int, float) else None
        label = str(answer.get("given_label", "")).strip()
        return Line(answer.get("track"), time, label, bool(ends), extra, record)

    def window(self, line: Line, answer: Answer) -> Window | None:
        """The line's window, or None if its burst is unfinished."""
        record = line.record
        samples, pulses = to_range_cells(_samples(record), self.units), self.geometry.pulses
        is_burst = samples.shape == (pulses, *self._shape)
        if not is_burst and samples.shape != self._shape:
            raise RangeguardError(self._wrong_shape(samples.shape))
        window = Window(samples, self._angles(record))
        return self._gathered(window, answer) if self.gathers and not is_burst else window

    def _parsed(self, line: bytes) -> dict[str, Any]:
        if len(line) > self.max_bytes:
            raise RangeguardError(f"the line is longer than {self.max_bytes:,} bytes")
        try:
            record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError as error:
            raise RangeguardError(f"the line is not JSON ({error.msg})") from error
        return record if isinstance(record, dict) else {"profile": record}

    def _angles(self, record: dict[str, Any]) -> dict[str, float]:
        angles: dict[str, Any] = {}
        if self.geometry.aspect_error is not None:
            angles["aspect_deg"] = record.get("aspect_deg")
        if record.get("elevation_deg") is not None:
            angles["elevation_deg"] = record["elevation_deg"]
        for key, value in angles.items():
            if type(value) not in (int, float):
                raise RangeguardError(f'the line needs "{key}" as a number of degrees')
        return angles

    def _gathered(self, pulse: Window, answer: Answer) -> Window | None:
        name = answer.get("track_id")
        pulses = [*self._waiting.pop(name, ()), pulse]
        if len(pulses) != self.geometry.pulses:
            self._waiting[name], answer["pulse"] = pulses, len(pulses)
            if len(self._waiting) > self._max_waiting:
                self._waiting.popitem(last=False)
            return None
        # The integrated profile is the one seen in the middle of the burst.
        return Window(np.stack([each.samples for each in pulses]), pulses[len(pulses) // 2].angles)

    def _wrong_shape(self, shape: tuple[int, ...]) -> str:
        wanted, pulses = self._shape, self.geometry.pulses
        if shape[-1] != wanted[-1]:
            remedy = "for another window, give --cells and --cell-size"
        else:
            remedy = "name the channels with --channels, or a burst's length with --pulses"
        burst = f", or {_sizes((pulses, *wanted))} in a burst" if pulses else ""
        return f"the profile has {_sizes(shape)} cells and not {_sizes(wanted)}{burst}; {remedy}"


def _samples(record: dict[str, Any]) -> Array:
    if "profile" in record:
        samples = _numbers(record["profile"])
        # No profile is two cells long, so these are pairs of I and Q.
        if samples.ndim == 1 or samples.shape[-1] != 2:
            return samples
    elif "i" in record and "q" in record:
        samples = np.moveaxis(_numbers([record["i"], record["q"]], least_axes=2), 0, -1)
    else:
        raise RangeguardError('the line has no "profile"; give {"profile": [numbers]}')
    return np.ascontiguousarray(samples, np.float64).view(np.complex128)[..., 0]


def _numbers(values: object, least_axes: int = 1) -> Array:
    try:
        samples = np.asarray(values)
    except ValueError as error:
        raise RangeguardError(
            "a profile must be a flat list of numbers, or such lists of one length"
        ) from error
    if samples.dtype.kind not in "iuf" or samples.ndim < least_axes or not samples.size:
        raise RangeguardError("a profile must be a list of numbers")
    return samples


def _writable(echoed: dict[str, Any]) -> dict[str, Any]:
    """JSON can be read at a depth at which it cannot be written."""
    try:
        orjson.dumps([echoed])
    except orjson.JSONEncodeError as error:
        raise RangeguardError("the line's own keys are nested too deeply to echo") from error
    return echoed


def _sizes(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def _checked_name(key: str, name: object) -> Name:
    if not isinstance(name, str | int | float) or len(str(name)) > MAX_NAME_CHARACTERS:
        raise RangeguardError(
            f'"{key}" must be a number or a text of up to {MAX_NAME_CHARACTERS} characters'
        )
    return (
        int(name) if isinstance(name, float) and name.is_integer() and abs(name) < 2**53 else name
    )

"""Decides on a live stream of profiles, one JSON line in and one out."""

import codecs
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from typing import Any

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.io.options import UNITS, one_of
from rangeguard.io.units import read_profile
from rangeguard.rejector import Rejector
from rangeguard.thresholds.drift import DriftAlarm
from rangeguard.thresholds.track_means import TrackMeans
from rangeguard.thresholds.tracks import TrackScore

MAX_LINE_BYTES = 2**20
MAX_TRACKS = 100_000
MAX_NAME_CHARACTERS = 256
CHECKED_PROFILES = 200

Answer = dict[str, Any]


class Watcher:
    """Keeps the running decision of the most recent tracks, and the drift alarm."""

    def __init__(self, rejector: Rejector, units: str | None = None) -> None:
        self.rejector = rejector
        self.units = one_of("units", units, UNITS)
        self._rows = 0
        self._tracks: OrderedDict[str, TrackScore] = OrderedDict()
        self._drift = DriftAlarm(rejector.model_.calibration, rejector.false_alarm)
        self._means = TrackMeans(rejector.model_.calibration)
        self._first_profiles: list[Array] = []

    def run(self, source: BufferedIOBase, sink: BufferedIOBase) -> None:
        """Answer each line as it arrives. Lines that arrive together are scored together."""
        for lines in _arrivals(source):
            for answer in self.answer(lines):
                sink.write(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))
                if "alert" in answer:
                    warnings.warn(f"row {answer['row']}: {answer['alert']}", stacklevel=2)
            sink.flush()

    def answer(self, lines: Sequence[bytes]) -> list[Answer]:
        """One answer for each line: a decision, or an `error`."""
        answers: list[Answer] = [{"row": self._rows + index} for index in range(len(lines))]
        self._rows += len(lines)
        parsed = []
        for line, answer in zip(lines, answers, strict=True):
            try:
                parsed.append((self._parse(line, answer), answer))
            except RangeguardError as error:
                answer["error"] = str(error)
        if parsed:
            self._decide(Profiles([row for row, _ in parsed]), [answer for _, answer in parsed])
        return answers

    def _parse(self, line: bytes, answer: Answer) -> Array:
        """The line's amplitudes. Its `id` and `track` go into the answer."""
        if len(line) > MAX_LINE_BYTES:
            raise RangeguardError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
        try:
            record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError as error:
            raise RangeguardError(f"the line is not JSON ({error.msg})") from error
        if isinstance(record, dict):
            record = {key.lower(): value for key, value in record.items()}
            for key in ("id", "track"):
                if (name := record.get(key)) is not None:
                    answer[key] = _checked_name(key, name)
            if "profile" not in record:
                raise RangeguardError('the line has no "profile"; give {"profile": [numbers]}')
            record = record["profile"]
        profile = read_profile(record, self.units)
        if profile.shape != (self.rejector.cells,):
            found = " x ".join(map(str, profile.shape))
            raise RangeguardError(
                f"the profile has {found} cells but the library has {self.rejector.cells}"
            )
        return profile

    def _decide(self, data: Profiles, answers: list[Answer]) -> None:
        decisions, bad = self.rejector.decide(data, allow_bad=True), data.bad_rows()
        columns = (decisions.novelty, decisions.p_value, decisions.decision, decisions.label)
        rows = zip(answers, *(column.tolist() for column in columns), strict=True)
        tracked = []
        for row, (answer, novelty, p_value, decision, label) in enumerate(rows):
            if row in bad:
                answer["error"] = f"the profile {bad[row]}"
                continue
            answer |= {"novelty": novelty, "p_value": p_value, "decision": decision, "label": label}
            if "track" in answer:
                track = self._track(str(answer["track"]))
                track.add(novelty, label)
                answer |= {
                    "track_length": track.length,
                    "track_novelty": track.novelty,
                    "track_label": track.label,
                }
                tracked.append(answer)
            alerts = [self._drift.add(decision == "unknown"), *self._check(data.profiles[row])]
            if any(alerts):
                answer["alert"] = "; ".join(filter(None, alerts))
        if tracked:
            self._decide_tracks(tracked)

    def _decide_tracks(self, answers: list[Answer]) -> None:
        novelty, lengths = (
            np.array([answer[key] for answer in answers])
            for key in ("track_novelty", "track_length")
        )
        rate = self.rejector.false_alarm
        try:
            p_values = self._means.p_values(novelty, lengths, rate)
        except RangeguardError as error:
            for answer in answers:
                answer["track_error"] = str(error)
            return
        for answer, p_value in zip(answers, p_values.tolist(), strict=True):
            answer["track_p_value"] = p_value
            answer["track_decision"] = "unknown" if p_value <= rate else "known"

    def _track(self, name: str) -> TrackScore:
        self._tracks.setdefault(name, TrackScore())
        self._tracks.move_to_end(name)
        if len(self._tracks) > MAX_TRACKS:
            self._tracks.popitem(last=False)
        return self._tracks[name]

    def _check(self, profile: Array) -> list[str]:
        """Compare the start of the stream with the library's units and noise level."""
        if len(self._first_profiles) == CHECKED_PROFILES:
            return []
        self._first_profiles.append(profile.copy())
        is_complete = len(self._first_profiles) == CHECKED_PROFILES
        return self.rejector.check(self._first_profiles) if is_complete else []


def _checked_name(key: str, name: object) -> str | int | float:
    if not isinstance(name, str | int | float) or len(str(name)) > MAX_NAME_CHARACTERS:
        raise RangeguardError(
            f'"{key}" must be a number or a text of up to {MAX_NAME_CHARACTERS} characters'
        )
    return (
        int(name) if isinstance(name, float) and name.is_integer() and abs(name) < 2**53 else name
    )


def _arrivals(source: BufferedIOBase) -> Iterator[list[bytes]]:
    """The complete, non-blank lines that are waiting. An overlong one is cut, not kept whole."""
    unfinished = b""
    while chunk := source.read1(MAX_LINE_BYTES):
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        unfinished = unfinished[: MAX_LINE_BYTES + 1]
        yield [line for line in lines if line.strip()]
    if unfinished.strip():
        yield [unfinished]

"""Decides on a live stream of profiles, one JSON line in and one out."""

import warnings
from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from io import BufferedIOBase
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from rangeguard.core.decisions import JUDGED, NOVEL, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.io.options import UNITS, one_of
from rangeguard.rejector import Rejector
from rangeguard.signal.bursts import integrate, require_pulses
from rangeguard.signal.geometry import Geometry
from rangeguard.tracking.sequential import Boundary, advance
from rangeguard.tracking.tracks import WEIGHTS, Track, track_set_aside, windows
from rangeguard.watch.drift import DriftAlarm, Pass
from rangeguard.watch.levels import LevelAlarm
from rangeguard.watch.lines import Answer, LineReader, Window

MAX_TRACKS = 100_000


@dataclass(slots=True)
class _LiveTrack(Track):
    surplus: float = 0.0
    peak: float = 0.0
    drift: Pass = field(default_factory=Pass)


class Watcher:
    """Keeps the running decision of the most recent tracks, and the alarms.

    Parameters
    ----------
    rejector : Rejector
    units : "amplitude", "power", "db" or "sweep", optional
    cells, cell_m, channels : optional
        The field's window, cell size in metres and channel names, if not the library's.
    pulses : int, optional
        Integrate bursts of this many pulses. A line holds a whole burst, or its next pulse.
    aspect_error : float, optional
        Use each line's "aspect_deg", which has this RMS error in degrees.

    Attributes
    ----------
    counts : Counter
        How many lines were "known", unknown for each reason, or an "error".
    """

    def __init__(
        self,
        rejector: Rejector,
        units: str | None = None,
        *,
        cells: int | None = None,
        cell_m: float | None = None,
        channels: Sequence[str] | None = None,
        pulses: int | None = None,
        aspect_error: float | None = None,
    ) -> None:
        if pulses is not None:
            require_pulses(pulses)
        self.rejector = rejector
        self.counts: Counter[str] = Counter()
        own = rejector.model_.geometry
        self._geometry = Geometry(
            own.cells if cells is None else cells,
            cell_m,
            tuple(channels) if channels else own.channels,
            pulses or own.pulses,
            aspect_error=own.aspect_error if aspect_error is None else aspect_error,
        )
        # Now, so that a geometry which cannot be met is an error before the first line.
        self._latest = replace(self._geometry, pulses=None)
        calibration = rejector.for_field(**asdict(self._latest)).model_.calibration
        units = one_of("units", units, UNITS) or "amplitude"
        self._lines = LineReader(self._geometry, units, gathers=pulses is not None)
        self._rows = 0
        self._tracks: OrderedDict[str, _LiveTrack] = OrderedDict()
        self._drift = DriftAlarm(calibration, rejector.false_alarm)
        self._levels = LevelAlarm(rejector)

    def run(self, source: BufferedIOBase, sink: BufferedIOBase) -> None:
        """Answer each line as it arrives. Lines that arrive together are scored together."""
        for lines in self._lines.arrivals(source):
            for answer in self.answer(lines):
                sink.write(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))
                if "alert" in answer:
                    warnings.warn(f"row {answer['row']}: {answer['alert']}", stacklevel=2)
            sink.flush()

    def answer(self, lines: Sequence[bytes]) -> list[Answer]:
        """One answer for each line: a decision, an `error`, or the number of a burst's `pulse`."""
        answers: list[Answer] = [{"row": self._rows + index} for index in range(len(lines))]
        self._rows += len(lines)
        parsed: list[tuple[Window, Answer]] = []
        for line, answer in zip(lines, answers, strict=True):
            try:
                if window := self._lines.read(line, answer):
                    parsed.append((window, answer))
            except RangeguardError as error:
                self._refuse([answer], error)
        for _, group in groupby(parsed, lambda pair: pair[0].kind):
            alike, their_answers = zip(*group, strict=True)
            try:
                self._decide(self._profiles(alike), their_answers)
            except RangeguardError as error:
                self._refuse(their_answers, error)
        return answers

    def _refuse(self, answers: Sequence[Answer], error: RangeguardError) -> None:
        self.counts["error"] += len(answers)
        for answer in answers:
            answer["error"] = str(error)

    def _profiles(self, alike: Sequence[Window]) -> Profiles:
        geometry, samples = self._geometry, np.array([window.samples for window in alike])
        known: dict[str, Any] = {
            "cell_m": geometry.cell_m,
            "channels": geometry.channels,
            "source": "the line",
        }
        known |= {name: [window.angles[name] for window in alike] for name in alike[0].angles}
        is_profile = samples.shape[1:] == geometry.shape
        return (Profiles if is_profile else integrate)(samples, **known)

    def _decide(self, data: Profiles, answers: Sequence[Answer]) -> None:
        aspect_error = self._geometry.aspect_error
        self._latest = Geometry.of(data, aspect_error)
        # The level alarm checks the units, so that no answer depends on what arrived with it.
        decisions = self.rejector.decide(
            data, allow_bad=True, aspect_error=aspect_error, check_units=False
        )
        bad, level_alerts = data.bad_rows(), self._levels.add(data)
        columns = (decisions.novelty, decisions.p_value, decisions.reason)
        rows = zip(answers, windows(decisions), *(each.tolist() for each in columns), strict=True)
        tracked: list[tuple[Answer, float, list[int]]] = []
        for row, (answer, (evidence, set_aside, label), novelty, p_value, reason) in enumerate(
            rows
        ):
            self.counts[reason or "known"] += 1
            if row in bad:
                answer |= {"error": f"the profile {bad[row]}", "reason": reason}
            else:
                answer |= {"novelty": novelty, "p_value": p_value, "label": label}
                answer |= {"decision": "unknown" if reason else "known", "reason": reason}
            track = self._follow(answer, evidence, set_aside, label) if "track" in answer else None
            if track:
                tracked.append((answer, track.peak, track.counts.copy()))
            alerts = self._drift.add(bool(reason), set_aside, track.drift if track else None)
            if alerts := alerts + level_alerts.get(row, []):
                answer["alert"] = "; ".join(alerts)
        if tracked:
            their_answers, peaks, counts = zip(*tracked, strict=True)
            self._decide_tracks(their_answers, np.array(peaks), np.array(counts))

    def _follow(self, answer: Answer, evidence: float, set_aside: int, label: str) -> _LiveTrack:
        name = str(answer["track"])
        track = self._tracks[name] = self._tracks.get(name) or _LiveTrack()
        self._tracks.move_to_end(name)
        if len(self._tracks) > MAX_TRACKS:
            self._tracks.popitem(last=False)
        track.add(evidence, set_aside, label)
        if isinstance(self._boundary, Boundary):
            excess = WEIGHTS[set_aside] * self._boundary.excess(evidence)
            track.surplus, track.peak = advance(track.surplus, track.peak, excess, track.length)
        answer["track_length"], answer["track_novelty"] = track.length, track.novelty
        answer["track_label"] = track.label
        return track

    def _decide_tracks(self, answers: Sequence[Answer], peaks: Array, counts: Array) -> None:
        if not isinstance(self._boundary, Boundary):
            for answer in answers:
                answer["track_error"] = self._boundary
            return
        p_values, codes = self._boundary.p_values(peaks), track_set_aside(counts)
        for answer, p_value, code in zip(answers, p_values.tolist(), codes.tolist(), strict=True):
            is_novel = p_value <= self.rejector.false_alarm
            answer["track_p_value"] = p_value
            answer["track_decision"] = "unknown" if is_novel or code != JUDGED else "known"
            answer["track_reason"] = NOVEL if is_novel else SET_ASIDE[code]

    @cached_property
    def _boundary(self) -> Boundary | str:
        """That for the first tracked line's geometry, or why the model cannot have one."""
        calibration = self.rejector.for_field(**asdict(self._latest)).model_.calibration
        try:
            return Boundary.of(calibration, self.rejector.false_alarm)
        except RangeguardError as error:
            return str(error)

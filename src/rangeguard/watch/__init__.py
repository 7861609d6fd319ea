"""Decides on a live stream of profiles, one JSON line in and one out."""

import warnings
from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import asdict, replace
from io import BufferedIOBase
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles
from rangeguard.io.options import UNITS, one_of
from rangeguard.model.record import Model
from rangeguard.rejector import Rejector
from rangeguard.signal.bursts import integrate, require_pulses
from rangeguard.signal.geometry import Geometry
from rangeguard.tracking.tracks import Tracks
from rangeguard.watch.drift import DriftAlarm, Pass
from rangeguard.watch.levels import LevelAlarm
from rangeguard.watch.lines import Answer, LineReader, Window

MAX_TRACKS = 100_000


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
        # Its own copy, so that the tracks and the alarms keep to one model and rate.
        self.rejector = rejector.for_field(**asdict(replace(self._geometry, pulses=None)))
        units = one_of("units", units, UNITS) or "amplitude"
        self._lines = LineReader(self._geometry, units, gathers=pulses is not None)
        self._rows = 0
        self._passes: OrderedDict[str, Pass] = OrderedDict()
        self._tracks: Tracks | None = None
        model = self.rejector.model_
        self._drift = DriftAlarm(
            model.calibrator.conformal, model.false_alarm, model.forecast.set_aside
        )
        self._levels = LevelAlarm(self.rejector)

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
        model = self.rejector.model_for(data, self._geometry.aspect_error)
        # The level alarm checks the units, so that no answer depends on what arrived with it.
        decisions = model.decide(data)
        bad, level_alerts = data.bad_rows(), self._levels.add(data)
        rows = zip(answers, _fields(decisions), np.ravel(decisions.set_aside).tolist(), strict=True)
        for row, (answer, found, set_aside) in enumerate(rows):
            reason = found["reason"]
            self.counts[reason or "known"] += 1
            answer |= (
                {"error": f"the profile {bad[row]}", "reason": reason} if row in bad else found
            )
            source = self._pass(str(answer["track"])) if "track" in answer else None
            if alerts := self._drift.add(bool(reason), set_aside, source) + level_alerts.get(
                row, []
            ):
                answer["alert"] = "; ".join(alerts)
        if tracked := [row for row, answer in enumerate(answers) if "track" in answer]:
            self._decide_tracks(model, decisions, tracked, [answers[row] for row in tracked])

    def _pass(self, name: str) -> Pass:
        self._passes[name] = self._passes.pop(name, Pass())
        return self._passes[name]

    def _decide_tracks(
        self, model: Model, decisions: Decisions, rows: list[int], answers: Sequence[Answer]
    ) -> None:
        try:
            self._tracks = self._tracks or model.new_tracks()
        except RangeguardError as error:
            for answer in answers:
                answer["track_error"] = str(error)
        else:
            names = [str(answer["track"]) for answer in answers]
            states = self._tracks.follow(names, decisions, np.array(rows))
            verdicts = model.decide_tracks(states)
            lengths = np.rint(verdicts.weight).astype(int).tolist()
            found = zip(answers, _fields(verdicts), lengths, strict=True)
            for answer, fields, length in found:
                answer |= {f"track_{key}": value for key, value in fields.items()}
                answer["track_length"] = length
        while len(self._passes) > MAX_TRACKS:
            name = self._passes.popitem(last=False)[0]
            if self._tracks:
                del self._tracks.states[name]


def _fields(decisions: Decisions) -> list[Answer]:
    names = (
        "novelty",
        "p_value",
        "label",
        "decision",
        "reason",
        "confidence",
        "candidates",
        "category",
    )
    columns = (getattr(decisions, name).tolist() for name in names)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]

"""Decides on a live stream of profiles, one JSON line in and one out."""

import time
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.io.options import UNITS, one_of
from rangeguard.rejector import Rejector
from rangeguard.signal.bursts import integrate, require_pulses
from rangeguard.signal.geometry import Geometry
from rangeguard.watch.events import Event, event
from rangeguard.watch.judge import Judge
from rangeguard.watch.lines import Answer, LineReader, Window
from rangeguard.watch.tracks import MAX_TRACKS, TIMEOUT_SECONDS, LiveTrack, LiveTracks

# Many tracks may time out at once. The others wait for the next answers.
MOST_ENDINGS_PER_ANSWER = 100


@dataclass(slots=True)
class Outcome:
    """What became of one line."""

    answer: Answer
    track: LiveTrack | None = None
    window: Window | None = None
    profile: Array | None = None
    """The amplitudes that got a decision."""
    coherent: bool | None = None
    """How they were integrated, if they were."""


def encoded(answer: Answer) -> bytes:
    return orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE)


class Watcher:
    """Keeps the running decision of the live tracks, and the alarms.

    Parameters
    ----------
    rejector : Rejector
        If its model or rate changes, the next line is decided by that, as after `swap`.
    units : "amplitude", "power", "db" or "sweep", optional
    cells, cell_m, channels : optional
        The field's window, cell size in metres and channel names, if not the library's.
    pulses : int, optional
        Integrate bursts of this many pulses. A line holds a whole burst, or its next pulse.
    aspect_error : float, optional
        Use each line's "aspect_deg", which has this RMS error in degrees.
    track_timeout : float
        A track ends after this many seconds without a line; with 0, never.

    Attributes
    ----------
    counts : Counter
        How many lines were "known", unknown for each reason, or an "error".
    rows : int
        The number of the next line.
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
        track_timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        if pulses is not None:
            require_pulses(pulses)
        own = rejector.model_.geometry
        if cell_m is None and cells in (None, own.cells):
            # Said outright, so that it still holds for a later model.
            cell_m = own.cell_m
        self.geometry = Geometry(
            own.cells if cells is None else cells,
            cell_m,
            tuple(channels) if channels else own.channels,
            pulses or own.pulses,
            aspect_error=own.aspect_error if aspect_error is None else aspect_error,
        )
        self.counts: Counter[str] = Counter()
        self.rows = 0
        self._tracks = LiveTracks(track_timeout)
        self._endings: deque[Event] = deque(maxlen=MAX_TRACKS)
        units = one_of("units", units, UNITS) or "amplitude"
        self._lines = LineReader(self.geometry, units, gathers=pulses is not None)
        self.judge = Judge(rejector, self.geometry)

    @property
    def rejector(self) -> Rejector:
        return self.judge.given

    @property
    def max_line_bytes(self) -> int:
        return self._lines.max_bytes

    def run(self, source: BufferedIOBase, sink: BufferedIOBase) -> None:
        """Answer each line as it arrives. Lines that arrive together are scored together."""
        for lines in self._lines.arrivals(source):
            for answer in self.answer(lines):
                sink.write(encoded(answer))
                if "alert" in answer:
                    warnings.warn(f"row {answer['row']}: {answer['alert']}", stacklevel=2)
            sink.flush()

    def answer(self, lines: Sequence[bytes]) -> list[Answer]:
        """One answer for each line: a decision, an `error`, or the number of a burst's `pulse`."""
        return [outcome.answer for outcome in self.process(lines)[0]]

    def process(self, lines: Sequence[bytes]) -> tuple[list[Outcome], list[LiveTrack]]:
        """What became of each line, and every track that has changed or ended."""
        now, swapped = time.time(), []
        if self.rejector.model_.id != self.judge.id:
            swapped = self.swap(Judge(self.rejector, self.geometry))
        self._tracks.expire(now)
        ended = self._take_ended()
        outcomes = []
        for line in lines:
            outcomes.append(outcome := self._read(line, now))
            ended += self._take_ended()
            if told := min(len(self._endings), MOST_ENDINGS_PER_ANSWER):
                outcome.answer["events"] = [self._endings.popleft() for _ in range(told)]
        waiting = [(outcome.window, outcome) for outcome in outcomes if outcome.window]
        for _, group in groupby(waiting, lambda pair: pair[0].kind):
            windows, alike = zip(*group, strict=True)
            try:
                self._decide(self._profiles(windows), alike)
            except RangeguardError as error:
                self._refuse(alike, error)
        self.judge.forget(ended)
        named = (outcome.track for outcome in outcomes if outcome.track)
        return outcomes, list(dict.fromkeys([*swapped, *ended, *named]))

    def swap(self, judge: Judge) -> list[LiveTrack]:
        """Let another model decide from the next line on. Gives the live tracks.

        Each starts its evidence afresh, and a rejected one stays so until that makes it known.
        """
        self.judge, tracks = judge, list(self._tracks.by_name.values())
        for track in tracks:
            track.lose_evidence()
        return tracks

    def resume(self, rows: int, tracks: Iterable[tuple[LiveTrack, Array | None]]) -> None:
        """Go on from an earlier run, with each track's state under this model if it has one."""
        self.rows = rows
        for track, state in tracks:
            self._tracks.resume(track)
            if state is None:
                track.lose_evidence()
            else:
                self.judge.restore(track, state)

    def _read(self, text: bytes, now: float) -> Outcome:
        answer: Answer = {"row": self.rows, "time": now, "model": self.judge.id}
        outcome, line = Outcome(answer), None
        self.rows += 1
        try:
            line = self._lines.read(text, answer)
            if track := self._tracks.follow(line, answer["row"], now):
                outcome.track, answer["track_id"] = track, track.id
            if not line.is_note:
                outcome.window = self._lines.window(line, answer)
        except RangeguardError as error:
            self._refuse([outcome], error)
        # Even if its profile is refused, or the name's next target would inherit this verdict.
        if line and line.ends:
            answer["end"] = True
            if outcome.track:
                self._tracks.end(outcome.track, "message")
        return outcome

    def _take_ended(self) -> list[LiveTrack]:
        ended = self._tracks.take_ended()
        for track in ended:
            details = {"track": track.name, "track_id": track.id, "cause": track.ended}
            self._endings.append(event("track-ended", f"track {track.name} has ended", **details))
        return ended

    def _refuse(self, outcomes: Sequence[Outcome], error: RangeguardError) -> None:
        self.counts["error"] += len(outcomes)
        for outcome in outcomes:
            outcome.answer["error"] = str(error)

    def _profiles(self, alike: Sequence[Window]) -> Profiles:
        geometry, samples = self.geometry, np.array([window.samples for window in alike])
        known: dict[str, Any] = {
            "cell_m": geometry.cell_m,
            "channels": geometry.channels,
            "source": "the line",
        }
        known |= {name: [window.angles[name] for window in alike] for name in alike[0].angles}
        is_profile = samples.shape[1:] == geometry.shape
        return (Profiles if is_profile else integrate)(samples, **known)

    def _decide(self, data: Profiles, outcomes: Sequence[Outcome]) -> None:
        found = self.judge.decide(data, [outcome.track for outcome in outcomes])
        bad = data.bad_rows()
        for row, (outcome, (own, running, alerts)) in enumerate(zip(outcomes, found, strict=True)):
            answer = outcome.answer
            self.counts[own["reason"] or "known"] += 1
            if row in bad:
                answer |= {"error": f"the profile {bad[row]}", "reason": own["reason"]}
            else:
                answer |= own
                outcome.profile, outcome.coherent = data.profiles[row], data.coherent
            if outcome.track:
                answer |= outcome.track.take(running)
            if alerts:
                answer["events"] = answer.get("events", []) + alerts
                answer["alert"] = "; ".join(alert["message"] for alert in alerts)

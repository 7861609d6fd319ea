"""Joins the stream to the log: a line is written before its answer is sent."""

import logging
import time
from collections import Counter, deque
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.service.board import Board
from rangeguard.service.history import History
from rangeguard.service.log import LineRow, Log, TrackRow, packed, unpacked
from rangeguard.watch import Outcome, Watcher, encoded
from rangeguard.watch.events import ALERTS, Event, event
from rangeguard.watch.judge import Judge
from rangeguard.watch.tracks import LiveTrack

# What waits in memory for a log that cannot be written.
MOST_WAITING_TRACKS, MOST_WAITING_EVENTS = 10_000, 1_000
MOST_ALERTS = 4
# Writes must work for this long before the log counts as well again.
RECOVERY_SECONDS = 10.0
RATE_SECONDS = 3

# Unlike a warning, it cannot raise when standard error is a file on the same full disk.
_logger = logging.getLogger(__name__)


class Station:
    def __init__(self, watcher: Watcher, log: Log) -> None:
        self.watcher, self.log = watcher, log
        self.history = History(log.folder, watcher.geometry)
        self.board = Board()
        self.labels = log.labels()
        self.event_counts: Counter[str] = Counter()
        self.last_line: float | None = None
        self.log_failure: Event | None = None
        self._last_failure = 0.0
        self._alerts: list[Event] = log.fact("alerts") or []
        self._tallies: deque[tuple[float, int, int]] = deque(maxlen=RATE_SECONDS + 1)
        self._unwritten_tracks: dict[int, LiveTrack] = {}
        self._unwritten_events: deque[Event] = deque(maxlen=MOST_WAITING_EVENTS)
        self._unwritten_facts: dict[str, Any] = {}
        self._resume()

    def answer(self, lines: list[bytes]) -> list[bytes]:
        """One line of JSON for each. Without any, tracks still time out and the log catches up."""
        outcomes, tracks = self.watcher.process(lines)
        self.board.update(tracks)
        self._unwritten_tracks |= {track.id: track for track in tracks}
        for outcome in outcomes:
            for each in outcome.answer.get("events", ()):
                self._hear(each, outcome.answer["row"])
        rows = [_line_row(outcome) for outcome in outcomes]
        self.last_line = time.time() if lines else self.last_line
        if self._write(rows):
            return [row.answer for row in rows]
        return [encoded(outcome.answer | {"logged": False}) for outcome in outcomes]

    def tick(self) -> None:
        """Call this once a second."""
        self.answer([])
        self._tallies.append((time.monotonic(), self.watcher.rows, self.watcher.counts["error"]))

    def record(self, happened: Event, **facts: Any) -> Event:
        """Keep an event, and facts that a restart needs. They go out with the next write."""
        happened = happened | {"time": time.time()}
        self.event_counts[happened["type"]] += 1
        self._unwritten_events.append(happened)
        self._unwritten_facts |= facts
        return happened

    def swap(self, judge: Judge, happened: Event, **facts: Any) -> None:
        self.board.update(self.watcher.swap(judge))
        # They were about the earlier model.
        self._alerts = []
        self.record(happened, alerts=[], **facts)
        self._write([])

    def label(self, track: LiveTrack, label: str) -> None:
        """An empty label takes the operator's back."""
        message = f"track {track.name} " + (f"is labelled {label}" if label else "is unlabelled")
        happened = event("label", message, track_id=track.id, label=label, time=time.time())
        self.log.set_label(track.id, label, happened)
        self.event_counts["label"] += 1
        self.labels = self.log.labels()

    @property
    def alerts(self) -> list[Event]:
        return [self.log_failure, *self._alerts] if self.log_failure else self._alerts

    @property
    def rates(self) -> tuple[float, float]:
        """Lines, and refused lines, per second of late."""
        if len(self._tallies) < 2:
            return 0.0, 0.0
        seconds, lines, errors = np.subtract(self._tallies[-1], self._tallies[0]).tolist()
        return lines / seconds, errors / seconds

    def _resume(self) -> None:
        model, rows = self.watcher.judge.id, self.log.live_tracks()
        tracks = [unpacked(row.record) for row in rows]
        states = [
            np.frombuffer(row.state) if row.state and row.model == model else None for row in rows
        ]
        self.watcher.resume(self.log.next_row(), zip(tracks, states, strict=True))
        self._unwritten_tracks = {track.id: track for track in tracks}
        self.board.update(tracks)

    def _hear(self, happened: Event, row: int) -> None:
        if happened["type"] not in ALERTS:
            self.event_counts[happened["type"]] += 1
            return
        _logger.warning("alert: row %d: %s", row, happened["message"])
        others = [each for each in self._alerts if _kind(each) != _kind(happened)]
        self._alerts = [self.record(happened | {"row": row}), *others][:MOST_ALERTS]
        self._unwritten_facts["alerts"] = self._alerts

    def _write(self, lines: list[LineRow]) -> bool:
        tracks, events = self._unwritten_tracks, self._unwritten_events
        if not (lines or tracks or events):
            return True
        if self.log_failure and lines:
            # Only the tick tries the whole backlog, so that a full disk costs the decisions little.
            tracks = {line.track: tracks[line.track] for line in lines if line.track in tracks}
        try:
            rows = map(self._track_row, tracks.values())
            self.log.write(lines, rows, list(events), self._unwritten_facts)
        except RangeguardError as error:
            self._fail(error)
            return False
        for written in list(tracks):
            del self._unwritten_tracks[written]
        events.clear()
        self._unwritten_facts = {}
        if self.log_failure and lines and time.monotonic() > self._last_failure + RECOVERY_SECONDS:
            self.log_failure = None
            self.record(event("log-resumed", "the log is being written again"))
        return True

    def _fail(self, error: RangeguardError) -> None:
        self._last_failure = time.monotonic()
        if not self.log_failure:
            message = f"{error}. Decisions go on, but are not being kept"
            self.log_failure = self.record(event("log-failed", message))
            _logger.warning("alert: %s", message)
        while len(self._unwritten_tracks) > MOST_WAITING_TRACKS:
            del self._unwritten_tracks[next(iter(self._unwritten_tracks))]

    def _track_row(self, track: LiveTrack) -> TrackRow:
        judge = self.watcher.judge
        state = judge.state_of(track)
        kept = None if state is None else state.tobytes()
        return TrackRow(track.id, track.last_row, bool(track.ended), packed(track), judge.id, kept)


def _line_row(outcome: Outcome) -> LineRow:
    angles = outcome.window.angles if outcome.window else {}
    return LineRow(
        outcome.answer["row"],
        outcome.track.id if outcome.track else None,
        angles.get("aspect_deg"),
        angles.get("elevation_deg"),
        outcome.coherent,
        None if outcome.profile is None else outcome.profile.tobytes(),
        encoded(outcome.answer),
    )


def _kind(alert: Event) -> tuple[object, ...]:
    """A later alert of the same kind replaces an earlier one."""
    own = {"set-aside": alert.get("reason"), "unlike-library": alert["message"]}
    return alert["type"].partition("-")[0], own.get(alert["type"])

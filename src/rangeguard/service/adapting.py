"""The operator's questions, and the adaptation that waits for a yes or a no."""

import asyncio
import math
import time
from typing import Any

from rangeguard.core.errors import RangeguardError
from rangeguard.service import jobs
from rangeguard.service.fielding import Conflict, Fielding, model_path
from rangeguard.service.station import Station
from rangeguard.service.worker import Worker
from rangeguard.watch.events import event

QUESTIONS = 12
# Questions are found again when this few are left, or when they are this old.
FEW_QUESTIONS, STALE_SECONDS = 4, 60.0
LEAST_PAUSE_SECONDS = 2.0
_IDLE = "Learns from the log's tracks and labels. Nothing changes until you field the result."


class Questions:
    """Finds them in the background, and only while somebody asks."""

    def __init__(self, station: Station, fielding: Fielding, worker: Worker) -> None:
        self._station, self._fielding, self._worker = station, fielding, worker
        self.note = "Looking through the log."
        self._tracks: list[int] = []
        self._found_at = -math.inf
        self._found_from: object = None
        self._search: asyncio.Task[None] | None = None

    def open(self) -> list[int]:
        """The ids of the tracks most worth labelling, as last found."""
        tracks = [each for each in self._tracks if each not in self._station.labels]
        pause = LEAST_PAUSE_SECONDS if len(tracks) < FEW_QUESTIONS else STALE_SECONDS
        sources = (self._station.watcher.rows, self._station.labels, self._fielding.base)
        is_due = time.monotonic() > self._found_at + pause and sources != self._found_from
        if is_due and (self._search is None or self._search.done()):
            self._found_from, self._search = sources, asyncio.create_task(self._find())
        return tracks

    async def _find(self) -> None:
        path = model_path(self._station.log, self._fielding.base)
        try:
            found = await self._worker.run(jobs.questions, path, self._station.history, QUESTIONS)
            self._tracks, self.note = found, "No track needs a label now."
        except RangeguardError as error:
            self._tracks, self.note = [], f"{error}."
        finally:
            self._found_at = time.monotonic()


class Adaptation:
    """Each starts from the model that came from outside, so no track is learnt twice."""

    def __init__(self, station: Station, fielding: Fielding, worker: Worker) -> None:
        self._station, self._fielding, self._worker = station, fielding, worker
        self._path = model_path(station.log, "proposal")
        self._state, self._note = "idle", _IDLE
        self._proposal: jobs.Proposal | None = None
        self._labels = station.labels
        self._task: asyncio.Task[None] | None = None

    def status(self) -> dict[str, Any]:
        """As `schemas.Adaptation`."""
        proposal, note = self._proposal, self._note
        if proposal and self._labels != self._station.labels:
            note += " Labels have changed since; to use them, discard this and adapt again."
        return {"state": self._state, "note": note, "proposal": proposal and proposal.summary}

    def start(self) -> None:
        if self._state != "running":
            self._set("running", "Adapting. Decisions go on with the fielded model.")
            self._task = asyncio.create_task(self._adapt())

    def discard(self) -> None:
        if self._state == "running":
            raise Conflict("the adaptation is still running; discard it when it is ready")
        self._set("idle", _IDLE)
        self._path.unlink(missing_ok=True)

    async def field(self, model: str) -> None:
        proposal = self._proposal
        if proposal is None or proposal.judge.id != model:
            raise Conflict(f"model {model} is not waiting to be fielded; adapt again")
        self._set("running", "Fielding it.")
        try:
            replaces = proposal.summary["replaces"]
            await self._fielding.field_adapted(proposal.judge, self._path, replaces)
        finally:
            self._set("idle", _IDLE)

    async def _adapt(self) -> None:
        log, self._labels = self._station.log, self._station.labels
        base = model_path(log, self._fielding.base)
        fielded = model_path(log, self._fielding.current["id"])
        self._proposal, failure = None, "it failed; the service's standard error says why"
        try:
            proposal = await self._worker.run(
                jobs.adapt, base, fielded, self._station.history, self._path
            )
            self._set("ready", proposal.headline, proposal)
            self._station.record(event("adapted", proposal.headline, model=proposal.judge.id))
        except RangeguardError as error:
            failure = str(error)
        finally:
            if self._proposal is None:
                self._set("failed", f"Not adapted: {failure}.")

    def _set(self, state: str, note: str, proposal: jobs.Proposal | None = None) -> None:
        self._state, self._note, self._proposal = state, note, proposal

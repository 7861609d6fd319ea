"""Which model decides. The latest few are kept beside the log, for a rollback or a restart."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from rangeguard.core.errors import RangeguardError
from rangeguard.rejector import Rejector
from rangeguard.service import jobs
from rangeguard.service.log import MODELS, Log
from rangeguard.service.station import Station
from rangeguard.service.worker import Worker
from rangeguard.watch.events import event
from rangeguard.watch.judge import Judge

MODELS_KEPT = 8


class Fielded(TypedDict):
    id: str
    adapted_from: str | None


class Conflict(RangeguardError):
    """The request was made for a state of the service that has passed."""


def model_path(log: Log, model: str) -> Path:
    return log.folder / MODELS / f"{model}.rg"


def model_to_resume(log: Log, given: Rejector) -> Rejector:
    """Started with the same model as last time, a service goes on with what was fielded since."""
    models: list[Fielded] = log.fact("models")
    if log.fact("given") != given.model_.id or models[-1]["id"] == given.model_.id:
        return given
    return Rejector.load(model_path(log, models[-1]["id"]))


class Fielding:
    def __init__(self, station: Station, given: Rejector) -> None:
        self._station, self._log = station, station.log
        self._models: list[Fielded] = self._log.fact("models") or []
        self._one_at_a_time = asyncio.Lock()
        judge = station.watcher.judge
        if not model_path(self._log, judge.id).exists():
            given.save(model_path(self._log, judge.id))
        station.record(event("started", f"started with model {judge.id}"), given=given.model_.id)
        if not self._models or self.current["id"] != judge.id:
            self._take_over(judge, [*self._models, {"id": judge.id, "adapted_from": None}], "start")

    @property
    def current(self) -> Fielded:
        return self._models[-1]

    @property
    def base(self) -> str:
        """The model that came from outside: the fielded one, or what that was adapted from."""
        return self.current["adapted_from"] or self.current["id"]

    def status(self) -> dict[str, Any]:
        """As `schemas.ModelStatus`."""
        rejector = self._station.watcher.rejector
        types, stranger = jobs.labels_of(rejector)
        return {
            **self.current,
            "method": rejector.method,
            "false_alarm": rejector.false_alarm,
            "types": types,
            "stranger": stranger,
            "previous": self._models[-2]["id"] if len(self._models) > 1 else None,
        }

    async def upload(self, chunks: AsyncIterator[bytes], force: bool) -> None:
        """Field a model from outside, unless it is damaged or unfit for the stream."""
        with tempfile.TemporaryDirectory(dir=self._log.folder / MODELS) as folder:
            path = Path(folder, "model.rg")
            with path.open("wb") as file:
                async for chunk in chunks:
                    await asyncio.to_thread(file.write, chunk)
            async with self._one_at_a_time:
                judge = await self._vetted(path, force)
                await self._field(judge, path, None, "upload")

    async def field_adapted(self, judge: Judge, path: Path, replaces: str) -> None:
        async with self._one_at_a_time:
            if self.current["id"] != replaces:
                raise Conflict(
                    "another model has been fielded since this one was made; adapt again"
                )
            await self._field(judge, path, self.base, "adaptation")

    async def roll_back(self, wanted: str) -> None:
        async with self._one_at_a_time:
            if wanted != (previous := self.status()["previous"]):
                remedy = f"that is {previous}" if previous else "there is none"
                raise Conflict(f"{wanted} is not the previous model; {remedy}")
            judge = await self._vetted(model_path(self._log, wanted), force=True)
            await asyncio.to_thread(judge.warm_up)
            self._take_over(judge, self._models[:-1], "rollback")

    async def _vetted(self, path: Path, force: bool) -> Judge:
        # A process of its own need not wait for an adaptation, and a bad file can crash only it.
        worker = Worker()
        try:
            return await worker.run(jobs.vet, path, self._station.history, force)
        except RangeguardError as error:
            cause = str(error).replace(f"{path}: ", "it ")
            message = f"the model is refused, and {self.current['id']} stays: {cause}"
            self._station.record(event("model-refused", message))
            raise RangeguardError(message) from error
        finally:
            await asyncio.to_thread(worker.close)

    async def _field(self, judge: Judge, path: Path, base: str | None, cause: str) -> None:
        if judge.id != self.current["id"]:
            await asyncio.to_thread(judge.warm_up)
            path.replace(model_path(self._log, judge.id))
            self._take_over(judge, [*self._models, {"id": judge.id, "adapted_from": base}], cause)

    def _take_over(self, judge: Judge, models: list[Fielded], cause: str) -> None:
        previous, files = self.current["id"] if self._models else None, self._files
        self._models = models[-MODELS_KEPT:]
        details = {"model": judge.id, "previous": previous, "cause": cause}
        happened = event("model-changed", f"model {judge.id} took over", **details)
        self._station.swap(judge, happened, models=self._models)
        # Until the change is in the log, a restart may need any of the files.
        for path in () if self._station.log_failure else files - self._files:
            with suppress(OSError):
                path.unlink()

    @property
    def _files(self) -> set[Path]:
        names = (name for each in self._models for name in (each["id"], each["adapted_from"]))
        return {model_path(self._log, name) for name in names if name}

"""The parts of a running service, and the work that goes on between requests."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rangeguard.rejector import Rejector
from rangeguard.service.adapting import Adaptation, Questions
from rangeguard.service.fielding import Fielding
from rangeguard.service.metrics import Metrics
from rangeguard.service.station import Station
from rangeguard.service.streaming import Streaming
from rangeguard.service.traffic import Traffic
from rangeguard.service.worker import Worker


class Service:
    def __init__(
        self, station: Station, given: Rejector, title: str, traffic: Traffic = ()
    ) -> None:
        self.station, self.title, self._traffic = station, title, traffic
        self.fielding = Fielding(station, given)
        self.metrics = Metrics(station)
        self.streaming = Streaming(station, self.metrics)
        self._worker = Worker()
        self.questions = Questions(station, self.fielding, self._worker)
        self.adaptation = Adaptation(station, self.fielding, self._worker)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(each) for each in (self._tick(), self._play())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self._worker.close()
            self.station.tick()

    async def _tick(self) -> None:
        while True:
            self.station.tick()
            await asyncio.sleep(1)

    async def _play(self) -> None:
        for pause, lines in self._traffic:
            await asyncio.sleep(pause)
            await self.streaming.submit(lines)

"""A second process for slow work, which then takes neither the decisions' core nor their GIL."""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection

from rangeguard.core.errors import RangeguardError

NICENESS = 5


class Worker:
    """Runs jobs in turn. Its process starts with the first, and ends with the service."""

    def __init__(self) -> None:
        self._their_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool: ProcessPoolExecutor | None = None

    async def run[**Arguments, Result](
        self, job: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        pool = self._pool = self._pool or self._new_pool()
        try:
            return await asyncio.wrap_future(pool.submit(job, *args, **kwargs))
        except BrokenExecutor as error:
            if pool is self._pool:
                self._pool = None
            raise RangeguardError(
                "the process that did this died, perhaps for lack of memory; try again"
            ) from error

    def close(self) -> None:
        self._lifeline.close()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _step_aside, (self._their_end,))


def _step_aside(lifeline: Connection) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(NICENESS)

    def end_with_the_service() -> None:
        # The pipe closes however the service ends, even by `kill -9`.
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=end_with_the_service, daemon=True).start()

"""Runs cells on local cores or on a Dask cluster, and yields each as it finishes."""

import os
import secrets
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from itertools import islice

import psutil
from joblib import Parallel, delayed

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.experiments.cell import Cell, Scores, one_line, run_cell
from rangeguard.experiments.split import Split

Finished = tuple[str, Scores | str]
"""A cell's key, with its scores or the reason for its failure."""

CONNECT_SECONDS = 10
ORPHAN_CHECK_SECONDS = 0.5
DIED = "its process died, perhaps for lack of memory; run fewer at once or use fewer profiles"


def on_cores(cells: Mapping[str, Cell], data: Split, jobs: int) -> Iterator[Finished]:
    """With one job, in this process."""
    # Loading PyTorch looks like a leak to joblib, which replaces the worker and loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    waiting = dict(cells)
    while waiting:
        try:
            for key, outcome in _in_parallel(dict(waiting), data, jobs):
                del waiting[key]
                yield key, outcome
        except BrokenExecutor:
            # One death breaks the whole pool. The cells under way run alone, to find the culprit.
            for key in list(islice(waiting, jobs)):
                try:
                    yield from _in_parallel({key: waiting.pop(key)}, data, jobs)
                except BrokenExecutor:
                    yield key, DIED


def on_cluster(cells: Mapping[str, Cell], data: Split, address: str) -> Iterator[Finished]:
    """Results come back to this process, so the workers need no shared disk."""
    distributed, dask = (import_extra(name, "cluster") for name in ("distributed", "dask"))
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RangeguardError(
            f"{address}: no Dask scheduler answers there; start one, or leave out --scheduler"
        ) from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        # A task and not scattered data, which the scheduler could not restore after a worker died.
        shared = client.submit(_unchanged, data, key=f"data-{data.digest}")
        run = secrets.token_hex(4)
        keys = {
            client.submit(run_cell, cell, shared, key=f"cell-{key}{run}"): key
            for key, cell in cells.items()
        }
        for future in distributed.as_completed(list(keys), loop=client.loop, raise_errors=False):
            if future.status == "cancelled":
                raise RangeguardError(
                    f"{address}: the scheduler dropped the run; run it again to resume"
                )
            try:
                outcome = future.result()
            except Exception as error:  # Its workers kept dying, or could not import the detector.
                outcome = one_line(error)
            yield keys.pop(future), outcome
            future.release()


def _in_parallel(cells: Mapping[str, Cell], data: Split, jobs: int) -> Iterator[Finished]:
    parallel = Parallel(
        jobs,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    yield from parallel(delayed(_keyed)(key, cell, data) for key, cell in cells.items())


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each one watches for that itself."""

    def watch() -> None:
        # Not os.getppid, which on Windows goes on naming a parent that has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(ORPHAN_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _keyed(key: str, cell: Cell, data: Split) -> Finished:
    return key, run_cell(cell, data)


def _unchanged(data: Split) -> Split:
    return data

"""Reading HDF5 in a helper process.

On damaged bytes the HDF5 library can crash, or loop for ever where no signal reaches Python. So one
helper opens all such files, ends itself if it stalls, and is replaced after any failure.
"""

import atexit
import faulthandler
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import uuid
import warnings
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import SLOWEST_BYTES_PER_SECOND, STALL_SECONDS
from rangeguard.io.variable import ALL, Variable

_KEPT_BYTES = 2**16


class _File(NamedTuple):
    """One opening of a file. A new helper opens it again when it is next asked for."""

    path: Path
    token: uuid.UUID


def open_isolated(path: Path, stack: ExitStack) -> list[Variable]:
    file, helper = _File(path.absolute(), uuid.uuid4()), _helper(os.getpid())
    stack.callback(helper.close, file)
    return [_kept_if_small(each) for each in helper.ask(file, None)]


def _kept_if_small(variable: Variable) -> Variable:
    """Inference looks at an array several times, which would each cost an exchange."""
    if variable.size * variable.dtype.itemsize > _KEPT_BYTES:
        return variable
    load = functools.cache(lambda: variable.fetch(0, ALL))
    return replace(variable, fetch=lambda axis, part: load()[(ALL,) * axis + (part,)])


def _fetch(file: _File, number: int, axis: int, part: slice) -> Array:
    block: Array = _helper(os.getpid()).ask(file, (number, axis, part))
    return block


class _Helper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._closed = threading.Lock(), list[_File]()
        atexit.register(self._stop)

    def ask(self, file: _File, block: tuple[int, int, slice] | None) -> Any:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self._start()
            return self._exchange(file, block)

    def close(self, file: _File) -> None:
        """The garbage collector may call this in mid-exchange; then it waits for the next one."""
        self._closed.append(file)
        if self._lock.acquire(blocking=False):
            try:
                with suppress(ValueError):
                    if self._process:
                        self._exchange(None, None)
            finally:
                self._lock.release()

    def _exchange(self, *request: object) -> Any:
        assert self._process
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        closed, self._closed = self._closed, []
        try:
            try:
                pickle.dump((closed, *request), requests)
                requests.flush()
                answer = pickle.load(answers)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                raise ValueError("the HDF5 library hung or crashed on it") from error
            if isinstance(answer, Exception):
                raise answer
        except BaseException:
            self._stop()
            raise
        return answer

    def _start(self) -> None:
        self._stop()
        # It finds the same packages, but none in the current folder, which may be the data's.
        folders = [*filter(None, sys.path), str(Path(__file__).parents[3])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as helper; helper.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
            start_new_session=True,
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


@functools.cache
def _helper(process_id: int) -> _Helper:
    """A forked process must not share its parent's."""
    return _Helper()


class _Watchdog:
    """Ends this process unless it shows progress. Its timer needs no help from the interpreter."""

    def __init__(self) -> None:
        self._deadline = 0.0

    def allow(self, size: int = 0) -> None:
        """Give the next step its time, and more for `size` bytes."""
        seconds = STALL_SECONDS + size / SLOWEST_BYTES_PER_SECOND
        if (deadline := time.monotonic() + seconds) > self._deadline + 1:
            self._deadline = deadline
            faulthandler.dump_traceback_later(seconds, exit=True)

    def rest(self) -> None:
        self._deadline = 0.0
        faulthandler.cancel_dump_traceback_later()


def serve() -> None:
    """The helper's loop. It ends when its parent does, with an EOFError."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the answers.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # On Windows, this is what wakes the parent.
    warnings.simplefilter("ignore")
    from rangeguard.io.formats.hdf5 import open_hdf5

    watchdog, files = _Watchdog(), dict[_File, tuple[ExitStack, list[Variable]]]()
    # Loading a library is progress too, however busy the machine.
    sys.addaudithook(lambda event, _: watchdog.allow() if event == "import" else None)

    def answer(closed: list[_File], file: _File | None, block: Any) -> object:
        for each in files.keys() & closed:
            files.pop(each)[0].close()
        if file is None:
            return None
        if file not in files:
            stack = ExitStack()
            files[file] = stack, list(open_hdf5(file.path, stack, watchdog.allow))
        variables = files[file][1]
        if block is None:
            numbered = enumerate(variables)
            return [replace(v, fetch=functools.partial(_fetch, file, at)) for at, v in numbered]
        number, axis, part = block
        # The chunks that hold one block may span the whole array.
        watchdog.allow(variables[number].size * variables[number].dtype.itemsize)
        return variables[number].fetch(axis, part)

    while request := pickle.load(sys.stdin.buffer):
        watchdog.allow()
        try:
            result = answer(*request)
        except (RangeguardError, OSError, MemoryError) as error:
            result = error
        except Exception as error:
            result = ValueError(str(error))
        message = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        watchdog.rest()
        answers.write(message)
        answers.flush()

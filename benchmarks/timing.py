"""Clocks for the speed benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MOST_REPEATS = 5
ENOUGH_SECONDS = 1.0
clock = time.perf_counter

# A child of this large process would report its parent's peak memory, so a small one starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
seconds = time.perf_counter() - start
print(status, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


class Race(NamedTuple):
    """Both sides' seconds for the same work."""

    work: str
    peer: str
    theirs: float
    ours: float


def timed[Result](work: Callable[[], Result], most: int = MOST_REPEATS) -> tuple[Result, float]:
    """The result and the shortest time. Brief work is repeated, since one run of it is noisy."""
    times: list[float] = []
    while len(times) < most and sum(times) < ENOUGH_SECONDS:
        start = clock()
        result = work()
        times.append(clock() - start)
    return result, min(times)


def seconds(work: Callable[[], object]) -> float:
    return timed(work)[1]


def command(line: str, folder: Path) -> tuple[float, float]:
    """The seconds and peak megabytes of `rangeguard LINE`, which may end in `< FILE`."""
    arguments, _, source = line.partition(" < ")
    program = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "rangeguard"]
    with (folder / source if source else Path("/dev/null")).open("rb") as stdin:
        run = subprocess.run(
            [*program, *arguments.split()], stdin=stdin, cwd=folder, capture_output=True, check=True
        )
    status, elapsed, megabytes = map(float, run.stdout.split())
    # An audit's findings give the status 1.
    if status > line.startswith("audit") or status < 0:
        raise RuntimeError(f"rangeguard {line}: {run.stderr.decode()}")
    return elapsed, megabytes

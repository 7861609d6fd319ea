"""Times `match` through the command and through Python, for speed.py."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import orjson
from sklearn.neighbors import NearestNeighbors

from rangeguard import Profiles, Rejector
from rangeguard.io import write_native

MILLION = 1_000_000
# The peer's time is linear in the queries, so past this many pairs it is timed on a share of them.
MOST_PAIRS = 36_000 * 60_000

# A child of this large process would report its parent's peak memory, so a small one starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def command(*arguments: object, stdin=None) -> tuple[float, float]:
    """The seconds and peak megabytes of a whole command."""
    program = [sys.executable, "-m", "rangeguard", *map(str, arguments)]
    output = subprocess.check_output([sys.executable, "-c", LAUNCHER, *program], stdin=stdin)
    elapsed, megabytes = map(float, output.split())
    return elapsed, megabytes


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(train: Profiles, test: Profiles, folder: Path) -> list[tuple[str, str, float, float]]:
    model, data = folder / "model.rg", folder / "test.npz"
    rejector = Rejector().fit(train)
    rejector.save(model)
    write_native(test, data)
    neighbours = NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(train.profiles)
    queries = test.profiles[: MOST_PAIRS // len(train)]
    peer = min(seconds(lambda: neighbours.kneighbors(queries)) for _ in range(2))
    peer *= len(test) / len(queries)
    whole = min(command("score", model, data, "-o", folder / "out.csv")[0] for _ in range(3))
    inside = min(seconds(lambda: rejector.decide(test)) for _ in range(3))
    name = "scikit-learn's 5 nearest neighbours, query only"
    return [
        ("match, whole score command", name, peer, whole),
        ("match, decide", name, peer, inside),
    ]


def alone(train: Profiles, test: Profiles, folder: Path) -> list[list[str]]:
    """What has no peer."""
    model, library, few = folder / "fitted.rg", folder / "train.npz", folder / "few.npz"
    write_native(train, library)
    write_native(test[:200], few)
    fitting, megabytes = command("fit", library, "-o", model)
    rejector = Rejector.load(model)
    latencies = [seconds(lambda row=row: rejector.decide(row)) for row in test.profiles[:2000]]
    median, slow = 1000 * np.quantile(latencies, [0.5, 0.99])
    small_score = min(command("score", model, few, "-o", folder / "out.csv")[0] for _ in range(3))
    return [
        ["fit, Python", f"{seconds(lambda: Rejector().fit(train)):.2f} s"],
        ["fit, command", f"{fitting:.1f} s, {megabytes:,.0f} MB"],
        ["score 200 profiles, command", f"{small_score:.2f} s"],
        ["one profile, median and 99th percentile", f"{median:.2f} and {slow:.2f} ms"],
        ["model file", f"{model.stat().st_size / 1e6:,.1f} MB"],
    ]


def streams(train: Profiles, test: Profiles, folder: Path) -> list[list[str]]:
    """Memory and time as the input grows, and the machine's rate for a matrix product."""
    model, results = folder / "model.rg", {}
    Rejector().fit(train).save(model)
    results["--help"] = min(command("--help") for _ in range(5))
    for count in (MILLION // 10, MILLION):
        rows = np.arange(count) % len(test)
        np.savez(folder / "many.npz", profiles=test.profiles[rows])
        with (folder / "many.jsonl").open("wb") as file:
            options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
            for number, row in enumerate(rows):
                line = {"profile": test.profiles[row], "track": number // 5}
                file.write(orjson.dumps(line, option=options))
        results[f"score, {count:,} profiles"] = command(
            "score", model, folder / "many.npz", "-o", folder / "out.csv"
        )
        with (folder / "many.jsonl").open("rb") as file:
            results[f"watch, {count:,} profiles"] = command("watch", model, stdin=file)
    square = np.ones((4096, 4096), np.float32)
    rate = 2 * 4096**3 / min(seconds(lambda: square @ square) for _ in range(3)) / 1e9
    print(f"float32 matrix product: {rate:.0f} GFLOP/s\n")
    return [[work, f"{elapsed:.2f}", f"{peak:.0f}"] for work, (elapsed, peak) in results.items()]

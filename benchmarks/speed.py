"""Measures the tables of docs/speed.md, on simulated aircraft. Run it on an idle machine.

    python benchmarks/speed.py [SECTION ...] [--update]

It needs the extra `peers`. Without a section, it runs all.
"""

import argparse
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import command_speed
import deep_speed
import numpy as np
import shallow_speed
from pages import UPDATE_HELP, show
from timing import seconds

from rangeguard.experiments.export import markdown_table

# Profiles per type, and cells.
SIZES = {"small": (267, 128), "medium": (1_500, 256), "large": (6_000, 256)}


def table(corner: list[str], columns: dict[str, dict]) -> str:
    """A row for each key of any column; a key is a tuple if the corner has several headings."""
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    rows = (
        [*np.atleast_1d(key).tolist(), *(column.get(key, "") for column in columns.values())]
        for key in keys
    )
    return markdown_table([[*corner, *columns], *rows])


def ratios(races) -> dict[tuple[str, str], str]:
    return {(race.work, race.peer): f"{race.theirs / race.ours:.2g}" for race in races}


def match(benches):
    return table(["Work", "Peer"], {b.title: ratios(command_speed.races(b)) for b in benches()})


def peers(benches):
    columns, ours = {}, {}
    for bench in benches():
        races = list(shallow_speed.compare(bench.known, bench.field))
        if len(bench.known) <= deep_speed.MOST_TRAINING_ROWS:
            races += deep_speed.training(bench.known)
        races += deep_speed.scoring(bench.known, bench.field)
        columns[bench.title] = ratios(races)
        ours |= {(race.work, race.peer): f"{race.ours:.2g}" for race in races}
    return table(["Work", "Peer"], columns | {"Our seconds, last size": ours})


def commands(benches):
    return table(["Command"], {b.title: command_speed.commands(b) for b in benches()})


def python(benches):
    return table(["`match`"], {b.title: command_speed.in_python(b) for b in benches()})


def streams(benches):
    return table(["Command"], {"Cost": command_speed.streams(*benches("small"))})


def limit(benches):
    """How near the methods that are one matrix product come to the rate of a bare one."""
    (bench,) = benches("large")
    square = np.ones((4096, 4096), np.float32)
    best = 2 * 4096**3 / seconds(lambda: square @ square) / 1e9
    rates = {"A float32 product of 4,096 squared": best, **shallow_speed.rates(bench.known)}
    return table(
        ["Work"],
        {
            "GFLOP/s": {work: f"{rate:.0f}" for work, rate in rates.items()},
            "Share": {work: f"{rate / best:.0%}" for work, rate in rates.items()},
        },
    )


SECTIONS = {each.__name__: each for each in (python, match, commands, peers, streams, limit)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--update", action="store_true", help=UPDATE_HELP)
    parser.add_argument("--size", action="append", choices=SIZES, help="only this one")
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"{name} is not a section; choose from {', '.join(SECTIONS)}")
    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def bench(size):
            return command_speed.Bench(*SIZES[size], Path(tempfile.mkdtemp(dir=scratch)))

        def benches(*sizes):
            return map(bench, sizes or arguments.size or SIZES)

        for name in arguments.sections or SECTIONS:
            started = time.monotonic()
            show({name: SECTIONS[name](benches)}, arguments.update)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()

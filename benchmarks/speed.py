"""Measures the figures in docs/speed.md. Run it on an idle machine.

    python benchmarks/speed.py [small] [medium] [large] [streams]

Each size times every feature beside its peer, on simulated aircraft.
"""

import sys
import tempfile
from pathlib import Path

import deep_speed
import match_speed
import numpy as np
import shallow_speed

from rangeguard import Profiles
from rangeguard.experiments.export import markdown_table
from rangeguard.simulate import simulate

# Library profiles, cells and scored profiles.
SIZES = {
    "small": (1_600, 128, 2_400),
    "medium": (36_000, 256, 60_000),
    "large": (360_000, 256, 60_000),
}


def data_of(size: str) -> tuple[Profiles, Profiles]:
    known, cells, scored = SIZES[size]
    train = simulate("aircraft", per_type=round(known / 6))[0]
    test = simulate("aircraft", per_type=scored // 10)[1]
    train = train[np.isin(train.labels, np.unique(train.labels)[[0, 1, 3, 5, 7, 8]])]
    for data in (train, test):
        data.profiles = data.profiles.reshape(len(data), cells, -1).mean(axis=2)
    return train, test


def compare(size: str, folder: Path) -> None:
    train, test = data_of(size)
    races = match_speed.compare(train, test, folder)
    races += shallow_speed.compare(train, test, quadratic=size != "large")
    races += deep_speed.compare(train, test)
    rows = [
        [work, peer, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.1f}"]
        for work, peer, theirs, ours in races
    ]
    print(markdown_table([[size, "Peer", "Peer (s)", "Ours (s)", "Ratio"], *rows]), end="\n\n")
    print(markdown_table([["match", size], *match_speed.alone(train, test, folder)]), end="\n\n")


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= {*SIZES, "streams"}:
        sys.exit(__doc__)
    for part in sys.argv[1:] or [*SIZES, "streams"]:
        with tempfile.TemporaryDirectory() as scratch:
            if part in SIZES:
                compare(part, Path(scratch))
            else:
                rows = match_speed.streams(*data_of("medium"), Path(scratch))
                print(markdown_table([["Work", "Seconds", "Peak memory (MB)"], *rows]))
        sys.stdout.flush()

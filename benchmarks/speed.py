"""Measures the figures in docs/speed.md. Run it on an idle machine.

    python benchmarks/speed.py [small] [medium] [large] [streams] [networks]

Each size times every feature beside its peer, on simulated aircraft.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import deep_speed
import match_speed
import numpy as np
import shallow_speed

from rangeguard import Profiles, Rejector
from rangeguard.experiments.export import markdown_table
from rangeguard.io import write_native
from rangeguard.metrics import evaluate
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
        [work, peer, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.2g}"]
        for work, peer, theirs, ours in races
    ]
    print(markdown_table([[size, "Peer", "Peer (s)", "Ours (s)", "Ratio"], *rows]), end="\n\n")
    print(markdown_table([["match", size], *match_speed.alone(train, test, folder)]), end="\n\n")


def streams(folder: Path) -> None:
    rows = match_speed.streams(*data_of("medium"), folder)
    print(markdown_table([["Work", "Seconds", "Peak memory (MB)"], *rows]), end="\n\n")


def networks(folder: Path) -> None:
    """Paper A's two methods with their defaults, at its size, through the command."""
    train, test = data_of("medium")
    others = simulate("aircraft", per_type=len(train) // 19, seed=1)[0]
    library, examples, model = (folder / name for name in ("known.npz", "unknown.npz", "model.rg"))
    write_native(train, library)
    write_native(others[others.labels == np.setdiff1d(others.labels, train.labels)[0]], examples)
    rows = [["fit", "Seconds", "Peak memory (MB)", "AUC", "False alarms", "Unknowns caught"]]
    for method, extra in (("dmmsvdd", []), ("dmmsad", ["--unknown", examples])):
        cost = match_speed.command("fit", library, "-o", model, "--method", method, *extra)
        result = evaluate(Rejector.load(model), test)
        rates = (result.auc, result.false_alarms, result.unknowns_caught)
        rows.append([method, *(f"{c:.0f}" for c in cost), *(f"{100 * r:.1f}" for r in rates)])
    print(markdown_table(rows), end="\n\n")


PARTS = {size: partial(compare, size) for size in SIZES} | {
    "streams": streams,
    "networks": networks,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
        sys.stdout.flush()

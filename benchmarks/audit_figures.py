"""Measures `audit`, for docs/robustness.md and docs/speed.md.

    python benchmarks/audit_figures.py DATA [--update]

DATA holds mstar/train.npz, mstar/test.npz and sequences.npz.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pages import arguments, show
from timing import seconds

from rangeguard import Profiles, read
from rangeguard.experiments.export import markdown_table
from rangeguard.library import audit
from rangeguard.simulate import simulate

WRONG_SHARE, DRAWS = 0.05, 5


def wrong_labels_found(data: Profiles, by_track: bool, seed: int) -> tuple[float, float, bool]:
    """The shares of wrong and of good rows that are named, and whether that is a fault."""
    rng = np.random.default_rng(seed)
    names, types = np.unique(data.columns["labels"], return_inverse=True)
    units = np.unique(data.tracks if by_track else np.arange(len(data)), return_inverse=True)[1]
    count = units.max() + 1
    is_wrong = (rng.permutation(count) < WRONG_SHARE * count)[units]
    labels = names[(types + is_wrong * rng.integers(1, len(names), count)[units]) % len(names)]
    found = [f for f in audit(data.replace(labels=labels)).findings if f.kind == "mislabelled"]
    is_named = np.isin(np.arange(len(data)), [row for each in found for row in each.rows])
    return is_named[is_wrong].mean(), is_named[~is_wrong].mean(), any(f.is_fault for f in found)


def labels(folder: Path) -> Iterator[list[str]]:
    libraries = {
        "Vehicles at 17°": (read(folder / "mstar/train.npz"), False),
        "Vehicles at 15°": (read(folder / "mstar/test.npz"), True),
        "Sequences": (read(folder / "sequences.npz"), False),
        "Simulated aircraft": (simulate("aircraft", per_type=300)[0], True),
        "Simulated ships": (simulate("ships", per_type=800)[0], True),
    }
    yield ["Library", "As it is", "Wrong labels on", "Found", "Good rows named", "Called a fault"]
    for name, (data, by_track) in libraries.items():
        draws = [wrong_labels_found(data, by_track, seed) for seed in range(100, 100 + DRAWS)]
        found, named, faults = np.mean(draws, axis=0)
        yield [
            *(
                name,
                "sound" if audit(data).is_sound else "faulty",
                "tracks" if by_track else "rows",
            ),
            *(f"{found:.1%}", f"{named:.1%}", f"{round(faults * DRAWS)} of {DRAWS}"),
        ]


def times() -> Iterator[list[str]]:
    yield ["Types of 100 profiles x 128 cells", "Seconds"]
    rng = np.random.default_rng(0)
    for count in (50, 500, 2000):
        shapes = rng.rayleigh(size=(count, 1, 128)) * (np.abs(np.arange(128) - 64) < 25) + 0.05
        profiles = (shapes * rng.lognormal(0, 0.4, (count, 100, 128))).reshape(-1, 128)
        library = Profiles(profiles, np.repeat(np.arange(count), 100))
        yield [f"{count:,}", f"{seconds(partial(audit, library)):.1f}"]


if __name__ == "__main__":
    given = arguments(__doc__, ["labels", "times"])
    for name in given.tables:
        rows = labels(given.data) if name == "labels" else times()
        show({name: markdown_table(list(rows))}, given.update)

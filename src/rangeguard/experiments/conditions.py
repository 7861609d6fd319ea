"""The conditions under which a rejector is tested, and which of them a data set can give."""

from collections.abc import Callable, Sequence

import numpy as np

from rangeguard.core.profiles import MIN_CELLS, Array, Profiles
from rangeguard.experiments.split import Split, labels_of

# Each condition, with what it needs of the data.
CONDITIONS = {
    "plain": "nothing",
    "cropped": f"{2 * MIN_CELLS} cells",
    "noisy": "nothing",
    "faint": "nothing",
    "very-faint": "nothing",
    "track": "tracks in the test set",
    "serial": "individuals, with a new one in the test set of a type whose library has one",
    "family": "individuals, with a new one in the test set of a type whose library has several",
    "steep": "elevations, with known and unknown test profiles far from the library's",
    "sequence": "two runs of 64 training profiles of each type, without tracks or aspects",
}
# How far the added noise lies under a profile's mean power.
SIGNAL_TO_NOISE_DB = {"noisy": (15.0, 30.0), "faint": (5.0, 15.0), "very-faint": (0.0, 10.0)}
# Well over the 2 degrees between the usual training and test sets of the MSTAR vehicles.
STEEP_DEG = 5.0
RUN_PULSES = 64


def possible(data: Split, known: Sequence[str]) -> list[str]:
    """The conditions that the data can give with these types in the library."""
    train = data.train
    fewest = np.unique(labels_of(train), return_counts=True)[1].min()
    allowed = {
        "cropped": train.cells >= 2 * MIN_CELLS,
        "track": data.test.tracks is not None,
        "sequence": train.tracks is None and train.aspect_deg is None and fewest >= 2 * RUN_PULSES,
    }
    found = {"plain", *SIGNAL_TO_NOISE_DB, *subsets(data, known), *filter(allowed.get, allowed)}
    return [name for name in CONDITIONS if name in found]


def cropped(data: Profiles) -> Profiles:
    """The middle half of the window, without the cells whose clutter may give the type away."""
    margin = data.cells // 4
    return data.replace(profiles=data.profiles[..., margin : data.cells - margin])


def noisy(data: Profiles, decibels: tuple[float, float], seed: int) -> Profiles:
    """|x + n|, with complex white noise at a level drawn for each profile."""
    rng, rows = np.random.default_rng(seed), data.profiles.reshape(len(data), -1)
    power = np.mean(np.square(rows, dtype=np.float64), axis=1, keepdims=True)
    deviation = np.sqrt(power / 2) / 10 ** (rng.uniform(*decibels, power.shape) / 20)
    real, imaginary = ((deviation * rng.normal(size=rows.shape)).astype("f4") for _ in range(2))
    return data.replace(profiles=np.hypot(rows + real, imaginary).reshape(data.profiles.shape))


def alternating_runs(data: Profiles) -> Split:
    """Runs of each type's consecutive profiles go to the library and to the test in turn."""
    labels = labels_of(data)
    order = np.argsort(labels, kind="stable")
    place = np.empty(len(data), dtype=np.int64)
    place[order] = np.arange(len(data)) - labels[order].searchsorted(labels[order])
    is_test = place // RUN_PULSES % 2 == 1
    return Split(data[~is_test], data[is_test])


# The data for each fit. Every other condition is a reading of the plain one.
FITS: dict[str, Callable[[Split], Split]] = {
    "plain": lambda data: data,
    "cropped": lambda data: Split(cropped(data.train), cropped(data.test)),
    "sequence": lambda data: alternating_runs(data.train),
}


def subsets(data: Split, known: Sequence[str]) -> dict[str, Array]:
    """The test rows of each condition that is a choice of rows, if known and unknown remain."""
    library, test = data.train[np.isin(labels_of(data.train), known)], data.test
    is_known, is_steep = np.isin(labels_of(test), known), _is_steep(library, test)
    learnt = _individuals_learnt(library, test)
    chosen = {
        "serial": ~is_steep & (~is_known | (learnt == 1)),
        "family": ~is_steep & (~is_known | (learnt > 1)),
        "steep": is_steep,
    }
    return {name: rows for name, rows in chosen.items() if 0 < is_known[rows].sum() < rows.sum()}


def _is_steep(library: Profiles, test: Profiles) -> Array:
    """Whether each test row is far, in elevation, from all that the library has seen."""
    if library.elevation_deg is None or test.elevation_deg is None:
        return np.zeros(len(test), dtype=bool)
    seen = np.sort(library.elevation_deg)
    first = seen.searchsorted(test.elevation_deg - STEEP_DEG)
    last = seen.searchsorted(test.elevation_deg + STEEP_DEG, "right")
    return np.asarray((first == last) & np.isfinite(test.elevation_deg))


def _individuals_learnt(library: Profiles, test: Profiles) -> Array:
    """For each test row of a new individual, how many of its type the library has; otherwise 0."""
    counts = np.zeros(len(test), dtype=np.int64)
    if library.individuals is not None and test.individuals is not None:
        for label in np.unique(labels_of(library)):
            learnt = np.unique(library.individuals[library.labels == label])
            counts[(test.labels == label) & ~np.isin(test.individuals, learnt)] = len(learnt)
    return counts

from pathlib import Path

import numpy as np
import pytest

from rangeguard import Profiles
from rangeguard.experiments import Split


def record(seed, types=("a", "b", "c"), count=120):
    """Each type is two peaks at its own distance, in tracks of ten numbered from 0 per type."""
    rng, cells = np.random.default_rng(seed), np.arange(64)
    gaps = np.repeat(4 + 3 * np.arange(len(types)), count)[:, None]
    gaps = gaps + rng.normal(0, 0.7, gaps.shape)
    peaks = np.exp(-((cells - 32 - gaps / 2) ** 2) / 2) + np.exp(
        -((cells - 32 + gaps / 2) ** 2) / 2
    )
    profiles = peaks + rng.rayleigh(0.05, peaks.shape)
    tracks = np.tile(np.arange(count) // 10, len(types))
    return Profiles(profiles, np.repeat(types, count), tracks)


@pytest.fixture(scope="session")
def recording():
    return record


@pytest.fixture(scope="session")
def data():
    return Split(record(0), record(1))


@pytest.fixture
def toys(monkeypatch):
    """Makes toy_detectors importable here and in child processes."""
    folder = Path(__file__).parent / "detectors"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")

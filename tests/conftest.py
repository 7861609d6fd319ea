import gc
import os
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from rangeguard.cli import main
from rangeguard.signal.front import Front

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Every full collection would otherwise walk through all that the imports made.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_front_end_for_each_library():
    """It depends on the profiles alone, and is most of the cost of a small fit."""
    fit = Front.fit

    @lru_cache(maxsize=32)
    def fitted(values, dtype, shape, **options):
        return fit(np.frombuffer(values, dtype).reshape(shape), **options)

    def remembered(profiles, **options):
        return fitted(profiles.tobytes(), profiles.dtype, profiles.shape, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Front, "fit", staticmethod(remembered))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = os.environ.get("RANGEGUARD_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RANGEGUARD_SHARED does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def in_noise():
    """Adds noise that is white or else as pulse compression with Hamming's window leaves it."""

    def in_noise(profiles, snr_db, rng, tapered):
        noise = rng.standard_normal((*profiles.shape, 2), np.float32).view(np.complex64)[..., 0]
        if tapered:
            noise = 0.54 * noise + 0.23 * (np.roll(noise, 1, -1) + np.roll(noise, -1, -1))
        power = np.mean(profiles**2, axis=1) / 10 ** (rng.uniform(*snr_db, len(profiles)) / 10)
        return np.abs(profiles + noise * np.sqrt(power / np.mean(abs(noise) ** 2))[:, None])

    return in_noise


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command in this process, in an empty folder, and give its status and output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rangeguard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run

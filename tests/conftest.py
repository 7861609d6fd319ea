import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = os.environ.get("RANGEGUARD_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RANGEGUARD_SHARED does not name the folder of real data")
    return Path(folder)

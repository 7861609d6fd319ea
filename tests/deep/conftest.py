import pytest

from rangeguard.detectors.deep.networks.training import seeded


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield

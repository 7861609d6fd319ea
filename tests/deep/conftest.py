import pytest

from rangeguard.networks.training import seeded


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield

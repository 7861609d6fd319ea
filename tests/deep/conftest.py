import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    # Not `training.seeded`, whose lock would stop the threads that a test starts.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield

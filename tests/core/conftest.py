import copy

import numpy as np
import pytest

from rangeguard import Rejector
from rangeguard.simulate import simulate


@pytest.fixture(scope="session")
def fleet():
    return simulate("aircraft", per_type=120, track_length=5)


@pytest.fixture(scope="session")
def library(fleet):
    train = fleet[0]
    return train[np.isin(train.labels, np.unique(train.labels)[:5])]


@pytest.fixture(scope="session")
def field(fleet):
    return fleet[1]


@pytest.fixture(scope="session")
def fitted(library):
    return Rejector().fit(library)


@pytest.fixture
def rejector(fitted):
    """A copy, since `calibrate` and `enroll` replace its model."""
    return copy.copy(fitted)


@pytest.fixture(scope="session")
def model_path(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.rg"
    fitted.save(path)
    return path

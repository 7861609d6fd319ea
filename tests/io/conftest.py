import numpy as np
import pytest

from rangeguard.core.errors import RangeguardError
from rangeguard.io import read


@pytest.fixture(scope="session")
def make_profiles():
    """Speckled targets over a noise floor, with values that four decimals print exactly."""

    def make(count=40, cells=50, seed=0):
        outline = 0.2 + 5 * np.exp(-((np.linspace(-4, 4, cells)) ** 2))
        speckle = np.random.default_rng(seed).rayleigh(size=(count, cells))
        return np.round(outline * speckle + 0.001, 4)

    return make


@pytest.fixture
def x(make_profiles):
    return make_profiles()


@pytest.fixture
def names():
    return ["F15"] * 15 + ["B 2"] * 25


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def reads_as():
    def check(path, profiles, names=None, **options):
        data = read(path, **options)
        np.testing.assert_allclose(data.profiles, profiles, rtol=1e-5)
        found = None if data.labels is None else data.labels.tolist()
        assert found == (None if names is None else [str(name) for name in names])
        return data

    return check


@pytest.fixture(scope="session")
def refused():
    def check(path, *phrases, **options):
        with pytest.raises(RangeguardError) as caught:
            read(path, **options)
        message = str(caught.value)
        assert message.isprintable()
        assert [phrase for phrase in phrases if phrase not in message] == [], message

    return check

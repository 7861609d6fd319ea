import numpy as np
import pytest

from rangeguard import Rejector
from rangeguard.field import survey
from rangeguard.model import fitting, self_test
from rangeguard.simulate import simulate_site
from rangeguard.validation import trials

_FITS = {}


def _fit_once(settings, library, *others):
    """Every survey fits what was vouched for, which is mostly the same drawings."""
    key = library.rows.digest(), library.roles.tobytes()
    if key not in _FITS:
        _FITS[key] = fitting.fit_method(settings, library, *others)
    return _FITS[key]


@pytest.fixture(scope="module", autouse=True)
def short_self_test():
    """These tests fit many times, and need the self-test only roughly."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "CLEAN_ROWS", 200)
        patch.setattr(trials, "NOISY_ROWS", 30)
        patch.setattr(self_test, "EMPTY_WINDOWS", 40)
        patch.setattr(survey, "fit_method", _fit_once)
        yield


@pytest.fixture(scope="session")
def site():
    return simulate_site(per_type=60, tracks=90, track_length=6, cells=128, snr_db=25)


@pytest.fixture(scope="module")
def drawn(site, short_self_test):
    return Rejector().fit(site.drawings, synthetic=True)


@pytest.fixture(scope="session")
def rates():
    def rates(rejector, day):
        """The shares of friends' and of strangers' tracks that are rejected."""
        decisions = rejector.decide(day, by_track=True)
        is_friend = np.isin(decisions.tracks, day.tracks[np.isin(day.labels, rejector.types)])
        return decisions.unknown[is_friend].mean(), decisions.unknown[~is_friend].mean()

    return rates

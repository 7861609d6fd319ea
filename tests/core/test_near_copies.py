import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.profiles import concatenate
from rangeguard.validation.copies import originals


def two_digits(x):
    scale = 10.0 ** np.floor(np.log10(x))
    return np.round(x / scale, 1) * scale


COPIES = {
    "exact": lambda x: x,
    "gain": lambda x: x * 37,
    "decimals": lambda x: np.round(x, 3),
    "two digits": two_digits,
    "rolled": lambda x: np.roll(x, 100, axis=-1),
    "shifted": lambda x: np.pad(x, [(0, 0), (7, 0)])[:, :-7],
    "all at once": lambda x: np.round(np.roll(x, -3, axis=-1) * 250),
}


@pytest.mark.parametrize("change", COPIES)
def test_each_copy_is_traced_to_its_original_and_no_other_row_is(library, field, change):
    order = np.random.default_rng(0).permutation(len(library))
    rows = np.r_[library.profiles, field.profiles, COPIES[change](library.profiles[order])]
    distinct, copies = np.split(originals(rows), [-len(library)])
    assert (distinct == np.arange(len(distinct))).all()
    assert np.mean(copies == order) > 0.99


def test_a_slow_turn_is_not_one_profile():
    start, end = np.random.default_rng(0).uniform(0.1, 1, (2, 64))
    turn = np.linspace(start, end, 400)
    assert len(np.unique(originals(turn))) > 10


def test_channels_are_copies_only_together(library):
    pairs = library.profiles[:40].reshape(20, 2, -1)
    half = np.stack([pairs[:, 0], library.profiles[40:60]], axis=1)
    assert originals(np.r_[pairs, half, pairs * 2]).tolist() == [*range(40), *range(20)]


def test_a_library_beside_its_rounded_export_gives_the_same_model(library):
    export = library.replace(
        profiles=np.round(library.profiles, 3), tracks=np.char.add("csv", library.tracks)
    )
    with pytest.warns(
        UserWarning, match=r"left out 600 profiles .* row 600 \(from 0\) copies row 0"
    ):
        doubled = Rejector("lof").fit(concatenate([library, export], "both"), self_test=False)
    assert doubled.threshold == Rejector("lof").fit(library, self_test=False).threshold


def test_one_recording_under_two_names_is_refused(library):
    again = library[:120].replace(labels=["alias"] * 120)
    with pytest.raises(RangeguardError, match=f"'alias' copies one of '{library.labels[0]}'"):
        Rejector().fit(concatenate([library, again], "both"))


@pytest.fixture(scope="module", params=["match", "rpd"])
def either(request, fitted, library):
    """One model that keeps its library, and one that keeps only fingerprints."""
    return fitted if request.param == "match" else Rejector("rpd").fit(library, self_test=False)


@pytest.mark.parametrize("change", ["exact", "gain", "decimals", "rolled"])
def test_calibrate_refuses_the_library_in_disguise(either, library, change):
    with pytest.raises(RangeguardError, match="is in the library"):
        either.calibrate(Profiles(COPIES[change](library.profiles[1:])))


def test_new_recordings_are_not_taken_for_the_library(either, field):
    assert either.model_.learnt_rows(field) == []

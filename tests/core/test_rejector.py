import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.metrics import evaluate


def test_too_little_data_for_the_rate_says_how_much_is_needed(library):
    with pytest.raises(RangeguardError, match=r"needs 999 held-out profiles.*about 999"):
        Rejector(false_alarm=0.001).fit(library)


def test_labels_that_are_row_numbers_are_refused(library):
    with pytest.raises(RangeguardError, match="--labels none"):
        Rejector().fit(Profiles(library.profiles, np.arange(len(library))))


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, -1.0])
def test_a_bad_profile_is_an_error_or_unknown_and_disturbs_no_other(fitted, library, value):
    profiles = library.profiles[:5].copy()
    profiles[3] = value
    with pytest.raises(RangeguardError, match="row 3"):
        fitted.decide(profiles)
    decisions = fitted.decide(profiles, allow_bad=True)
    assert decisions.unknown.tolist() == [False, False, False, True, False]
    assert decisions.label[3] == ""


def test_a_track_has_the_mean_novelty_of_its_profiles_in_order_of_appearance(fitted, field):
    data = Profiles(field.profiles[:5], tracks=["z", "a", "z", "a", "m"])
    each, tracks = fitted.decide(data).novelty, fitted.decide(data, by_track=True)
    assert tracks.tracks.tolist() == ["z", "a", "m"]
    assert tracks.novelty == pytest.approx([each[[0, 2]].mean(), each[[1, 3]].mean(), each[4]])


def test_calibrate_restores_the_rate_in_new_conditions_and_keeps_the_scores(rejector, field):
    known = field[np.isin(field.labels, rejector.types)]
    blurred = Profiles(known.profiles + np.roll(known.profiles, 6, axis=1), tracks=known.tracks)
    before, is_first = rejector.decide(blurred), np.arange(len(known)) // 5 % 2 == 0
    after = rejector.calibrate(blurred[is_first], 0.1).decide(blurred)
    low, high = rejector.false_alarm_interval
    assert before.unknown.mean() > 0.3
    assert low < after.unknown[~is_first].mean() < high < 0.2
    assert (after.novelty == before.novelty).all()


def test_calibrate_refuses_unknown_types_and_too_few_profiles(rejector, field, library):
    with pytest.raises(RangeguardError, match="not in the library"):
        rejector.calibrate(field)
    with pytest.raises(RangeguardError, match="needs 19 profiles and this has 10"):
        rejector.calibrate(library[:10])


def test_calibrate_refuses_profiles_that_the_model_has_learnt(rejector, library, field):
    mixed = np.r_[field.profiles[:30], library.profiles[7:8]]
    with pytest.raises(RangeguardError, match=r"row 30 .* is in the library"):
        rejector.calibrate(mixed)
    with pytest.raises(RangeguardError, match=r"row 0 .* is in the library"):
        Rejector("rpd").fit(library).calibrate(library)


def test_enroll_from_a_saved_model_is_as_good_as_a_refit(model_path, fleet, field):
    train, types = fleet[0], np.unique(fleet[0].labels)
    enrolled = Rejector.load(model_path).enroll(train[train.labels == types[5]])
    refitted = Rejector().fit(train[np.isin(train.labels, types[:6])])
    result = evaluate(enrolled, field)
    assert enrolled.types == types[:6].tolist()
    assert result.auc == pytest.approx(evaluate(refitted, field).auc, abs=1e-3)
    assert max(each.rejected for each in result.per_type if each.known) < 0.2


def test_enroll_says_that_it_replaces_a_field_threshold(rejector, library, field):
    rejector.calibrate(field[np.isin(field.labels, rejector.types)])
    with pytest.warns(UserWarning, match="repeat `calibrate`"):
        rejector.enroll(library[:20])


def test_a_refused_enroll_leaves_the_model_as_it_was(rejector, library):
    model = rejector.model_
    with pytest.raises(RangeguardError, match="--label"):
        rejector.enroll(library.profiles)
    assert rejector.model_ is model
    with pytest.raises(RangeguardError, match="kde cannot enroll"):
        Rejector("kde").fit(library).enroll(library)


def test_labels_in_another_case_name_the_same_types(fitted, field):
    shouted = Profiles(field.profiles, np.char.upper(field.labels), field.tracks)
    assert evaluate(fitted, shouted).auc == evaluate(fitted, field).auc


def test_other_units_and_noise_are_pointed_out(fitted, field):
    values = field.profiles
    noise = np.random.default_rng(0).rayleigh(size=values.shape) * values.max(1, keepdims=True)
    assert fitted.check(values) == []
    assert "power" in fitted.check(values**2)[0]
    assert "decibels" in fitted.check(20 * np.log10(values) + 150)[0]
    assert "noise" in fitted.check(np.hypot(values, noise))[0]

import os
import pydoc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone

import rangeguard
from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.metrics import evaluate
from rangeguard.preprocess import Align, Compress, EnergySelect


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


def test_a_track_has_the_mean_evidence_of_its_profiles_in_order_of_appearance(fitted, field):
    data = Profiles(field.profiles[:5], tracks=["z", "a", "z", "a", "m"])
    each = norm.isf(np.minimum(fitted.decide(data).p_value, 0.99))
    tracks = fitted.decide(data, by_track=True)
    assert tracks.tracks.tolist() == ["z", "a", "m"]
    assert tracks.novelty == pytest.approx(
        [each[[0, 2]].mean(), each[[1, 3]].mean(), each[4]], abs=1e-4
    )


def test_calibrate_restores_the_rate_in_new_conditions_and_keeps_the_scores(rejector, field):
    known = field[np.isin(field.labels, rejector.types)]
    blurred = Profiles(known.profiles + np.roll(known.profiles, 6, axis=1), tracks=known.tracks)
    blurred = blurred.replace(labels=["known"] * len(known))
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


@pytest.mark.parametrize("without", [{}, {"tracks": None}])
def test_enroll_from_a_saved_model_equals_a_fit_on_all_the_files(fleet, field, tmp_path, without):
    """The new file repeats the old one's aspects, and brings a new type."""
    train = fleet[0][:360].replace(**without)
    is_old = (np.arange(360) // 5 % 2 == 0) & (np.arange(360) < 240)
    Rejector().fit(train[is_old], self_test=False).save(tmp_path / "m.rg")
    enrolled = Rejector.load(tmp_path / "m.rg").enroll(train[~is_old])
    refitted = Rejector().fit(train[np.argsort(~is_old, kind="stable")], self_test=False)
    assert enrolled.model_.coverage == refitted.model_.coverage
    assert (enrolled.decide(field[::9]).p_value == refitted.decide(field[::9]).p_value).all()


def test_enroll_keeps_a_field_threshold(rejector, fleet, field):
    known = field[np.isin(field.labels, rejector.types)]
    blurred = known.replace(profiles=known.profiles + np.roll(known.profiles, 6, axis=1))
    is_first, train = np.arange(len(known)) // 5 % 2 == 0, fleet[0]
    rejector.calibrate(blurred[is_first], 0.1).enroll(train[train.labels == train.labels[-1]])
    assert len(rejector.types) == 6
    assert rejector.decide(blurred[~is_first]).unknown.mean() < 0.2


def test_a_refused_enroll_leaves_the_model_as_it_was(rejector, library):
    model = rejector.model_
    with pytest.raises(RangeguardError, match="--label"):
        rejector.enroll(library.profiles)
    assert rejector.model_ is model
    with pytest.raises(RangeguardError, match="kde cannot enroll"):
        Rejector("kde").fit(library, self_test=False).enroll(library)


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


def test_data_in_other_units_is_an_error_that_says_so(fitted, field):
    with pytest.raises(RangeguardError, match="--units power"):
        fitted.decide(field.profiles**2)
    with pytest.raises(RangeguardError, match="--units power"):
        fitted.enroll(field.replace(profiles=field.profiles**2))


def test_calibrate_refuses_labels_that_the_model_does_not_bear_out(rejector, field):
    known = field[np.isin(field.labels, rejector.types)]
    with pytest.raises(RangeguardError, match=r"closest to their own type.*would only hide"):
        rejector.calibrate(known.replace(labels=np.roll(known.labels, 120)))


def test_calibrate_refuses_unlabelled_strangers(rejector, field):
    with pytest.raises(RangeguardError, match="as novel as unknown targets"):
        rejector.calibrate(field.profiles[~np.isin(field.labels, rejector.types)])


@pytest.mark.parametrize("tracks", [None, ["only"] * 120])
def test_calibrating_on_one_pass_claims_nothing(rejector, field, tracks):
    with pytest.warns(UserWarning, match="so few passes"):
        rejector.calibrate(Profiles(field.profiles[:120], field.labels[:120], tracks))
    assert rejector.false_alarm_interval == (0, 1)


def test_a_fitted_model_owns_its_data(library):
    buffer = library[:240].copy()
    library_kept = Rejector().fit(buffer, self_test=False).model_.library
    buffer.profiles[:], buffer.labels[:] = 1, "x"
    assert (library_kept.known.profiles == library.profiles[:240]).all()
    assert (library_kept.known.labels == library.labels[:240]).all()


def test_remove_takes_a_type_and_its_profiles_out_of_the_file(run, model_path, library, field):
    gone, kept = library[0:120], library[120:]
    assert run("remove", model_path, gone.labels[0].upper(), "-o", "less.rg").returncode == 0
    content, smaller = Path("less.rg").read_bytes(), Rejector.load("less.rg")
    assert kept.profiles[0].tobytes() in content
    assert not any(profile.tobytes() in content for profile in gone.profiles)
    assert smaller.types == np.unique(kept.labels).tolist()
    assert smaller.decide(field[field.labels == gone.labels[0]]).unknown.mean() > 0.9
    assert smaller.model_.provenance[-1]["action"] == "remove"


def test_remove_names_the_types_that_there_are(rejector):
    with pytest.raises(RangeguardError, match=f"no type 'T72'; its types: {rejector.types[0]}"):
        rejector.remove("T72")
    with pytest.raises(RangeguardError, match="leave at least one"):
        rejector.remove(rejector.types)


def test_labels_are_not_enrolled_into_an_unlabelled_library_in_silence(library):
    rejector = Rejector().fit(library.profiles[:120], self_test=False)
    with pytest.raises(RangeguardError, match="has labels but the library has none"):
        rejector.enroll(library[120:240])


@pytest.mark.parametrize(
    "spell", [list, np.array, lambda names: np.unique(names, return_inverse=True)[1] * 1.0]
)
def test_fit_takes_labels_as_scikit_learn_gives_them(library, spell):
    rejector = Rejector("rpd").fit(library.profiles, spell(library.labels), self_test=False)
    assert len(rejector.types) == 5


@pytest.mark.parametrize("missing", [np.nan, None])
def test_a_missing_label_is_an_error(library, missing):
    with pytest.raises(RangeguardError, match=r"row 599 .* no value in labels"):
        Rejector().fit(library.profiles, [*library.labels[1:], missing])


def test_what_a_mask_hides_is_never_judged(fitted, library):
    masked = np.ma.array(library.profiles[:3], mask=np.arange(3 * 256).reshape(3, -1) == 300)
    with pytest.raises(RangeguardError, match="row 1"):
        fitted.decide(masked)
    assert fitted.decide(masked, allow_bad=True).reason.tolist() == ["", "corrupt", ""]


def test_a_method_without_channels_names_the_remedy(library):
    pairs = Profiles(library.profiles.reshape(300, 2, -1), channels=["HH", "VH"])
    with pytest.raises(RangeguardError, match=r"lof takes one.*--channels HH"):
        Rejector("lof").fit(pairs)


def test_a_clone_has_the_settings_and_no_model(fitted):
    original = Rejector("lof", 0.01, options={"neighbours": 3}, preprocess=[Compress(0.5)])
    assert repr(clone(original)) == repr(original)
    assert clone(original).set_params(seed=4).get_params()["seed"] == 4
    assert not hasattr(clone(fitted), "model_")


@pytest.mark.parametrize("steps", ["align,energy:0.1:0.9", [Align(), EnergySelect(0.1, 0.9)]])
def test_save_keeps_the_preprocessing_and_numpy_numbers(library, tmp_path, steps):
    settings = {"options": {"neighbours": np.int64(3)}, "seed": np.uint8(2), "preprocess": steps}
    saved = Rejector("lof", np.float64(0.1), **settings).fit(library, self_test=False)
    saved.save(tmp_path / "m.rg")
    assert (
        Rejector.load(tmp_path / "m.rg").fit(library, self_test=False).threshold == saved.threshold
    )


def test_help_shows_the_classes():
    text = pydoc.render_doc(rangeguard, renderer=pydoc.plaintext)
    assert all(f"class {name}" in text for name in ("Rejector", "Profiles", "Decisions"))


def test_a_name_outside_the_code_page_is_printed_as_an_escape(library, tmp_path):
    np.savez(tmp_path / "a.npz", profiles=library.profiles[:20], labels=["\u00e9\u6b7c"] * 20)
    command = [sys.executable, "-m", "rangeguard", "inspect", tmp_path / "a.npz"]
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\xe9\\u6b7c" in subprocess.run(command, capture_output=True, env=legacy).stdout

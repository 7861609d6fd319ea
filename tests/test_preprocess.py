from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from rangeguard import RangeguardError, Rejector
from rangeguard.preprocess import (
    STEPS,
    Align,
    Compress,
    EnergySelect,
    MinMax,
    Normalise,
    Pca,
    make_steps,
)

CELLS = 64


def targets(count, seed):
    """Echoes 12 cells long, at the start of a window of weak noise."""
    rng = np.random.default_rng(seed)
    return rng.rayleigh(size=(count, CELLS)) * np.where(np.arange(CELLS) < 12, 1, 0.02)


def known_failures(step):
    one_row = {"check_fit2d_1sample": "the error does not say that one row is too few"}
    return one_row if isinstance(step, Pca) else {}


@parametrize_with_checks([step() for step in STEPS.values()], expected_failed_checks=known_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("gain", [1, 1e-36, 1e37])
def test_normalise_divides_by_the_length_at_any_amplitude(gain):
    result = Normalise().fit_transform(gain * np.array([[3, 4], [0, 2], [0, 0]], dtype=float))
    assert result == pytest.approx(np.array([[0.6, 0.8], [0, 1], [0, 0]]))


@pytest.mark.parametrize(
    ("circular", "profile", "expected"),
    [
        (True, [0, 5, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 5, 1, 0, 0]),
        (False, [0, 5, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 5, 1, 0, 0]),
        (True, [3, 1, 0, 0, 0, 0, 0, 2], [0, 0, 0, 2, 3, 1, 0, 0]),
        # The linear centre, (1·1 + 7·4) / 14 = 2.07, lies where there is no target.
        (False, [3, 1, 0, 0, 0, 0, 0, 2], [0, 2, 3, 1, 0, 0, 0, 0]),
        (True, [0, 0, 0, 0, 7], [0, 0, 7, 0, 0]),
    ],
)
def test_align_rolls_the_centre_of_power_to_the_middle(circular, profile, expected):
    assert Align(circular).fit_transform([profile]).tolist() == [expected]


def test_align_treats_every_shift_of_a_symmetric_target_alike():
    shifts = [np.roll([1, 1] + [0] * 254, shift) for shift in range(256)]
    assert len(np.unique(Align().fit_transform(shifts), axis=0)) == 1


def test_compress_takes_the_power_and_renormalises():
    assert Compress(0.5).fit_transform([[9, 16, 0]])[0] == pytest.approx([0.6, 0.8, 0], abs=1e-6)


def test_minmax_uses_one_training_range_and_does_not_clip():
    step = MinMax().fit([[2, 4], [6, 10]])
    assert step.transform([[2, 6], [0, 18]]).tolist() == [[0, 0.5], [-0.25, 2]]


@pytest.mark.parametrize(("variance", "expected"), [(0.85, [6]), (0.95, [6, 2])])
def test_pca_keeps_the_fewest_components_that_hold_the_variance(variance, expected):
    # The axes hold 90% and 10% of the variance about (5, 5).
    step = Pca(variance).fit([[8, 5], [2, 5], [5, 6], [5, 4]])
    assert np.abs(step.transform([[11, 7]]))[0] == pytest.approx(expected)


def test_pca_agrees_with_scikit_learn():
    train, test = targets(100, 0), targets(5, 1)
    expected = PCA(0.95).fit(train).transform(test)
    assert Pca().fit(train).transform(test) == pytest.approx(expected, abs=1e-5)


def test_energy_selects_training_rows_but_never_drops_one_in_scoring():
    profiles = np.array([[1, 0], [0, 2], [3, 0], [0, 4], [5, 0]], dtype="f4")
    step = EnergySelect(0.25, 0.75).fit(profiles)
    assert step.selects(profiles).tolist() == [False, True, True, True, False]
    assert np.array_equal(step.transform(profiles), profiles)


def test_a_recipe_expands_into_steps_with_their_arguments():
    steps = make_steps("paper-a, Compress:0.5,none,pca")
    assert repr(steps) == "[Normalise(), Align(), Compress(exponent=0.5), Pca()]"


@pytest.mark.parametrize(
    ("recipe", "complaint"),
    [
        ("smooth", "not a preprocessing step"),
        ("pca:most", "not a preprocessing step"),
        ("minmax:1", "not a preprocessing step"),
        ("compress:0", "exponent"),
        ("pca:1", "variance"),
        ("energy:0.9:0.1", "quantiles"),
    ],
)
def test_a_bad_recipe_is_explained(recipe, complaint):
    with pytest.raises(RangeguardError, match=complaint):
        make_steps(recipe)[0].fit(targets(10, 0))


@cache
def fitted(method, preprocess):
    return Rejector(method, preprocess=preprocess).fit(targets(200, 0))


@given(seed=st.integers(1, 10**6), decades=st.floats(-30, 30))
def test_paper_as_steps_ignore_gain_and_every_circular_shift(seed, decades):
    profile = targets(1, seed)[0]
    rows = np.array([profile, *(np.roll(profile, shift) * 10**decades for shift in range(CELLS))])
    for step in make_steps("paper-a"):
        rows = step.fit(targets(10, 0)).transform(rows)
    np.testing.assert_allclose(rows, np.broadcast_to(rows[0], rows.shape), rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("method", ["lof", "rpd"])
@pytest.mark.parametrize("gain", [1e-30, 1e30])
def test_a_shift_seldom_changes_a_score_under_paper_a(method, gain):
    """It does where the front end takes an echo at the window's edge for the receiver's."""
    rejector, profiles = fitted(method, "paper-a"), targets(50, 1)
    moved = [rejector.decide(np.roll(profiles, k, axis=1) * gain).novelty for k in range(CELLS)]
    assert np.isclose(moved, rejector.decide(profiles).novelty, rtol=1e-4).mean() > 0.98


def test_without_preprocessing_gain_and_shift_do_change_the_score():
    profile = targets(1, 1)[0]
    plain, *moved = (
        fitted("rpd", "none").decide([profile, 5 * profile, np.roll(profile, 9)]).novelty
    )
    assert min(moved) > 1.5 * plain

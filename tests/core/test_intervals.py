"""The intervals of `evaluate`: exact where that is known, and covering where it is not."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from rangeguard.core import intervals
from rangeguard.core.intervals import areas, rate, rates

TRIALS = 300


def limits(found):
    return found.low, found.high


def coverage(found, truth):
    return np.mean([each.low <= truth <= each.high for each in found])


@pytest.mark.parametrize("hits", [0, 1, 7, 40])
@pytest.mark.parametrize("copies", [1, 9])
def test_all_or_nothing_groups_give_clopper_and_pearsons_interval(hits, copies):
    groups = np.repeat(np.arange(40), copies)
    found = rate(groups < hits, groups)
    assert limits(found) == pytest.approx(tuple(binomtest(hits, 40).proportion_ci()))
    assert (found.value, found.count, found.groups) == (hits / 40, 40 * copies, 40)


def test_a_bound_is_near_the_quantile_of_a_dirichlet_mean_with_one_worst_group():
    rng = np.random.default_rng(0)
    events = rng.random((30, 10)) < rng.beta(1, 4, (30, 1))
    weights = rng.dirichlet(np.ones(31), 20_000)
    expected = [
        np.quantile(weights @ np.r_[events.mean(axis=1), worst], tail)
        for worst, tail in ((0, 0.025), (1, 0.975))
    ]
    found = rate(events.ravel(), np.repeat(np.arange(30), 10))
    assert limits(found) == pytest.approx(expected, abs=0.007)


def test_one_more_error_never_lowers_the_upper_bound():
    rows = np.arange(300)
    highs = [rate(rows < errors, rows % 30).high for errors in range(40)]
    assert (np.diff(highs) > 0).all()


@pytest.mark.parametrize(
    ("chances", "truth"),
    [
        (lambda rng, count: np.full(count, 0.05), 0.05),
        (lambda rng, count: rng.beta(0.5, 4.5, count), 0.1),
        (lambda rng, count: np.where(rng.random(count) < 0.04, 1, 0.01), 0.04 + 0.96 * 0.01),
        (lambda rng, count: rng.random(count) < 0.3, 0.3),
    ],
    ids=["independent", "alike", "rare whole tracks", "all or nothing"],
)
def test_a_rate_is_covered_with_tracks_of_unequal_length(chances, truth):
    rng, count = np.random.default_rng(0), 30 * TRIALS
    tracks = np.repeat(np.arange(count), rng.geometric(1 / 12, count))
    events = rng.random(len(tracks)) < chances(rng, count)[tracks]
    found = rates(events, tracks, tracks // 30).values()
    assert coverage(found, truth) >= 0.94
    assert np.median([each.high - each.low for each in found]) < 0.5


def test_counting_profiles_as_independent_would_not_cover():
    rng = np.random.default_rng(0)
    events = np.repeat(rng.random(30 * TRIALS) < 0.3, 10)
    rows = np.arange(len(events))
    assert coverage(rates(events, rows, rows // 300).values(), 0.3) < 0.6


@pytest.mark.parametrize("gap", [1.0, 3.0])
def test_the_auc_is_covered(gap):
    rng, tracks = np.random.default_rng(0), np.repeat(np.arange(50), 8)
    is_known, found = tracks < 30, []
    for _ in range(TRIALS):
        novelty = 0.8 * rng.normal(size=50)[tracks] + 0.6 * rng.normal(size=400) + gap * ~is_known
        found.append(areas(novelty, tracks, is_known, np.where(is_known, -1, 0))[0])
    assert coverage(found, norm.cdf(gap / np.sqrt(2))) >= 0.95
    assert np.median([each.high - each.low for each in found]) < 0.36


def test_each_types_auc_is_scikit_learns_however_the_known_are_thinned(monkeypatch):
    rng = np.random.default_rng(0)
    novelty, cells = rng.integers(0, 9, 600).astype(float), rng.integers(-1, 3, 600)
    arguments = novelty + cells, np.arange(600) // 3, cells < 0, cells
    whole = areas(*arguments)
    monkeypatch.setattr(intervals, "MOST_PLACEMENTS", 100)
    for cell, found in areas(*arguments).items():
        rows = np.isin(cells, [-1, cell])
        assert found.value == pytest.approx(roc_auc_score(cells[rows] >= 0, arguments[0][rows]))
        assert found.low < whole[cell].low < found.value < whole[cell].high < found.high

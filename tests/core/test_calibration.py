from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from rangeguard import RangeguardError
from rangeguard.calibration.conformal import (
    Conformal,
    effective_count,
    needed_for,
)
from rangeguard.core.intervals import binomial_interval


def calibration(novelty, block_size=1):
    novelty = np.ravel(novelty).astype(np.float32)
    blocks = np.arange(len(novelty)) // block_size
    return Conformal(novelty, blocks, blocks)


def test_p_values_by_hand():
    p_values = calibration([3, 1, 2, 2]).p_values(np.array([0, 1, 2, 2.5, 3, 4, np.inf]))
    assert p_values.tolist() == [1, 1, 0.8, 0.4, 0.4, 0.2, 0.2]


@pytest.mark.parametrize(
    ("rate", "count"), [(0.5, 1), (0.1, 9), (0.05, 19), (0.03, 33), (1e-3, 999)]
)
def test_the_fewest_scores_for_a_rate(rate, count):
    assert needed_for(rate) == count
    assert calibration(np.arange(count)).threshold(rate) == count - 1


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, float("nan")])
def test_a_rate_outside_the_unit_interval_is_refused(rate):
    with pytest.raises(RangeguardError, match="between 0 and 1"):
        needed_for(rate)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=60), st.floats(0.01, 0.99))
def test_the_threshold_and_the_p_value_always_agree(scores, rate):
    held, queries = calibration(scores), np.arange(-1, 22, 0.5)
    assert ((held.p_values(queries) <= rate) == (queries > held.threshold(rate))).all()


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_the_interval_of_independent_events_is_clopper_and_pearsons(hits):
    expected = binomtest(hits, 40).proportion_ci(method="exact")
    assert binomial_interval(hits / 40, 40) == pytest.approx(tuple(expected))


def test_copies_within_blocks_do_not_narrow_the_interval():
    events = np.arange(200) < 10
    count = effective_count(np.repeat(events, 10), np.repeat(np.arange(200), 10))
    assert binomial_interval(0.05, count) == pytest.approx(binomial_interval(0.05, 200), abs=1e-3)


def test_few_blocks_cost_degrees_of_freedom():
    """Three blocks of 100 with 2, 5 and 8 events: a variance of 0.0003. t tables give the rest."""
    events = np.concatenate([np.arange(100) < hits for hits in (2, 5, 8)])
    expected = 0.05 * 0.95 / 0.0003 * (1.9679 / 4.3027) ** 2
    assert effective_count(events, np.arange(300) // 100) == pytest.approx(expected, rel=1e-3)


def test_one_block_says_nothing_of_the_rate():
    assert calibration(np.arange(1000), 1000).interval(0.05) == (0, 1)


@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize("blocks", [3, 10, 50])
def test_the_interval_covers_the_true_rate_over_seeds(blocks, rate):
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        scores = 0.6 * rng.normal(size=(blocks, 1)) + 0.8 * rng.normal(size=(blocks, 50))
        held = replace(calibration(scores, 50), is_from_field=True)
        low, high = held.interval(rate)
        hits.append(low <= norm.sf(held.threshold(rate)) <= high)
    assert np.mean(hits) >= 0.92

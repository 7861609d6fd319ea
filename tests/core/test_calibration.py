import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from rangeguard import RangeguardError
from rangeguard.thresholds.calibration import Calibration, needed_for, rate_interval


def calibration(novelty, block_size=1):
    novelty = np.ravel(novelty).astype(np.float32)
    return Calibration(novelty, np.arange(len(novelty)) // block_size, "tracks")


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
    assert rate_interval(np.arange(40) < hits) == pytest.approx(tuple(expected))


def test_copies_within_blocks_do_not_narrow_the_interval():
    events = np.arange(200) < 10
    copied = rate_interval(np.repeat(events, 10), np.repeat(np.arange(200), 10))
    assert copied == pytest.approx(rate_interval(events), abs=1e-3)


@pytest.mark.parametrize("length", [1, 4, 10, 30, 200])
def test_tracks_of_any_length_are_rejected_at_the_asked_rate(length):
    rng = np.random.default_rng(0)

    def tracks(count, length):
        return 0.4 * rng.normal(size=(count, 1)) + rng.normal(size=(count, length))

    held, means = calibration(tracks(4000, 10), 10), tracks(10_000, length).mean(axis=1)
    p_values = held.track_p_values(means, np.full(len(means), length), 0.05)
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.012)


def test_too_few_blocks_for_track_decisions_says_how_many_are_needed():
    with pytest.raises(RangeguardError, match="needs 19 held-out blocks and the model has 10"):
        calibration(np.arange(100), 10).track_p_values(np.zeros(1), np.ones(1, int), 0.05)

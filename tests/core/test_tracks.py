import math

import numpy as np
import pytest
from scipy.stats import norm, t

from rangeguard import Profiles, RangeguardError
from rangeguard.calibration.conformal import Calibration
from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET, TOO_FAINT, Decisions
from rangeguard.tracking.persistence import Persistence, normal_scores
from rangeguard.tracking.sequential import Boundary, advance
from rangeguard.tracking.tracks import Tracks


def known_tracks(rng, count, length, lasting=0.35, fading=0.35, decay=0.6):
    """Novelty with a heavy tail, of tracks whose normal scores have these three parts."""
    slow = rng.normal(size=(count, length))
    for step in range(1, length):
        slow[:, step] = decay * slow[:, step - 1] + math.sqrt(1 - decay**2) * slow[:, step]
    parts = rng.normal(size=(count, 1)), slow, rng.normal(size=(count, length))
    shares = lasting, fading, 1 - lasting - fading
    return np.exp(sum(math.sqrt(share) * part for share, part in zip(shares, parts, strict=True)))


def calibration(novelty):
    return Calibration(novelty.ravel(), np.indices(novelty.shape)[0].ravel(), "tracks")


def lifelong_p_values(held, novelty, rate):
    boundary, surplus, peak, peaks = Boundary.of(held, rate), 0.0, 0.0, []
    for length, evidence in enumerate(normal_scores(held.p_values(novelty)).T, 1):
        excess = boundary.excess(evidence, np.minimum)
        surplus, peak = advance(surplus, peak, excess, length, np.maximum, np.log)
        peaks.append(peak)
    return boundary.p_values(np.transpose(peaks))


@pytest.fixture(scope="module")
def held():
    return calibration(known_tracks(np.random.default_rng(0), 2000, 12))


def decide(held, p_values, set_aside=JUDGED, labels="a"):
    p_values = np.array(p_values, dtype=float)
    labels = np.broadcast_to(labels, p_values.shape)
    decisions = Decisions(1 - p_values, p_values, p_values <= 0.05, labels, None, set_aside)
    data = Profiles(np.ones((len(p_values), 32)), tracks=["x"] * len(p_values))
    return Tracks().add(data, decisions).decide(held, 0.05)


def test_the_variance_of_a_mean_is_the_mean_of_the_correlations():
    persistence = Persistence(0.3, 0.4, 0.8, units=20, most_evidence=3)
    for length in (1, 2, 7):
        lags = np.abs(np.subtract.outer(range(length), range(length)))
        expected = np.where(lags, 0.3 + 0.4 * 0.8**lags, 1).mean()
        assert persistence.variance(np.array(length)) == pytest.approx(expected)
    spread = math.sqrt(expected * 21 / 20)
    assert persistence.p_values(np.array(1.2), np.array(7)) == pytest.approx(t.sf(1.2 / spread, 19))


@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize("length", [1, 4, 12, 200])
def test_whole_tracks_of_any_length_are_rejected_at_the_asked_rate(held, length, rate):
    field = known_tracks(np.random.default_rng(1), 10_000, length)
    means = normal_scores(held.p_values(field)).mean(axis=1)
    p_values = Persistence.of(held, rate).p_values(means, np.array(length))
    assert np.mean(p_values <= rate) == pytest.approx(rate, rel=0.3)


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_the_rate_holds_over_a_life_longer_than_the_simulated_one(held, rate):
    field = known_tracks(np.random.default_rng(2), 3000, 1000)
    assert 0.25 * rate < np.mean(lifelong_p_values(held, field, rate)[:, -1] <= rate) < 1.2 * rate


def test_a_long_known_past_does_not_hide_a_swap(held):
    field = known_tracks(np.random.default_rng(3), 200, 560)
    field[:, 500:] *= math.exp(3)
    rejected = lifelong_p_values(held, field, 0.05) <= 0.05
    assert np.median((~rejected[:, 500:]).sum(axis=1)) < 15


def test_the_sums_by_hand():
    surplus, peak = advance(0.0, 0.0, 2.0, 1)
    assert (surplus, peak) == (2, pytest.approx(2 / math.log(5)))
    assert advance(surplus, peak, -3.0, 2) == (0, peak)


def test_blocks_of_one_profile_show_no_averaging():
    assert Persistence.of(calibration(np.arange(500.0)[:, None]), 0.05).variance(np.array(50)) == 1


def test_a_model_that_cannot_reject_a_track_says_so():
    with pytest.raises(RangeguardError, match="needs 19 held-out blocks and the model has 10"):
        Persistence.of(calibration(np.arange(100.0).reshape(10, 10)), 0.05)
    with pytest.raises(RangeguardError, match="too few held-out profiles to reject any track"):
        Boundary.of(calibration(np.arange(40.0)[:, None]), 0.05)


def test_empty_and_corrupt_windows_are_no_evidence(held):
    alone = decide(held, [0.5, 0.3])
    mixed = decide(held, [1e-4, 0.5, 1e-4, 0.3], [CORRUPT, 0, NO_TARGET, 0], list("baba"))
    assert mixed.novelty == alone.novelty == pytest.approx(norm.isf(0.3) / 2)
    assert (mixed.p_value, mixed.label, mixed.reason) == (alone.p_value, "a", "")


def test_disagreement_on_the_type_counts_beyond_what_is_usual(held):
    def with_closest(pattern):
        closest = np.resize(pattern, len(held.novelty))
        return Calibration(held.novelty, held.blocks, "tracks", closest=closest)

    steady, twins, p_values = with_closest([0]), with_closest([0, 1]), [0.1] * 4
    agreeing, split = (decide(steady, p_values, labels=list(each)) for each in ("aaaa", "abab"))
    assert split.novelty - agreeing.novelty == pytest.approx(0.3 / 2)
    assert split.p_value < agreeing.p_value - 0.01
    for usual in (twins, held):
        found = decide(usual, p_values, labels=list("abab")).p_value
        assert found == pytest.approx(agreeing.p_value, abs=0.005)


def test_a_short_disturbance_does_not_reject_a_track(held):
    field = np.ones((1, 100))
    field[:, 60:66] = np.inf
    assert lifelong_p_values(held, field, 0.05).min() > 0.05


def test_faint_windows_give_some_evidence(held):
    assert decide(held, [0.001] * 8, TOO_FAINT).reason == "novel"
    mixed = decide(held, [0.001] + [0.5] * 4, [JUDGED] + [TOO_FAINT] * 4)
    assert mixed.novelty == pytest.approx(norm.isf(0.001) / 2)


@pytest.mark.parametrize(
    ("windows", "reason"),
    [
        ([CORRUPT], "corrupt"),
        ([NO_TARGET, NO_TARGET, CORRUPT], "no-target"),
        ([TOO_FAINT] * 3, "too-faint"),
        ([JUDGED] + [NO_TARGET] * 4, ""),
        ([JUDGED] + [NO_TARGET] * 5, "no-target"),
        ([JUDGED] + [CORRUPT] * 20, ""),
    ],
)
def test_a_track_with_too_little_to_judge_is_never_known(held, windows, reason):
    decisions = decide(held, [0.5] * len(windows), windows)
    assert (decisions.reason, decisions.unknown) == (reason, bool(reason))


@pytest.mark.parametrize("column", ["labels", "individuals"])
def test_two_targets_under_one_name_are_refused_across_batches(column):
    def batch(name, first_row):
        return Profiles(np.ones((2, 32)), tracks=[1, 2], first_row=first_row, **{column: name})

    decisions = Decisions(np.zeros(2), np.ones(2), np.zeros(2, bool), np.array(["a", "a"]))
    tracks = Tracks().add(batch(["a", "b"], 0), decisions)
    with pytest.raises(RangeguardError, match=r"row 3 \(from 0\) gives track '2' a second"):
        tracks.add(batch(["a", "c"], 2), decisions)

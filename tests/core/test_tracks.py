import math

import numpy as np
import pytest
from scipy.stats import norm, t

from rangeguard import Profiles, RangeguardError
from rangeguard.calibration.conformal import Conformal
from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET, TOO_FAINT, Decisions
from rangeguard.tracking.persistence import Persistence, normal_scores
from rangeguard.tracking.step import SURPLUS, VOTES, TrackTest, along_first_axis
from rangeguard.tracking.tracks import TrackNames, Tracks


def known_tracks(rng, count, length, lasting=0.35, fading=0.35, decay=0.6):
    """Novelty with a heavy tail, of tracks whose normal scores have these three parts."""
    slow = rng.normal(size=(count, length))
    for step in range(1, length):
        slow[:, step] = decay * slow[:, step - 1] + math.sqrt(1 - decay**2) * slow[:, step]
    parts = rng.normal(size=(count, 1)), slow, rng.normal(size=(count, length))
    shares = lasting, fading, 1 - lasting - fading
    return np.exp(sum(math.sqrt(share) * part for share, part in zip(shares, parts, strict=True)))


def calibration(novelty):
    passes = np.indices(novelty.shape)[0].ravel()
    return Conformal(novelty.ravel(), passes, passes)


def lifelong_reasons(held, novelty, rate):
    """(tracks, length): the verdict after each profile."""
    test, evidence = TrackTest.of(held, rate), normal_scores(held.p_values(novelty.T))
    judged, chances = np.zeros(evidence.shape, int), np.ones((*evidence.shape, 1))
    states = test.step(
        np.zeros(VOTES + 1), evidence, judged + 1.0, judged, chances, along_first_axis
    )
    return named(test.verdict(states.reshape(-1, VOTES + 1))).reason.reshape(evidence.shape).T


def named(verdict):
    label = np.array(["a", "b", ""])[verdict["type"]]
    scores = (verdict[name] for name in ("novelty", "p_value", "unknown"))
    return Decisions(*scores, label, set_aside=verdict["set_aside"], chances=verdict["chances"])


@pytest.fixture(scope="module")
def held():
    return calibration(known_tracks(np.random.default_rng(0), 2000, 12))


def windows(p_values, set_aside=JUDGED, types=0, chance=1.0, faint=0.25):
    p_values = np.array(p_values, dtype=float)
    types = np.broadcast_to(types, p_values.shape)[:, None]
    named = {"shortlist": types, "chances": np.full(types.shape, chance)}
    named["weight"] = np.select(
        [np.equal(set_aside, JUDGED), np.equal(set_aside, TOO_FAINT)], [1, faint]
    )
    return Decisions(
        1 - p_values, p_values, p_values <= 0.05, types, None, np.array(set_aside), **named
    )


def decide(held, *arguments, **keywords):
    tracks, decisions = Tracks(TrackTest.of(held, 0.05), 2), windows(*arguments, **keywords)
    tracks.add(["x"] * len(decisions), decisions)
    return named(tracks.test.verdict(tracks.all[0]))


def test_the_variance_of_a_mean_is_the_mean_of_the_correlations():
    persistence = Persistence(0.3, 0.4, 0.8, groups=20, most_evidence=3)
    for length in (1, 2, 7):
        lags = np.abs(np.subtract.outer(range(length), range(length)))
        expected = np.where(lags, 0.3 + 0.4 * 0.8**lags, 1).mean()
        assert persistence.variance(np.array(length)) == pytest.approx(expected)
    spread = math.sqrt(expected * 21 / 20)
    assert persistence.exceeded(0.03, expected) == pytest.approx(t.isf(0.03, 19) * spread)


@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize("length", [8, 12, 200])
def test_settled_tracks_of_any_length_are_not_known_at_about_the_asked_rate(held, length, rate):
    field = known_tracks(np.random.default_rng(1), 6000, length)
    assert np.mean(lifelong_reasons(held, field, rate)[:, -1] != "") == pytest.approx(rate, rel=0.3)


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_the_rate_holds_over_a_life_longer_than_the_simulated_one(held, rate):
    field = known_tracks(np.random.default_rng(2), 3000, 1000)
    got = np.mean(lifelong_reasons(held, field, rate)[:, -1] == "novel")
    assert 0.5 * rate < got < 1.2 * rate


def test_a_long_known_past_does_not_hide_a_swap(held):
    field = known_tracks(np.random.default_rng(3), 200, 560)
    field[:, 500:] *= math.exp(3)
    is_rejected = lifelong_reasons(held, field, 0.05) == "novel"
    assert np.median((~is_rejected[:, 500:]).sum(axis=1)) < 15


def test_a_stranger_is_undecided_until_it_is_novel_and_a_friend_is_soon_known(held):
    friends = known_tracks(np.random.default_rng(4), 1000, 30)
    strangers = lifelong_reasons(held, friends * math.exp(2.7), 0.05)
    assert (strangers == "").any(axis=1).mean() < 0.1
    assert (strangers[:, 0] == "undecided").mean() > 0.9
    assert (strangers[:, -1] == "novel").mean() > 0.95
    assert (lifelong_reasons(held, friends, 0.05)[:, 7] == "").mean() > 0.9


def test_the_surplus_is_pages_sum(held):
    test, state, surplus = TrackTest.of(held, 0.05), np.zeros((1, VOTES + 1)), 0.0
    for evidence in test.allowance + np.array([0.5, -2, 0.25, 0.5, -0.1]):
        state = test.step(
            state, np.array([evidence]), np.ones(1), np.array([JUDGED]), np.ones((1, 1))
        )
        surplus = max(surplus + evidence - test.allowance, 0)
        assert state[0, SURPLUS] == pytest.approx(surplus)
    assert surplus == pytest.approx(0.65)


def test_batches_of_any_size_leave_the_same_states(held):
    rng, test = np.random.default_rng(0), TrackTest.of(held, 0.05)
    decisions = windows(rng.random(200) ** 3, rng.choice(4, 200), rng.choice(2, 200), 0.8)
    names, whole, singly = rng.choice(list("abcdefg"), 200), Tracks(test, 2), Tracks(test, 2)
    each = [singly.follow(names[[row]], decisions, np.array([row]))[0] for row in range(200)]
    np.testing.assert_allclose(whole.follow(names, decisions), each, atol=1e-4)
    assert list(whole.states) == list(dict.fromkeys(names))


def test_a_long_track_is_surer_of_its_type_but_not_as_if_its_profiles_were_independent(held):
    single, long = (decide(held, [0.5] * count, chance=0.7).confidence[0] for count in (1, 50))
    assert single == pytest.approx(0.7, abs=0.01)
    assert 0.8 < long < 0.95


def test_blocks_of_one_profile_show_no_averaging():
    assert Persistence.of(calibration(np.arange(500.0)[:, None]), 0.05).variance(np.array(50)) == 1


def test_a_model_that_cannot_reject_a_track_says_so():
    with pytest.raises(RangeguardError, match="needs 19 held-out blocks and the model has 10"):
        Persistence.of(calibration(np.arange(100.0).reshape(10, 10)), 0.05)
    with pytest.raises(RangeguardError, match="too few held-out profiles to reject any track"):
        TrackTest.of(calibration(np.arange(20.0)[:, None]), 0.05)


def test_empty_and_corrupt_windows_are_no_evidence(held):
    alone = decide(held, [0.5, 0.3])
    mixed = decide(held, [1e-4, 0.5, 1e-4, 0.3], [CORRUPT, 0, NO_TARGET, 0], [1, 0, 1, 0])
    assert [*mixed.novelty, *alone.novelty] == pytest.approx([norm.isf(0.3) / 2] * 2)
    assert (mixed.p_value, mixed.label, mixed.reason) == (alone.p_value, "a", "")


def test_a_short_disturbance_does_not_reject_a_track(held):
    field = np.ones((1, 100))
    field[:, 60:64] = np.inf
    assert "novel" not in lifelong_reasons(held, field, 0.05)


def test_faint_windows_give_some_evidence(held):
    assert decide(held, [0.001] * 8, TOO_FAINT, faint=0.9).reason == "novel"
    mixed = decide(held, [0.001] + [0.5] * 4, [JUDGED] + [TOO_FAINT] * 4)
    assert mixed.novelty == pytest.approx(norm.isf(0.001) / 2)
    assert decide(held, [0.5] * 8, TOO_FAINT, faint=0.5).reason == ""
    assert decide(held, [0.5] * 80, TOO_FAINT, faint=0.1).reason == "too-faint"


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

    names = TrackNames()
    names.of(batch(["a", "b"], 0))
    with pytest.raises(RangeguardError, match=r"row 3 \(from 0\) gives track '2' a second"):
        names.of(batch(["a", "c"], 2))

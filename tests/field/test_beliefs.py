"""On made-up scores, in which each kind of target has tracks that look alike."""

from dataclasses import replace

import numpy as np
import pytest

from rangeguard.field import links
from rangeguard.field.beliefs import Evidence, Impressions, believe
from rangeguard.field.candidates import alike_tracks
from rangeguard.field.links import Links
from rangeguard.field.questions import most_telling

TYPES, LENGTH = 4, 4
STRANGER = TYPES


def looks(kinds):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(max(kinds) + 1, 64))
    tracks = np.repeat(np.arange(len(kinds)), LENGTH)
    seen = shapes[kinds][tracks] + rng.normal(0, 0.7, (len(tracks), 64))
    shifts = rng.integers(-1, 2, len(tracks))
    return np.array([np.roll(*each) for each in zip(seen, shifts, strict=True)], "f4"), tracks


def day(counts, novelty=None, shift=0.0):
    """Kinds from TYPES up are strangers. They score 4 where friends score 0, unless told."""
    rng, kinds = np.random.default_rng(1), np.repeat(list(counts), list(counts.values()))
    usual = {kind: 0.0 if kind < TYPES else 4.0 for kind in counts} | (novelty or {})
    names = np.eye(TYPES)[kinds % TYPES]
    own = Impressions(rng.normal([usual[kind] for kind in kinds], 0.7) + shift, names)
    decoy = np.maximum(rng.normal(4, 0.7, len(kinds)) + shift, own.novelty)
    decoys = Impressions(decoy, np.roll(names, 1, axis=1))
    return kinds, Evidence.of(Links.of(*looks(kinds)), own, decoys)


def said(kinds, tracks=(), labels=None):
    answers, tracks = np.zeros((len(kinds), TYPES + 1), dtype=bool), np.array(tracks, dtype=int)
    answers[tracks, np.minimum(kinds, STRANGER)[tracks] if labels is None else labels] = True
    return answers


@pytest.mark.parametrize("strangers", [0, 10, 60, 120])
@pytest.mark.parametrize("shift", [0, 50])
def test_friends_are_found_whatever_their_share_and_the_sites_shift(strangers, shift):
    kinds, evidence = day({0: 20, 1: 20, 2: 20, 4: strangers, 7: strangers}, shift=shift)
    beliefs, is_friend = believe(evidence, said(kinds)), kinds < TYPES
    assert beliefs.is_adopted[is_friend].mean() > 0.8
    assert beliefs.is_adopted[~is_friend].sum() <= 0.05 * 2 * strangers
    assert not beliefs.is_clear_stranger[is_friend].any()
    np.testing.assert_array_equal(beliefs.types[is_friend], kinds[is_friend])


@pytest.mark.parametrize("counts", [{4: 40, 5: 40, 6: 40}, {5: 100}])
def test_strangers_alone_are_not_adopted_even_if_one_is_a_near_twin(counts):
    kinds, evidence = day(counts, {5: 1.5})
    assert not believe(evidence, said(kinds)).is_adopted.any()


def test_a_stranger_is_not_adopted_for_looking_like_friends():
    kinds, evidence = day({0: 20, 1: 20, 2: 20, 4: 20})
    # Its links, as on a short day, have all gone to friends and drawn it in among them.
    oddness = evidence.oddness.copy()
    oddness[-1, 0] = np.median(oddness[kinds < TYPES, 0])
    beliefs = believe(replace(evidence, oddness=oddness), said(kinds))
    assert beliefs.friendly[-1] > 0.9
    assert not beliefs.is_adopted[-1]


def test_an_answer_vouches_for_a_type_that_comes_alone():
    kinds, evidence = day({1: 50}, {1: 1.5})
    assert not believe(evidence, said(kinds)).is_adopted.any()
    assert believe(evidence, said(kinds, [0])).is_adopted.mean() > 0.8


def test_answers_reach_a_variant_that_scores_as_a_stranger():
    kinds, evidence = day({0: 30, 1: 30, 2: 10, 4: 10}, {2: 4.0})
    before, asked = believe(evidence, said(kinds)), np.flatnonzero(kinds == 2)[:4]
    after, others = believe(evidence, said(kinds, asked)), np.flatnonzero(kinds == 2)[4:]
    assert before.friendly[others].mean() < 0.3 < 0.6 < after.friendly[others].mean()
    assert after.friendly[kinds == 4].mean() < 0.3


def test_a_tenth_of_wrong_answers_do_little_harm():
    kinds, evidence = day({0: 30, 1: 30, 4: 30, 5: 30})
    labels, wrong = np.minimum(kinds, STRANGER), np.arange(0, len(kinds), 10)
    labels[wrong] = (labels[wrong] + np.resize([1, 2, 3, 4], len(wrong))) % (TYPES + 1)
    beliefs = believe(evidence, said(kinds, range(len(kinds)), labels))
    assert beliefs.is_adopted[kinds >= TYPES].mean() <= 0.05
    assert not beliefs.is_clear_stranger[kinds < TYPES].any()
    assert (beliefs.types == kinds)[beliefs.is_adopted & (kinds < TYPES)].all()
    assert np.delete(beliefs.trust, wrong).min() > 0.9


def test_questions_go_to_each_doubtful_kind_and_never_repeat():
    kinds, evidence = day({0: 40, 1: 40, 2: 8, 4: 8, 5: 8}, {2: 3.0})
    beliefs, may_ask = believe(evidence, said(kinds)), np.arange(len(kinds)) > 0
    asked = most_telling(evidence, beliefs, may_ask, 1000)
    assert set(kinds[asked[:5]]) >= {2, 4, 5}
    assert sorted(asked) == list(range(1, len(kinds)))


def test_a_large_day_is_linked_in_hands(monkeypatch):
    monkeypatch.setattr(links, "HAND", 25)
    kinds = np.random.default_rng(0).permutation(np.repeat(np.arange(3), 30))
    kinship = Links.of(*looks(kinds)).kinship(4).toarray()
    is_alike = kinds[:, None] == kinds
    assert kinship[is_alike].sum() > 20 * kinship[~is_alike].sum()


def test_candidates_are_the_kinds_and_a_shared_label_joins_two():
    kinds = np.repeat([0, 1, 2], [12, 9, 6])
    groups = alike_tracks(*looks(kinds))
    assert [kinds[group].tolist() for group in groups] == [[0] * 12, [1] * 9, [2] * 6]
    labels = np.where(np.isin(np.arange(len(kinds)), [12, 26]), "truck", "")
    assert [set(kinds[group]) for group in alike_tracks(*looks(kinds), labels)] == [{1, 2}, {0}]


def test_a_lone_track_has_no_links():
    assert Links.of(*looks([0])).smoother(1).toarray().tolist() == [[1]]

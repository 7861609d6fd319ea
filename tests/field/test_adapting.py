from copy import copy

import numpy as np
import pytest

from rangeguard import RangeguardError, Rejector
from rangeguard.field.survey import surveyed
from rangeguard.io import write_native


@pytest.fixture(scope="module")
def day(site):
    return site.first_day.replace(labels=None)


@pytest.fixture(scope="module")
def truth(site):
    return dict(zip(site.first_day.tracks.tolist(), site.first_day.labels.tolist(), strict=True))


@pytest.fixture(scope="module")
def asked(drawn, day):
    """Every copy of the rejector then has the day's evidence at hand."""
    return drawn.questions(day, 10)


@pytest.fixture(scope="module")
def fielded(drawn, day, asked):
    return copy(drawn).adapt(day)


def test_without_labels_friends_pass_and_strangers_do_not(drawn, fielded, site, truth, rates):
    assert rates(drawn, site.second_day)[0] > 0.5
    alarms, caught = rates(fielded, site.second_day)
    assert alarms < 0.15
    assert caught > 0.6
    summary = fielded.adaptation
    assert all(truth[track] == name for name, own in summary.adopted.items() for track in own)
    assert not {truth[track] for track in summary.strangers} & set(drawn.types)
    assert alarms <= summary.false_alarms[1]
    listed = [track for tracks in summary.adopted.values() for track in tracks]
    listed += summary.strangers + summary.undecided + summary.unjudged
    assert sorted(listed) == sorted(truth)


def test_drawings_promise_nothing_until_a_site_is_seen(drawn, fielded):
    assert (drawn.expected_catch, drawn.false_alarm_interval) == (None, (0, 1))
    assert fielded.expected_catch > 0.5
    assert fielded.false_alarm_interval[1] < 0.3


def test_remove_undoes_an_adaptation_after_saving(drawn, fielded, site, tmp_path):
    fielded.save(tmp_path / "model.rg")
    loaded, day = Rejector.load(tmp_path / "model.rg"), site.second_day
    assert loaded.model_.id == fielded.model_.id != drawn.model_.id
    undone = loaded.remove(fielded.adaptation.name)
    np.testing.assert_allclose(undone.decide(day).p_value, drawn.decide(day).p_value, atol=0.01)


def test_the_same_day_again_replaces_the_earlier_verdicts(fielded, day):
    again = copy(fielded).adapt(day)
    assert again.adaptation.adopted == fielded.adaptation.adopted
    assert len(again.model_.library) == len(fielded.model_.library)


def test_a_named_candidate_can_be_enrolled(drawn, day, site, truth, asked):
    labels = np.where(np.isin(day.tracks, asked), site.first_day.labels, "")
    assert not set(drawn.questions(day.replace(labels=labels), 10)) & set(asked)
    rejector = copy(drawn).adapt(day.replace(labels=labels))
    candidate = next(each for each in rejector.adaptation.candidates if each.label)
    assert {truth[track] for track in candidate.tracks} == {candidate.label}

    rejector.enroll(site.first_day[np.isin(day.tracks, candidate.tracks)])
    own = site.second_day[site.second_day.labels == candidate.label]
    assert set(rejector.decide(own, by_track=True).label) == {candidate.label}
    library = rejector.model_.library
    assert candidate.label not in library.rows.labels[library.is_field]


@pytest.mark.parametrize("only", [None, "regional-jet"])
def test_a_day_of_strangers_is_not_learnt(drawn, site, only, rates):
    labels = site.second_day.labels
    strangers = site.second_day[labels == only if only else ~np.isin(labels, drawn.types)]
    rejector = copy(drawn).adapt(strangers.replace(labels=None))
    assert rejector.adaptation.adopted == {}
    assert rejector.adaptation.false_alarms is None
    assert rates(rejector, site.first_day)[1] >= rates(drawn, site.first_day)[1]


def test_what_one_day_adopted_vouches_for_nothing_on_the_next(drawn, fielded, site):
    """So however many days follow, each is judged as the first was, and no mistake can grow."""
    second = site.second_day[:180]
    fresh, later = (surveyed(each.model_, second).evidence for each in (drawn, fielded))
    np.testing.assert_allclose(later.oddness, fresh.oddness, atol=1e-3)


def test_a_type_that_did_not_come_borrows_the_gap(drawn, day, site):
    absent = drawn.types[0]
    rejector = copy(drawn).adapt(day[site.first_day.labels != absent])
    own = site.second_day[site.second_day.labels == absent]
    assert rejector.decide(own, by_track=True).unknown.mean() < 0.4


def test_a_field_without_tracks_or_from_the_library_is_refused(drawn, day, site):
    with pytest.raises(RangeguardError, match="has no tracks"):
        copy(drawn).adapt(day.replace(tracks=None))
    with pytest.raises(RangeguardError, match="are in the library"):
        copy(drawn).adapt(site.drawings)


def test_another_method_adapts_its_threshold_from_labels(site, day, rates):
    rejector = Rejector("kde").fit(site.drawings, self_test=False)
    with pytest.raises(RangeguardError, match="adapts only its threshold"):
        rejector.adapt(day)
    with pytest.warns(UserWarning, match="adapts only its threshold"):
        rejector.adapt(site.first_day)
    assert rates(rejector, site.second_day)[0] < 0.2


def test_the_commands_name_adapt_and_go_round(run, drawn, day, site, truth, tmp_path):
    drawn.save("drawn.rg")
    write_native(day, "day1.npz")
    write_native(site.second_day, "day2.npz")
    assert "`rangeguard adapt`" in run("score", "drawn.rg", "day1.npz").stderr
    assert "`rangeguard adapt`" in run("evaluate", "drawn.rg", "day2.npz").stderr

    answered = sorted(truth)[:5]
    table = tmp_path / "table.csv"
    table.write_text("track,label\n" + "".join(f"{each},{truth[each]}\n" for each in answered))
    adapt = "adapt", "drawn.rg", "day1.npz", "-o", "site.rg", "--ask", table, "--questions", 3
    assert "may hold answers" in run(*adapt).stderr
    assert "Promised for this site" in run(*adapt, "--answers", table).stdout
    rows = [line.split(",") for line in table.read_text("utf-8-sig").splitlines()[1:]]
    assert [row[1] for row in rows] == [*map(truth.get, answered), "", "", ""]
    assert "adapt" not in run("score", "site.rg", "day2.npz").stderr

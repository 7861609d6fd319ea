"""Recordings beside drawings, calibrating on unlabelled tracks, and the notice of a shift."""

from copy import copy

import numpy as np
import pytest

from rangeguard import RangeguardError, Rejector
from rangeguard.field.shift import shifted
from rangeguard.io import write_native


@pytest.fixture(scope="module")
def recorded(site, drawn):
    return Rejector().fit(site.first_day[np.isin(site.first_day.labels, drawn.types)])


def test_types_with_both_set_the_rate_for_those_only_drawn(run, site, drawn):
    both, day = drawn.types[:4], site.second_day
    measured = site.first_day[np.isin(site.first_day.labels, both)]
    write_native(measured.replace(aspect_deg=None), "measured.npz")
    write_native(site.drawings.replace(tracks=None), "solver.npz")
    assert not run("fit", "measured.npz", "--synthetic", "solver.npz", "-o", "m.rg").returncode
    rejector = Rejector.load("m.rg")
    assert [each.is_drawn for each in rejector.model_.coverage] == [False] * 4 + [True] * 2
    assert rejector.model_.unpromised == []
    assert rejector.decide(day[np.isin(day.labels, drawn.types[4:])]).unknown.mean() < 0.25


def test_a_drawn_type_among_recorded_ones_has_no_promise(run, site, drawn, recorded):
    recorded.save("recorded.rg")
    write_native(site.drawings[site.drawings.labels == drawn.types[0]], "solver.npz")
    arguments = "recorded.rg", "solver.npz", "--synthetic", "--label", "new", "-o", "m.rg"
    assert "No rate is promised for new" in run("enroll", *arguments).stdout


def test_strangers_among_friends_are_no_shift(site, drawn, recorded):
    day = site.second_day.replace(labels=None)
    is_stranger = ~np.isin(site.second_day.labels, drawn.types)
    crowded = day[is_stranger | (np.arange(len(day)) % 3 == 0)]
    assert recorded.decide(crowded).unknown.mean() > 0.2
    assert shifted(recorded.model_, crowded) == []
    assert "adapt" in shifted(drawn.model_, crowded)[0]


@pytest.mark.filterwarnings("ignore:.*left out")
def test_calibrate_keeps_its_catch_among_strangers_or_refuses(site, drawn, rates):
    day = site.first_day
    is_friend = np.isin(day.labels, drawn.types)
    is_kept = is_friend | np.isin(day.tracks, np.unique(day.tracks[~is_friend])[:12])
    best = rates(copy(drawn).calibrate(day[is_friend]), site.second_day)[1]
    vouched = day[is_kept].replace(labels=["known"] * is_kept.sum())
    assert rates(copy(drawn).calibrate(vouched), site.second_day)[1] < best - 0.1
    try:
        vetted = copy(drawn).calibrate(day[is_kept].replace(labels=None))
    except RangeguardError as error:
        assert "use `adapt`" in str(error)  # noqa: PT017
    else:
        assert rates(vetted, site.second_day)[1] >= best - 0.1

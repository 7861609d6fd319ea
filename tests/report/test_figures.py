from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve

from rangeguard import Decisions, Profiles, RangeguardError, Rejector, report
from rangeguard.core.wording import percent
from rangeguard.report.decision_figures import confusion
from rangeguard.report.profile_figures import responsible_cells


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found.get_xydata()


def with_answers(findings, labels, answers, aspects=None):
    """Findings in which profiles of these labels got these answers; "" is a rejection."""
    count, rejected = len(labels), np.equal(answers, "")
    data = Profiles(np.ones((count, findings.data.cells)), labels, np.arange(count), aspects)
    types = findings.decisions.types
    decisions = Decisions(rejected * 1.0, np.ones(count), rejected, np.array(answers), types=types)
    return replace(findings, data=data, rows=np.arange(count), decisions=decisions)


def test_roc_is_scikit_learns_and_has_the_operating_point(ax, rejector, record):
    # One of the "unknown" types is a known one under another name, so the curve is not trivial.
    data = record(["pair", "triple", "pair", "long"], seed=2, names=["pair", "triple", "x", "y"])
    report.plot_roc(ax, report.examine(rejector, data))
    decisions, is_unknown = rejector.decide(data), np.arange(160) >= 80
    false_alarms, caught = line(ax, "any threshold").T
    assert 0.6 < roc_auc_score(is_unknown, decisions.novelty) < 0.9
    all_alarms, all_caught, _ = roc_curve(is_unknown, decisions.novelty, drop_intermediate=False)
    assert caught == pytest.approx([all_caught[all_alarms <= at].max() for at in false_alarms])
    assert (ax.get_xscale(), false_alarms[:3].tolist()) == ("log", [1 / 160, 1 / 80, 2 / 80])
    point = [decisions.unknown[:80].mean(), decisions.unknown[80:].mean()]
    assert line(ax, "here").tolist() == [point]
    result = report.examine(rejector, data).evaluation
    assert result.auc == pytest.approx(roc_auc_score(is_unknown, decisions.novelty))
    assert tuple(ax.collections[1].get_segments()[0][:, 0]) == result.false_alarms_interval


def test_histograms_hold_every_profile_even_of_infinite_novelty(ax, findings):
    novelty = np.r_[findings.decisions.novelty[:-1], np.inf]
    report.plot_novelty(
        ax, replace(findings, decisions=replace(findings.decisions, novelty=novelty))
    )
    totals = {each.get_label(): each.get_data().values.sum() for each in ax.patches}
    assert totals == pytest.approx({"known": 1, "unknown": 1, "held out": 1})
    assert line(ax, "threshold")[0, 0] == findings.rejector.threshold


def test_confusion_counts(ax, findings):
    labels = ["pair", "pair", "pair", "triple", "alien", "alien"]
    answered = with_answers(findings, labels, ["pair", "triple", "", "triple", "", "pair"])
    names, counts = confusion(answered)
    assert names == ["pair", "triple", "alien"]
    assert counts.tolist() == [[1, 1, 1], [0, 1, 0], [1, 0, 1]]
    report.plot_confusion(ax, answered)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["pair", "triple", "unknown"]
    red, _, blue = np.moveaxis(ax.images[0].get_array(), 2, 0)
    assert np.argwhere(blue > red).tolist() == [[0, 0], [1, 1], [2, 2]]


def test_many_unknown_types_share_a_row(findings):
    names, counts = confusion(with_answers(findings, [*range(30), 29], [""] * 31))
    assert (len(names), names[-2:]) == (13, ["19 more types", "all unknown"])
    assert (counts[-2:, -1].tolist(), counts[:-1].sum()) == ([19, 31], 31)
    assert "29" in names


def test_errors_by_sector(ax, findings):
    labels = ["pair"] * 20 + ["alien"] * 13
    answers = [""] * 3 + ["pair"] * 17 + ["pair"] * 4 + [""] * 9
    aspects = [0] * 10 + [90] * 10 + [90] * 10 + [0, 0, np.nan]
    report.plot_aspect_errors(ax, with_answers(findings, labels, answers, aspects))
    # The three rates of a sector stand side by side, a fifth of the spacing apart.
    assert line(ax, "false alarms").tolist() == [[-18, 0.3], [72, 0]]
    assert line(ax, "unknowns missed").tolist() == [[0, 0], [90, 0.4]]
    assert ax.collections[0].get_segments()[1][:, 1] == pytest.approx([0, 1 - 0.025**0.1])


def test_confidence_against_truth(ax, findings):
    answered = with_answers(findings, ["pair"] * 4, ["pair", "triple", "pair", "pair"])
    answered.decisions.chances = np.array([[0.6], [0.6], [0.92], [0.98]])
    report.plot_confidence(ax, answered)
    assert line(ax, "measured").tolist() == [[0.6, 0.5], [0.95, 1]]


def test_feature_map_keeps_types_apart(ax, findings):
    report.plot_feature_map(ax, findings)
    chosen, places = findings.feature_map
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert (findings.data.labels[chosen] == findings.data.labels[chosen][nearest]).all()
    crosses = sum(len(each.get_xdata()) for each in ax.lines if each.get_marker() == "x")
    assert crosses == findings.decisions.unknown.sum()


def test_responsible_cells_are_the_fewest_that_hold_half():
    difference = np.zeros(16)
    difference[[2, 5, 9, 12]] = [3, -2.5, 2, 2]
    assert np.flatnonzero(responsible_cells(difference + 1, np.ones(16))).tolist() == [2, 5]
    assert not responsible_cells(np.ones(16), np.ones(16)).any()


def test_added_scatterers_are_marked(ax, rejector, record):
    profile = record(["pair"], seed=3).profiles[0]
    profile[[10, 54]] = 0.9
    report.plot_match(ax, rejector, profile)
    middles = [each.get_x() + each.get_width() / 2 for each in ax.patches]
    assert middles
    assert all(min(abs(at - 10), abs(at - 54)) <= 2 for at in middles)


def test_a_crop_of_a_long_window_is_drawn_where_it_lies_in_metres(ax, record):
    def long_window(data, start):
        # A constant floor would be taken for padding.
        profiles = 0.03 * np.random.default_rng(start).lognormal(0, 0.15, (len(data), 1024))
        profiles[:, start : start + data.cells] = data.profiles
        return data.replace(profiles=profiles, cell_m=0.5)

    rejector = Rejector().fit(long_window(record(["pair", "triple"]), 100), self_test=False)
    report.plot_match(ax, rejector, long_window(record(["pair"], seed=1)[:1], 700))
    metres, levels = line(ax, "this profile").T
    assert min(abs(metres[levels.argmax()] - 0.5 * (700 + cell)) for cell in (28, 36)) <= 1
    assert (ax.get_xlabel(), np.ptp(metres) < 200) == ("Range (m)", True)


def test_coverage_shows_the_arcs_and_the_false_alarms(ax, findings):
    answered = with_answers(findings, ["triple", "pair", "alien"], ["", "pair", ""], [-160, 5, 9])
    report.plot_coverage(ax, answered)
    (bars,) = (each for each in ax.containers if each.get_label() == "in the library")
    assert [(each.get_x(), each.get_width()) for each in bars] == [(0, 149)] * 2
    assert line(ax, "false alarms here").tolist() == [[200, 1]]


def test_preprocessing_shows_each_step(record):
    data = record(["pair", "triple"], each=60)
    rejector = Rejector("kde", preprocess="normalise,pca").fit(data, self_test=False)
    axes = Figure().subplots(1, 3)
    report.plot_preprocessing(axes, rejector, data[:1])
    assert [ax.get_title() for ax in axes] == ["As read", "Normalised", "Principal components"]
    raw, normalised = (ax.lines[0].get_ydata() for ax in axes[:2])
    (kept,) = rejector.model_.scorer.stages["front"].run(raw[None], "amplitude")[0]
    np.testing.assert_array_equal(raw, data.profiles[0])
    np.testing.assert_allclose(normalised, kept / np.linalg.norm(kept), rtol=1e-5)


def test_figures_say_what_they_lack(ax, rejector, findings):
    bare = report.examine(rejector, findings.data.profiles)
    for plot, need in [
        (report.plot_roc, "labelled"),
        (report.plot_confusion, "labels"),
        (report.plot_aspect_errors, "aspect angles"),
    ]:
        with pytest.raises(RangeguardError, match=need):
            plot(ax, bare)
    with pytest.raises(RangeguardError, match="no training curve"):
        report.plot_training(ax, rejector)
    with pytest.raises(RangeguardError, match="no position attention"):
        report.plot_attention(ax, ax, rejector, bare.data.profiles[0])


def test_rare_events_are_not_rounded_away():
    shares = [0, 0.0001, 0.05, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "0.01%", "5.0%", ">99.9%", "100%"]

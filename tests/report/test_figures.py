from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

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
    data = Profiles(np.ones((count, findings.data.cells)), labels, aspect_deg=aspects)
    decisions = Decisions(rejected * 1.0, np.ones(count), rejected, np.array(answers))
    return replace(findings, data=data, rows=np.arange(count), decisions=decisions)


def test_roc_has_the_auc_and_the_operating_point(ax, rejector, record):
    # One of the "unknown" types is a known one under another name, so the curve is not trivial.
    data = record(["pair", "triple", "pair", "long"], seed=2, names=["pair", "triple", "x", "y"])
    report.plot_roc(ax, report.examine(rejector, data))
    decisions, is_unknown = rejector.decide(data), np.arange(160) >= 80
    false_alarms, caught = line(ax, "this model").T
    area = roc_auc_score(is_unknown, decisions.novelty)
    assert 0.6 < area < 0.9
    assert np.trapezoid(caught, false_alarms) == pytest.approx(area)
    point = [decisions.unknown[:80].mean(), decisions.unknown[80:].mean()]
    assert line(ax, "threshold").tolist() == [point]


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
    assert (len(names), names[-1], counts[-1, -1], counts.sum()) == (12, "19 more types", 19, 31)
    assert "29" in names


def test_errors_by_sector(ax, findings):
    labels = ["pair"] * 20 + ["alien"] * 13
    answers = [""] * 3 + ["pair"] * 17 + ["pair"] * 4 + [""] * 9
    aspects = [0] * 10 + [90] * 10 + [90] * 10 + [0, 0, np.nan]
    report.plot_aspect_errors(ax, with_answers(findings, labels, answers, aspects))
    assert line(ax, "false alarms").tolist() == [[22.5, 0.3], [67.5, 0]]
    np.testing.assert_equal(line(ax, "unknowns missed")[:, 1], [np.nan, 0.4])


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
        profiles = np.pad(data.profiles, ((0, 0), (start, 896 - start)), constant_values=0.03)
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
    np.testing.assert_allclose(normalised, raw / np.linalg.norm(raw), rtol=1e-5)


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

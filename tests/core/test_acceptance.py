"""The figures of an acceptance test on decisions made by hand, and `--require`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from rangeguard import Decisions, Profiles, RangeguardError, Rejector
from rangeguard.io import write_native
from rangeguard.library import compare
from rangeguard.metrics import evaluate, parse_requirements
from rangeguard.metrics.breakdowns import bins
from rangeguard.metrics.evaluation import measure
from rangeguard.metrics.trials import Trials

A, B, C, D, E = "business-jet", "fighter", "four-engine-transport", "light-jet", "light-turboprop"


@pytest.fixture(scope="module")
def model(fitted):
    """A and B are jets, C has propellers, and the others have no category."""
    naming = replace(fitted.model_.calibrator.naming, categories=np.array([0, 0, 1, -1, -1]))
    calibrator = replace(fitted.model_.calibrator, naming=naming)
    return replace(fitted.model_, calibrator=calibrator, categories=np.array(["jet", "propeller"]))


def measured(model, labels, answers, decided=None, **columns):
    """Profiles of these labels got these answers; "" is a rejection. Each is its own track."""
    count, rejected = len(labels), np.equal(answers, "")
    data = Profiles(np.ones((count, 32)), labels, **{"tracks": np.arange(count)} | columns)
    decisions = Decisions(
        rejected * 1.0,
        np.ones(count),
        rejected,
        np.array(answers),
        types=model.types,
        **decided or {},
    )
    return measure(model, Trials.of(model, data, decisions))


def values(rates):
    return {name: each.value for name, each in rates.items()}


def test_declarations_and_confusion(model):
    labels, answers = [A, A, A, B, "x", "x", "y", "", ""], [A, B, "", B, "", A, "", "", A]
    result = measured(model, labels, answers, {"set_aside": np.array([0, 0, 2, 0, 0, 0, 0, 0, 0])})
    expected = {"false_alarms": 1 / 4, "unknowns_caught": 2 / 3, "declared": 3 / 4}
    expected |= {"right_type": 2 / 3, "identified": 2 / 4, "judged": 6 / 7}
    assert values(result.rates).items() >= expected.items()
    # Against strangers at 1, 0 and 1, a known target at 0 wins 5/6 and one at 1 wins 1/3.
    assert (result.auc, result.oscr) == pytest.approx(((3 * 5 / 6 + 1 / 3) / 4, 2 * 5 / 6 / 4))
    assert (result.count, result.unlabelled) == (7, 2)
    assert [each.label for each in result.per_type] == [A, B, "x", "y"]
    assert result.confusion.labels == [A, B, C, D, E, "unknown"]
    counts = np.array(result.confusion.counts)
    assert counts[np.ix_([0, 1, 5], [0, 1, 5])].tolist() == [[1, 1, 1], [0, 1, 0], [1, 0, 2]]
    assert counts.sum() == 7
    assert result.roc_curve == [(0, 0), (0.25, 2 / 3), (1, 1)]


def test_a_friend_of_unstated_type_is_known_but_cannot_be_named(model):
    result = measured(model, [A, "friend", "Known", "x"], [A, B, "", ""])
    expected = {"false_alarms": 1 / 3, "unknowns_caught": 1, "right_type": 1, "identified": 1}
    assert values(result.rates).items() >= (expected | {"oscr": 1}).items()
    assert np.sum(result.confusion.counts) == 2


def test_confidence_short_lists_and_categories(model):
    decided = {
        "shortlist": np.array([[0, 1], [0, 1], [0, 1], [0, 1], [0, 1]]),
        "chances": np.array([[0.6, 0.4], [0.64, 0.36], [0.95, 0.05], [0.4, 0.15], [0.9, 0.1]]),
        "least_chance": 0.14,
        "category": np.array(["jet"] * 5),
    }
    categories = ["", "", "", "", "propeller"]
    result = measured(model, [A, B, B, C, "x"], [A, A, A, A, ""], decided, categories=categories)
    found = result.identification
    bands = [(each.limits, each.claimed, each.right_type.value) for each in found.confidence]
    assert bands == [((0, 0.5), 0.4, 0), ((0.5, 0.7), 0.62, 0.5), ((0.9, 0.99), 0.95, 0)]
    # The fourth leaves 0.15 to each of the three types off its shortlist, which lists them all.
    assert (found.list_sizes, found.mean_list_size) == ({1: 1, 2: 2, 5: 1}, 2.5)
    assert (result.rates["listed"].value, result.rates["right_category"].value) == (0.75, 0.75)
    (jet,) = found.categories
    assert (jet.name, jet.known.value, jet.unknown.value) == ("jet", 0.75, 0)


@pytest.mark.parametrize("by_track", [False, True])
def test_the_figures_are_those_of_decide(fitted, field, by_track):
    data = field[: len(field) * 6 // 10]
    result = evaluate(fitted, data, by_track, coverage=0.999)
    decisions = fitted.decide(data, by_track=by_track, coverage=0.999)
    labels = data.labels[:: 5 if by_track else 1]
    is_known = np.isin(labels, fitted.types)
    assert result.false_alarms == decisions.unknown[is_known].mean()
    assert result.rates["false_alarms"].groups == 96
    rows = is_known & (decisions.set_aside == 0)
    lists = decisions.candidates[rows]
    assert result.identification.mean_list_size == np.mean([len(each) for each in lists]) > 1
    assert result.rates["listed"].value == np.mean(
        list(map(tuple.__contains__, lists, labels[rows], strict=True))
    )


def test_breakdowns(model):
    result = measured(
        model,
        [A, A, A, A, "x", ""],
        ["", A, B, A, A, ""],
        {"clarity": np.array([3.0, 3, 20, 20, 20, 50])},
        aspect_deg=[355, 355, 5, np.nan, 5, 90],
        elevation_deg=[17] * 6,
        individuals=["1", "2", "2", "", "1", "3"],
    )
    found = {
        condition: {each.name: values(each.rates) for each in slices}
        for condition, slices in result.breakdowns.items()
    }
    assert found == {
        "snr_db": {
            "3": {"false_alarms": 0.5, "right_type": 1},
            "20": {"false_alarms": 0, "unknowns_caught": 0, "right_type": 0.5},
        },
        "aspect_deg": {
            "-5": {"false_alarms": 0.5, "right_type": 1},
            "5": {"false_alarms": 0, "unknowns_caught": 0, "right_type": 0},
        },
        "individual": {
            f"{A} 1": {"false_alarms": 1},
            f"{A} 2": {"false_alarms": 0, "right_type": 0.5},
        },
    }


def test_bins_are_round_and_few():
    limits, cells = bins(np.arange(360.0))
    assert (limits[0], limits[-1], np.bincount(cells).tolist()) == ((0, 45), (315, 360), [45] * 8)


def test_a_track_across_north_and_with_one_label(fitted, field):
    data = field[:10].replace(aspect_deg=[358, 359, 0, 1, 2, *[90] * 5], labels=["", A, *[""] * 8])
    trials = Trials.of(fitted.model_, data, fitted.decide(data), by_track=True)
    assert (trials.conditions["aspect_deg"] % 360).tolist() == [0, 90]
    assert trials.labels.tolist() == [A, ""]


@pytest.mark.parametrize(
    ("columns", "groups", "kind"),
    [
        ({"tracks": np.arange(24) // 12}, 2, "tracks"),
        ({"individuals": np.arange(24) // 12}, 24, "tracks"),
        ({"individuals": np.arange(24) // 8}, 3, "individuals"),
        ({"tracks": None, "aspect_deg": np.arange(24)}, 4, "aspect sectors"),
    ],
)
def test_what_counts_as_independent(model, columns, groups, kind):
    result = measured(model, [A] * 24, [A] * 24, **columns)
    assert result.grouped_by == kind
    assert result.false_alarms_interval == pytest.approx((0, 1 - 0.025 ** (1 / groups)))


def test_outcomes_and_the_passes_that_would_settle_one(model):
    def outcome(passes, text):
        return parse_requirements(text)[0].judge(measured(model, [A] * passes, [A] * passes))

    # Without one false alarm, the upper bound is 1 - 0.025^(1/n), which falls to 5% at n = 72.
    close = outcome(30, "false_alarms<=0.05")
    assert (close.status, close.more_groups) == ("unsettled", 42)
    assert "42 more passes of known targets (now 30) would meet it" in close.explanation
    assert [outcome(passes, "Pfa < 5%").status for passes in (71, 72)] == ["unsettled", "met"]
    assert outcome(30, "caught>=0.9").status == "unmeasured"
    half = measured(model, [A] * 40, [A, ""] * 20)
    failed, losing, tied = (
        each.judge(half) for each in parse_requirements("pdec>=.9,declared>=.55", "pdec>=.5")
    )
    assert (failed.status, losing.status, tied.more_groups) == ("failed", "unsettled", None)
    assert "would fail it" in losing.explanation


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a figure and a limit"),
        ("caught", "not a figure and a limit"),
        ("caught>=0,9", "no trial can show"),
        ("caught>=nan", "not a figure and a limit"),
        ("speed>=0.5", "choose from false_alarms"),
        ("caught>=90", "between 0 and 1"),
        ("false_alarms>=0.05", "write <="),
    ],
)
def test_a_malformed_requirement_is_refused_before_any_work(run, text, cause):
    result = run("evaluate", "missing.rg", "missing.npz", "--require", text)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def test_the_status_follows_the_intervals_and_not_the_estimates(run, model_path, field):
    write_native(field[::3], "trial.npz")
    loose = run("evaluate", model_path, "trial.npz", "--require", "pfa<=0.3,caught>=0.5", "--json")
    result = json.loads(loose.stdout)
    assert (loose.returncode, [each["status"] for each in result["requirements"]]) == (
        0,
        ["met"] * 2,
    )
    alarms = result["rates"]["false_alarms"]
    assert list(alarms) == ["value", "low", "high", "count", "groups"]
    assert result["false_alarms_interval"] == [alarms["low"], alarms["high"]]
    assert np.sum(result["confusion"]["counts"]) == result["count"] == 400
    limit = (alarms["value"] + alarms["high"]) / 2
    close = run("evaluate", model_path, "trial.npz", "--require", f"caught>=0.5,pfa<={limit}")
    assert close.returncode == 1
    assert [line.split()[0] for line in close.stdout.splitlines()[-2:]] == ["MET", "UNSETTLED"]


def test_notes_on_empty_labels_learnt_rows_and_a_mismatch(run, model_path, library, monkeypatch):
    monkeypatch.setattr(Rejector, "check", lambda *_, **__: ["the field looks shifted"])
    data = library[:40]
    write_native(data.replace(labels=np.where(np.arange(40) < 15, "", data.labels)), "trial.npz")
    result = run("evaluate", model_path, "trial.npz", "--json")
    assert json.loads(result.stdout)["unknowns_caught"] is None
    for phrase in ("looks shifted", "leave out 15 profiles", "has seen 100% of it"):
        assert phrase in result.stderr


def test_empty_labels_are_no_strangers_to_compare_and_no_labels_to_evaluate(fitted, field):
    data = field[:40].replace(labels=[""] * 15 + [A] * 25)
    result = compare(fitted, fitted, data)
    assert [(each.label, each.count) for each in result.per_type] == [(A, 25)]
    assert (result.count, result.unlabelled, result.after.unknowns_caught) == (40, 15, None)
    assert not compare(fitted, fitted, data[:15]).is_labelled
    with pytest.raises(RangeguardError, match="has no labels"):
        evaluate(fitted, data[:15])

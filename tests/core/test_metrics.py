import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rangeguard import Profiles, RangeguardError
from rangeguard.metrics import auc, evaluate, oscr, oscr_curve


def test_auc_with_ties_is_scikit_learns():
    rng = np.random.default_rng(0)
    novelty, is_unknown = rng.integers(0, 9, 200), rng.random(200) < 0.3
    assert auc(novelty, is_unknown) == pytest.approx(roc_auc_score(is_unknown, novelty))


def test_the_open_set_curve_by_hand():
    novelty, is_unknown = np.arange(6.0), np.array([0, 0, 1, 0, 1, 0], bool)
    is_right = np.array([1, 0, 0, 1, 0, 1], bool)
    assert oscr_curve(novelty, is_unknown, is_right) == [(0, 0.25), (0.5, 0.5), (1, 0.75)]
    assert oscr(novelty, is_unknown, is_right) == (1 + 0 + 0.5 + 0) / 4


def test_evaluate_counts_the_decisions(fitted, field):
    result, decisions = evaluate(fitted, field), fitted.decide(field)
    is_known = np.isin(field.labels, fitted.types)
    assert result.false_alarms == decisions.unknown[is_known].mean()
    assert result.unknowns_caught == decisions.unknown[~is_known].mean()
    assert [(each.known, each.count) for each in result.per_type] == [
        *[(True, 120)] * 5,
        *[(False, 120)] * 5,
    ]


def test_each_reason_is_counted_apart(fitted, field):
    data = field[::4].copy()
    data.profiles[:5] = np.random.default_rng(0).rayleigh(size=(5, data.cells))
    data.profiles[-3:] = np.nan
    result, reasons = evaluate(fitted, data, allow_bad=True), fitted.decide(data[:-3]).reason
    assert result.reasons["no-target"]["known"] == np.sum(reasons[:150] == "no-target") >= 5
    assert {each.label: each for each in result.per_type}[data.labels[-1]].reasons["corrupt"] >= 3
    assert sum(each["known"] for each in result.reasons.values()) / 150 == result.false_alarms


def test_rates_with_nothing_to_measure_are_none(fitted, library):
    result = evaluate(fitted, library)
    assert (result.auc, result.unknowns_caught, result.oscr) == (None, None, None)


def test_a_track_of_two_types_is_refused(fitted, field):
    with pytest.raises(RangeguardError, match="second label"):
        evaluate(fitted, Profiles(field.profiles[:2], ["a", "b"], [1, 1]), by_track=True)

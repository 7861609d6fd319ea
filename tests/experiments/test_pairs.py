"""Differences between methods, tested on the runs that they share."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from rangeguard.experiments import difference
from rangeguard.experiments.measures import Run, influences
from rangeguard.experiments.pairs import differences
from rangeguard.metrics import auc

OURS, THEIRS = [61.0, 72.5, 91.0, 81.5], [60.0, 71.0, 89.0, 80.0]


def runs_of(method, aucs, seeds=1):
    return [
        Run(method, str(setting), seed, "plain", 1.0, 0.0, "b", auc=value)
        for setting, value in enumerate(aucs)
        for seed in range(seeds)
    ]


@pytest.mark.parametrize("seeds", [1, 5])
def test_it_is_the_paired_t_test_of_the_settings_however_often_they_are_repeated(seeds):
    found = difference(runs_of("a", OURS, seeds) + runs_of("b", THEIRS, seeds)[::-1], "a", "b")
    expected = ttest_rel(OURS, THEIRS)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.ahead, found.pairs, str(found)) == (4 * seeds, 4 * seeds, "+1.5 (+0.9 to +2.1)")


def test_a_failed_run_takes_its_twin_out_and_a_shared_fit_counts_once():
    runs = runs_of("a", [*OURS[:3], np.nan]) + runs_of("b", THEIRS)
    found = difference(runs + [replace(run, seen="c") for run in runs], "a", "b")
    assert (found.mean, found.pairs) == (1.5, 3)
    assert str(difference(runs, "a", "absent")) == "-"


def test_shares_must_match_unless_they_are_a_methods_own():
    ours, theirs = runs_of("a", OURS), runs_of("b", THEIRS)
    shown = [replace(run, share=0.05, auc=run.auc + 10) for run in ours]
    assert difference(shown + theirs, "a", "b").mean == 11.5
    assert difference(ours + shown + theirs, "a", "b").mean == 1.5


def test_all_are_tested_against_the_best_with_holms_correction():
    runs = runs_of("b", THEIRS) + runs_of("a", OURS) + runs_of("c", [62, 70, 88, 80])
    alone = [difference(runs, method, "a").p_value for method in "bc"]
    assert [(each.method, each.against) for each in differences(runs)] == [("b", "a"), ("c", "a")]
    assert [each.p_value for each in differences(runs)] == pytest.approx([2 * alone[0], alone[1]])
    assert {each.against for each in differences(runs, "c")} == {"c"}


def test_equal_methods_on_one_library_differ_as_rarely_as_stated_though_tracks_are_alike():
    rng, tracks = np.random.default_rng(0), np.arange(400) // 10
    is_unknown = tracks >= 20

    def run(method):
        novelty = is_unknown + rng.normal(size=40)[tracks] + rng.normal(0, 0.3, 400)
        moved = tuple(100 * influences(novelty, is_unknown, tracks))
        return replace(runs_of(method, [100 * auc(novelty, is_unknown)])[0], influences=moved)

    p_values = np.array([difference([run("a"), run("b")], "a", "b").p_value for _ in range(600)])
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.025)

"""The figures of a run, users' detectors, and the summaries in the tables."""

import math

import numpy as np
import pytest
from pyod.models.lof import LOF
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline

from rangeguard import RangeguardError, Rejector
from rangeguard.experiments import Method, Plan, Split, benchmark, summarise
from rangeguard.experiments.cell import Anomalies, Cell, run_cell
from rangeguard.experiments.measures import Run, measure, oracle_f1
from rangeguard.experiments.methods import as_methods
from rangeguard.experiments.peers import Peer, front_end
from rangeguard.experiments.trials import Trial
from rangeguard.metrics import evaluate


def cell_of(method, seed=0, **changes):
    return Cell(as_methods(method)[0], ("a",), seed, 0.05, "cpu", **changes)


@pytest.fixture(scope="module")
def built_in(data):
    return run_cell(cell_of("lof(neighbours=5)"), data)


def test_a_run_by_hand():
    scores = {
        "plain_novelty": np.array([1.0, 2, 3, 6, 7, 8, 0, 4]),
        "plain_rejected": np.array([0.0, 0, 0, 1, 1, 1, 0, 0]),
        "plain_type": np.array([0, 0, 0, 0, 1, 1, 2, 2]),
        "plain_block": np.array([0, 0, 1, 1, 2, 2, 3, 3]),
        "library_size": 9,
        "fit_seconds": 1.5,
    }
    run = measure(Trial(cell_of("lof"), "I", seen="b"), scores, ["a", "b", "c"])
    assert (run.auc, run.auc_seen, run.auc_unseen) == (68.75, 100, 37.5)
    assert (run.false_alarms, run.caught, run.caught_seen, run.caught_unseen) == (25, 50, 100, 0)
    assert run.oracle_f1 == 75
    assert [run.roc[percent] for percent in (0, 24, 26, 99, 100)] == [50, 50, 75, 75, 100]
    # The known lie under 3, 3, 3 and 2 strangers, and those over 4, 4, 0 and 3 known.
    assert run.influences == (3.125, -3.125, 15.625, -15.625)


def test_tied_scores_earn_the_f1_of_guessing():
    assert oracle_f1(np.ones(10), np.arange(10) < 4) == pytest.approx(0.4)


def test_a_cell_agrees_with_fit_and_evaluate(data):
    cell = cell_of("kde(whole_library=False)", seed=3)
    run = measure(Trial(cell, "I", seen="b"), run_cell(cell, data), data.types)
    expected = evaluate(Rejector("kde", seed=3).fit(data.train[:120]), data.test)
    assert [run.auc, run.auc_seen, run.false_alarms, run.caught] == pytest.approx(
        100
        * np.array(
            [
                expected.auc,
                expected.per_type[1].auc,
                expected.false_alarms,
                expected.unknowns_caught,
            ]
        )
    )


def test_the_whole_library_ranks_and_four_fifths_set_the_threshold(data, built_in):
    both = built_in
    whole, fielded = (
        run_cell(cell_of(f"lof({o}=False)"), data) for o in ("calibrate", "whole_library")
    )
    np.testing.assert_array_equal(both["plain_novelty"], whole["plain_novelty"])
    np.testing.assert_array_equal(both["plain_rejected"], fielded["plain_rejected"])
    assert not np.allclose(whole["plain_novelty"], fielded["plain_novelty"])


def test_a_users_method_gets_the_whole_library_and_its_labels(data):
    lessons = []

    class Spy(LocalOutlierFactor):
        def fit(self, X, y=None):
            lessons.append(y.tolist())
            return super().fit(X)

    method = Method("spy", Spy(novelty=True))
    run_cell(Cell(method, ("a", "b"), 0, 0.05, "cpu"), data)
    assert lessons[0] == ["a"] * 120 + ["b"] * 120
    assert 160 < len(lessons[1]) < 220
    assert method.given(examples=False)[:2] == ["whole", "given"]
    assert Method("theirs", LOF()).given(examples=False)[1] == "it takes none"


def test_a_peer_gets_the_front_end(data):
    """It drops the padding, and sets an empty window aside."""
    test = data.test.profiles.copy()
    test[:10] = np.random.default_rng(0).rayleigh(size=(10, 64))
    padded = Split(
        *(
            each.replace(profiles=np.pad(profiles, ((0, 0), (0, 32))))
            for each, profiles in ((data.train, data.train.profiles), (data.test, test))
        )
    )
    peer = Peer(LocalOutlierFactor(5, novelty=True), "paper-a,compress:0.3", 0.05, 0, True)
    theirs = peer.fit(padded.train[:120]).decide(padded.test)
    ours = Rejector("lof").fit(padded.train[:120], self_test=False).decide(padded.test)
    assert peer.estimator.n_features_in_ <= 64
    np.testing.assert_allclose(theirs.novelty, ours.novelty, rtol=1e-3)
    assert theirs.reason.tolist() == ours.reason.tolist()
    assert set(theirs.reason[:10]) == {"no-target"}


def test_tracks_of_different_types_with_one_number_stay_apart(data, built_in):
    scores = run_cell(cell_of("lof(calibrate=False)"), data)
    means = scores["plain_novelty"].reshape(36, 10).mean(axis=1)
    np.testing.assert_allclose(scores["track_novelty"], means, rtol=1e-5)
    assert scores["track_type"].tolist() == [0] * 12 + [1] * 12 + [2] * 12
    # Three held-out tracks cannot set a threshold for 5%.
    assert np.isnan(built_in["track_rejected"]).all()


@pytest.mark.parametrize(
    "peer",
    [
        LocalOutlierFactor(5, novelty=True),
        LOF(5),
        make_pipeline(LOF(5)),
        "pyod.models.lof.LOF(n_neighbors=5)",
    ],
)
def test_peers_of_either_sign_decide_as_the_same_built_in_method(data, built_in, peer):
    ours, theirs = built_in, run_cell(cell_of(peer), data)
    np.testing.assert_allclose(theirs["plain_novelty"], ours["plain_novelty"], rtol=1e-3)
    np.testing.assert_array_equal(theirs["plain_rejected"], ours["plain_rejected"])
    assert ours["plain_rejected"][240:].mean() > 0.9


def test_an_uncalibrated_method_learns_the_whole_library_and_decides_nothing(data):
    scores = run_cell(cell_of("lof(neighbours=5, preprocess='none', calibrate=False)"), data)
    front = front_end(data.train[:120])
    known, test = (front.run(x.profiles, "amplitude")[0] for x in (data.train[:120], data.test))
    expected = -LocalOutlierFactor(5, novelty=True).fit(known).score_samples(test)
    np.testing.assert_allclose(scores["plain_novelty"], expected, rtol=1e-3)
    assert np.isnan(scores["plain_rejected"]).all()


def test_a_random_peer_follows_the_seed(data):
    forest = Method("forest", IsolationForest(n_estimators=5), calibrate=False)
    first, again, other = (run_cell(cell_of(forest, s), data)["plain_novelty"] for s in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


def test_labelled_anomalies_reach_the_method(data):
    method = "deep-sad(epochs=1, pretrain_epochs=0, network='paper-b', calibrate=False)"
    without, shown = (
        run_cell(cell_of(method, anomalies=each), data)
        for each in (None, Anomalies("b", 0.2, True))
    )
    assert without["library_size"] == shown["library_size"] == 120
    assert not np.allclose(without["plain_novelty"], shown["plain_novelty"])


def test_a_shared_clean_fit_counts_once_and_failures_show():
    runs = [
        Run("m", "I", seed, "plain", 1.0, 0.0, seen, auc=auc, auc_seen=auc + more)
        for seed, auc in enumerate([60.0, 70.0])
        for seen, more in (("b", 0), ("c", 10))
    ]
    assert str(summarise(runs, "auc")) == "65.0 ± 7.1"
    assert str(summarise(runs, "auc_seen")) == "70.0 ± 8.2"
    assert str(summarise(runs, "caught")) == "-"
    runs.append(Run("m", "I", 2, "plain", 1.0, 0.0, "b", error="broke"))
    assert str(summarise(runs, "auc")) == "65.0 ± 7.1 (1 failed)"
    assert math.isnan(summarise(runs, "auc", seed=0).spread)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("lfo", "is not a method; choose from"),
        ("lof(5)", "write it like"),
        ("lof(neighbours=print(1))", "write it like"),
        ("lof(k=5)", "has no option 'k'"),
        ("lof(preprocess='pac')", "not a preprocessing step"),
        ("lof(examples=0.1)", "cannot learn from examples"),
        ("match(examples='many')", "must be a share"),
        ("lof(calibrate=False, whole_library=False)", "needs calibrate or whole_library"),
        ("sklearn.svm.Missing", "cannot be made"),
        ("sklearn.neighbors.LocalOutlierFactor", "novelty=True"),
        (LocalOutlierFactor, "give an instance"),
        (LocalOutlierFactor(metric=lambda a, b: 0, novelty=True), "such as a lambda"),
    ],
)
def test_a_wrong_method_is_refused_before_any_fit(data, tmp_path, method, message):
    with pytest.raises(RangeguardError, match=message):
        benchmark("timing", data, tmp_path, Plan(methods=["kde", method]))
    assert not list(tmp_path.iterdir())

"""What must hold for every method in the registry."""

import copy
import inspect
import json
import os
import pydoc
import random
import subprocess
import sys
import tracemalloc
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator
from torch.optim.optimizer import register_optimizer_step_pre_hook

import rangeguard
from rangeguard import Profiles, RangeguardError, Rejector, detectors
from rangeguard.detectors import METHODS, detector_class, installed_methods, make_detector
from rangeguard.metrics import auc

CELLS = 32
FALSE_ALARM = 0.1
QUADRATIC = ["ocsvm", "svdd", "lof", "kde"]
SHALLOW = [*QUADRATIC, "iforest", "rpd"]
TRAINED = [method for method in METHODS if "epochs" in detector_class(method)().get_params()]

# Enough training to tell the easy targets below apart, and the least that runs every stage.
BRIEF = {"epochs": 4, "pretrain_epochs": 4, "batch_size": 32, "trees": 30, "device": "cpu"}
MINIMAL = {"epochs": 1, "pretrain_epochs": 1, "batch_size": 64, "trees": 5, "device": "cpu"}

# Each type's scatterers, as cell: amplitude.
KNOWN_TYPES = {"jet": {13: 0.5, 16: 1.0, 18: 0.4}, "prop": {14: 0.8, 16: 1.0, 19: 0.3}}
UNKNOWN_TYPES = {"liner": dict.fromkeys((5, 8, 11, 21, 24, 27), 0.7)}
EXPOSED_TYPES = {"tanker": dict.fromkeys((6, 9, 12, 20, 23, 26), 0.7)}


def targets(types, count, seed, cells=CELLS):
    rng = np.random.default_rng(seed)
    labels = np.resize(list(types), count)
    shapes = {name: np.bincount(list(at), list(at.values()), cells) for name, at in types.items()}
    echoes = np.array([shapes[label] for label in labels]) * rng.uniform(0.8, 1.2, (count, cells))
    return Profiles(echoes + rng.rayleigh(0.02, (count, cells)), labels, np.arange(count) // 4)


LIBRARY = targets(KNOWN_TYPES, 320, 0)
SMALL_LIBRARY = LIBRARY[:80]
QUERIES = np.r_[targets(KNOWN_TYPES, 150, 1).profiles, targets(UNKNOWN_TYPES, 150, 2).profiles]
IS_UNKNOWN = np.arange(300) >= 150
BAD_ROWS = np.array([0, -1, np.nan, np.inf], dtype="f4")[:, None] * QUERIES[:4]

every_method = pytest.mark.parametrize("method", METHODS)


def options_for(method, wanted):
    return {name: wanted[name] for name in wanted.keys() & detector_class(method)().get_params()}


def fit(method, library=SMALL_LIBRARY, effort=MINIMAL, **settings):
    exposed = targets(EXPOSED_TYPES, 16, 3, library.cells)
    rejector = Rejector(method, FALSE_ALARM, options=options_for(method, effort), **settings)
    examples = exposed if detector_class(method).learns_from_unknown else None
    return rejector.fit(library, examples, self_test=effort is not MINIMAL)


@dataclass
class Fit:
    rejector: Rejector
    novelty: np.ndarray
    moved: list
    """For each stage of training, the share of its weight tensors that changed."""

    def up_to_rounding(self, novelty):
        spread = float(self.novelty[~IS_UNKNOWN].std())
        return pytest.approx(novelty, rel=1e-4, abs=1e-4 * spread)


@cache
def shared_fit(method):
    initial = {}

    def remember(optimiser, *_):
        if optimiser not in initial:
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            initial[optimiser] = [(weight, weight.detach().clone()) for weight in weights]

    with register_optimizer_step_pre_hook(remember):
        rejector = fit(method, LIBRARY, BRIEF)
    moved = [np.mean([not torch.equal(*pair) for pair in stage]) for stage in initial.values()]
    return Fit(rejector, rejector.decide(QUERIES).novelty, moved)


def separates(novelty):
    return auc(novelty, IS_UNKNOWN) > 0.9


# ----- The registry -----


def test_help_and_editors_list_every_class():
    source = Path(detectors.__file__).read_text(encoding="utf-8")
    page = pydoc.plaintext.document(detectors)
    for name in (detector_class(method).__name__ for method in METHODS):
        assert name in dir(detectors)
        assert f"class {name}(" in page
        assert f" import {name} as {name}\n" in source


def test_every_public_name_has_a_signature():
    public = [getattr(rangeguard, name) for name in rangeguard.__all__]
    public += [
        make_detector,
        *(each for each in vars(Rejector).values() if inspect.isfunction(each)),
    ]
    signatures = {each: inspect.signature(each) for each in public if inspect.isfunction(each)}
    assert "preprocess" in signatures[Rejector.__init__].parameters


def test_without_pytorch_a_network_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert set(installed_methods()) == {"match", *SHALLOW}
    with pytest.raises(RangeguardError, match=r'pip install ".*\[deep\]'):
        Rejector("dmmsvdd").fit(LIBRARY)


def test_numpy_scalars_are_options():
    given = {"epochs": np.int64(2), "learning_rate": np.float32(0.5), "standardise": np.False_}
    found = make_detector("ae", seed=np.int32(3), **given).get_params()
    assert json.dumps([found[name] for name in (*given, "seed")]) == "[2, 0.5, false, 3]"
    with pytest.raises(RangeguardError, match=r"takes a value like 30, not 2\.5"):
        make_detector("ae", epochs=np.float64(2.5))


def test_every_method_but_match_has_the_same_preprocessing():
    recipes = {detector_class(method).preprocessing for method in METHODS if method != "match"}
    assert recipes == {"paper-a,compress:0.3"}


# ----- scikit-learn's checks -----

# These ask for 7 digits, and a network's float32 sums round by the batch's size.
# `test_a_score_does_not_depend_on_its_batch` asks the same of every method, to 4 digits.
TOO_EXACT = {"check_methods_sample_order_invariance", "check_methods_subset_invariance"}


@every_method
def test_scikit_learn_checks(method, subtests):
    detector = make_detector(method, **options_for(method, MINIMAL))
    for estimator, check in estimator_checks_generator(detector):
        name = check.func.__name__
        if method in SHALLOW or name not in TOO_EXACT:
            with subtests.test(name):
                check(estimator)


@every_method
def test_a_clone_refits_alike_with_scikit_learn_signs_and_global_generators_untouched(method):
    def global_states():
        _, key, *position = np.random.get_state()  # noqa: NPY002
        return random.getstate(), key.tolist(), position, torch.get_rng_state().tolist()

    before = global_states()
    detector = make_detector(method, seed=5, **options_for(method, MINIMAL)).fit(SMALL_LIBRARY)
    scores = detector.score_samples(QUERIES)
    assert np.array_equal(clone(detector).fit(SMALL_LIBRARY).score_samples(QUERIES), scores)
    assert global_states() == before
    assert np.array_equal(-scores, detector.program_.run(QUERIES, "novelty")[0])
    assert np.array_equal(detector.predict(QUERIES), np.where(scores < detector.offset_, -1, 1))


# ----- Learning -----


@every_method
def test_unknown_targets_score_higher_than_known_ones(method):
    assert separates(shared_fit(method).novelty)


def fading_pair(count, seed, stranger=False):
    """Two scatterers that fade in turn. A stranger has a third, yet lies nearer the mean."""
    rng = np.random.default_rng(seed)
    first, second, third = np.exp(
        -0.5 * ((np.c_[[10, 22, 16]] - np.arange(CELLS)) / np.c_[[1.5, 1.5, 0.7]]) ** 2
    )
    swing = rng.uniform(-1, 1, (count, 1)) * (0.2 if stranger else 1)
    echoes = (1 + swing) * first + (1 - swing) * second + 0.7 * stranger * third
    return 0.3 + echoes + rng.normal(0, 0.01, (count, CELLS))


def faint_ripple(count, seed, stranger=False):
    """A ripple of either sign in strong noise, which a stranger lacks."""
    rng = np.random.default_rng(seed)
    sign = rng.choice([-1, 1], (count, 1)) * (not stranger)
    return (
        1 + 0.12 * sign * np.sin(np.arange(CELLS) * np.pi / 8) + rng.normal(0, 0.1, (count, CELLS))
    )


@pytest.mark.parametrize("method", TRAINED)
def test_a_network_passes_only_once_it_is_trained(method):
    task, options = fading_pair, {"epochs": 10, "pretrain_epochs": 10, "batch_size": 32}
    if method in ("conad", "mpn"):
        options |= {"epochs": 25}
    if method in ("dmmsvdd", "dmmsad"):
        # A mixture does well on many random features, so these must learn the one that matters.
        task, options = faint_ripple, options | {"epochs": 5, "pretrain_epochs": 20, "features": 1}

    def auc_after(**changes):
        detector = make_detector(method, None, 1, "cpu", **options_for(method, options | changes))
        queries = np.r_[task(150, 1), task(150, 2, stranger=True)]
        return auc(-detector.fit(task(320, 0)).score_samples(queries), IS_UNKNOWN)

    assert auc_after(epochs=0, pretrain_epochs=0) < 0.7
    assert auc_after() > 0.85


def test_constant_or_reversed_scores_would_not_pass():
    assert not separates(np.ones(len(QUERIES)))
    assert not separates(-shared_fit("rpd").novelty)


@every_method
def test_scores_spread(method):
    assert len(np.unique(shared_fit(method).novelty[~IS_UNKNOWN])) > 100


@pytest.mark.parametrize("method", TRAINED)
def test_every_stage_of_training_moves_the_weights(method):
    assert min(shared_fit(method).moved, default=0) > 0.5


@every_method
def test_a_collapsed_model_is_refused(method, monkeypatch):
    def learn_nothing(self, library):
        pass

    def hold_out_alike(self, profiles, rows, **role):
        ones = np.ones((len(rows), 1))
        return {"novelty": ones[:, 0], "shortlist": 0 * rows[:, None], "affinity": ones}

    def score_alike(self, x):
        return {"novelty": x.reduce("Sum") * 0.0 + 1.0}

    monkeypatch.setattr(detector_class(method), "_fit", learn_nothing)
    monkeypatch.setattr(detector_class(method), "rule", score_alike)
    monkeypatch.setattr(detector_class(method), "held_out", hold_out_alike)
    monkeypatch.setattr(detector_class(method), "state", lambda self: {})
    with pytest.raises(RangeguardError, match="collapsed"):
        fit(method)


@every_method
@pytest.mark.parametrize("rows", [17, 18, 12])
def test_a_last_batch_of_one_or_two_or_less_than_one_batch_fits(method, rows):
    detector = make_detector(method, **options_for(method, MINIMAL | {"batch_size": 16}))
    scores = detector.fit(LIBRARY[:rows]).score_samples(QUERIES)
    assert 0 < np.ptp(scores) < np.inf


@every_method
def test_repeated_profiles_fit_and_tie(method):
    repeated = LIBRARY[np.r_[np.arange(60), np.zeros(60, dtype=int)]]
    repeated.tracks = np.arange(120).astype(str)
    decisions = fit(method, repeated).decide(np.r_[LIBRARY.profiles[[0] * 8], QUERIES])
    assert np.isfinite(decisions.novelty).all()
    assert decisions.novelty[:8] == pytest.approx(decisions.novelty[0], rel=1e-5)
    assert len(np.unique(decisions.novelty)) > 100


@every_method
def test_long_raw_profiles_of_extreme_amplitude_give_finite_scores_or_a_clear_error(method):
    library = targets(KNOWN_TYPES, 60, 0, cells=200)
    library.profiles *= 1e30
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            rejector = fit(method, library, preprocess="none")
    except RangeguardError:
        assert method not in SHALLOW
    else:
        assert 0 < np.ptp(rejector.decide(library).novelty) < np.inf


@pytest.mark.parametrize("method", QUADRATIC)
def test_a_quadratic_method_warns_before_a_long_run(method):
    library = np.random.default_rng(0).random((278_000, 2))
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="quadratic"):
        make_detector(method).fit(library)


# ----- Scoring -----


@every_method
def test_scoring_twice_gives_identical_scores(method):
    fitted = shared_fit(method)
    assert np.array_equal(fitted.rejector.decide(QUERIES).novelty, fitted.novelty)


@every_method
@pytest.mark.parametrize("batches", [300, 7, 1])
def test_a_score_does_not_depend_on_its_batch(method, batches):
    fitted, novelty = shared_fit(method), np.empty(len(QUERIES))
    for rows in np.array_split(np.random.default_rng(0).permutation(len(QUERIES)), batches):
        novelty[rows] = fitted.rejector.decide(QUERIES[rows]).novelty
    assert novelty == fitted.up_to_rounding(fitted.novelty)


@every_method
def test_decisions_accept_and_name_known_targets_and_reject_unknown_ones(method):
    decisions = shared_fit(method).rejector.decide(QUERIES)
    # With 64 held-out profiles, the true rate has a standard deviation of 0.04.
    assert (decisions.decision[~IS_UNKNOWN] == "known").mean() > 1 - FALSE_ALARM - 0.15
    assert (decisions.decision[IS_UNKNOWN] == "unknown").mean() > 0.7
    assert set(decisions.label[~IS_UNKNOWN]) == set(KNOWN_TYPES)


@every_method
def test_the_false_alarm_rate_holds_on_fresh_profiles(method):
    rejector = copy.copy(shared_fit(method).rejector).calibrate(targets(KNOWN_TYPES, 1000, 4))
    rate = rejector.decide(targets(KNOWN_TYPES, 1000, 5)).unknown.mean()
    assert rate == pytest.approx(FALSE_ALARM, abs=0.045)


@every_method
@pytest.mark.parametrize("gain", [1e-35, 1e38])
def test_extreme_amplitudes_score_finitely_or_are_rejected(method, gain):
    decisions = shared_fit(method).rejector.decide(QUERIES[:8] * gain)
    assert (np.isfinite(decisions.novelty) | decisions.unknown).all()
    assert not np.isnan(decisions.novelty).any()


@every_method
def test_working_memory_does_not_grow_with_the_queries(method, monkeypatch):
    rejector, run, batches = shared_fit(method).rejector, onnxruntime.InferenceSession.run, []

    def counting_run(session, outputs, inputs):
        batches.append(len(inputs["profiles"]))
        return run(session, outputs, inputs)

    # tracemalloc sees NumPy's memory; ONNX Runtime's follows the size of its batches.
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting_run)
    queries = np.tile(QUERIES, (10, 1))
    tracemalloc.start()
    decisions = rejector.decide(queries)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert max(batches) <= 256
    assert len(decisions) == len(queries)
    assert max(kept, peak - kept) < queries.nbytes


# ----- Saving and exporting -----

SCORE_SAVED_MODELS = """
import json, pathlib, sys
import numpy
from rangeguard import Rejector

queries = numpy.load("queries.npy")
results = {}
for path in pathlib.Path().glob("*.model"):
    decisions = Rejector.load(path).decide(queries)
    results[path.stem] = {k: v.tolist() for k, v in vars(decisions).items() if v is not None}
assert "torch" not in sys.modules
print(json.dumps(results))
"""


def assert_a_fresh_process_without_a_gpu_decides_alike(rejectors, folder):
    np.save(folder / "queries.npy", QUERIES)
    for rejector in rejectors:
        rejector.save(folder / f"{rejector.method}.model")
    printed = subprocess.check_output(
        [sys.executable, "-c", SCORE_SAVED_MODELS],
        cwd=folder,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    results = json.loads(printed)
    for rejector in rejectors:
        decisions = rejector.decide(QUERIES)
        for name in ("novelty", "p_value", "unknown", "label"):
            assert results[rejector.method][name] == getattr(decisions, name).tolist()


def test_every_saved_model_decides_alike_in_a_fresh_process_without_torch(tmp_path):
    rejectors = [shared_fit(method).rejector for method in METHODS]
    assert_a_fresh_process_without_a_gpu_decides_alike(rejectors, tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_models_trained_on_a_gpu_decide_alike_without_one(tmp_path):
    rejectors = [fit(method, LIBRARY, BRIEF | {"device": "cuda"}) for method in TRAINED]
    assert all(separates(rejector.decide(QUERIES).novelty) for rejector in rejectors)
    assert_a_fresh_process_without_a_gpu_decides_alike(rejectors, tmp_path)


@every_method
def test_the_export_decides_as_the_rejector_does_on_one_profile_and_on_many(method, tmp_path):
    rejector = shared_fit(method).rejector
    rejector.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    types = np.array([*json.loads(session.get_modelmeta().custom_metadata_map["types"]), ""])
    for profiles in (np.r_[QUERIES, BAD_ROWS], *QUERIES[[0, -1], None], *BAD_ROWS[:, None]):
        expected = rejector.decide(profiles, allow_bad=True)
        novelty, p_value, unknown, closest = session.run(
            ["novelty", "p_value", "unknown", "type"], {"profiles": profiles}
        )
        assert novelty == shared_fit(method).up_to_rounding(expected.novelty)
        assert p_value == pytest.approx(expected.p_value, abs=1e-6)
        assert np.array_equal(unknown, expected.unknown)
        assert np.array_equal(types[closest], expected.label)

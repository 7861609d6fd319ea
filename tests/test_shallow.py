import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.detectors import IForest, Kde, Lof, OcSvm, Rpd, Svdd, make_detector
from rangeguard.detectors.shallow import lof

SHALLOW = ["ocsvm", "svdd", "iforest", "lof", "kde", "rpd"]


def cloud(rows, seed, width=64):
    rng = np.random.default_rng(seed)
    return (rng.gamma(2, size=(rows, width)) + 3 * rng.integers(3, size=(rows, 1))).astype("f4")


# More rows than one block or working set, so that those are joined too.
LIBRARY, QUERIES = cloud(1300, 0), np.r_[cloud(40, 1), 2 * cloud(10, 2)]


def in_tracks(profiles):
    """Tracks fix the hold-out blocks, which would otherwise depend on the values."""
    return Profiles(profiles, tracks=np.arange(len(profiles)) // 4)


def novelty(detector, library=LIBRARY, queries=QUERIES):
    return -detector.fit(library).score_samples(queries)


@pytest.mark.parametrize(("nu", "gamma"), [(0.1, None), (0.5, 0.01), (0.0005, 0.02)])
def test_ocsvm_agrees_with_scikit_learn(nu, gamma):
    peer = OneClassSVM(nu=nu, gamma=gamma or "scale", tol=1e-6).fit(LIBRARY)
    assert -novelty(OcSvm(nu, gamma)) == pytest.approx(peer.score_samples(QUERIES), abs=2e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svdd_is_the_distance_to_the_centre_that_solves_its_dual(kernel):
    library, queries = cloud(30, 0, width=3), cloud(20, 1, width=3)
    both = np.r_[library, queries].astype(float)
    gram = np.exp(-0.1 * cdist(both, both, "sqeuclidean")) if kernel == "rbf" else both @ both.T
    inner = gram[:30, :30]
    weights = minimize(
        lambda a: a @ inner @ a - a @ inner.diagonal(),
        np.full(30, 1 / 30),
        bounds=[(0, 1 / (0.2 * 30))] * 30,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        tol=1e-10,
    ).x
    expected = gram.diagonal()[30:] - 2 * gram[30:, :30] @ weights + weights @ inner @ weights
    detector = Svdd(0.2, 0.1, kernel).fit(library)
    unit = detector.frame_.spread**2 if kernel == "linear" else 1
    assert -detector.score_samples(queries) * unit == pytest.approx(expected, rel=5e-3)


def test_svdd_ranks_as_ocsvm_with_the_gaussian_kernel_only():
    ranking = np.argsort(novelty(OcSvm()))
    assert np.array_equal(np.argsort(novelty(Svdd())), ranking)
    assert not np.array_equal(np.argsort(novelty(Svdd(kernel="linear"))), ranking)


@pytest.mark.parametrize(("subsample", "used"), [(256, 256), (5000, 1300), (2, 2)])
def test_iforest_agrees_with_scikit_learn(subsample, used):
    peer = IsolationForest(n_estimators=20, max_samples=used, random_state=3).fit(LIBRARY)
    expected = -peer.score_samples(QUERIES)
    assert novelty(IForest(20, subsample, seed=3)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("neighbours", [1, 7, 48])
@pytest.mark.parametrize("block", [lof.SEARCH_BLOCK, 433])
def test_lof_agrees_with_scikit_learn(neighbours, block, monkeypatch):
    monkeypatch.setattr(lof, "SEARCH_BLOCK", block)
    peer = LocalOutlierFactor(neighbours, novelty=True).fit(LIBRARY.astype(float))
    assert novelty(Lof(neighbours)) == pytest.approx(-peer.score_samples(QUERIES), rel=1e-4)


def test_lof_by_hand():
    # Radii 1, 1, 2 and reaches 1, 1, 2; from 7 the nearest is 3, at a distance of 4.
    assert novelty(Lof(1), [[0], [1], [3]], [[7], [0.4]]) == pytest.approx([2, 1], rel=1e-5)


def test_lof_counts_a_repeated_profile_once():
    repeated = np.r_[LIBRARY, np.tile(LIBRARY[0], (100, 1))]
    assert np.array_equal(novelty(Lof(), repeated), novelty(Lof()))


def test_lof_stays_finite_on_near_copies():
    copies = LIBRARY[0] * np.linspace(1, 1.00002, 100, dtype="f4")[:, None]
    assert np.isfinite(novelty(Lof(), np.r_[LIBRARY, copies], np.r_[QUERIES, copies])).all()


@pytest.mark.parametrize("bandwidth", [0.1, 1.0, 30.0])
def test_kde_is_the_exact_log_density_even_where_every_kernel_underflows(bandwidth):
    logits = cdist(QUERIES, LIBRARY, "sqeuclidean") / (-2 * bandwidth**2)
    density = logsumexp(logits, axis=1, b=1 / 1300) - 32 * np.log(2 * np.pi * bandwidth**2)
    assert novelty(Kde(bandwidth)) == pytest.approx(-density, rel=1e-5)


def test_kde_chooses_a_bandwidth_that_near_copies_within_a_track_do_not_shrink():
    rng = np.random.default_rng(0)
    tracks = np.repeat(np.arange(100), 4)
    values = rng.normal(size=(100, 8))[tracks] + 0.05 * rng.normal(size=(400, 8))
    by_row = Kde().fit(Profiles(values, tracks=np.arange(400))).bandwidth_
    by_track = Kde().fit(Profiles(values, tracks=tracks)).bandwidth_
    assert by_row == pytest.approx(0.05, rel=0.5)
    # Silverman's rule, for 100 standard normal points in 8 dimensions.
    assert by_track == pytest.approx((4 / (10 * 100)) ** (1 / 12), rel=0.4)


@pytest.mark.parametrize("rows", [1300, 1299])
def test_rpd_is_the_formula(rows):
    detector = Rpd(200).fit(LIBRARY[:rows])
    directions = detector.directions_.astype(float).T
    median = np.median(LIBRARY[:rows] @ directions, axis=0)
    deviation = np.median(np.abs(LIBRARY[:rows] @ directions - median), axis=0)
    expected = (np.abs(QUERIES @ directions - median) / deviation).max(axis=1)
    assert -detector.score_samples(QUERIES) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("method", SHALLOW)
@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (1e30, 0), (1, 1000)])
def test_scores_depend_on_neither_the_unit_nor_the_origin(method, gain, offset):
    detector = make_detector(method, **({"trees": 10} if method == "iforest" else {}))
    if offset and method in ("ocsvm", "svdd"):
        detector.set_params(gamma=0.002)
    plain = novelty(detector, in_tracks(LIBRARY[:200]))
    moved = novelty(detector, in_tracks(LIBRARY[:200] * gain + offset), QUERIES * gain + offset)
    # A density is per unit of volume.
    shift = 64 * np.log(gain) if method == "kde" else 0
    assert moved - shift == pytest.approx(plain, abs=5e-3 * plain.std())


@pytest.mark.parametrize("method", SHALLOW)
def test_one_huge_echo_in_the_library_does_not_blur_the_rest(method):
    options = {"gamma": 0.002} if method in ("ocsvm", "svdd") else {}
    options |= {"bandwidth": 2.0} if method == "kde" else {}
    plain = novelty(make_detector(method, **options))
    polluted = novelty(make_detector(method, **options), np.r_[LIBRARY, 1e8 * LIBRARY[:1]])
    assert np.corrcoef(plain, polluted)[0, 1] > 0.98


@pytest.mark.parametrize("method", SHALLOW)
@pytest.mark.parametrize("preprocess", ["none", "minmax,pca"])
def test_presets_work_with_and_without_pca(method, preprocess):
    preset = "paper-a" if method == "kde" else "paper-b"
    rejector = Rejector(method, preset=preset, preprocess=preprocess).fit(in_tracks(LIBRARY[:300]))
    assert rejector.decide(4 * QUERIES[:40]).unknown.all()
    assert rejector.decide(QUERIES[:40]).unknown.mean() < 0.25


@pytest.mark.parametrize("method", SHALLOW)
def test_a_small_library_raises_no_warning(method):
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(novelty(make_detector(method), LIBRARY[:100])).all()


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        ("ocsvm", "nu", 0.0),
        ("ocsvm", "nu", 1.5),
        ("ocsvm", "gamma", "scale"),
        ("svdd", "gamma", -1.0),
        ("svdd", "kernel", "poly"),
        ("iforest", "trees", 0),
        ("iforest", "subsample", 1),
        ("iforest", "seed", -1),
        ("lof", "neighbours", 0),
        ("kde", "bandwidth", float("nan")),
        ("rpd", "projections", True),
    ],
)
def test_a_bad_option_is_named(method, option, value):
    with pytest.raises(RangeguardError, match=option):
        make_detector(method, **{option: value}).fit(LIBRARY[:50])

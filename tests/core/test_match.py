import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.sampling import evenly_per_type
from rangeguard.detectors import Match
from rangeguard.detectors.base import Library
from rangeguard.detectors.match.comparator import shipped_weights
from rangeguard.detectors.match.front import FrontEnd
from rangeguard.detectors.match.learned import RIDGE, Adapted
from rangeguard.detectors.match.residual import Residual
from rangeguard.detectors.match.templates import FAR, UNUSABLE, Bank
from rangeguard.detectors.match.view import Tags
from rangeguard.detectors.match.weighing import by_separation, normalised
from rangeguard.graph import compile_rule, compute
from rangeguard.metrics import auc, evaluate
from rangeguard.signal.clutter import with_noise
from rangeguard.simulate import simulate
from rangeguard.simulate.worlds import random_world

EVERY_VIEW = ["comparator", "adapted", "detail", "residual", "outline"]


def smooth_profiles(count, cells=96, seed=0):
    """A strong echo in the middle, which fixes the centre, on a random floor."""
    levels = gaussian_filter1d(np.random.default_rng(seed).normal(size=(count, cells)), 2)
    return np.exp(levels) + 30 * np.exp(-0.5 * ((np.arange(cells) - cells // 2) / 3) ** 2)


def searched(bank, profiles, penalty=None):
    def rule(x, **given):
        return vars(bank.search(bank.front.echo(x), given.get("penalty")))

    given = {} if penalty is None else {"penalty": penalty}
    program = compile_rule(rule, profiles.shape[1:], **given)
    return dict(zip(program.outputs, program.run(profiles, *program.outputs, **given), strict=True))


def error(detector, library, field):
    return 1 - auc(-detector.score_samples(field), ~np.isin(field.labels, library.labels))


def test_the_front_end_centres_smooths_and_removes_the_gain():
    profiles = smooth_profiles(3, 64)
    unit = profiles / np.sqrt(np.mean(profiles**2, axis=1, keepdims=True))
    front = FrontEnd(1, 64, 64, 1, 1.0)
    power = compute(lambda x: front.echo(x).power, 7 * np.roll(profiles, 40, axis=1))[:, 0]
    expected = gaussian_filter1d(unit, 1.0, mode="wrap", truncate=3) ** 2
    np.testing.assert_allclose(power, expected, rtol=1e-4)


@pytest.mark.parametrize("decibels", [10, 20])
def test_the_noise_estimate_is_near_the_noise_that_was_added(decibels):
    noisy = with_noise(np.ones((50, 256)), (decibels, decibels), np.random.default_rng(0))
    estimate = compute(lambda x: FrontEnd(1, 256, 256, 1, 1.0).echo(x).noise, noisy).mean()
    assert estimate == pytest.approx(1 / (1 + 10 ** (decibels / 10)), rel=0.25)


def test_the_search_finds_each_template_and_shifts_it_onto_the_profile():
    library, rows = smooth_profiles(300), np.array([5, 170, 299])
    bank = Bank(FrontEnd(1, 96, 96, 1, 0.5), library, np.arange(300) % 5)
    # A second echo pulls the centre aside, so that the search must shift.
    queries = library[rows].copy()
    queries[:, 70] += [0, 20, 25]
    found = searched(bank, queries)
    assert found["rows"][:, 0, 0].tolist() == rows.tolist()
    assert found["types"][:, 0].tolist() == (rows % 5).tolist()
    assert (found["types"][:, 1] != found["types"][:, 0]).all()
    assert found["distances"][0, 0, 0] < np.log(0.01)
    gaps = found["templates"][:, 0, 0] - found["seen"]
    # Away from the second echo, only the mean level that it raised is left.
    assert np.median(np.abs(gaps - np.median(gaps, axis=-1, keepdims=True))) < 0.005
    np.testing.assert_allclose(
        np.exp(found["distances"][:, 0, 0]), abs(gaps).mean((1, 2)), atol=0.005
    )


def test_templates_that_are_ruled_out_are_never_compared():
    library, types = smooth_profiles(43), np.repeat([0, 1], [40, 3])
    bank = Bank(FrontEnd(1, 96, 96, 1, 0.5), library, types)
    ruled_out = np.array([np.isin(bank.slots, range(2, 40)), types[bank.slots] == 1]) * FAR
    found = searched(bank, library[[7, 41]], ruled_out)
    assert set(found["rows"][0].ravel()) <= {0, 1, 40, 41, 42}
    assert found["is_alone"].tolist() == [False, True]
    assert found["types"][1].tolist() == [0, 0]
    assert found["distances"].max() < UNUSABLE


def test_the_adapted_head_is_a_ridge_regression_that_can_leave_a_type_out():
    rng = np.random.default_rng(0)
    features, types = rng.normal(size=(200, 4)), np.arange(200) % 3
    is_stranger = features[:, 0] + rng.normal(size=200) > 0
    adapted = Adapted(features, is_stranger, np.zeros(200, int), types)
    spread = features.std(0)
    scaled, others = (features - features.mean(0)) / (spread + 0.05 * spread.mean()), types != 1
    system = np.vstack([scaled[others], np.sqrt(RIDGE * others.sum()) * np.eye(4)])
    weights = np.linalg.lstsq(system, np.r_[is_stranger[others] - 0.5, np.zeros(4)])[0]
    scores = adapted.on_other_types(features, types)
    np.testing.assert_allclose(scores[~others], scaled[~others] @ weights, atol=1e-4)


def test_the_residual_is_a_mahalanobis_length_under_the_other_folds():
    rng = np.random.default_rng(0)
    gaps, folds = rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)), np.arange(300) % 4
    odd, queries = gaps[folds % 2 == 1], rng.normal(size=(5, 2, 6))
    mean_variance = np.mean(odd**2)
    inverse = np.linalg.inv(odd.T @ odd / len(odd) / mean_variance + np.eye(6))
    lengths = np.log(np.einsum("nci,ij,ncj->nc", queries, inverse, queries))
    novelty = Residual(gaps, folds).on_other_folds(queries, np.full(5, 2))
    np.testing.assert_allclose(novelty, lengths.min(1) - 0.7 * lengths.max(1), atol=1e-4)


def test_thinning_keeps_evenly_spaced_profiles_of_each_type():
    types = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1])
    assert evenly_per_type(types, lambda _: 3).tolist() == [0, 2, 4, 7, 8]


def test_a_large_library_is_cut_into_groups_of_whole_types():
    types = np.repeat([2, 0, 1, 3], [3000, 3000, 2000, 500])
    groups = Tags(types, types, types, types).in_groups()
    assert [np.unique(types[rows]).tolist() for rows in groups] == [[0, 1], [2, 3]]


def test_shares_follow_the_square_of_the_deflection_past_three_tenths_of_the_best():
    is_stranger, base = np.array([False, False, True, True]), np.array([-1.0, 1, -1, 1])
    gaps = {"near": 1, "far": 2, "backwards": -3}
    shares = by_separation({k: base + gap * is_stranger for k, gap in gaps.items()}, is_stranger)
    assert normalised(shares) == pytest.approx({"near": 0.16 / 2.12, "far": 1.96 / 2.12}, rel=1e-4)


def test_the_shipped_weights_are_small():
    assert sum(each.nbytes for each in shipped_weights().values()) < 2e6


def test_it_rejects_unknown_aircraft_and_names_known_ones(fitted, field):
    result = evaluate(fitted, field)
    assert result.auc > 0.98
    assert result.false_alarms < 0.075
    assert result.unknowns_caught > 0.85
    assert result.right_type > 0.98


def test_the_graph_holds_the_templates_once(library, fitted):
    weights = sum(each.nbytes for each in shipped_weights().values())
    assert len(fitted.model_.program.graph) - weights < 2 * library.profiles.nbytes


def test_gain_and_a_shift_across_the_edge_change_nothing(fitted, field):
    moved = fitted.decide(np.roll(field.profiles, 131, axis=1) * 1e-20).novelty
    assert np.mean(np.isclose(moved, fitted.decide(field).novelty, atol=1e-3)) > 0.99


def test_explain_says_where_the_compared_cells_lie(fitted, field):
    views = fitted.explain(field[:20])
    raw = np.take_along_axis(field.profiles[:20], views["places"].astype(int) % field.cells, 1)
    assert np.corrcoef(np.log(raw[0]), views["seen"][0])[0, 1] > 0.7
    assert (raw.max(axis=1) == field.profiles[:20].max(axis=1)).all()


def test_a_library_far_larger_than_the_templates_loses_no_accuracy():
    train, test = simulate("aircraft", per_type=1500)
    library = train[np.isin(train.labels, ["business-jet", "light-jet", "light-turboprop"])]
    assert error(Match(templates=1500).fit(library), library, test[::11]) < 0.005


def test_ships_of_unseen_hulls_are_judged_by_their_outline():
    train, test = simulate("ships", per_type=1000)
    libraries = {name: train[train.labels == name] for name in np.unique(train.labels)}
    chosen, detail, without = (
        {name: 1 - error(Match(**views).fit(each), each, test) for name, each in libraries.items()}
        for views in ({}, {"views": "detail"}, {"views": "comparator,detail"})
    )
    assert np.mean([*chosen.values()]) > max(0.8, np.mean([*detail.values()]) + 0.05)
    assert np.mean([*chosen.values()]) > np.mean([*without.values()]) + 0.01
    assert chosen["fishing"] > 0.8
    assert chosen["tanker"] > 0.75


@pytest.fixture(scope="module")
def faint_twins():
    """The three smallest aircraft and their look-alikes, far away."""
    train, test = simulate("aircraft", per_type=200)
    library = train[np.isin(train.labels, ["light-jet", "light-turboprop", "regional-jet"])]
    test = test[np.isin(test.labels, [*library.labels, "fighter", "business-jet"])]
    noisy = with_noise(test.profiles, (-3, 7), np.random.default_rng(1))
    return library, test.replace(profiles=noisy)


def test_the_comparator_tells_small_aircraft_apart_in_noise(faint_twins):
    library, field = faint_twins
    whole, comparator, without = (
        error(Match(**views).fit(library), library, field)
        for views in ({}, {"views": "comparator"}, {"views": "detail,outline"})
    )
    assert max(whole, comparator) < without / 2


def test_every_view_earns_a_share_of_some_library():
    worlds = (random_world(np.random.default_rng(seed), 64, 1) for seed in (4, 6))
    libraries = [Profiles(world.library, world.library_types) for world in worlds]
    libraries.append(simulate("ships", per_type=150)[0])
    assert {view for each in libraries for view in Match().fit(each).shares_} == set(EVERY_VIEW)


@pytest.mark.parametrize("view", EVERY_VIEW)
def test_each_view_alone_tells_strangers(view, library, field):
    library = library[np.isin(library.labels, np.unique(library.labels)[:3])]
    match = Match(views=view).fit(library)
    assert match.shares_ == {view: 1}
    assert error(match, library, field[::3]) < 0.2


@pytest.mark.parametrize("tapered", [False, True])
def test_noise_does_not_raise_the_false_alarms(fitted, library, field, tapered):
    known = field[np.isin(field.labels, library.labels)]
    noisy = with_noise(known.profiles, (0, 10), np.random.default_rng(2), tapered=tapered)
    assert np.mean(fitted.decide(noisy).novelty > fitted.threshold) < 0.15


@pytest.mark.parametrize("cells", [96, 128])
def test_clutter_is_not_known_where_single_pulses_fill_the_window(cells):
    rejector = Rejector().fit(simulate("aircraft", per_type=100, cells=cells)[0])
    rng = np.random.default_rng(0)
    swells = rng.gamma(1, 1, (1000, cells // 4)).repeat(4, axis=1)
    clutter = rng.rayleigh(size=swells.shape) * np.sqrt(swells)
    assert rejector.decide(clutter, check_units=False).unknown.mean() >= 0.99


def test_a_long_window_of_noise_does_not_hide_the_target(library, field):
    rng = np.random.default_rng(0)

    def lengthened(data):
        floor = np.median(data.profiles, axis=1, keepdims=True) / 1.18
        values = floor * rng.rayleigh(size=(len(data), 2048))
        values[:, 700:956] = data.profiles
        return data.replace(profiles=values)

    assert evaluate(Rejector().fit(lengthened(library)), lengthened(field[::3])).auc > 0.97


def test_repeated_profiles_do_not_crowd_out_their_neighbours(library, field):
    once, repeated = (Match().fit(library[np.repeat(np.arange(len(library)), n)]) for n in (1, 4))
    assert error(repeated, library, field) == pytest.approx(error(once, library, field), abs=1e-3)


def test_unknown_examples_raise_their_own_type_and_spare_the_known(fleet, library, fitted, field):
    stranger = np.setdiff1d(field.labels, library.labels)[0]
    taught = Rejector().fit(library, fleet[0][fleet[0].labels == stranger])
    before, after = (each.decide(field).novelty for each in (fitted, taught))
    is_known = np.isin(field.labels, library.labels)
    assert np.mean((after - before)[field.labels == stranger]) > 1
    assert auc(after, ~is_known) >= auc(before, ~is_known)


def test_labels_given_as_y_are_used(library):
    bare = Match().fit(library.profiles, library.labels)
    assert (
        np.mean(
            np.unique(library.labels)[
                bare.held_out(library.profiles, np.arange(len(library)))["shortlist"][:, 0]
            ]
            == library.labels
        )
        > 0.95
    )


def test_a_type_that_differs_only_in_its_second_channel_is_a_stranger(library, field):
    def paired(first, second):
        return np.stack([first.profiles, second.profiles], axis=1)

    known = field[np.isin(field.labels, library.labels)]
    strangers = field[~np.isin(field.labels, library.labels)]
    match = Match().fit(library.replace(profiles=paired(library, library), channels=["HH", "VV"]))
    both = Profiles(np.r_[paired(known, known), paired(known, strangers)], channels=["HH", "VV"])
    assert auc(-match.score_samples(both), np.arange(len(both)) >= len(known)) > 0.95


def test_with_the_trackers_aspect_only_the_library_near_it_counts(library):
    match = Match().fit_library(Library(library, aspect_error=1.0))
    rows = np.flatnonzero(library.aspect_deg < 15)
    right, wrong, unsaid = (
        compute(lambda x, **given: match.rule(x, **given)["novelty"], library.profiles[rows],
                aspect_deg=aspects)
        for aspects in (library.aspect_deg[rows], np.full(len(rows), 38.0), rows * np.nan)
    )  # fmt: skip
    assert (
        np.median(wrong)
        > np.quantile(
            match.held_out(library.profiles, np.arange(len(library.profiles)))["novelty"], 0.95
        )
        > np.median(right)
    )
    assert np.median(unsaid) < np.quantile(
        match.held_out(library.profiles, np.arange(len(library.profiles)))["novelty"], 0.5
    )


@pytest.mark.parametrize("options", [{"templates": 0}, {"views": "detail,colour"}])
def test_a_bad_option_is_named(library, options):
    with pytest.raises(RangeguardError, match=next(iter(options))):
        Rejector(options=options).fit(library)

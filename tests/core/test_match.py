import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.sampling import numbered
from rangeguard.detectors import Match
from rangeguard.detectors.base import Library
from rangeguard.detectors.match.comparator import shipped_weights
from rangeguard.detectors.match.framing import Framing
from rangeguard.detectors.match.judge import NOVELTIES, Judge
from rangeguard.detectors.match.templates import Bank
from rangeguard.graph import compile_rule, compute
from rangeguard.metrics import auc, evaluate
from rangeguard.signal.clutter import with_noise
from rangeguard.simulate import simulate


def smooth_profiles(count, cells=96, seed=0):
    """A strong echo in the middle, which fixes the centre, on a random floor."""
    levels = gaussian_filter1d(np.random.default_rng(seed).normal(size=(count, cells)), 2)
    return np.exp(levels) + 30 * np.exp(-0.5 * ((np.arange(cells) - cells // 2) / 3) ** 2)


def searched(bank, profiles, **given):
    def rule(x, **given):
        return vars(bank.search(bank.framing.echo(x), *given.values()))

    program = compile_rule(rule, profiles.shape[1:], **given)
    return dict(zip(program.outputs, program.run(profiles, *program.outputs, **given), strict=True))


def scored(match, profiles, name="novelty"):
    return compute(lambda x: match.rule(x)[name], profiles)


def held_out(match, library, **role):
    return match.held_out(library.profiles, np.arange(len(library)), **role)


def error(detector, library, field):
    return 1 - auc(-detector.score_samples(field), ~np.isin(field.labels, library.labels))


def test_framing_centres_smooths_and_removes_the_gain():
    profiles = smooth_profiles(3, 64)
    unit = profiles / np.sqrt(np.mean(profiles**2, axis=1, keepdims=True))
    framing = Framing(1, 64, 64, 0.6)
    smooth = compute(lambda x: framing.echo(x).smooth, 7 * np.roll(profiles, 40, axis=1))[:, 0]
    np.testing.assert_allclose(smooth, gaussian_filter1d(unit, 0.6, mode="wrap"), rtol=1e-4)


@pytest.mark.parametrize("decibels", [10, 20])
def test_the_noise_estimate_is_near_the_noise_that_was_added(decibels):
    noisy = with_noise(np.ones((50, 256)), (decibels, decibels), np.random.default_rng(0))
    estimate = compute(lambda x: Framing(1, 256, 256, 1.0).echo(x).grounds, noisy)[..., 0].mean()
    assert estimate == pytest.approx(1 / (1 + 10 ** (decibels / 10)), rel=0.25)


def test_the_search_finds_each_template_and_shifts_it_onto_the_profile():
    library, rows = smooth_profiles(300), np.array([5, 170, 299])
    bank = Bank(Framing(1, 96, 96, 0.5), library, np.arange(300) % 5)
    # A second echo pulls the centre aside, so that the search must shift.
    queries = library[rows].copy()
    queries[:, 70] += [0, 14, 16]
    found = searched(bank, queries)
    assert found["types"][:, 0].tolist() == (rows % 5).tolist()
    assert (found["types"][:, 1] != found["types"][:, 0]).all()
    assert all(len(set(each)) == len(each) for each in found["types"].tolist())
    gaps = np.log(found["power"][:, 0, 1] / found["power"][:, 0, 0]) / 2
    # Away from the second echo, only the mean power that it raised is left.
    assert np.median(np.abs(gaps - np.median(gaps, axis=-1, keepdims=True)), axis=1).max() < 0.005


def test_templates_that_are_left_out_are_never_compared():
    library, types = smooth_profiles(43), np.repeat([0, 1], [40, 3])
    bank = Bank(Framing(1, 96, 96, 0.5), library, types)
    left_out = np.array([np.isin(bank.slots, range(2, 40)), types[bank.slots] == 1])
    found = searched(bank, library[[7, 41]], left_out=left_out)
    noises = compute(lambda x: bank.framing.echo(x).grounds, library)[:, 0, 0]
    met = abs(found["noise"][:, 0, 1:] - noises).argmin(axis=-1)
    assert set(met[0]) <= {0, 1, 40, 41, 42}
    assert set(met[1]) <= set(range(40))
    assert found["is_usable"].sum(axis=1).tolist() == [2, 1]


@pytest.mark.parametrize("telling", range(NOVELTIES + 1))
def test_the_judge_trusts_the_evidence_that_tells_strangers(telling):
    rng, rows = np.random.default_rng(0), np.arange(2000)
    evidence, is_stranger = rng.normal(size=(2000, NOVELTIES + 5)), rows % 2 == 1
    evidence[:, telling] += 3 * is_stranger
    types = rows // 10 % 3
    weights = Judge.fit(evidence, is_stranger, rows // 2 % 5, types, types).weights[0, :-1]
    assert weights[telling] > 10 * abs(np.delete(weights, telling)).max()


def test_a_held_out_row_is_judged_by_weights_that_never_saw_its_fold():
    rng, rows = np.random.default_rng(0), np.arange(200)
    evidence, is_stranger, folds = rng.normal(size=(200, 150)), rows % 2 == 1, rows // 2 % 5
    evidence[:, NOVELTIES] += 3 * is_stranger
    judge = Judge.fit(evidence, is_stranger, folds, rows // 10 % 3, rows // 10 % 3)
    chance = slice(NOVELTIES + 1, evidence.shape[1])
    assert auc(evidence[:, chance] @ judge.weights[0, chance], is_stranger) > 0.75
    assert auc((evidence[:, chance] * judge.without(folds)[:, chance]).sum(1), is_stranger) < 0.6


def test_the_judge_does_not_learn_which_type_attracts_the_librarys_strangers():
    rng, rows = np.random.default_rng(0), np.arange(4000)
    evidence, is_stranger = rng.normal(size=(4000, NOVELTIES + 2)), rows % 2 == 1
    closest = (rng.random(4000) < np.where(is_stranger, 0.8, 0.2)).astype(int)
    evidence[:, -2:] = np.c_[evidence[:, -2] + is_stranger, 2 * closest]
    weights = Judge.fit(evidence, is_stranger, rows // 2 % 5, rows // 10 % 3, closest).weights[0]
    telling, attracting = weights[-3:-1]
    assert abs(attracting) < 0.15 * telling


def test_the_shipped_weights_are_small():
    assert sum(each.nbytes for each in shipped_weights().values()) < 2e6


def test_it_rejects_unknown_aircraft_and_names_known_ones(fitted, field):
    result = evaluate(fitted, field)
    assert result.auc > 0.98
    assert result.false_alarms < 0.075
    assert result.unknowns_caught > 0.85
    assert result.right_type > 0.98


def test_the_graph_holds_the_templates_once(library):
    whole, half = (len(Match().fit(each).program_.graph) for each in (library, library[::2]))
    assert whole - half < 2 * library[::2].profiles.nbytes


def test_gain_and_a_shift_across_the_edge_change_nothing(library, field):
    match = Match().fit(library)
    moved = match.score_samples(np.roll(field.profiles, 131, axis=1) * 1e-20)
    assert np.mean(np.isclose(moved, match.score_samples(field), atol=1e-3)) > 0.99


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
    fits = {name: Match().fit(each) for name, each in libraries.items()}
    chosen = {name: 1 - error(fits[name], each, test) for name, each in libraries.items()}
    assert np.mean([*chosen.values()]) > 0.8
    assert Match().fit(train).judge_.outline_share > 0.2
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
    assert error(Match().fit(library), library, field) < 0.05


@pytest.mark.parametrize("tapered", [False, True])
def test_noise_does_not_raise_the_false_alarms(fitted, library, field, in_noise, tapered):
    known = field[np.isin(field.labels, library.labels)]
    noisy = in_noise(known.profiles, (0, 10), np.random.default_rng(2), tapered)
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
        values = floor * rng.rayleigh(size=(len(data), 4096))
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


@pytest.mark.parametrize("options", [{"templates": 0}, {"views": "detail"}])
def test_a_bad_option_is_named(library, options):
    with pytest.raises(RangeguardError, match=next(iter(options))):
        Rejector(options=options).fit(library)


def test_a_field_cleaner_than_the_library_keeps_the_rate(in_noise):
    train, test = simulate("aircraft", per_type=120)
    types = np.unique(train.labels)[:5]
    library, known = (data[np.isin(data.labels, types)] for data in (train, test))
    noisy = in_noise(library.profiles, (0, 5), np.random.default_rng(0), tapered=True)
    rejector = Rejector().fit(library.replace(profiles=noisy))
    assert rejector.decide(known, check_units=False).unknown.mean() < 0.1


def test_the_shortlist_has_each_type_once_with_the_likeliest_first(library, field):
    match, known = Match().fit(library), field[np.isin(field.labels, library.labels)]
    shortlist, affinity = (scored(match, known.profiles, k) for k in ("shortlist", "affinity"))
    assert (np.diff(np.sort(shortlist)) > 0).all()
    assert (np.diff(affinity) <= 0).all()
    assert (np.unique(library.labels)[shortlist] == known.labels[:, None]).any(1).mean() > 0.995


def test_examples_are_never_named(fleet, library):
    examples = fleet[0][~np.isin(fleet[0].labels, library.labels)].profiles
    two = library[np.isin(library.labels, np.unique(library.labels)[:2])]
    shortlist = scored(Match().fit(two, unknown=examples), examples, "shortlist")
    assert (np.sort(shortlist) == [0, 1]).all()


def test_strangers_of_the_self_test_are_caught_as_by_real_refits(library):
    """Each type has a twin, which no fit can reject. A judge that knew both would learn to."""
    pairs = library[np.isin(library.labels, np.unique(library.labels)[:2])]
    twins = pairs.replace(
        labels=np.char.add(pairs.labels, (numbered(pairs.tracks) % 2).astype(str))
    )
    match = Match().fit(twins)
    known, strangers = (held_out(match, twins, as_strangers=s)["novelty"] for s in (False, True))
    caught = []
    for name in np.unique(twins.labels):
        rest = twins[twins.labels != name]
        refit = Match().fit(rest)
        threshold = np.quantile(held_out(refit, rest)["novelty"], 0.95)
        caught.append(np.mean(scored(refit, twins.profiles[twins.labels == name]) > threshold))
    assert np.mean(strangers > np.quantile(known, 0.95)) == pytest.approx(np.mean(caught), abs=0.15)


def test_rows_from_the_field_survive_the_thinning_and_can_be_left_out():
    profiles, is_field = smooth_profiles(3030), np.arange(3030) >= 3000
    library = Profiles(profiles, tracks=np.arange(3030) // 10)
    match = Match(templates=1).fit_library(Library(library, from_field=is_field))
    seen, expected = (scored(match, profiles[is_field], view) for view in ("seen", "expected"))
    np.testing.assert_allclose(seen, expected, atol=0.01)
    absent = match.held_out(profiles[is_field], np.flatnonzero(is_field), as_absent=True)
    assert np.median(absent["novelty"]) > np.median(scored(match, profiles[is_field])) + 1


def test_a_refit_uses_the_weights_that_the_model_was_made_with(library, field):
    state = Match().fit(library).state()
    shifted = state | {"verdict.bias": state["verdict.bias"] + 3}
    usual, other = (Match().fit_library(Library(library, previous=s)) for s in (state, shifted))
    x = field.profiles[:20]
    np.testing.assert_allclose(scored(usual, x) - scored(other, x), 3, atol=0.01)


def test_only_a_profile_cleaner_than_its_library_is_given_noise():
    clean = np.tile(np.exp(-0.5 * ((np.arange(128) - 64) / 6) ** 2), (200, 1))
    rng = np.random.default_rng(0)
    library, fainter = (with_noise(clean, (db, db), rng) for db in (10, 3))
    bank = Bank(Framing.suited_to(library), library, np.zeros(200, int))

    def amplitudes(profiles, echo=bank.echo):
        return compute(lambda x: echo(x).amplitude, profiles)[:, 0]

    np.testing.assert_allclose(amplitudes(fainter), amplitudes(fainter, bank.framing.echo), 1e-5)
    given = amplitudes(clean[:2])
    np.testing.assert_allclose(given[0], given[1], 1e-5)
    # The library's floor is 1/11 of its power, and half of that is given.
    assert np.mean(given[0, np.r_[:40, 88:128]] ** 2) == pytest.approx(1 / 22, rel=0.3)

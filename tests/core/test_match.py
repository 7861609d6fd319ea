import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.detectors import Match
from rangeguard.detectors.match.front import FrontEnd, roughness
from rangeguard.detectors.match.templates import SHIFTS, Bank, shifted_copies
from rangeguard.detectors.match.view import Entries
from rangeguard.graph import compile_rule
from rangeguard.metrics import auc, evaluate
from rangeguard.simulate import simulate


def computed(rule, values):
    return compile_rule(lambda x: {"y": rule(x)}, values.shape[1]).run(values, "y")[0]


def with_values(data, values):
    return Profiles(values, data.labels, data.tracks, data.aspect_deg)


def test_levels_are_smoothed_log_amplitudes_without_their_mean():
    amplitude = np.random.default_rng(0).rayleigh(size=(3, 64))
    smooth = gaussian_filter1d(amplitude, 1.0, mode="wrap", truncate=3)
    expected = np.log(smooth**2 + 1e-3) / 2
    levels = computed(FrontEnd(64, 64, 1, 1.0).levels, amplitude)
    np.testing.assert_allclose(levels, expected - expected.mean(1, keepdims=True), atol=1e-5)


def test_roughness_is_the_variance_of_white_noise_on_a_smooth_profile():
    noise = np.random.default_rng(0).normal(scale=0.1, size=(50, 256))
    amplitude = np.exp(np.sin(np.arange(256) * np.pi / 32) + 1 + noise)
    assert computed(lambda x: roughness(x, 256), amplitude).mean() == pytest.approx(0.01, rel=0.05)


def test_the_search_finds_each_template_at_its_shift_and_distance():
    levels = gaussian_filter1d(np.random.default_rng(0).normal(size=(300, 96)), 2, mode="wrap")
    bank, rows = Bank(levels, np.arange(300) % 3), np.array([5, 170, 299])
    queries = (
        np.array([np.roll(levels[r], s) for r, s in zip(rows, (-4, 0, 3), strict=True)]) + 0.02
    )
    distance, template, shift = (
        computed(lambda x, part=part: bank.search(shifted_copies(x, 96))[part], queries)[:, 0]
        for part in range(3)
    )
    assert template.tolist() == rows.tolist()
    assert SHIFTS[shift].tolist() == [-4, 0, 3]
    assert distance == pytest.approx(np.log(0.021), abs=1e-3)


def test_thinning_keeps_evenly_spaced_profiles_of_each_type():
    rows, types = np.arange(9), np.array([0, 0, 0, 0, 0, 0, 0, 1, 1])
    assert Entries(rows, types, rows, rows).thinned(3).values.tolist() == [0, 3, 6, 7, 8]


def test_a_library_far_larger_than_the_templates_loses_no_accuracy():
    train, test = simulate("aircraft", per_type=3000)
    library = train[np.isin(train.labels, ["business-jet", "light-jet", "light-turboprop"])]
    assert evaluate(Rejector(options={"templates": 1500}).fit(library), test[::11]).auc > 0.995


def test_the_echo_term_tells_small_aircraft_apart_in_noise():
    train, test = simulate("aircraft", per_type=300)
    library = train[np.isin(train.labels, ["light-jet", "light-turboprop", "regional-jet"])]
    test = test[np.isin(test.labels, [*library.labels, "fighter"])]
    errors = [
        1 - evaluate(Rejector(options={"echo_weight": weight}).fit(library), test).auc
        for weight in (0, 1)
    ]
    assert errors[1] < errors[0] / 2


def test_averaged_profiles_get_no_echo_term(library):
    averaged = gaussian_filter1d(library.profiles, 1.5, mode="wrap")
    assert [Match().fit(x).detail_.echo_weight for x in (library.profiles, averaged)] == [1, 0]


def test_the_graph_holds_the_templates_once(library, fitted):
    assert len(fitted.model_.program.graph) < 2 * library.profiles.nbytes


def test_it_rejects_unknown_aircraft_and_names_known_ones(fitted, field):
    result = evaluate(fitted, field)
    assert result.auc > 0.98
    assert result.false_alarms < 0.075
    assert result.unknowns_caught > 0.85
    assert result.right_type > 0.98


def test_gain_and_a_shift_across_the_edge_change_nothing(fitted, field):
    moved = fitted.decide(np.roll(field.profiles, 131, axis=1) * 1e-20).novelty
    assert np.mean(np.isclose(moved, fitted.decide(field).novelty, atol=1e-3)) > 0.99


def test_ships_of_unseen_hulls_are_judged_by_their_outline():
    train, test = simulate("ships", per_type=1000)
    libraries = [train[train.labels == name] for name in np.unique(train.labels)]
    chosen, detail = (
        np.mean([evaluate(Rejector(options=options).fit(each), test).auc for each in libraries])
        for options in ({}, {"outline_weight": 0})
    )
    assert chosen > max(0.8, detail + 0.05)
    assert evaluate(Rejector().fit(train[train.labels == "fishing"]), test).auc > 0.8


def test_a_long_window_of_noise_does_not_hide_the_target(library, field):
    rng = np.random.default_rng(0)

    def lengthened(data):
        floor = np.median(data.profiles, axis=1, keepdims=True) / 1.18
        values = floor * rng.rayleigh(size=(len(data), 2048))
        values[:, 700:956] = data.profiles
        return with_values(data, values)

    assert evaluate(Rejector().fit(lengthened(library)), lengthened(field[::3])).auc > 0.97


def test_repeated_profiles_do_not_crowd_out_their_neighbours(library, fitted, field):
    repeated = Rejector().fit(library[np.repeat(np.arange(len(library)), 4)])
    assert evaluate(repeated, field).auc == pytest.approx(evaluate(fitted, field).auc, abs=1e-3)


def test_unknown_examples_raise_their_own_type_and_spare_the_known(fleet, library, fitted, field):
    stranger = np.setdiff1d(field.labels, library.labels)[0]
    taught = Rejector().fit(library, fleet[0][fleet[0].labels == stranger])
    before, after = (each.decide(field).novelty for each in (fitted, taught))
    is_known = np.isin(field.labels, library.labels)
    assert np.mean((after - before)[field.labels == stranger]) > 1
    assert auc(after, ~is_known) >= auc(before, ~is_known)


@pytest.mark.parametrize("options", [{"templates": 0}, {"outline_weight": 2}, {"rival_weight": -1}])
def test_a_bad_option_is_named(library, options):
    with pytest.raises(RangeguardError, match=next(iter(options))):
        Rejector(options=options).fit(library)

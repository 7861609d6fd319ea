import json

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError, Rejector, read
from rangeguard.calibration.allowances import fit_allowances
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.calibration.forecast import Forecast
from rangeguard.model.summary import summary
from rangeguard.signal.clutter import with_noise
from rangeguard.simulate import simulate
from rangeguard.validation.table import KNOWN, STRANGER, Table


def said(rejector):
    return "\n".join(summary(rejector.model_))


def caught(rejector, field):
    return rejector.decide(field[~np.isin(field.labels, rejector.types)]).unknown.mean()


def test_the_expected_catch_is_what_is_caught(fitted, field):
    assert fitted.expected_catch == pytest.approx(caught(fitted, field), abs=0.1)
    assert [each.snr_db for each in fitted.catch_by_noise] == [20, 15, 10, 5, 0, -5]
    assert "Expected catch: " in said(fitted)


def test_another_method_is_tested_by_refits(library, field):
    rejector = Rejector("lof").fit(library)
    assert rejector.expected_catch == pytest.approx(caught(rejector, field), abs=0.15)


def test_with_one_type_the_catch_cannot_be_known(library):
    rejector = Rejector("lof").fit(library.replace(labels=None))
    assert (rejector.expected_catch, rejector.catch_by_noise) == (None, [])
    assert "not known, since a library of one type" in said(rejector)


def test_a_library_too_small_to_lose_a_type_still_fits(library):
    rejector = Rejector("lof").fit(library[:123])
    assert "not known, since the library is too small" in said(rejector)


def test_a_model_that_would_catch_next_to_nothing_is_refused(library):
    """The types are drawn by lot, so a stranger is rejected no more often than a known target."""
    drawn = library.replace(labels=np.unique(library.tracks, return_inverse=True)[1] % 3)
    with pytest.raises(RangeguardError, match=r"would catch only .* --no-self-test"):
        Rejector("lof", 0.01).fit(drawn)
    assert Rejector("lof", 0.01).fit(drawn, self_test=False).expected_catch is None


def test_the_fit_says_what_its_rate_covers(library):
    seen = library.replace(
        aspect_deg=np.arange(600) % 120 * np.where(library.labels == library.labels[0], 0.5, 1),
        elevation_deg=np.resize([15, 17], 600),
        individuals=np.where(library.labels == library.labels[-1], np.arange(600) // 40, 0),
    )
    assert (
        f"covers the library's own individuals and new ones of {library.labels[-1]}, at aspects 0 "
        f"to 119 degrees (fewer for {library.labels[0]}) and elevations 15 to 17 degrees"
    ) in said(Rejector("lof").fit(seen, self_test=False))


def trials(novelty, closest, role=KNOWN, clarity=20.0, **known):
    count = len(novelty)
    scores = {
        "novelty": novelty,
        "shortlist": np.full(count, closest)[:, None],
        "affinity": np.zeros((count, 1)),
        "clarity": np.full(count, clarity),
        "reason": np.zeros(count, int),
    }
    return Table.of(scores, role, **{"types": closest, "groups": np.arange(count) // 10} | known)


def test_allowances_give_each_type_the_rate_and_leave_like_types_alone():
    rng = np.random.default_rng(0)
    types = np.repeat(np.arange(4), [3000, 3000, 3000, 200])

    def scores():
        blocks = np.repeat(rng.normal(size=len(types) // 10), 10)
        return 0.5 * blocks + rng.normal(size=len(types)) + np.array([0, 0, 1, 2])[types]

    table = Table.joined([trials(scores(), types), trials(scores() + 10, types, STRANGER)])
    allowances, held = fit_allowances(table, np.arange(4) == 3, np.zeros(4), 0.05)
    offsets, threshold = allowances.offsets, np.quantile(held[:9000], 0.95)
    assert offsets[:3] == pytest.approx([0, 0, 1], abs=0.15)
    rejected = np.mean([scores() - offsets[types] > threshold for _ in range(20)], 0)
    rates = np.bincount(types, rejected) / np.bincount(types)
    assert rates[:3] == pytest.approx(0.05, abs=0.015)
    assert 0.005 < rates[3] < 0.07


def test_a_thin_type_gets_no_allowance_that_lets_many_strangers_in():
    rng, types = np.random.default_rng(0), np.repeat([0, 1], [3000, 100])
    known = trials(rng.normal(size=3100) + 5 * types, types)
    strangers = trials(rng.normal(4, 1, 1000), np.arange(1000) % 2, STRANGER)
    allowances, _ = fit_allowances(
        Table.joined([known, strangers]), np.array([False, True]), np.zeros(2), 0.05
    )
    assert allowances.offsets[1] > 0
    assert (
        np.mean(allowances.apply(strangers.novelty, strangers.closest, strangers.clarity) > 1.645)
        > 0.94
    )


@pytest.mark.parametrize(("is_field", "expected"), [(False, 5.0), (True, 1.5)])
def test_a_borrowed_gap_is_cut_only_where_it_would_let_the_sites_strangers_in(is_field, expected):
    library, known = (trials(np.zeros(100), 0, is_field=each) for each in (False, is_field))
    # The lowest 3 of the 100 strangers may pass, and the fourth lies 1.5 over the threshold.
    novelty = np.r_[0.3, 0.6, 0.9, 1.5, np.full(96, 9.0)]
    table = Table.joined([library, known, trials(novelty, 1, STRANGER, is_field=is_field)])
    allowances, _ = fit_allowances(table, np.zeros(2, bool), np.array([0.0, 5.0]), 0.05)
    assert allowances.offsets == pytest.approx([0, expected])


def test_the_expected_catch_counts_a_reprieve():
    known = trials(np.tile(np.arange(100.0), 2), np.repeat([0, 1], 100))
    strangers = trials(
        np.full(20, 90.0), np.repeat([1, 0], 10), STRANGER, types=np.repeat([0, 1], 10)
    )
    library = Calibrator.fit(
        Table.joined([known, strangers]), "tracks", np.zeros(2, bool), np.zeros(2), np.full(2, -1),
        0.05, makes_allowances=False,
    )  # fmt: skip
    field = library.in_field(trials(np.arange(100.0) - 20, 0, is_field=True), "tracks")
    assert Forecast(field, 0.05).catch_by_type.tolist() == [0, 1]


def test_p_values_are_uniform_at_every_clarity():
    rng, clarity = np.random.default_rng(0), np.linspace(0, 19, 6000)

    def in_noise(clarity):
        return rng.normal(3 - 0.15 * clarity, 0.4 + 0.03 * clarity)

    clean = trials(rng.normal(size=4000), 0)
    noisy = trials(in_noise(clarity), 0, clarity=clarity, snr_db=5.0)
    table = Table.joined([clean, noisy, trials(np.full(9, 9.0), 0, STRANGER)])
    allowances, _ = fit_allowances(table, np.array([False]), np.zeros(1), 0.05)
    for each in (np.full(5000, 3.0), np.full(5000, 12.0)):
        novelty = allowances.apply(in_noise(each), np.zeros(5000, int), each)
        assert np.quantile(novelty, [0.5, 0.95]) == pytest.approx([0, 1.645], abs=0.15)


def test_a_type_that_the_field_has_not_shown_keeps_the_librarys_threshold():
    novelty, types = np.tile(np.arange(100.0), 2), np.repeat([0, 1], 100)
    library = Calibrator.fit(
        trials(novelty, types), "tracks", np.zeros(2, bool), np.zeros(2), np.full(2, -1), 0.05,
        makes_allowances=False,
    )  # fmt: skip
    for shift, expected in ((-7, [0, 7]), (7, [0, 0])):
        field = library.in_field(trials(novelty + shift, 0, is_field=True), "tracks")
        assert field.reprieves == pytest.approx(expected)


def test_a_type_of_20_tracks_beside_others_of_80_keeps_the_rate():
    train, test = simulate("aircraft", per_type=400, track_length=5)
    names = train.labels[:1200:400]
    is_kept = np.isin(train.labels, names[1:]) | (np.arange(len(train)) < 100)
    rejector = Rejector().fit(train[is_kept], self_test=False)
    assert rejector.decide(test[test.labels == names[0]]).unknown.mean() < 0.1
    assert caught(rejector, test[::4]) > 0.9


def test_a_type_too_thin_to_level_gets_its_own_rate_and_leaves_the_threshold(
    rejector, fleet, field
):
    name, before = np.unique(field.labels)[5], caught(rejector, field)
    rejector.enroll(fleet[0][fleet[0].labels == name][:10])
    thin = [each for each in rejector.type_rates if each.needed]
    assert [(each.label, each.needed) for each in thin] == [(name, 110)]
    got = rejector.decide(field[field.labels == name]).unknown.mean()
    assert thin[0].interval[0] <= got <= thin[0].interval[1]
    assert f"Too thin: {name}, " in said(rejector)
    assert caught(rejector, field) > before - 0.03


@pytest.fixture(scope="module")
def vehicles(shared):
    types = next(iter(json.loads((shared / "data/mstar/libraries.json").read_text()).values()))
    train, test = (read(shared / f"data/mstar/{name}.npz") for name in ("train", "test"))
    return Rejector().fit(train[np.isin(train.labels, types)]), test[::2]


def test_faint_strangers_are_too_faint_and_clean_vehicles_are_judged(vehicles):
    rejector, test = vehicles
    assert np.isin(rejector.decide(test).reason, ["", "novel"]).mean() >= 0.99
    strangers = test.profiles[~np.isin(test.labels, rejector.types)]
    faint = rejector.decide(with_noise(strangers, (0, 0), np.random.default_rng(0)))
    assert faint.unknown.mean() >= 0.8
    assert (faint.reason == "too-faint").mean() > 0.3
    assert np.isfinite(faint.novelty).all()


def test_the_expected_catch_is_that_of_real_refits_without_each_type(vehicles):
    library = vehicles[0].model_.library.known
    refits = (
        (Rejector().fit(library[library.labels != name]), library[library.labels == name])
        for name in vehicles[0].types
    )
    assert vehicles[0].expected_catch == pytest.approx(
        np.mean([caught(*each) for each in refits]), abs=0.1
    )


@pytest.mark.parametrize("has_labels", [True, False])
def test_calibrate_refuses_vehicles_with_the_range_axis_reversed(vehicles, has_labels):
    rejector, test = vehicles
    known = test[np.isin(test.labels, rejector.types)]
    mirrored = Profiles(known.profiles[:, ::-1], known.labels if has_labels else None)
    with pytest.raises(RangeguardError, match="range axis looks reversed"):
        rejector.calibrate(mirrored)

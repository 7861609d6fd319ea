from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import OneClassSVM

from rangeguard.core.errors import RangeguardError
from rangeguard.simulate import FLEETS, simulate, simulate_bursts
from rangeguard.simulate.radar import Radar
from rangeguard.simulate.recording import record
from rangeguard.simulate.target import Target

RADAR = Radar(carrier_hz=5.5e9, bandwidth_hz=400e6, cells=256)
CELL_M = 0.3747406  # c / 2B
WAVELENGTH_M = 0.0545077
each_fleet = pytest.mark.parametrize("fleet", FLEETS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@cache
def recorded(fleet):
    return simulate(fleet, per_type=200)


def profile_of(*range_m):
    return np.abs(RADAR.echo(np.array([range_m]), np.ones(len(range_m))))[0]


def rigid(position_m, amplitude=1.0, directivity=0.0):
    ones = np.ones(len(position_m))
    forward = np.outer(ones, [1, 0, 0])
    return Target(np.array(position_m), amplitude * ones, forward, directivity * ones, 0 * ones)


def profiles_of(target, aspect_deg, rng, pitch_deg=0.0):
    seen = target.seen_from(*np.broadcast_arrays(np.atleast_1d(aspect_deg), pitch_deg), rng)
    return np.abs(RADAR.echo(*seen))


def unit(profiles):
    return profiles / np.linalg.norm(profiles, axis=1, keepdims=True)


def test_a_point_lands_in_the_cell_that_c_over_2b_gives():
    assert RADAR.cell_m == pytest.approx(CELL_M)
    assert profile_of(15.0).argmax() == 128 + 40


def test_the_point_response_has_the_width_and_sidelobes_of_a_hamming_window():
    peak = profile_of(0)[128]
    assert profile_of(0)[129] / peak == pytest.approx(0.23 / 0.54, rel=1e-4)
    # Half power is 0.65 cells either side of the peak.
    assert profile_of(0.625 * CELL_M)[128] > peak / 2**0.5 > profile_of(0.6875 * CELL_M)[128]
    sidelobes = np.delete(profile_of(0.5 * CELL_M), range(127, 131))
    assert 20 * np.log10(sidelobes.max() / peak) == pytest.approx(-42.7, abs=0.5)


def test_two_points_are_resolved_two_cells_apart_but_not_one():
    def in_quadrature(cells):
        range_m = np.array([[-0.5, 0.5]]) * cells * CELL_M
        amplitude = [1, 1j] * np.exp(4j * np.pi * range_m / WAVELENGTH_M)
        return np.abs(RADAR.echo(range_m, amplitude))[0]

    assert in_quadrature(1).argmax() == 128
    near, between, far = in_quadrature(2)[127:130]
    assert between / near == pytest.approx(2**0.5 * 0.23 / 0.54, rel=1e-3)
    assert far == pytest.approx(near, rel=1e-3)


def test_echoes_cancel_a_quarter_wavelength_apart_and_add_half_a_wavelength_apart():
    peak = profile_of(0).max()
    assert profile_of(0, WAVELENGTH_M / 4).max() < 0.1 * peak
    assert profile_of(0, WAVELENGTH_M / 2).max() == pytest.approx(2 * peak, rel=0.01)


@pytest.mark.parametrize(
    ("aspect_deg", "pitch_deg", "cells"), [(0, 0, 80), (60, 0, 40), (0, 60, 40), (60, 60, 20)]
)
def test_a_30_m_rod_shortens_with_the_cosines_of_aspect_and_pitch(
    aspect_deg, pitch_deg, cells, rng
):
    rod = rigid([(15, 0, 0), (-15, 0, 0)], amplitude=np.array([2, 1]))
    profile = profiles_of(rod, aspect_deg, rng, pitch_deg)[0]
    nose, tail = profile.argmax(), 128 + profile[128:].argmax()
    assert (nose, tail) == (128 - cells // 2, 128 + cells // 2)


def test_a_centre_fades_as_it_turns_away(rng):
    peaks = profiles_of(rigid([(0, 0, 0)], directivity=2), [0, 60, 180], rng).max(axis=1)
    assert peaks / peaks[0] == pytest.approx(np.exp([0, -1, -4]), rel=1e-4)


def test_speckle_decorrelates_over_a_turn_of_wavelength_over_twice_the_width(rng):
    # For a 20 m wing the power correlation is sinc squared, with its first null at 0.078 degrees.
    turns_deg = np.array([0, 0.25, 0.5, 1]) * 0.078
    wing = np.linspace((0, -10, 0), (0, 10, 0), 50)
    strengths = rng.normal(size=(1000, 50)) + 1j * rng.normal(size=(1000, 50))
    power = [profiles_of(rigid(wing, each), turns_deg, rng)[:, 128] ** 2 for each in strengths]
    assert np.corrcoef(np.transpose(power))[0] == pytest.approx([1, 0.81, 0.41, 0], abs=0.08)


@pytest.mark.parametrize(("noise_db", "clutter_db", "spiky"), [(10, 99, False), (99, 10, True)])
def test_interference_has_the_asked_energy_and_only_the_sea_is_spiky(
    noise_db, clutter_db, spiky, rng
):
    buoy = replace(
        FLEETS["ships"],
        types=("buoy",),
        build=lambda name, hull: rigid([(0, 0, 0)]),
        signal_to_noise_db=(noise_db, noise_db),
        signal_to_clutter_db=(clutter_db, clutter_db),
    )
    power = record(buoy, buoy.test, 400, 10, 0, rng, "buoy").samples ** 2
    target, empty = power[:, 90:110].sum(axis=1), power[:, :80]
    assert np.mean(200 * empty.mean(axis=1) / target) == pytest.approx(0.1, rel=0.06)
    # This moment is 2 for Rayleigh amplitudes, and up to 2 (1 + 1 / 1.5) for the sea's.
    moment = np.mean(empty**2, axis=1) / empty.mean(axis=1) ** 2
    assert moment.mean() == (pytest.approx(2.8, abs=0.4) if spiky else pytest.approx(2, abs=0.1))


@each_fleet
@pytest.mark.parametrize("scale", [np.asarray, unit])
def test_the_noise_level_does_not_reveal_the_type(fleet, scale):
    train, _ = recorded(fleet)
    beyond_any_target = np.r_[:6, -6:0]
    floor = np.mean(scale(train.profiles)[:, beyond_any_target] ** 2, axis=1)
    for name in FLEETS[fleet].types:
        assert roc_auc_score(train.labels == name, floor) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("fleet", "types", "cells", "sizes"),
    [("aircraft", 10, 256, (35, 35)), ("ships", 4, 200, (32, 3))],
)
def test_both_sets_hold_every_type_in_whole_tracks_of_their_own(fleet, types, cells, sizes):
    train, test = simulate(fleet, per_type=35, track_length=8)
    assert not set(train.tracks) & set(test.tracks)
    for data, size in zip((train, test), sizes, strict=True):
        assert data.profiles.shape == (types * size, cells)
        assert not data.bad_rows()
        assert list(data.labels) == list(np.repeat(FLEETS[fleet].types, size))
        assert (np.diff(data.tracks.astype(int)) >= 0).all()
        _, lengths = np.unique(data.tracks.astype(int), return_counts=True)
        assert list(lengths) == [min(8, left) for left in range(size, 0, -8)] * types


def test_a_small_set_covers_the_aspect_range_in_smooth_tracks():
    for data in recorded("aircraft"):
        assert np.abs(np.diff(data.aspect_deg.reshape(-1, 10))).max() < 0.5
        for aspects in data.aspect_deg.reshape(10, -1):
            per_sector, _ = np.histogram(aspects, bins=10, range=(10, 40))
            assert per_sector.sum() == 200
            assert per_sector.min() >= 8


def test_ships_are_tested_on_unseen_hulls(monkeypatch):
    built = []

    def build(name, hull):
        built.append(hull)
        return rigid([(0, 0, 0)])

    monkeypatch.setitem(FLEETS, "ships", replace(FLEETS["ships"], types=("buoy",), build=build))
    simulate("ships", per_type=200, track_length=1)
    assert len(set(built[:180])) == 180
    assert sorted(built[180:]) == sorted(set(range(200)) - set(built[:180]))


def test_every_ship_class_overlaps_another_in_length():
    ships = FLEETS["ships"]
    lengths = [
        [np.ptp(ships.build(name, hull).position_m[:, 0]) for hull in (0, 199)]
        for name in ("fishing", "passenger", "cargo", "tanker")
    ]
    expected = np.array([(15, 80), (30, 250), (70, 260), (80, 260)])
    assert lengths == pytest.approx(expected, rel=0.06)


@pytest.fixture
def rod(monkeypatch):
    """A fleet of one 30 m rod that flies straight at the radar at 150 m/s, without noise."""
    fleet = replace(
        FLEETS["aircraft"],
        types=("rod",),
        build=lambda name, number: rigid([(15, 0, 0), (-15, 0, 0)], amplitude=np.array([2, 1])),
        aspect_deg=(0, 1e-6),
        speed_mps=(150, 150),
        signal_to_noise_db=(99, 99),
    )
    monkeypatch.setitem(FLEETS, "rod", fleet)
    return "rod"


def lengths_in_cells(profiles):
    nose = profiles.argmax(axis=1)
    return np.array([row[at + 5 :].argmax() + 5 for row, at in zip(profiles, nose, strict=True)])


def test_another_bandwidth_and_window_show_the_same_length_in_metres(rod):
    data, _ = simulate(rod, per_type=10, bandwidth_hz=250e6, cells=120)
    assert (data.cells, data.cell_m) == (120, pytest.approx(0.59958, rel=1e-4))
    assert lengths_in_cells(data.profiles) * data.cell_m == pytest.approx(30, abs=0.7)


def test_an_elevation_is_logged_and_foreshortens_by_its_cosine(rod):
    assert simulate(rod, per_type=10)[0].elevation_deg is None
    data, _ = simulate(rod, per_type=10, elevation_deg=-50)
    assert data.elevation_deg == pytest.approx(-50, abs=2)
    expected = 30 * np.cos(np.radians(data.elevation_deg)) / CELL_M
    assert lengths_in_cells(data.profiles) == pytest.approx(expected, abs=1)


def test_a_burst_walks_and_turns_its_phase_as_the_speed_says(rod):
    bursts = simulate_bursts(rod, 61, per_type=10, elevation_deg=0)[0].samples
    # In 60 steps at 8 kHz it comes 1.125 m, or 3 cells, closer.
    walks = np.abs(bursts[:, -1]).argmax(axis=1) - np.abs(bursts[:, 0]).argmax(axis=1)
    assert walks.tolist() == [-3] * 10
    steps = np.sum(bursts[:, 1:] * bursts[:, :-1].conj(), axis=(1, 2))
    expected = np.exp(4j * np.pi * (150 / 8000) / WAVELENGTH_M)
    assert np.angle(steps / expected) == pytest.approx(0, abs=0.01)


def test_within_a_burst_only_blades_move(rng):
    target = replace(rigid([(0, 0, 0), (1, 0, 0)]), wobble_m=np.array([0.005, 0.05]))
    assert target.blade_motion_m((2000,), rng).std(axis=0) == pytest.approx([0, 0.05], rel=0.05)


@pytest.mark.parametrize(
    ("cross_gain", "tilt_deg", "matrix"),
    [
        (1, 30, [1, 0, 0, 1]),  # a plate
        (0, 0, [1, 0, 0, 0]),  # a horizontal edge
        (0, 45, [0.5, 0.5, 0.5, 0.5]),
        (-1, 0, [1, 0, 0, -1]),  # a dihedral corner
        (-1, 45, [0, 1, 1, 0]),
    ],
)
def test_centres_have_the_textbook_scattering_matrices(cross_gain, tilt_deg, matrix):
    target = replace(rigid([(0, 0, 0)]), cross_gain=cross_gain, tilt=np.radians(tilt_deg))
    found = [target.response(name) for name in ("HH", "HV", "VH", "VV")]
    assert found == pytest.approx(matrix, abs=1e-12)


def test_polarisations_are_reciprocal_and_the_cross_polar_echo_is_weaker():
    data, _ = simulate("aircraft", per_type=10, channels="hh, HV,VH", snr_db=100)
    assert (data.channels, data.shape) == (("HH", "HV", "VH"), (3, 256))
    same, cross, back = data.profiles.transpose(1, 0, 2)
    np.testing.assert_allclose(cross, back, atol=1e-4)
    # Over random tilts and gains, HV has a third of the power of HH.
    assert np.sum(cross**2) / np.sum(same**2) == pytest.approx(1 / 3, abs=0.12)


def test_the_output_names_each_individual_and_the_cell_size():
    train, test = recorded("ships")
    assert not set(train.individuals) & set(test.individuals)
    assert np.char.startswith(train.individuals, train.labels).all()
    assert train.cell_m == pytest.approx(1.499, rel=1e-4)


def test_the_seed_alone_draws_the_recordings():
    first, again, other = (simulate("ships", per_type=10, seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first.profiles, again.profiles)
    assert not np.allclose(first.profiles, other.profiles)


@pytest.mark.parametrize(
    ("fleet", "means", "mean_peaks"),
    [
        ("aircraft", [0.0384577, 0.0381284], [0.535403, 0.535018]),
        ("ships", [0.0359195, 0.0372137], [0.492600, 0.532803]),
    ],
)
def test_the_fleets_are_frozen(fleet, means, mean_peaks):
    # Every published figure on simulated data rests on these recordings.
    sets = [data.profiles for data in recorded(fleet)]
    assert [each.mean() for each in sets] == pytest.approx(means, rel=2e-5)
    assert [each.max(axis=1).mean() for each in sets] == pytest.approx(mean_peaks, rel=2e-5)


def test_a_one_class_svm_finds_the_aircraft_about_as_hard_as_measured_ones(rng):
    def aligned(profiles):
        cells = np.arange(256)
        centre = np.angle(profiles**2 @ np.exp(2j * np.pi * cells / 256)) * 256 / (2 * np.pi)
        order = (cells + np.rint(centre).astype(int)[:, None] - 128) % 256
        return np.take_along_axis(unit(profiles), order, axis=1)

    train, test = (data[::3] for data in recorded("aircraft"))
    library, queries = aligned(train.profiles), aligned(test.profiles)
    aucs = []
    for _ in range(40):
        known = rng.choice(FLEETS["aircraft"].types, 6, replace=False)
        svm = OneClassSVM(nu=0.1, gamma="scale").fit(library[np.isin(train.labels, known)])
        aucs.append(roc_auc_score(np.isin(test.labels, known), svm.score_samples(queries)))
    assert 0.55 < np.mean(aucs) < 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fleet": "tanks"}, "no fleet 'tanks'; choose aircraft or ships"),
        ({"per_type": 0}, "per type is 0; give a whole number from 10 to 100,000"),
        ({"per_type": 10**12}, "per type is 1000000000000"),
        ({"per_type": 100.5}, "per type is 100.5"),
        ({"track_length": 0}, "track length is 0"),
        ({"per_type": 20, "track_length": 21}, "track length is 21; .* from 1 to 20"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": None}, "seed is None"),
        ({"bandwidth_hz": 400}, "bandwidth in MHz is 0.0004; give a number from 10 to 4,000"),
        ({"cells": 8}, "number of cells is 8"),
        ({"channels": ["HH", "hh"]}, "choose from HH, HV, VH, VV, each once"),
        ({"channels": "LR"}, "channels are 'LR'"),
        ({"elevation_deg": 90}, "elevation in degrees is 90"),
        ({"snr_db": float("nan")}, "ratio in dB is nan"),
        ({"per_type": 10**5, "cells": 4096}, "30.5 GiB and the limit is 2; ask for at most 6,553"),
    ],
)
def test_absurd_arguments_are_refused(arguments, message):
    with pytest.raises(RangeguardError, match=message):
        simulate(**{"fleet": "aircraft", **arguments})

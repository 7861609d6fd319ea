import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from rangeguard.signal.clutter import with_noise
from rangeguard.signal.traits import describe_traits, mismatches, other_units
from rangeguard.simulate import simulate


@pytest.fixture(scope="module")
def sets():
    return [data.profiles for data in simulate("aircraft", per_type=20, track_length=2)]


def decibels(x):
    return 20 * np.log10(x / x.max(axis=1, keepdims=True))


UNITS = {
    "power": (np.square, "--units power"),
    "decibels": (lambda x: decibels(x) + 120, "--units db"),
    "decibels over a zero floor": (lambda x: np.maximum(decibels(x) + 40, 0), "--units db"),
}


def test_the_traits_of_a_triangle():
    profile = 10 ** (-np.abs(np.arange(41) - 20) * 2 / 20)
    expected = [0, 30, 20 * np.log10(2), 3.6, 2]
    assert describe_traits(profile[None])[:5, 1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("units", UNITS)
def test_other_units_are_found_on_either_side(sets, units):
    (library, field), (convert, remedy) = sets, UNITS[units]
    assert f"give {remedy}" in other_units(describe_traits(library), convert(field))
    assert f"again with {remedy}" in other_units(describe_traits(convert(library)), field)
    assert other_units(describe_traits(convert(library)), convert(field)) is None


def test_noise_averaging_resolution_and_gain_are_not_other_units(sets):
    (library, field), rng = sets, np.random.default_rng(0)
    others = [
        field * 1e4,
        with_noise(field, (-5, 0), rng),
        simulate("aircraft", per_type=20, snr_db=60)[1].profiles,
        np.sqrt(field**2 + np.mean(field**2, axis=1, keepdims=True)),
        gaussian_filter1d(field, 1.5),
        rng.rayleigh(size=field.shape),
        simulate("ships", per_type=50)[0].profiles,
    ]
    for other in others:
        assert other_units(describe_traits(library), other) is None
        assert other_units(describe_traits(other), library) is None


@pytest.mark.parametrize(("shape", "swell", "looks"), [(1, 4, 16), (0.3, 1, 1), (99, 1, 64)])
def test_windows_of_clutter_are_not_other_units(sets, shape, swell, looks):
    rng = np.random.default_rng(0)
    texture = np.repeat(rng.gamma(shape, 1, (300, 256 // swell)), swell, axis=1)
    clutter = np.sqrt(texture * rng.gamma(looks, 1, texture.shape))
    assert other_units(describe_traits(sets[0]), clutter) is None


def test_a_few_profiles_or_a_model_of_format_1_get_only_a_note(sets):
    traits, power = describe_traits(sets[0]), sets[1] ** 2
    for library, profiles in ((traits, power[::10]), (traits[:3], power)):
        assert other_units(library, profiles) is None
        assert "try --units power" in mismatches(library, profiles, False)[0]


def test_noise_is_noted_and_gain_only_where_it_matters(sets):
    traits, field = describe_traits(sets[0]), sets[1]
    noisy = with_noise(field, (-5, -5), np.random.default_rng(0))
    assert "noise level is far above" in mismatches(traits, noisy, False)[0]
    assert mismatches(traits, field * 1000, False) == []
    assert "+60 dB" in mismatches(traits, sets[0] * 1000, True)[0]

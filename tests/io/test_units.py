import numpy as np
import pytest

from rangeguard.core.errors import RangeguardError
from rangeguard.io import read, read_profile


@pytest.mark.parametrize(
    ("values", "units", "expected"),
    [
        ([0, -20, 40, -np.inf], "dB", [1, 0.1, 100, 0]),
        ([0, 0], "db", [0, 0]),
        ([4, 0.25, -9], "power", [2, 0.5, -3]),
        ([3 + 4j, -2], None, [5, 2]),
        (np.int8([-128, 3]), "complex", [128, 3]),
        ([1, -2], None, [1, -2]),
    ],
)
def test_conversions(values, units, expected):
    assert read_profile(values, units) == pytest.approx(expected)


@pytest.mark.parametrize("values", [[], 3, ["1"], [1, None], [[1], 2], [True]])
def test_a_profile_is_a_list_of_numbers(values):
    with pytest.raises(RangeguardError, match="list of numbers"):
        read_profile(values)


def sweeps():
    """A reflector of amplitude 3, 10 cells beyond the reference range, at 64 frequencies."""
    phases = np.linspace(0, 5, 8)[:, None]
    return 3 * np.exp(-2j * np.pi * 10 * np.arange(64) / 64 + 1j * phases)


def test_sweep_puts_a_reflector_at_its_range_with_low_sidelobes():
    np.savez("a.npz", echo=sweeps().T, freq=np.linspace(9e9, 10e9, 64))
    profile = read("a.npz").profiles[0]
    assert profile[32 + 10] == pytest.approx(3)
    between_cells = read_profile(sweeps()[0] * np.exp(-1j * np.pi * np.arange(64) / 64), "sweep")
    assert np.delete(between_cells, range(40, 46)).max() < 3 * 10 ** (-40 / 20)


def test_unannounced_sweep_is_not_taken_for_a_profile(refused):
    np.save("a.npy", sweeps())
    refused("a.npy", "--units sweep", "--units complex")
    refused("a.npy", "not db", units="db")
    assert read("a.npy", units="complex").profiles == pytest.approx(3)


def test_complex_profiles(x, reads_as):
    np.save("a.npy", x * np.exp(1j * np.random.default_rng(0).uniform(0, 7, x.shape)))
    reads_as("a.npy", x)


def test_real_and_imaginary_parts_saved_apart(x, reads_as):
    samples = x * np.exp(1j * np.random.default_rng(0).uniform(0, 7, x.shape))
    np.savez("a.npz", echo_I=samples.real, echo_Q=samples.imag)
    reads_as("a.npz", x)
    header = ",".join(f"{part}_{cell}" for part in ("re", "im") for cell in range(50))
    np.savetxt("a.csv", np.hstack([samples.real, samples.imag]), delimiter=",", header=header)
    reads_as("a.csv", x)
    table = np.column_stack([np.linspace(9, 10, 64), sweeps()[0].real, sweeps()[0].imag])
    np.savetxt("a.txt", table, header="Freq(GHz) Real Imag")
    assert read("a.txt").profiles[0, 32 + 10] == pytest.approx(3)


@pytest.mark.parametrize("offset", [-90, -40, -15])
def test_decibels_below_zero_need_no_option(x, reads_as, offset):
    np.save("a.npy", 20 * np.log10(x) + offset)
    reads_as("a.npy", x * 10 ** (offset / 20))


@pytest.mark.parametrize("offset", range(-10, 130, 10))
def test_decibels_are_never_taken_for_amplitudes(x, offset):
    np.save("a.npy", 20 * np.log10(x) + offset)
    try:
        profiles = read("a.npy", cells=50).profiles
    except RangeguardError as error:
        profiles = read("a.npy", cells=50, units="db").profiles if "--units db" in str(error) else 0
    np.testing.assert_allclose(profiles, x * 10 ** (offset / 20), rtol=1e-5)


@pytest.mark.parametrize("scale", [1, 1000])
def test_centred_amplitudes_are_not_taken_for_decibels(x, refused, scale):
    np.save("a.npy", scale * (x - x.mean(axis=1, keepdims=True)))
    refused("a.npy", "negative values", "--units", cells=50)


def test_name_gives_the_units(x, reads_as):
    np.savez("a.npz", hrrp_dB=20 * np.log10(x) + 80)
    reads_as("a.npz", x * 1e4, cells=50)
    np.savez("a.npz", powerProfiles=x**2)
    reads_as("a.npz", x)


@pytest.mark.parametrize(("offset", "swing"), [(0.5, 0.03), (2048, 900), (128, 20)])
def test_beat_samples_about_an_offset_are_a_question(refused, offset, swing):
    random = np.random.default_rng(0)
    tones = np.cos(
        2 * np.pi * np.outer([9.3, 14], np.arange(128) / 128) + random.uniform(0, 7, (40, 2, 1))
    )
    np.save("a.npy", offset + swing * (tones.sum(axis=1) + random.normal(0, 0.05, (40, 128))))
    refused("a.npy", "--units fmcw", orientation="rows")
    profiles = read("a.npy", orientation="rows", units="fmcw").profiles
    assert profiles[:, 14] == pytest.approx(swing, rel=0.05)
    assert profiles[:, :3].max() < 0.1 * swing


def test_averaged_noise_is_no_beat(reads_as):
    noise = 1000 * np.sqrt(np.random.default_rng(0).gamma(32, size=(40, 128)))
    np.save("a.npy", noise)
    reads_as("a.npy", noise, orientation="rows")

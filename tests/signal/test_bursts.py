import numpy as np
import pytest

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles
from rangeguard.signal.bursts import integrate
from rangeguard.simulate.radar import Radar

RADAR = Radar(carrier_hz=5.5e9, bandwidth_hz=400e6, cells=100)
ONES = np.ones((2, 4, 32))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def echoes(rng):
    return RADAR.echo(rng.uniform(-8, 8, (20, 12)), rng.lognormal(0, 0.5, (20, 12)))


def moving(echoes, walk, doppler, pulses=32):
    """The echoes, delayed exactly in the frequency domain; `doppler` is in turns per pulse."""
    delays = walk * np.linspace(-0.5, 0.5, pulses)[:, None] * np.fft.fftfreq(echoes.shape[-1])
    turns = doppler * np.arange(pulses)[:, None] - delays
    return np.fft.ifft(np.fft.fft(echoes)[:, None] * np.exp(2j * np.pi * turns))


def noise_like(bursts, rng):
    spread = np.sqrt(np.mean(np.abs(bursts) ** 2, axis=(1, 2), keepdims=True) / 2)
    return spread * (rng.normal(size=bursts.shape) + 1j * rng.normal(size=bursts.shape))


def correlations(first, second):
    return np.diag(np.corrcoef(first, second), len(first))


@pytest.mark.parametrize(("walk", "doppler"), [(0, 0), (3, 0.21), (-7.3, -0.49), (16, 0.07)])
def test_without_noise_a_burst_gives_the_profile_at_its_middle(echoes, walk, doppler):
    found = integrate(moving(echoes, walk, doppler)).profiles
    np.testing.assert_allclose(found, np.abs(echoes), atol=0.03 * np.abs(echoes).max())


def test_a_spinning_blade_stays_and_as_strong_a_flicker_far_from_the_target_goes(rng):
    body, blade, wave = (RADAR.echo(np.array([[at]]), np.ones((1, 1))) for at in (0, 1.5, 12))
    flickers = np.exp(2j * np.pi * rng.random((2, 1, 32, 1)))
    burst = moving(body, 0, 0.2) + 0.5 * (blade * flickers[0] + wave * flickers[1])
    found = integrate(burst + noise_like(burst, rng)).profiles[0] / np.abs(body).max()
    assert found[np.abs(blade).argmax()] == pytest.approx(0.5, abs=0.1)
    assert found[np.abs(wave).argmax()] < 0.2


@pytest.mark.parametrize("coherent", [True, False])
def test_32_pulses_at_0_db_with_3_cells_of_walk_give_the_clean_profile(echoes, coherent, rng):
    bursts = moving(echoes, 3, 0.3)
    data = integrate(bursts + noise_like(bursts, rng), coherent=coherent)
    assert (data.pulses, data.coherent) == (32, coherent)
    assert correlations(data.profiles, np.abs(echoes)).min() >= 0.95


def test_coherent_integration_divides_the_noise_power_by_the_pulses(echoes, rng):
    bursts = moving(echoes, 2, 0.1)
    noise = noise_like(bursts, rng)
    floor = integrate(bursts + noise).profiles[:, :20] ** 2
    assert floor.mean() / np.mean(np.abs(noise) ** 2) == pytest.approx(1 / 32, rel=0.2)


def test_amplitudes_are_averaged_in_power():
    pulse = np.exp(-0.1 * (np.arange(64) - 20) ** 2)
    found = integrate([[pulse, 7 * pulse]]).profiles
    np.testing.assert_allclose(found, [5 * pulse], atol=1e-5)


@pytest.mark.parametrize("steady", [0, 1])
def test_integration_in_power_takes_away_the_noise_but_not_a_steady_floor(steady, rng):
    echo = np.sqrt(steady + 20.0 * (np.abs(np.arange(256) - 128) < 20))
    noise = (rng.normal(size=(10, 64, 256)) + 1j * rng.normal(size=(10, 64, 256))) / np.sqrt(2)
    power = integrate(np.abs(echo + noise)).profiles ** 2
    assert power[:, :90].mean() == pytest.approx(steady, abs=0.25)
    assert power[:, 120:136].mean() == pytest.approx(steady + 20, abs=0.4)


def test_a_weak_channel_is_integrated_along_the_strong_ones_motion(echoes, rng):
    bursts = moving(echoes, 6, 0.3)
    weak = 0.12 * bursts + noise_like(bursts, rng)
    together = integrate(np.stack([bursts, weak], axis=2), channels=["HH", "HV"]).profiles
    alone = integrate(weak).profiles
    fits = [correlations(found, np.abs(echoes)).mean() for found in (together[:, 1], alone)]
    assert fits[0] > fits[1] + 0.1


@pytest.mark.parametrize("gain", [1e-30, 1e30])
def test_gain_passes_through(echoes, gain):
    bursts = moving(echoes[:2], 3, 0.2, pulses=4)
    np.testing.assert_allclose(
        integrate(bursts * gain).profiles / gain, integrate(bursts).profiles, atol=1e-4
    )


def test_consecutive_pulses_are_grouped_with_what_is_known_of_them():
    pulses = Profiles(np.ones((4, 32)), ["a", "a", "b", "b"], None, [359, 3, 10, 20], cell_m=0.5)
    data = integrate(pulses, pulses=2)
    assert data.labels.tolist() == ["a", "b"]
    assert (data.aspect_deg % 360).tolist() == [1, 15]
    assert data.facts == {"cell_m": 0.5, "pulses": 2, "coherent": False}
    with pytest.raises(RangeguardError, match="already integrated, from 2 pulses"):
        integrate(data, pulses=2)


@pytest.mark.parametrize("sample", [np.nan, np.inf, -1.0, complex(0, np.nan)])
def test_one_bad_sample_spoils_only_its_own_burst(sample):
    bursts = ONES.astype(type(sample))
    bursts[1, 2, 3] = sample
    assert list(integrate(bursts).bad_rows()) == [1]


@pytest.mark.parametrize(
    ("bursts", "options", "message"),
    [
        (ONES[0], {}, "found the shape .4, 32.; give `pulses=`"),
        (ONES[0], {"pulses": 3}, "4 pulses do not divide into bursts of 3"),
        (ONES[0], {"pulses": 0}, "1 to 256 pulses, not 0"),
        (ONES, {"pulses": 2}, "bursts have 4 pulses, not 2"),
        (ONES, {"coherent": True}, "amplitudes have no phase"),
        (ONES, {"tracks": [1, 1, 1, 1, 2, 2, 2, 3]}, "from pulse 4 .from 0. spans two tracks"),
        (ONES, {"labels": [1, 2, 3]}, "3 labels for 2 profiles"),
        (np.ones((2, 4, 3, 32)), {}, "`channels=` to name"),
        (np.ones((1, 257, 32)), {}, "1 to 256 pulses, not 257"),
        ([[["a"]]], {}, "array of numbers"),
    ],
)
def test_what_is_not_bursts_is_refused(bursts, options, message):
    with pytest.raises(RangeguardError, match=message):
        integrate(bursts, **options)

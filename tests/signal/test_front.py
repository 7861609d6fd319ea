from functools import cache

import numpy as np
import pytest
from scipy.io import loadmat

from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET
from rangeguard.graph import compute
from rangeguard.signal.clutter import with_noise
from rangeguard.signal.front import Front
from rangeguard.simulate import simulate

each_fleet = pytest.mark.parametrize("fleet", ["aircraft", "ships"])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@cache
def fitted(fleet, channels=None):
    """A front fitted to some of the types, and field profiles of them all."""
    per_type = {"aircraft": 60, "ships": 600}[fleet]
    train, test = simulate(fleet, per_type=per_type, track_length=2, channels=channels)
    return Front.fit(train.profiles[: len(train) * 3 // 4]), test.profiles


def clutter(rng, size, shape=1e6, swell=1, looks=1):
    texture = np.repeat(rng.gamma(shape, 1, size), swell, axis=-1)[..., : size[-1]]
    return np.sqrt(texture * rng.gamma(looks, 1, size))


def blanked(profiles, cells=12):
    places = profiles.argmax(axis=-1)[..., None] + np.arange(cells) - cells // 2
    copies = profiles.copy()
    np.put_along_axis(copies, places % profiles.shape[-1], 0, axis=-1)
    return copies


def spiked(profiles, rng):
    copies = profiles.copy()
    places = rng.integers(profiles.shape[-1], size=(*profiles.shape[:-1], 1))
    np.put_along_axis(copies, places, 10 * profiles.max(axis=-1, keepdims=True), axis=-1)
    return copies


def clarity(front, profiles):
    return compute(lambda x: front.rule(x)["clarity"], profiles)


def share(front, profiles, reason):
    return np.mean(front.reasons(profiles) == reason)


@each_fleet
@pytest.mark.parametrize(
    "kind",
    [{}, {"looks": 16}, {"shape": 1}, {"shape": 0.4}, {"shape": 1, "swell": 4, "looks": 16}],
    ids=str,
)
def test_noise_and_clutter_hold_no_target(fleet, kind, rng):
    front, field = fitted(fleet)
    reasons = front.reasons(clutter(rng, (1000, field.shape[1]), **kind))
    assert np.mean(reasons == JUDGED) <= (0.02 if kind == {"shape": 0.4} else 0.01)
    # A spike of the sea can pass for one of interference.
    assert np.mean(reasons == NO_TARGET) >= 0.97


@each_fleet
def test_known_and_unknown_targets_pass_when_clean_or_noisy(fleet, rng):
    front, field = fitted(fleet)
    assert share(front, field, JUDGED) >= 0.99
    assert share(front, with_noise(field, (0, 10), rng), JUDGED) >= 0.98


@each_fleet
def test_blanks_and_spikes_are_corrupt(fleet, rng):
    front, field = fitted(fleet)
    assert share(front, blanked(field), CORRUPT) == 1
    assert share(front, spiked(field, rng), CORRUPT) >= 0.98


@pytest.mark.parametrize("gain", [1e-30, 1e30])
def test_gain_changes_nothing(gain):
    front, field = fitted("aircraft")
    assert np.array_equal(front.reasons(field * gain), front.reasons(field))
    np.testing.assert_allclose(clarity(front, field * gain), clarity(front, field), atol=0.01)


def test_a_target_may_wrap_around_the_window():
    front, field = fitted("aircraft")
    moved = np.roll(field, 128, axis=1)
    assert share(front, moved, JUDGED) >= 0.98
    assert np.median(np.abs(clarity(front, moved) - clarity(front, field))) < 0.01


def test_a_smooth_target_is_corrupt_if_the_edge_cuts_it_but_not_if_it_wraps_around(rng):
    def humps(centre):
        power = 1 + 100 * np.exp(-(((np.arange(128) - centre) / 10) ** 2))
        return np.sqrt(power * rng.gamma(64, 1, (200, 128)))

    front = Front.fit(humps(64))
    assert share(front, humps(2), CORRUPT) == share(front, humps(125), CORRUPT) == 1
    assert share(front, np.roll(humps(64), 62, axis=1), JUDGED) == 1


@pytest.mark.parametrize("floor", [0.03, 1e-4])
def test_a_strong_stranger_far_longer_than_the_library_is_a_target(floor, rng):
    def peaks(*places):
        shapes = np.exp(-(((np.arange(64) - np.array(places)[:, None]) / 2) ** 2))
        return rng.uniform(0.6, 1.2, (200, len(places))) @ shapes + floor * rng.uniform(
            1, 1.3, (200, 64)
        )

    assert share(Front.fit(peaks(26, 30, 36)), peaks(12, 20, 44, 52), JUDGED) == 1


def test_a_near_target_that_always_starts_at_the_edge_is_whole(rng):
    near = np.exp(-(((np.arange(64) - rng.uniform(2, 3, (400, 1))) / 3) ** 2))
    near += rng.rayleigh(1e-3, near.shape)
    assert share(Front.fit(near[::2]), near[1::2], JUDGED) >= 0.97


def test_one_damaged_channel_spoils_a_profile_and_empty_ones_hold_no_target(rng):
    front, field = fitted("aircraft", ("HH", "HV"))
    assert share(front, field, JUDGED) >= 0.99
    assert share(front, np.stack([field[:, 0], blanked(field[:, 1])], axis=1), CORRUPT) == 1
    assert share(front, clutter(rng, (300, 2, 256)), NO_TARGET) >= 0.99


def test_zeros_that_the_library_also_has_are_no_damage():
    _, field = fitted("aircraft")
    padded = np.pad(field, [(0, 0), (20, 20)])
    assert share(Front.fit(padded[::2]), padded[1::2], JUDGED) >= 0.98


def test_noise_holds_no_target_where_each_row_is_padded_to_its_own_length(rng):
    _, field = fitted("ships")

    def ragged(x):
        return np.pad(x, [(0, 0), (0, 50)]) * (np.arange(250) < rng.integers(180, 200, (len(x), 1)))

    front = Front.fit(ragged(field[::2]))
    assert share(front, ragged(field[1::2]), JUDGED) >= 0.95
    assert share(front, ragged(clutter(rng, (300, 200))), JUDGED) <= 0.01


def test_a_spoilt_library_does_not_teach_that_noise_or_damage_is_normal(rng):
    _, sound = fitted("aircraft")
    noise, blanks = clutter(rng, (30, 256)), blanked(sound[:30])
    library = np.concatenate([sound, noise, blanks])
    assert share(Front.fit(library), clutter(rng, (300, 256)), NO_TARGET) >= 0.99
    wary = Front.fit(library, trusted=False)
    assert (share(wary, noise, NO_TARGET), share(wary, blanks, CORRUPT)) == (1, 1)
    assert share(wary, sound, JUDGED) >= 0.98


def test_clarity_follows_the_noise_whether_white_or_tapered(rng, in_noise):
    front, field = fitted("aircraft")
    white, tapered = (
        np.array(
            [
                np.median(clarity(front, in_noise(field, (snr, snr), rng, tapered)))
                for snr in (10, 5, 0, -5)
            ]
        )
        for tapered in (False, True)
    )
    assert (np.diff(white) < -2).all()
    assert tapered == pytest.approx(white, abs=1)


def real_sets(shared):
    train, test = (np.load(shared / f"data/mstar/{name}.npz") for name in ("train", "test"))
    library, field = train["profiles"][:1500], test["profiles"]
    yield library, field
    yield library[:, 32:96], field[:, 32:96]
    sequences = np.load(shared / "data/sequences.npz")["profiles"].astype(np.float32)
    yield sequences[:3072:2], sequences[1::2]
    folder = shared / "data/three-class"
    yield (
        loadmat(folder / "Train_hrrp.mat")["aa"][:, 3:],
        loadmat(folder / "Test_hrrp.mat")["bb"][:, 3:],
    )


def test_public_profiles_pass_and_noise_does_not(shared, rng):
    for library, field in real_sets(shared):
        front = Front.fit(library)
        assert share(front, field, JUDGED) >= 0.99
        assert share(front, with_noise(field, (15, 30), rng), JUDGED) >= 0.99
        assert share(front, clutter(rng, (1000, *field.shape[1:])), NO_TARGET) >= 0.99

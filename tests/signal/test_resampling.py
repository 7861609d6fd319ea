import numpy as np
import pytest

from rangeguard.graph import compute
from rangeguard.signal.resampling import Resampling
from rangeguard.simulate.radar import Radar


def resampled(profiles, *arguments, elevation_deg=None):
    rule = Resampling(profiles.shape[-1], *arguments).rule
    inputs = {} if elevation_deg is None else {"elevation_deg": np.array(elevation_deg, float)}
    return compute(rule, profiles.reshape(len(profiles), -1, profiles.shape[-1]), **inputs)


def pair(cells, apart, centre=None):
    distance = np.abs(np.arange(cells) - (centre or cells // 2))
    return 0.01 + np.exp(-(((distance - apart / 2) / 2.5) ** 2))


def peaks(profile):
    middle = len(profile) // 2
    return profile[:middle].argmax() - middle, profile[middle:].argmax()


def test_a_crop_keeps_the_values_around_the_target_in_every_channel():
    channels = np.stack([pair(256, 20, centre=60), 0.1 * pair(256, 4, centre=70)])
    wrapped = np.roll(channels, 196, axis=1)
    for found in resampled(np.stack([channels, wrapped]), 128):
        np.testing.assert_allclose(found[:, 4:124], channels[:, :120], rtol=1e-5)


def test_longer_cells_shorten_the_target():
    assert peaks(resampled(pair(128, 40)[None], 102, 1.25)[0, 0]) == (-16, 16)


def test_merged_cells_have_the_point_response_of_a_narrower_band():
    fine = np.abs(Radar(5.5e9, 400e6, 128).echo(np.zeros((1, 1)), np.ones(1)))
    merged = resampled(fine, 64, 2.0)[0, 0]
    # Under Hamming weighting, the cells beside a point have 0.23 / 0.54 of its amplitude.
    assert merged[31:34] / merged[32] == pytest.approx([0.426, 1, 0.426], abs=0.04)


def test_foreshortening_is_undone_by_the_cosines_and_a_missing_elevation_changes_nothing():
    profiles = np.stack([pair(128, apart) for apart in (40, 20, 20, 30)])
    found = resampled(profiles, 128, 1.0, (0.0,), elevation_deg=[0, 60, -60, np.nan])[:, 0]
    assert [peaks(each) for each in found] == [(-20, 20)] * 3 + [(-15, 15)]
    np.testing.assert_allclose(found[3], profiles[3], rtol=1e-5)


def test_a_target_shrunk_to_a_steep_librarys_length_gets_no_ghost():
    found = resampled(pair(128, 48)[None], 128, 1.0, (70.5,), elevation_deg=[0])[0, 0]
    assert peaks(found) == (-8, 8)
    np.testing.assert_allclose(np.delete(found, range(50, 79)), 0.01, rtol=1e-3)

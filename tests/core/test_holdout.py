import numpy as np
import pytest

from rangeguard import Profiles
from rangeguard.validation.blocks import for_one_fit, hold_out, independent_groups


@pytest.fixture
def copies():
    """60 distinct targets, each recorded 10 times in a row, and each row's target."""
    rng = np.random.default_rng(0)
    shapes = rng.lognormal(size=(60, 64)) * np.hanning(64) ** 4 + 0.01
    return np.repeat(shapes, 10, axis=0) * rng.uniform(0.99, 1.01, (600, 64)), np.arange(600) // 10


def groups_split(groups, parts):
    return np.mean([len(set(parts[groups == group])) > 1 for group in np.unique(groups)])


def test_tracks_come_before_aspects_and_stay_whole(library):
    held = hold_out(library)
    assert held.kind == "tracks"
    assert groups_split(library.tracks, held.blocks) == groups_split(held.blocks, held.folds) == 0


def test_a_fifth_of_every_type_is_set_aside(library):
    fifth = hold_out(library).fifth
    for name in np.unique(library.labels):
        assert fifth[library.labels == name].mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_a_single_fifth_holds_a_fifth_of_the_cardinal_aspects(copies, seed):
    aspects = np.tile(np.arange(0.0, 360, 3), 5)
    known = Profiles(copies[0], np.repeat(list("abcde"), 120), aspect_deg=aspects)
    fifth = for_one_fit(known, seed).fifth
    assert fifth[aspects % 90 == 0].mean() == 0.2
    assert fifth.reshape(5, 120).mean(axis=1).tolist() == [0.2] * 5


def test_sectors_wrap_and_are_held_out_for_all_types_at_once(copies):
    aspects = np.tile(np.arange(300.0), 2) + np.repeat([0, -360], 300)
    held = hold_out(Profiles(copies[0], np.repeat(["a", "b"], 300), aspect_deg=aspects))
    assert held.kind == "aspect sectors"
    assert held.blocks[:13].tolist() == [0] * 6 + [1] * 6 + [2]
    assert (held.folds[:300] == held.folds[300:]).all()
    assert (np.diff(held.folds[:300:6]) != 0).all()


def test_rows_in_recording_order_are_cut_into_runs(copies):
    held = hold_out(Profiles(copies[0]))
    assert held.kind == "contiguous runs"
    assert set(np.diff(held.blocks)) == {0, 1}


def test_shuffled_near_copies_are_found_and_held_out_together(copies):
    order = np.random.default_rng(1).permutation(600)
    held = hold_out(Profiles(copies[0][order]))
    assert held.kind == "clusters of similar profiles"
    assert groups_split(copies[1][order], held.blocks) < 0.1


def test_individuals_are_held_out_whole_and_keep_their_tracks_as_passes(library):
    tracks = np.arange(600) // 5
    held = hold_out(library.replace(individuals=tracks % 3))
    assert held.kind == "individuals"
    assert len(np.unique(held.blocks)) == 5 * 3
    assert groups_split(tracks // 24 * 3 + tracks % 3, held.folds) == 0
    assert groups_split(tracks, held.passes) == groups_split(held.passes, tracks) == 0


def test_an_individual_that_is_nearly_all_of_its_type_is_held_out_by_tracks(library):
    held = hold_out(library[:120].replace(individuals=np.arange(120) >= 110))
    assert np.bincount(held.blocks).tolist() == [5] * 22 + [10]


def test_slowly_turning_recordings_are_cut_at_their_breaks_and_nowhere_else():
    rng, lengths = np.random.default_rng(0), [70, 55, 64, 60, 66]
    ends = rng.lognormal(size=(5, 2, 64))
    profiles = np.concatenate(
        [np.linspace(*pair, n) for pair, n in zip(ends, lengths, strict=True)]
    )
    assert np.bincount(hold_out(Profiles(profiles)).blocks).tolist() == lengths


def test_the_pieces_of_one_track_are_one_unit(library):
    one_pass = library[:240].replace(tracks=np.zeros(240))
    held = hold_out(one_pass)
    assert len(np.unique(held.blocks)) > 6
    assert len(np.unique(independent_groups(one_pass, held))) == 2

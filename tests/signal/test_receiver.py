import numpy as np
import pytest
from scipy.signal.windows import tukey

from rangeguard.graph import compute
from rangeguard.signal import effects
from rangeguard.signal.clutter import rolled
from rangeguard.signal.receiver import Receiver

CELLS = 128


def echoes(seed, count=300, start=50):
    """Averaged profiles of targets 15 to 30 cells long, about 20 dB above an even floor."""
    rng, cell = np.random.default_rng(seed), np.arange(CELLS)
    first = start + rng.integers(-3, 4, (count, 1))
    is_target = (cell >= first) & (cell < first + rng.integers(15, 30, (count, 1)))
    power = 1 + 100 * is_target * rng.gamma(2, 0.5, (count, CELLS))
    return np.sqrt(power * rng.gamma(30, 1 / 30, (count, CELLS))).astype(np.float32)


LIBRARY, FIELD = echoes(0), echoes(1)


def undone(library, field):
    receiver = Receiver.fit(library)
    return compute(lambda x: receiver.rule(x)[0], field)


def errors_db(found, truth):
    """Each row's RMS difference, whatever the gain."""
    return np.std(20 * np.log10(found / truth), axis=-1)


def test_sound_profiles_stay_as_they_are_wherever_their_target_lies():
    for field in (FIELD, rolled(FIELD, np.random.default_rng(0))):
        found = undone(LIBRARY, 1e6 * field)
        assert np.mean(np.isclose(found, 1e6 * field).all(axis=1)) > 0.85
        assert errors_db(found, field).mean() < 0.1


@pytest.mark.parametrize(("before", "after"), [(0, 1), (9, 200)])
def test_padding_is_cut_off(before, after):
    library, field = (effects.padded(x, before, after) for x in (LIBRARY, FIELD))
    assert np.array_equal(Receiver.fit(library).cells, before + np.arange(CELLS))
    assert np.array_equal(undone(library, field), undone(LIBRARY, FIELD))


def test_a_gate_that_closes_is_cut_off_and_a_notch_is_filled():
    gate = tukey(CELLS, 0.3) * (np.abs(np.arange(CELLS) - 100) > 2)
    found = undone(LIBRARY * gate, FIELD * gate)
    assert 90 < found.shape[1] < 120
    assert np.median(found.min(axis=1)) > 0.25 * np.median(FIELD)


def test_zeros_beside_a_thresholded_target_are_kept_for_a_longer_stranger():
    assert len(Receiver.fit(LIBRARY * (LIBRARY > 3)).cells) == CELLS


@pytest.mark.parametrize("factor", [3, 8])
def test_oversampled_cells_are_thinned_but_never_too_far(factor):
    assert factor / 2 <= Receiver.fit(effects.oversampled(LIBRARY, factor)).step <= factor


@pytest.mark.parametrize(
    "effect",
    [
        lambda x: effects.sloped(x, 25),
        lambda x: effects.sloped(x, -8),
        lambda x: effects.rolled_off(x, 12, order=5),
        lambda x: effects.with_fixed_echo(x, 0.4),
        lambda x: effects.with_fixed_echo(effects.sloped(x, 10), 5, decay=0.5),
    ],
)
@pytest.mark.parametrize("in_library", [True, False])
def test_an_uneven_floor_and_leakage_are_undone(effect, in_library):
    library = effect(LIBRARY) if in_library else LIBRARY
    left = errors_db(undone(library, effect(FIELD)), FIELD[:, Receiver.fit(library).cells])
    assert left.mean() < min(1, errors_db(effect(FIELD), FIELD).mean() / 3)


def test_a_fixed_echo_within_the_window_is_filled_with_floor():
    library, field = (effects.with_fixed_echo(x, 1, cell=100) for x in (LIBRARY, FIELD))
    assert errors_db(undone(library, field), FIELD).mean() < 0.6


@pytest.mark.parametrize("cell", [0, 64])
def test_a_target_whose_peak_is_always_in_one_cell_is_no_fixed_echo(cell):
    peaked = effects.with_fixed_echo(echoes(0, start=cell + 3), 2, cell)
    point = effects.with_fixed_echo(echoes(0, start=999), 20, cell)
    assert errors_db(undone(point, point), point).mean() < 0.1
    assert Receiver.fit(peaked).sources[cell] == cell


def test_a_wall_of_clutter_behind_the_target_is_not_taken_for_a_slope():
    walled = FIELD * np.where(np.arange(CELLS) > 85, 10, 1).astype(np.float32)
    assert np.median(errors_db(undone(LIBRARY, walled), walled)) < 1e-4


def test_clipped_peaks_get_their_energy_back():
    clipped = np.minimum(FIELD, np.sort(FIELD)[:, [-10]])
    lost, left = (
        np.mean(np.log(np.linalg.norm(x, axis=1) / np.linalg.norm(FIELD, axis=1)))
        for x in (clipped, undone(LIBRARY, clipped))
    )
    assert abs(left) < -lost / 5


def test_two_cells_at_the_peak_are_no_clipping():
    tied = np.minimum(FIELD, np.sort(FIELD)[:, [-2]])
    assert np.median(errors_db(undone(LIBRARY, tied), tied)) < 1e-4


def test_the_skirt_of_a_target_at_the_edge_is_no_roll_off():
    """Only the window's middle is far from it, and there the floor curves as under a gate."""
    from_edge = np.minimum(np.arange(CELLS), CELLS - np.arange(CELLS))
    ripple = np.exp(0.5 * np.exp(-((from_edge - 64) ** 2) / 200) + 3 * (from_edge < 8))
    library = (echoes(0, start=999) * ripple).astype(np.float32)
    assert np.ptp(Receiver.fit(library).floor.constant) < 0.1


def test_channels_share_one_correction():
    library, field = (np.stack([x, 0.1 * x[::-1]], axis=1) for x in (LIBRARY, FIELD))
    assert errors_db(undone(library, effects.sloped(field, 20)), field).mean() < 0.5


def test_a_random_receiver_gives_library_and_field_the_same_cells():
    rng, lengths = np.random.default_rng(0), set()
    for _ in range(30):
        library, field = (effect(LIBRARY[:2]) for effect in effects.random_receiver(CELLS, rng))
        assert library.shape == field.shape
        lengths.add(field.shape[1])
    assert min(lengths) == CELLS < max(lengths)

"""Orientation, and the columns and variables that are not range cells."""

import numpy as np
import pytest
from scipy.io import savemat

from rangeguard.io import read

CODES = np.repeat([1, 2, 3, 4], 10)


def saved(values, name="data.npy"):
    np.save(name, values)
    return name


@pytest.mark.parametrize("shape", [(40, 50), (40, 1, 50, 1), (1, 40, 50)])
@pytest.mark.parametrize("order", "CF")
def test_singleton_axes_and_storage_order(x, reads_as, shape, order):
    reads_as(saved(np.asarray(x.reshape(shape), ">f8", order=order)), x)


@pytest.mark.parametrize("shape", [(50,), (50, 1), (1, 50)])
def test_one_profile(x, reads_as, shape):
    reads_as(saved(x[0].reshape(shape)), x[:1])


def test_too_few_cells_one_way_settles_orientation(x, reads_as):
    reads_as(saved(x[:9].T), x[:9])


def test_transposed_matrix_is_never_read_as_rows(x, reads_as, refused):
    path = saved(x.T)
    refused(path, "data.npy", "50 profiles of 40 cells", "40 of 50", "--orientation columns")
    reads_as(path, x, orientation="COLUMNS")
    reads_as(path, x, cells=50)


@pytest.mark.parametrize("shape", [(300, 128), (40, 64), (128, 100), (64, 64)])
def test_shape_alone_is_no_evidence(refused, shape):
    refused(saved(np.random.default_rng(0).random(shape)), "--orientation")


@pytest.mark.parametrize("name", ["labels", "Y_train", "anything"])
def test_labels_settle_orientation_even_against_the_model(x, reads_as, name):
    savemat("a.mat", {"stuff": x.T, name: CODES[:, None].astype(float)})
    reads_as("a.mat", x, CODES, cells=40)


def test_native_rows_are_not_turned_to_suit_a_model(x, reads_as):
    np.savez("a.npz", profiles=x)
    reads_as("a.npz", x, cells=40)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("kind", ["number", "one-hot", "among counts"])
def test_label_column(x, reads_as, kind, is_first, is_transposed):
    x = np.round(x * 1000) if kind == "among counts" else x
    column = np.eye(5)[CODES] if kind == "one-hot" else CODES
    matrix = np.column_stack([column, x] if is_first else [x, column])
    reads_as(saved(matrix.T if is_transposed else matrix), x, CODES)


def test_label_that_is_zero_in_the_first_thousands_of_rows(make_profiles, reads_as):
    x, labels = make_profiles(6000), np.repeat([0, 1], [5000, 1000])
    reads_as(saved(np.column_stack([x, labels])), x, labels)


def test_constant_label(make_profiles, reads_as):
    x = make_profiles(20, 64)
    reads_as(saved(np.column_stack([np.zeros(20), x])), x, [0] * 20)
    reads_as(saved(np.column_stack([np.full(20, 3), x[:, :50]])), x[:, :50], [3] * 20)


def test_label_beside_a_single_profile(make_profiles, reads_as):
    x = make_profiles(1, 128)
    reads_as(saved(np.append(x, 2)), x, [2])


def test_smooth_columns_are_not_assumed_to_be_tracks(refused):
    ramps = np.linspace(1, 2, 300)[:, None] * np.random.default_rng(0).uniform(1, 1.5, 50)
    refused(saved(ramps), "--orientation")


def test_padding_counts_and_aligned_peaks_are_cells(make_profiles, reads_as):
    x = make_profiles(100, 64)
    padded = np.pad(x, [(0, 0), (5, 5)])
    aligned = np.column_stack([np.ones(100), x[:, 1:] / 30])
    for matrix in (padded, aligned, np.round(x * 100), np.round(x * 4), x[:1].round(2)):
        reads_as(saved(matrix), matrix, orientation="rows")


def test_counter_is_neither_cell_nor_label(x, reads_as):
    reads_as(saved(np.column_stack([np.arange(40), x, CODES])), x, CODES)


def test_two_unnamed_label_columns_need_a_choice(x, refused, reads_as):
    tracks = np.arange(40) // 5
    path = saved(np.column_stack([CODES, tracks, x]))
    refused(path, "column 0, column 1", "--labels")
    data = reads_as(path, x, CODES, labels=0, tracks="1")
    assert data.tracks.tolist() == list(map(str, tracks))
    reads_as(path, x, labels="none")


def test_columns_and_aspect_by_position(x, reads_as):
    angles = np.random.default_rng(0).uniform(0, 360, 40)
    path = saved(np.column_stack([CODES, x, angles]))
    np.testing.assert_array_equal(reads_as(path, x, CODES, aspect=-1).aspect_deg, angles)
    reads_as(path, x[:, 4:44], CODES, columns="5:45", orientation="rows")


def test_metadata_under_usual_names(x, names, reads_as):
    angles = np.linspace(0, np.pi, 40)
    extras = {"TrackID": CODES, "azimuth_rad": angles, "snr": CODES * 5, "y": angles}
    np.savez("a.npz", signal=x, ShipType=np.array(names, "S"), **extras)
    data = reads_as("a.npz", x, names)
    assert data.tracks.tolist() == list(map(str, CODES))
    assert data.aspect_deg[[0, -1]] == pytest.approx([0, 180])


def test_one_hot_variable(x, reads_as):
    np.savez("a.npz", x=x, y=np.eye(5)[CODES].T)
    reads_as("a.npz", x, CODES)


def test_training_and_test_matrices_need_a_choice(x, refused, reads_as):
    np.savez("a.npz", x_train=x, y_train=CODES, x_test=2 * x, y_test=CODES[::-1])
    refused("a.npz", "x_train (40 x 50), x_test (40 x 50)", "--variable")
    reads_as("a.npz", 2 * x, CODES[::-1], variable="X_test")
    refused("a.npz", "'z'", "x_train", variable="z")


def test_one_variable_per_type(x, reads_as):
    savemat("a.mat", {"F15": x[:15], "B2": x[15:], "range": np.arange(50) * 0.3})
    for pattern in ("*", "F15,B2"):
        reads_as("a.mat", x, ["F15"] * 15 + ["B2"] * 25, variable=pattern)


def test_labels_of_the_wrong_length_are_not_ignored(x, refused, reads_as):
    np.savez("a.npz", profiles=x, labels=CODES[1:])
    refused("a.npz", "labels (1 x 39)", "40 profiles", "--labels")
    reads_as("a.npz", x, labels="none")


def test_missing_label_is_an_error_unless_the_row_is_bad(x, refused):
    labels = np.where(np.arange(40) == 7, np.nan, CODES)
    np.savez("a.npz", profiles=x, labels=labels)
    refused("a.npz", "row 7", "--labels none")
    x[7] = np.nan
    np.savez("a.npz", profiles=x, labels=labels)
    assert read("a.npz").labels[6:9].tolist() == ["1", "", "1"]


def test_bad_rows_stay_in_place(x):
    matrix = np.column_stack([np.eye(5)[CODES], x])
    matrix[3], matrix[5, 20], matrix[9, 30] = 0, np.nan, -1
    data = read(saved(matrix))
    assert data.profiles.shape == (40, 50)
    assert list(data.bad_rows()) == [3, 5, 9]


def test_three_axes(refused):
    refused(saved(np.ones((40, 2, 64))), "40 x 2 x 64", "--channels", "--pulses")


@pytest.mark.parametrize("option", [{"units": "volts"}, {"columns": "3-9"}, {"labels": "nothing"}])
def test_wrong_option_is_named(x, refused, option):
    ((name, value),) = option.items()
    refused(saved(x), f"--{name}", value, **option)


def test_misspelt_keyword(x):
    with pytest.raises(TypeError, match="unit"):
        read(saved(x), unit="db")


def test_transposed_matrix_of_a_usual_shape_with_changing_gain(make_profiles, refused):
    gains = np.where(abs(np.arange(64) - 32) < 8, 20, 1)[:, None]
    refused(saved((make_profiles(64, 256) * gains).T), "--orientation")


def test_angles_in_a_narrow_sector_are_not_a_cell(x, reads_as, refused):
    angles = np.random.default_rng(0).uniform(10, 40, 40)
    data = reads_as(saved(np.column_stack([CODES, angles, x])), x, CODES, aspect=1)
    np.testing.assert_array_equal(data.aspect_deg, angles)
    refused("data.npy", "column 1", "--columns 2:52", "--aspect 1")
    reads_as("data.npy", x, CODES, cells=50)


def test_label_beside_one_finely_printed_profile_of_any_length(x, reads_as):
    profile = x[:1] * np.pi
    reads_as(saved(np.append(profile, 2)), profile, [2])


def test_counts_that_begin_like_a_one_hot_label(x, reads_as):
    counts = np.r_[0, 1, 0, np.round(x[0] * 10) + 2][None]
    reads_as(saved(counts), counts)


def test_gain_that_changes_from_track_to_track_is_not_a_target(make_profiles, reads_as, refused):
    gains = np.repeat([1, 20, 2, 15, 1, 20, 3, 1], 8)[:, None]
    x = make_profiles(64, 200) * gains
    reads_as(saved(x), x)
    refused(saved(x.T), "in columns (likelier)")

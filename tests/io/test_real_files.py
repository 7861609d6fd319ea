"""Files as researchers published them, against independent readings."""

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.signal.windows import hamming

from rangeguard.io import read


@pytest.fixture
def files(shared):
    return shared / "files"


def test_native_benchmark(shared, reads_as):
    path = shared / "data/mstar/test.npz"
    with np.load(path) as stored:
        data = reads_as(path, stored["profiles"], stored["labels"])
        np.testing.assert_array_equal(data.aspect_deg, stored["aspect_deg"])
        assert len(set(data.tracks)) == len(set(stored["tracks"]))


def test_one_hot_columns(shared, reads_as):
    path = shared / "data/three-class/Train_hrrp.mat"
    matrix = loadmat(path)["aa"]
    data = reads_as(path, matrix[:, 3:], matrix[:, :3].argmax(axis=1))
    assert np.unique(data.labels, return_counts=True)[1].tolist() == [70, 66, 64]


def test_square_complex_matrix(files, reads_as, refused):
    path = files / "Yak42.mat"
    refused(path, "--orientation columns", "in columns (likelier)", cells=256)
    reads_as(path, np.abs(loadmat(path)["y"]).T, orientation="columns")


def test_profiles_among_look_alikes(files, reads_as):
    reads_as(files / "cglstm_data1.mat", loadmat(files / "cglstm_data1.mat")["hrrp"])


def test_phase_history(files):
    path = files / "gotcha_az001_HH.mat"
    sweeps = loadmat(path, simplify_cells=True)["data"]["fp"]
    steps = np.arange(424)
    transform = np.exp(2j * np.pi * np.outer(steps - 212, steps) / 424) * hamming(424)
    data = read(path)
    expected = np.abs(transform @ sweeps).T / hamming(424).sum()
    np.testing.assert_allclose(data.profiles, expected, rtol=1e-4)
    assert data.labels is None


def test_reversed_axes_of_version_7_3(files, reads_as):
    import h5py

    with h5py.File(files / "v73_test.mat") as file:
        reads_as(files / "v73_test.mat", file["test"][()].T, orientation="rows")


def test_raw_chip(files, reads_as):
    chip = np.fromfile(files / "HB14931.015", ">f4", 54 * 54, offset=1977).reshape(54, 54)
    expected = np.linalg.norm(chip, axis=1)[None, ::-1] / np.sqrt(54)
    assert reads_as(files / "HB14931.015", expected, ["slicey"]).aspect_deg == [162.952271]


def test_profiles_in_columns_in_a_folder(files, reads_as):
    counts = np.loadtxt(files / "tree/outtree_5.csv", delimiter=",", skiprows=1)
    reads_as(files / "tree", counts.T, ["tree"] * 9)


@pytest.mark.parametrize("name", ["db-profiles", "db-profiles/data.npy"])
def test_decibels_with_labels_beside(files, reads_as, name):
    decibels = np.load(files / "db-profiles/data.npy").reshape(300, 128)
    reads_as(files / name, 10 ** (decibels / 20), np.load(files / "db-profiles/label.npy"))


def test_amplitudes_then_phases(files, reads_as):
    table = np.loadtxt(files / "acconeer_test1.csv", delimiter=",", skiprows=1)
    reads_as(files / "acconeer_test1.csv", table[:, :291])
    workbook = read(files / "acconeer_train.xlsx")
    assert workbook.profiles.shape == (270, 291)
    assert workbook.profiles[0, :2] == pytest.approx([16.941006, 18.125100])


def test_text_label_last(files, reads_as):
    table = np.loadtxt(files / "sonar.csv", str, delimiter=",")
    reads_as(files / "sonar.csv", table[:, :60].astype(float), table[:, 60])

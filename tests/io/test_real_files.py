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


# Where the first reading must be a question, this is its answer.
MADE = dict.fromkeys(["descending.mat", "named-sweep.mat", "settings-beside.mat", "by-file-name"])
MADE |= dict.fromkeys(["octave-hdf5.mat", "packed.nc", "pairs.s1p", "decibels.s1p", "analyser.csv"])
MADE |= dict.fromkeys(["level-4.mat", "flags.h5", "dome.mat"]) | {
    "compressed-beside-freq.mat": {"units": "complex"},
    "wide-target.mat": {"units": "sweep", "orientation": "rows"},
    "named-db.mat": {"units": "amplitude"},
    "named-power.mat": {"units": "amplitude"},
    "narrow-db.npz": {"units": "db", "orientation": "rows"},
    "one-track-many-files": {"track_ids": "shared"},
}
MADE |= dict.fromkeys(["log-mag.csv", "unnamed-db.csv", "radians.csv"])


@pytest.mark.parametrize("name", MADE)
def test_files_made_from_the_formats_specifications(files, refused, name):
    path, answer = files / "made" / name, MADE[name] or {}
    if answer:
        refused(path, *(f"--{key.replace('_', '-')} {value}" for key, value in answer.items()))
    data = read(path, **answer)
    with np.load(path.with_suffix(".right.npz")) as right:
        assert path.is_dir() or (data.labels is None) == ("labels" not in right)
        for key, expected in right.items():
            if expected.dtype.kind == "U":
                np.testing.assert_array_equal(getattr(data, key), expected)
            else:
                np.testing.assert_allclose(getattr(data, key), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("ansys_mag.csv", "no phase"),
        ("feko_cells.mat", "--variable"),
        ("home_data.npz", "--units db"),
        ("mig25.mat", "--units sweep"),
        ("damaged.h5", "is damaged"),
        ("soli.csv", "--columns 0:64"),
        ("made/beat-samples", "--units fmcw"),
        ("made/rcs-cut.txt", "not range profiles"),
        ("made/magnitude-only.csv", "no phase"),
        ("made/one-label-missing.mat", "row 2 "),
        ("made/unread-names.mat", "'names'"),
    ],
)
def test_files_that_need_an_answer(files, refused, name, phrase):
    refused(files / name, phrase)


def transformed(sweeps):
    cells = np.shape(sweeps)[-1]
    steps, window = np.arange(cells), hamming(cells)
    transform = np.exp(2j * np.pi * np.outer(steps, steps - cells // 2) / cells)
    return np.abs((sweeps * window) @ transform) / window.sum()


def test_level_4_sweeps(files, reads_as):
    path = files / "mig25.mat"
    reads_as(path, transformed(loadmat(path)["X"].T), units="sweep", orientation="columns")


def test_touchstone(files, reads_as):
    plain = np.loadtxt(files / "ntwk1.s2p", comments=("!", "#")).T
    reads_as(files / "ntwk1.s2p", [transformed(plain[1::2] + 1j * plain[2::2])])
    polar = np.loadtxt(files / "tlinp.s2p", comments=("!", "#")).T
    sweeps = 10 ** (polar[1::2] / 20) * np.exp(1j * np.radians(polar[2::2]))
    reads_as(files / "tlinp.s2p", [transformed(sweeps)])


@pytest.mark.parametrize("name", ["mixed-pairs.csv", "one-path.s2p"])
def test_one_pair_of_ports(files, name):
    path = files / "made" / name
    with np.load(path.with_suffix(".right.npz")) as right:
        found = read(path, channels="S21").profiles
        np.testing.assert_allclose(found, right["profiles"], rtol=1e-3)


def test_solver_table_as_text(files):
    path = files / "made/long-table.csv"
    data = read(path)
    with np.load(path.with_suffix(".right.npz")) as right:
        np.testing.assert_allclose(data.profiles, right["profiles"], rtol=1e-3)
    phi = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    np.testing.assert_array_equal(data.aspect_deg, np.unique(phi))


def test_solver_table_in_pandas_format(files, reads_as):
    import h5py

    with h5py.File(files / "hfss_table.h5") as file:
        rows = np.sort(file["df/table"][()], order=["IWavePhi", "Freq"]).reshape(101, 101)
    data = reads_as(files / "hfss_table.h5", transformed(rows["values_block_0"][..., 0]))
    np.testing.assert_array_equal(data.aspect_deg, rows["IWavePhi"][:, 0])


def test_label_after_eight_receivers(files):
    labels = np.loadtxt(files / "soli.csv", str, delimiter=",", skiprows=1, usecols=512)
    data = read(files / "soli.csv", columns="0:64", units="fmcw")
    assert (data.shape, data.labels.tolist()) == ((32,), labels.tolist())


def test_far_field_equals_its_matlab_copy(files, reads_as):
    *_, phi, theta = loadmat(files / "feko_cells.mat")["data"].ravel()
    data = reads_as(files / "feko.ffe", transformed(np.stack([theta.T, phi.T], axis=1)))
    assert data.aspect_deg.tolist() == [0, 45, 90]


def test_complex_range_samples(files, reads_as):
    import h5py

    with h5py.File(files / "a111_iq.h5") as file:
        assert reads_as(files / "a111_iq.h5", abs(file["data"][:, 0])).cell_m == 0.000484


def test_narrow_decibels_with_labels(files, reads_as):
    with np.load(path := files / "home_data.npz") as stored:
        reads_as(path, 10 ** (stored["out_x"] / 20), stored["out_y"], units="db")


def test_two_polarisations(shared):
    data = read(shared / "data/sequences.npz")
    assert (data.shape, data.channels) == ((2, 401), ("HH", "VH"))


def test_measured_profiles_one_to_a_file(shared, reads_as):
    """The flattest of them look like decibels alone."""
    with np.load(shared / "data/mstar/test.npz") as stored:
        x = stored["profiles"]
    x = x[np.argsort(x.max(axis=1) / np.median(x, axis=1))[::20]]
    for row, profile in enumerate(x):
        np.save(f"{row:04}.npy", profile)
    np.testing.assert_array_equal(read(".", labels="none").profiles, x)

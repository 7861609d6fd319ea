"""Several files as one data set, and reading it in batches."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from rangeguard.core.profiles import Profiles
from rangeguard.io import read, read_batches, write_native


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)
    return path


@pytest.mark.parametrize(
    ("paths", "types"),
    [
        (["A10/part_2", "A10/part_10", "B2/x"], ["A10", "A10", "B2"]),
        (["test/B2/x", "train/A10/x", "train/B2/x"], ["B2", "A10", "B2"]),
        (["F_15", "F_16", "Su-27_hrrp"], ["F_15", "F_16", "Su-27"]),
        (["F15_1", "F15_2", "F16-001"], ["F15", "F15", "F16"]),
        (["class_1", "class_2", "class_3"], ["class_1", "class_2", "class_3"]),
        (["part1", "part2", "train"], None),
    ],
)
def test_types_from_paths(x, reads_as, paths, types):
    for index, path in enumerate(paths):
        save(f"data/{path}.npy", x[2 * index : 2 * index + 2])
    for clutter in ("README.txt", ".hidden.csv", "plot.png", "load.py"):
        Path("data", clutter).write_text("not data")
    data = reads_as("data", x[:6], types and np.repeat(types, 2))
    assert (data.tracks, data.source) == (None, "data")


def test_one_profile_per_file(x, reads_as):
    for row, (name, angle) in enumerate([("F15", 0.4), ("F15", 9.5), ("F15", 10.0), ("IDF", 0.4)]):
        save(f"d/{name}_hrrp_theta_75.0_phi_{angle}.npy", x[row])
    data = reads_as("d", x[:4], ["F15", "F15", "F15", "IDF"])
    assert data.aspect_deg.tolist() == [0.4, 9.5, 10.0, 0.4]


def test_a_lone_file_is_labelled_only_on_request(x, reads_as):
    path = save("ships/cargo.npy", x)
    reads_as(path, x)
    reads_as(path, x, ["ships"] * 40, labels="folder")
    assert set(reads_as(path, x, ["cargo"] * 40, labels="filename", tracks="filename").tracks) == {
        path
    }


def test_cell_count_shared_by_files_settles_orientation(make_profiles, reads_as):
    x = make_profiles(75)
    save("d/F15.npy", x[:35].T), save("d/F16.npy", x[35:].T)
    reads_as("d", x, ["F15"] * 35 + ["F16"] * 40)


@pytest.mark.parametrize(
    ("data", "labels", "header"),
    [("data", "Labels.csv", ""), ("X_train", "y_train.csv", "type\n"), ("f", "labels.txt", "")],
)
def test_labels_beside_the_data(x, names, reads_as, data, labels, header):
    path = save(f"d/{data}.npy", x.T)
    Path("d", labels).write_text(header + "\n".join(names))
    for paths in (path, "d", [path, f"d/{labels}"]):
        reads_as(paths, x, names)


def test_labels_listed_by_file_name(x, reads_as, refused):
    for row in range(3):
        save(f"d/p{row}.npy", x[row])
    Path("d/labels.csv").write_text("file,label\np2.npy,7\np0.npy,5\np1,5\n")
    reads_as("d", x[:3], [5, 5, 7])
    save("d/p3.npy", x[3])
    refused("d", "labels.csv: has no label for d/p3.npy")


def test_labels_of_other_data_are_left_alone(x, names, reads_as):
    save("X_train.npy", x), save("y_train.npy", names), save("labels.npy", names)
    reads_as(save("X_test.npy", x), x)
    reads_as("X_test.npy", x, names, labels=Path("y_train.npy"))


def test_tracks_of_two_types_stay_apart(x):
    for name in ("a.npz", "b.npz"):
        np.savez(name, profiles=x[:2], tracks=[1, 1], labels=[name] * 2)
    assert read(["a.npz", "b.npz"]).tracks.tolist() == ["a.npz:1"] * 2 + ["b.npz:1"] * 2


def test_files_must_agree(x, names, refused):
    np.savez("a.npz", profiles=x, labels=names)
    np.savez("b.npz", profiles=x[:, :45], labels=names)
    np.savez("c.npz", profiles=x)
    refused(["a.npz", "b.npz"], "b.npz: has 45 cells but a.npz has 50")
    refused(["c.npz", "a.npz"], "only one", "--labels none")


def test_nothing_to_read(refused):
    Path("d").mkdir()
    Path("d/loop").symlink_to(".")
    refused("d", "d: holds no data files")
    refused("gone.csv", "gone.csv: cannot be opened")
    refused("gone/a.csv", "gone/a.csv: cannot be opened")
    refused([], "no data")


@pytest.mark.parametrize("name", ["a.npy", "turned.npy", "a.npz", "a.h5", "a.csv"])
def test_batches_are_the_rows_in_order(make_profiles, monkeypatch, name):
    for module in ("variable", "dataset", "limits"):
        monkeypatch.setattr(f"rangeguard.io.{module}.BATCH_VALUES", 20_000)
    x, labels = make_profiles(1500), np.repeat([0, 1.0, 2], 500)
    matrix = np.column_stack([20 * np.log10(x) - 60, labels])
    np.save("a.npy", matrix), np.save("turned.npy", matrix.T.copy())
    np.savez_compressed("a.npz", np.asfortranarray(matrix))
    np.savetxt("a.csv", matrix, "%.7f")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("m", data=matrix, chunks=(1500, 1), compression="lzf")
    batches = list(read_batches(name))
    assert [batch.first_row for batch in batches] == [0, 392, 784, 1176]
    np.testing.assert_allclose(np.vstack([each.profiles for each in batches]), x / 1000, 1e-5)
    assert [label for each in batches for label in each.labels] == [str(int(n)) for n in labels]


def test_native_layout_survives_a_round_trip(x, names):
    x[:, 0], x[3] = np.arange(40) % 2, np.nan
    data = Profiles(x, names, np.arange(40) // 4, np.arange(40) / 3)
    write_native(data, "a.npz")
    again = read("a.npz")
    for field in ("profiles", "labels", "tracks", "aspect_deg"):
        np.testing.assert_array_equal(getattr(again, field), getattr(data, field))


def test_reading_numpy_files_imports_no_other_library(x):
    np.savez("a.npz", profiles=x)
    script = "import sys, rangeguard.io; rangeguard.io.read('a.npz'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"scipy", "h5py", "pyarrow", "PIL", "python_calamine", "rich", "typer"}

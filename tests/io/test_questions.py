"""A guess needs clear evidence, and is made once for a data set."""

from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from rangeguard.io import read


def save_each(paths, x):
    for index, path in enumerate(paths):
        Path("d", path).parent.mkdir(parents=True, exist_ok=True)
        np.save(f"d/{path}.npy", x[2 * index : 2 * index + 2])


@pytest.mark.parametrize(
    ("paths", "types"),
    [
        ("B-1 B-2 B-52 F-15", "B-1 B-2 B-52 F-15"),
        ("B-52_1 B-52_2 F-15_1", "B-52 B-52 F-15"),
        ("2S1 2S3 BRDM_2 ZSU_23_4", "2S1 2S3 BRDM_2 ZSU_23_4"),
        ("Type_052 Type_055", "Type_052 Type_055"),
        ("car_1 car_2 van_1", "car car van"),
        ("monday/F15 tuesday/F15 tuesday/F16", "F15 F15 F16"),
        ("monday/F15 tuesday/F15", "F15 F15"),
        ("F15/2024-05-01 F16/2024-05-01", "F15 F16"),
        ("train/0000 train/0001", "d d"),
    ],
)
def test_types_in_paths(x, paths, types):
    save_each(paths.split(), x)
    labels = read("d").labels
    assert ("" if labels is None else " ".join(labels[::2])) == types


@pytest.mark.parametrize(
    ("paths", "answers"),
    [
        ("B-1 B-2 F-1", {"filename": "B-1 B-2 F-1", "prefix": "B B F"}),
        ("cargo_7 cargo_8 tug_7", {"prefix": "cargo cargo tug"}),
        ("east/F15 west/F15 west/F16", {"filename": "F15 F15 F16", "folder": "east west west"}),
    ],
)
def test_doubtful_types_in_paths(x, refused, paths, answers):
    save_each(paths.split(), x)
    refused("d", "--labels", *answers)
    for answer, types in answers.items():
        assert " ".join(read("d", labels=answer).labels[::2]) == types


def test_listed_paths_with_backslashes(x, reads_as):
    save_each(["a/p", "b/p"], x)
    Path("d/labels.csv").write_text("file,label\na\\p.npy,F15\n.\\b\\p.npy,B2\n")
    reads_as("d", x[:4], ["F15", "F15", "B2", "B2"])


def test_track_id_in_several_files(x, refused):
    paths = ["a.npz", "b.npz"]
    for path in paths:
        np.savez(path, profiles=x[:2], tracks=[7, 8], labels=["F15", "F15"])
    refused(paths, "b.npz: has a track 7", "a.npz", "--track-ids shared", "--track-ids per-file")
    assert read(paths, track_ids="shared").tracks.tolist() == ["7", "8", "7", "8"]
    assert len(set(read(paths, track_ids="per-file").tracks)) == 4


def test_settings_beside_are_not_labels(x, reads_as, refused):
    values = np.tile([1000, 2000], 20)
    savemat("a.mat", {"hrrp": x, "prf": values, "ok": values > 1000})
    reads_as("a.mat", x)
    savemat("a.mat", {"hrrp": x, "rate": values})
    refused("a.mat", "rate", "--labels none")
    reads_as("a.mat", x, values, labels="rate")
    np.save("a.npy", np.c_[x, np.tile([15, 17], 20)])
    refused("a.npy", "column 50", "--labels")


@pytest.mark.parametrize("kind", ["leakage", "pitch", "steady pitch", "radians"])
def test_odd_edge_column(make_profiles, reads_as, refused, kind):
    x, random = make_profiles(100), np.random.default_rng(0)
    column = {
        "leakage": 30 * random.rayleigh(size=100),
        "pitch": random.uniform(2, 5, 100),
        "steady pitch": np.linspace(0.2, 0.3, 100) ** 2 + 0.2,
        "radians": random.uniform(0, 0.01, 100),
    }[kind]
    np.save("a.npy", matrix := np.c_[column, x])
    refused("a.npy", "column 0", "--columns 0:51", "--columns 1:51")
    reads_as("a.npy", matrix, columns="0:51")
    reads_as("a.npy", matrix, cells=51)
    reads_as("a.npy", x, columns="1:51")


def test_a_models_cell_count_does_not_turn_clear_profiles(x, refused):
    np.save("a.npy", x)
    refused("a.npy", "--orientation", cells=40)


def test_open_questions_come_together(refused):
    np.save("a.npy", np.random.default_rng(0).normal(size=(64, 64)))
    refused("a.npy", "--orientation rows", "--units db")


@pytest.mark.parametrize("name", ["trainDB", "hrrp_low_power"])
def test_doubtful_name_converts_nothing(x, refused, name):
    savemat("a.mat", {name: x})
    refused("a.mat", name, "--units amplitude")


@pytest.mark.parametrize("floor", ["lowest", "clipped", "narrow"])
def test_positive_decibels(x, refused, floor):
    decibels = 20 * np.log10(x)
    values = {
        "lowest": decibels - decibels.min(axis=1, keepdims=True),
        "clipped": np.maximum(0, decibels + 10),
        "narrow": 70 + x / 3,
    }[floor]
    np.save("a.npy", values)
    refused("a.npy", "--units db", orientation="rows")
    np.savez("a.npz", profiles=values)
    with pytest.warns(UserWarning, match="looks like decibels"):
        read("a.npz")


def test_units_are_decided_for_the_whole_data_set(x, reads_as, refused):
    x[0] = 50 + x[0]
    Path("d").mkdir()
    for row, profile in enumerate(x):
        np.save(f"d/{row:03}.npy", profile)
    refused("d/000.npy", "--units db")
    reads_as("d", x, labels="none")


def test_amplitudes_among_files_of_decibels(x, reads_as):
    save_each(["part_1", "part_2", "part_3", "part_4"], 20 * np.log10(x) - 80)
    np.save("d/part_5.npy", x[8:10] / 1e4)
    reads_as("d", x[:10] / 1e4, labels="none")


def test_complex_profiles_beside_frequencies(x, refused):
    phases = np.random.default_rng(0).uniform(0, 7, x.shape)
    savemat("a.mat", {"echo": x * np.exp(1j * phases), "freq": np.linspace(9e9, 1e10, 50)})
    refused("a.mat", "--units sweep", "--units complex")


def test_track_with_a_thousands_mark(x):
    header = ";".join(["track", *(f"c{cell}" for cell in range(50))])
    for tracks, names in (("3 3,000", "3 3,000"), ("3.000 4.000", "3 4"), ("3 3.000", "3 3.000")):
        np.savetxt("a.csv", np.c_[tracks.split(), x[:2]], "%s", ";", header=header)
        assert read("a.csv").tracks.tolist() == names.split()

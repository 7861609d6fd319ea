"""MATLAB, HDF5 and SAR chips."""

import warnings
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from rangeguard.io.formats import open_variables


def cell_array(items):
    cells = np.empty(len(items), object)
    cells[:] = list(items)
    return cells


@pytest.mark.parametrize("is_compressed", [False, True])
def test_matlab_structs_cells_and_text(x, names, reads_as, is_compressed):
    records = np.array(list(zip(x, names, strict=True)), [("echo", object), ("type", object)])
    for contents in (
        {"run": {"inner": {"echo": x.T * (0.6 + 0.8j)}, "label": cell_array(names)}},
        {"echo": cell_array(x), "who": np.array(names)},
        {"records": records},
    ):
        scipy.io.savemat("a.mat", contents, do_compression=is_compressed)
        reads_as("a.mat", x, names)


def test_matlab_cell_per_type(x, reads_as, refused):
    scipy.io.savemat("a.mat", {"c": cell_array([x[:15], x[15:]])})
    refused("a.mat", "c{1} (15 x 50), c{2} (25 x 50)")
    reads_as("a.mat", x, ["c{1}"] * 15 + ["c{2}"] * 25, variable="c*")


def test_files_written_by_matlab_read_as_scipy_reads_them():
    """SciPy ships files from several MATLAB versions, of both byte orders."""
    compared = 0
    for path in (Path(scipy.io.matlab.__file__).parent / "tests/data").glob("test*_[567]*.mat"):
        if "hdf5" in path.name:
            continue
        with warnings.catch_warnings(action="ignore"):
            expected = scipy.io.loadmat(path, simplify_cells=True)
        with ExitStack() as stack:
            for variable in open_variables(path, stack):
                value = expected
                for key in variable.name.split("."):
                    value = value.get(key) if isinstance(value, dict) else None
                if isinstance(value, np.ndarray | float | str) and not variable.fault:
                    value = np.asarray(value)
                    value = np.strings.strip(value) if value.dtype.kind == "U" else value
                    # SciPy leaves cells as objects, and MATLAB's strings as undecoded records.
                    if value.dtype.kind not in "OV" and len(variable.shape) == 2:
                        np.testing.assert_array_equal(variable.load().squeeze(), value)
                        compared += 1
    if not compared:
        pytest.skip("this SciPy has no test data")
    assert compared > 40


def test_matlab_7_3(x, names, reads_as):
    def add(group, name, values, kind):
        dataset = group.create_dataset(name, data=values.T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset.ref

    with h5py.File("a.mat", "w", userblock_size=512) as file:
        samples = np.rec.fromarrays([0.6 * x, 0.8 * x], names="real,imag")
        add(file.create_group("s"), "echo", samples, "double")
        store = file.create_group("#refs#")
        texts = [np.uint16([list(map(ord, name))]) for name in names]
        cells = [add(store, str(row), text, "char") for row, text in enumerate(texts)]
        add(file, "label", np.array([cells], h5py.ref_dtype), "cell")
    reads_as("a.mat", x, names, orientation="rows")


def test_hdf5(x, names, reads_as):
    with h5py.File("a.h5", "w") as file:
        file["train/x"], file["train/y"] = x[:, None, :], names
        file["test/x"], file["test/y"] = 2 * x, names[::-1]
        file["alias"] = h5py.SoftLink("/train")
    reads_as("a.h5", x, names, variable="/train/x")
    reads_as("a.h5", 2 * x, names[::-1], variable="test.x")


def chip():
    """A bright border, and a centre whose row r holds r in every fourth pixel: an RMS of r / 2."""
    pixels = np.full((158, 158), 255.0)
    pixels[15:143, 47:111] = 0
    pixels[15:143, 47:111:4] = np.arange(1, 129)[:, None]
    return pixels


@pytest.mark.parametrize(("position", "turns"), [("bottom", 0), ("top", 2), ("right", 1)])
def test_raw_chip(reads_as, position, turns):
    header = (
        "\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 00256\nNumberOfColumns= 158\n"
        f"NumberOfRows= 158\nTargetType= t72_tank\nTargetAz= 12.5\nRadarPosition= {position}\n"
    )
    samples = np.array([np.rot90(chip(), turns), -chip()], ">f4")
    Path("HB03.015").write_bytes(header.ljust(256).encode() + samples.tobytes())
    data = reads_as("HB03.015", [np.arange(128, 0, -1) / 2], ["t72_tank"])
    assert data.aspect_deg == [12.5]


def test_folders_of_chip_images(reads_as):
    for path in map(Path, ("chips/BMP2/SN_9563/a.png", "chips/T72/b.PNG")):
        path.parent.mkdir(parents=True)
        Image.fromarray(chip().astype(np.uint8)).save(path)
    reads_as("chips", [np.arange(128, 0, -1) / 2] * 2, ["BMP2", "T72"])

"""Limits, damage, and files that try to run code or to reach other files."""

import io
import os
import pickle
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from PIL import Image
from scipy.io import savemat

from rangeguard.core.errors import RangeguardError
from rangeguard.io import read
from rangeguard.io.dataset import DataSet

# Prints the outcome for each file, with 300 MB more address space than the libraries take.
CAPPED = """
import resource, sys
import h5py, python_calamine, PIL.Image
from rangeguard.io import read_batches
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 300 * 10**6,) * 2)
for path in sys.argv[1:]:
    try:
        print(sum(map(len, read_batches(path))))
    except ValueError as error:
        print(error)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")


def under_memory_cap(*paths):
    return subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True).splitlines()


def npy_header(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def sparse_npy(name, shape):
    Path(name).write_bytes(npy_header(shape))
    os.truncate(name, len(npy_header(shape)) + 4 * shape[0] * shape[1])


@linux_only
def test_data_larger_than_memory_is_streamed():
    sparse_npy("columns.npy", (256, 400_000))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (400_000, 256), "f4", fillvalue=0.5)
    assert under_memory_cap("columns.npy", "a.h5") == ["400000"] * 2


@linux_only
@pytest.mark.parametrize("is_compressed", [False, True])
def test_matlab_matrix_stays_on_disk(is_compressed):
    savemat("a.mat", {"x": np.ones((256, 200_000), "f4").T}, do_compression=is_compressed)
    # A memory cap would also count the file's untouched map, so the peak is measured instead.
    script = "from rangeguard.io import read_batches as r; print(sum(map(len, r('a.mat'))));"
    script += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    rows, peak_kb = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert rows == 200_000
    assert peak_kb < 180_000  # The matrix alone has 205 MB.


@linux_only
def test_folder_of_matlab_files_keeps_none_open(x):
    for row, profile in enumerate(x):
        savemat(f"{row}.mat", {"x": profile})
    before = len(list(Path("/proc/self/fd").iterdir()))
    kept = list(DataSet(".", {}).layouts())
    assert len(kept) == 40
    assert len(list(Path("/proc/self/fd").iterdir())) <= before


@linux_only
def test_oversized_data_is_refused_before_allocating():
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("profiles.npy", npy_header((10**9, 256)))
    for name, shape in {"rows.h5": (21_000_000, 32), "cells.h5": (50_000, 50_000)}.items():
        with h5py.File(name, "w") as file:
            file.create_dataset("x", shape, "f4")
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    start = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    Path("huge.mat").write_bytes(start + struct.pack("<II", 15, len(packed)) + packed)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save("corners.xlsx")
    Path("line.csv").write_text("1," * 8_100_000)
    Image.new("1", (9000, 9000)).save("scene.png")
    expected = {
        "huge.npz": "limit of 32,000,000,000",
        "rows.h5": "limit of 20,000,000",
        "cells.h5": "32 to 4096 cells",
        "huge.mat": "limit of 4,000,000,000",
        "corners.xlsx": "limit of 30,000,000",
        "line.csv": "limit of 16,000,000",
        "scene.png": "limit of 16,777,216",
    }
    for (name, phrase), line in zip(expected.items(), under_memory_cap(*expected), strict=True):
        assert line.startswith(name)
        assert phrase in line


def test_whole_data_set_past_the_limit_is_refused(refused):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (19_000_000, 256), "f4")
    refused("a.h5", "limit of 16,000,000,000")


class Marker:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_pickles_are_never_loaded(x, refused, reads_as):
    objects = np.array([Marker()] * 40)
    np.save("a.npy", objects)
    np.savez("b.npz", profiles=x, labels=objects)
    Path("c.npy").write_bytes(pickle.dumps(objects))
    for name in ("a.npy", "b.npz", "c.npy"):
        refused(name, name, "pickle")
    reads_as("b.npz", x, labels="none")
    assert not Path("ran").exists()


@pytest.mark.parametrize("way", ["link", "virtual", "storage"])
def test_hdf5_never_reads_another_file(x, refused, way):
    x.tofile("other.raw")
    with h5py.File("other.h5", "w") as file:
        file["x"] = x
    with h5py.File("a.h5", "w") as file:
        if way == "link":
            file["x"] = h5py.ExternalLink("other.h5", "x")
            file["y"] = h5py.SoftLink("/x")
        elif way == "virtual":
            layout = h5py.VirtualLayout(x.shape, x.dtype)
            layout[:] = h5py.VirtualSource("other.h5", "x", x.shape)
            file.create_virtual_dataset("x", layout)
        else:
            file.create_dataset("x", x.shape, x.dtype, external=[("other.raw", 0, x.nbytes)])
    refused("a.h5", "another file")


def test_hdf5_group_that_holds_itself(x, reads_as, refused):
    with h5py.File("a.h5", "w") as file:
        file["left"] = file["right"] = file
        file["x"] = x
    reads_as("a.h5", x)
    with h5py.File("a.h5", "w") as file:
        file["deep/" * 30 + "x"] = x
    refused("a.h5", "nesting")


def test_flipped_bit_in_an_archive_is_noticed(make_profiles, refused):
    np.savez("a.npz", profiles=make_profiles(400))
    data = bytearray(Path("a.npz").read_bytes())
    data[100_000] ^= 1
    Path("a.npz").write_bytes(data)
    refused("a.npz", "damaged")


def write_seed(name, x, names):
    if name == "a.mat":
        contents = {"s": {"hrrp": x * 1j, "label": np.array(names, object)}, "note": "text"}
        savemat(name, contents)
    elif name == "a.npy":
        np.save(name, x)
    elif name == "a.npz":
        np.savez_compressed(name, profiles=x, labels=names)
    elif name == "a.015":
        header = "[PhoenixHeader]\nPhoenixHeaderLength= 96\nNumberOfRows= 32\nNumberOfColumns= 2\n"
        Path(name).write_bytes((header + "TargetAz= 1\n").ljust(96).encode() + bytes(range(256)))
    else:
        rows = [["label", *range(33)], *([name, *row] for name, row in zip(names, x, strict=True))]
        Path(name).write_text("\n".join(";".join(map(str, row)) for row in rows))


@pytest.mark.parametrize("name", ["a.mat", "a.npy", "a.npz", "a.015", "a.csv"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_bytes_give_profiles_or_one_clear_line(make_profiles, name):
    write_seed(name, make_profiles(3, 33), ["a", "b", "a"])
    original = Path(name).read_bytes()
    random = np.random.default_rng(0)
    messages = []
    for _ in range(int(os.environ.get("RANGEGUARD_FUZZ_CASES", "120"))):
        data = bytearray(original)
        for at in (len(data) * random.random(random.integers(1, 4)) ** 2).astype(int):
            byte = random.choice([random.integers(256), *b'\0\1\xff\n";, -#'])
            data[at : at + random.choice([1, 1, 1, 0, 9])] = [byte]
        Path(name).write_bytes(data[: random.integers(8 * len(data))])
        try:
            assert read(name).cells >= 32
        except RangeguardError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert all(message.startswith(name) and message.isprintable() for message in messages)

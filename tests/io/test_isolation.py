"""Damaged HDF5 ends in an error, and never takes the program with it."""

import os
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from rangeguard.io import read, read_batches
from rangeguard.io.limits import STALL_SECONDS


@pytest.fixture
def hanging(x, names):
    """An entry of no size in the heap of strings, over which the library loops for ever."""
    for name in ("good.h5", "hanging.h5"):
        with h5py.File(name, "w") as file:
            file["hrrp"], file["label"] = x, names
    data = bytearray(Path(name).read_bytes())
    struct.pack_into("<16x", data, data.index(b"GCOL") + 16)
    Path(name).write_bytes(data)
    return name


def helpers(process_id):
    return [
        each for each in psutil.Process(process_id).children() if "serve()" in each.cmdline()[-1]
    ]


def test_a_hang_ends_in_an_error_and_spares_open_files(
    x, names, hanging, refused, reads_as, monkeypatch
):
    for module in ("variable", "dataset"):
        monkeypatch.setattr(f"rangeguard.io.{module}.BATCH_VALUES", 500)
    batches = read_batches("good.h5")
    first, start = next(batches), time.monotonic()
    refused(hanging, "hanging.h5: is damaged")
    assert time.monotonic() - start < 20
    found = np.vstack([each.profiles for each in (first, *batches)])
    np.testing.assert_allclose(found, x, rtol=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_hang_at_once(hanging):
    script = """if True:
        import signal, sys, rangeguard
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(len(rangeguard.read("good.h5")), flush=True)
        try:
            rangeguard.read("hanging.h5")
        except KeyboardInterrupt:
            sys.exit(130)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"40\n"
        time.sleep(0.5)
        (helper,) = helpers(run.pid)
        run.send_signal(signal.SIGINT)
        assert run.wait(STALL_SECONDS / 2) == 130
    assert not helper.is_running()


def test_a_helper_that_died_is_replaced(x, names, hanging, reads_as):
    read("good.h5")
    (helper,) = helpers(os.getpid())
    helper.kill()
    helper.wait()
    reads_as("good.h5", x, names)


def test_threads_share_the_helper_and_leave_no_file_open(x):
    for gain in range(1, 5):
        with h5py.File(f"{gain}.h5", "w") as file:
            file["hrrp"] = gain * x
    with ThreadPoolExecutor(4) as pool:
        found = [data.profiles for data in pool.map(read, [f"{n}.h5" for n in range(1, 5)])]
    np.testing.assert_allclose(found, [gain * x for gain in range(1, 5)], rtol=1e-6)
    read("1.h5")
    (helper,) = helpers(os.getpid())
    assert not [each for each in helper.open_files() if each.path.endswith(".h5")]


def test_the_helper_imports_nothing_from_the_datas_folder(hanging):
    Path("h5py.py").write_text("open('ran', 'w')")
    subprocess.run(
        [sys.executable, "-c", "import rangeguard; rangeguard.read('good.h5')"], check=True
    )
    assert not Path("ran").exists()

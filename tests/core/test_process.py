"""The command as a process: its arguments, its streams and its interruption."""

import os
import subprocess
import sys

import numpy as np
import pytest

from rangeguard import read

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
SIMULATE = ["simulate", "aircraft", "--per-type", "10", "-o"]

INTERRUPTED_IMPORT = """
import signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from rangeguard.__main__ import main
main()
"""


@pytest.fixture
def files(tmp_path):
    for name in ("b", "a", "[a]"):
        np.savez(tmp_path / f"{name}.npz", profiles=np.ones((2, 64)), labels=[f"歼{name}"] * 2)
    return tmp_path


@pytest.mark.parametrize(
    ("module", "error"), [("typer", "KeyboardInterrupt"), ("numpy", "ImportError")]
)
def test_an_early_interrupt_is_quiet(tmp_path, module, error):
    script = INTERRUPTED_IMPORT.format(module=module, error=error)
    done = subprocess.run([sys.executable, "-c", script, *SIMULATE, tmp_path], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


@posix
@pytest.mark.parametrize(
    ("redirection", "status", "lines"), [(">&-", 0, 0), ("2>&-", 0, 0), (">/dev/full", 2, 1)]
)
def test_closed_and_full_streams_give_no_traceback(tmp_path, redirection, status, lines):
    if "full" in redirection and sys.platform != "linux":
        pytest.skip("needs /dev/full")
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "rangeguard"]
    done = subprocess.run([*command, *SIMULATE, tmp_path], capture_output=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, lines)


def test_names_outside_the_code_page_are_spelt_out(files):
    done = subprocess.run(
        [sys.executable, "-m", "rangeguard", "inspect", files / "a.npz"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert rb"\u6b7ca" in done.stdout


def test_wildcards_expand_in_data_only(run, files):
    assert run("convert", "?.npz", "-o", "all.npz").returncode == 0
    assert read("all.npz").labels.tolist() == ["歼a", "歼a", "歼b", "歼b"]
    assert run("convert", "[a].npz", "-o", "one.npz").returncode == 0
    assert set(read("one.npz").labels) == {"歼[a]"}
    assert "*.mat" in run("inspect", "*.mat").stderr
    assert "?.npz" in run("inspect", "a.npz", "--variable", "?.npz").stderr


@pytest.mark.parametrize(
    ("command", "name"), [(SIMULATE, "test.npz"), (["demo", "-o"], "model.rg")]
)
def test_the_users_own_files_are_kept(run, tmp_path, command, name):
    (tmp_path / name).write_text("a year of trials")
    result = run(*command, ".")
    assert (result.returncode, name in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a year of trials"]


def test_simulate_replaces_its_files_until_they_are_changed(run, tmp_path):
    assert run(*SIMULATE, ".").returncode == 0
    first = read("train.npz").digest()
    assert run(*SIMULATE, ".", "--seed", 1).returncode == 0
    assert read("train.npz").digest() != first
    np.savez("train.npz", profiles=np.ones((2, 64)))
    assert run(*SIMULATE, ".").returncode == 2
    assert len(read("train.npz")) == 2


@posix
@pytest.mark.parametrize("output", ["loop.npz", "loop.npz/inside.npz"])
def test_a_loop_of_links_is_named(run, files, output):
    (files / "loop.npz").symlink_to("loop.npz")
    result = run("convert", "a.npz", "-o", output)
    assert (result.returncode, "form a loop" in result.stderr) == (2, True)

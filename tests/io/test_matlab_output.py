"""Scores written as .mat load whole in SciPy and in Octave."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

from rangeguard.core.errors import RangeguardError
from rangeguard.io.matlab_output import write_matlab

NAMES = ["货船", "Öltanker", "", "F15", "Ил-76", "𠮷野"]


def write():
    parts = [{"row": np.arange(6)[at], "label": np.array(NAMES)[at]} for at in np.s_[:4, 4:]]
    with Path("a.mat").open("wb") as file:
        write_matlab(parts, file)


def test_scipy_reads_columns():
    write()
    stored = loadmat("a.mat")
    assert (stored["row"].tolist(), stored["row"].dtype) == ([[n] for n in range(6)], float)
    assert ["".join(cell) for (cell,) in stored["label"]] == NAMES


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
def test_octave_reads_names_outside_ascii():
    write()
    script = r"load a.mat; for n = 1:numel(label) printf('%d:%s\n', row(n), label{n}); end"
    printed = subprocess.check_output(["octave-cli", "--norc", "--eval", script], encoding="utf-8")
    assert printed.splitlines() == [f"{row}:{name}" for row, name in enumerate(NAMES)]


def test_a_column_too_long_for_the_format_is_refused(monkeypatch):
    monkeypatch.setattr("rangeguard.io.matlab_output._MAX_VARIABLE_BYTES", 300)
    with pytest.raises(RangeguardError, match="too many rows"):
        write()

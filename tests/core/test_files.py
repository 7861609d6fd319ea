import subprocess
import sys

import pytest

from rangeguard import RangeguardError
from rangeguard.core.files import atomic_write, spreadsheet_text

WRITER = """
import os, resource, sys
from rangeguard.core.files import atomic_write
with atomic_write(sys.argv[1]) as file:
    {fault}
    file.write(bytes(100_000))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    "fault",
    [
        "file.write(b'new'); file.flush(); os.kill(os.getpid(), 9)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
    ],
)
def test_a_kill_or_a_full_disk_leaves_the_earlier_file_whole(tmp_path, fault):
    path = tmp_path / "out"
    path.write_text("earlier")
    command = [sys.executable, "-c", WRITER.format(fault=fault), path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == -9 or "earlier file is unchanged" in result.stderr
    assert path.read_text() == "earlier"


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(RangeguardError, match="not a regular file"), atomic_write(tmp_path):
        pass


@pytest.mark.parametrize("text", ["=1+1", " =A1", "+cmd", "-2+3", "@SUM(A1)", "\tx"])
def test_formulas_become_text(text):
    assert spreadsheet_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["T-72", "-1", "-2.5", "", "a=b"])
def test_ordinary_labels_stay_as_they_are(text):
    assert spreadsheet_text(text) == text

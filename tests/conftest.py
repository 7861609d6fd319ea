import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from rangeguard.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = os.environ.get("RANGEGUARD_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RANGEGUARD_SHARED does not name the folder of real data")
    return Path(folder)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command in this process, in an empty folder, and give its status and output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rangeguard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run

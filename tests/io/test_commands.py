from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from rangeguard.cli.data import convert, inspect


@pytest.fixture(scope="module")
def run():
    app = typer.Typer()
    app.command()(inspect)
    app.command()(convert)
    return lambda line: CliRunner().invoke(app, line)


def test_inspect_reports_reading_counts_and_faults(x, run):
    x[0] = np.arange(50) == 25
    x[[4, 5, 9]], x[20], x[30] = 0, np.nan, x[2]
    np.savez("a.npz", hrrp=x.T, label=["[red]\x1b[2J"] * 15 + ["B2"] * 25)
    lines = run("inspect a.npz").stdout.splitlines()
    assert lines[0] == "a.npz: 40 profiles of 50 cells"
    assert {
        "  profiles: 'hrrp', one per column",
        "  units: amplitude",
        "Duplicates: 1 (row 30 repeats row 2)",
        "Bad rows: 4",
        "  a.npz: row 4-5, 9 (from 0) is all zero",
    } <= set(lines)
    assert [line.split() for line in lines[6:8]] == [["B2", "25"], ["[red]\\x1b[2J", "15"]]
    assert lines.count("  |" + " " * 25 + "#") == 6


def test_convert_applies_the_options(x, run):
    np.save("a.npy", np.column_stack([x**2, np.arange(40) % 2]))
    assert run("convert a.npy -o out.npz --units power --columns 2:42").exit_code == 0
    with np.load("out.npz") as stored:
        assert stored.files == ["profiles", "labels"]
        np.testing.assert_allclose(stored["profiles"], x[:, 2:42], rtol=1e-6)
        assert stored["labels"].tolist() == ["0", "1"] * 20


@pytest.mark.parametrize("output", ["data.npz", "labels.npz"])
def test_convert_never_replaces_an_input(x, names, run, output):
    np.savez("data.npz", x)
    np.savez("labels.npz", names)
    before = Path(output).read_bytes()
    assert "is an input" in str(run(f"convert data.npz -o {output}").exception)
    assert Path(output).read_bytes() == before


def test_inspect_speaks_metres(x, run):
    x[0] = np.arange(50) == 20
    np.savez("a.npz", hh=x, vv=x / 2, hull=np.arange(40) // 20, elev=np.linspace(2, 5, 40))
    lines = run("inspect a.npz --cell-size 0.5").stdout.splitlines()
    assert {
        "Individuals: 2",
        "Elevation: 2 to 5 degrees",
        "Cell size: 0.5 m, a window of 25 m",
        "Channels: HH, VV",
        "Row 0, peak 1 at cell 20 (10 m):",
    } <= set(lines)
    assert lines[-1].endswith("24.5 m")

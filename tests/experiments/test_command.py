"""The command, and the files and figures that it writes."""

import csv
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from matplotlib.figure import Figure
from typer.testing import CliRunner

from rangeguard import RangeguardError
from rangeguard.cli.benchmark import benchmark
from rangeguard.experiments.measures import Run
from rangeguard.experiments.protocols import PROTOCOLS
from rangeguard.io import write_native
from rangeguard.report.benchmark_figures import plot_roc_curves, plot_sizes, plot_spreads

HOSTILE = "=1+1|<b>$x^$"


@pytest.fixture
def run(tmp_path, monkeypatch, recording):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    write_native(recording(0, (HOSTILE, "b", "c"), 300), "data.npz")
    Path("known.json").write_text(json.dumps({HOSTILE: [HOSTILE]}))
    app = typer.Typer()
    app.command()(benchmark)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_protocol_from_one_file(run):
    result = run(
        "all data.npz --settings known.json --repeats 1 --shares 0,0.1 --fractions 0.5,1 "
        "--anomaly-types 1 --jobs 1 --method 'KNN=pyod.models.knn.KNN()' --against KNN -o out"
    )
    assert result.exit_code == 0
    # Each method: clean, half the library, cropped, polluted. match also takes examples.
    assert "Cells: 9 fitted, 0 reused, 0 failed" in result.stdout
    page, markdown = (Path(f"out/all.{end}").read_text("utf-8") for end in ("html", "md"))
    for text in (result.stdout, page, markdown):
        assert all(protocol.title in text for protocol in PROTOCOLS.values())
        assert "F1 (oracle threshold)" in text
        assert "in pairs: condition cropped" in text
    assert "| KNN | whole | it takes none | none | front end, paper-a,compress:0.3 |" in markdown
    assert "| match | whole | used | given | front end | cross-validation |" in markdown
    assert page.count("<svg") == len(list(Path("out").glob("*.png"))) == len(PROTOCOLS)

    runs, entries = read_csv("out/all-runs.csv"), read_csv("out/all-tables.csv")
    tables = {(entry["protocol"], entry["table"]) for entry in entries}
    assert tables == {(e["protocol"], e["table"]) for e in entries if e["method"] == "match"}
    assert (runs[0]["method"], entries[0]["mean"]) == ("KNN", runs[0]["auc"])
    assert f"| KNN | {float(runs[0]['auc']):.1f} |" in markdown
    pair = read_csv("out/all-pairs.csv")[0]
    assert (pair["method"], pair["against"]) == ("match", "KNN")
    lead = float(runs[1]["auc"]) - float(runs[0]["auc"])
    assert float(pair["mean"]) == pytest.approx(lead, abs=1e-3)

    assert runs[0]["setting"] == entries[0]["column"] == f"'{HOSTILE}"
    assert "<b>" not in page
    assert r"=1+1\|\<b\>\$x^\$" in markdown


def test_the_simulator_is_the_default_and_a_failure_sets_the_status(run, toys):
    Path("known.json").write_text('{"cargo": ["cargo"]}')
    result = run(
        "pollution --per-type 200 --repeats 1 --shares 0 --settings known.json --jobs 1 "
        "--method \"bad=toy_detectors.Centroid(fault='raise')\""
    )
    assert result.exit_code == 1
    assert "720 training profiles from simulated ships" in result.stdout
    assert "failed: bad (knowing cargo; seed 0)" in result.stderr
    assert "ZeroDivisionError" in Path("benchmark/pollution.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("table-9", "is not a protocol"),
        ("timing data.npz --fleet ships", "either DATA"),
        ("timing data.npz --test data.npz", "share a file"),
        ("pollution --shares 1%", "takes numbers"),
        ("timing data.npz --redo knn", "cannot redo 'knn'"),
        ("timing data.npz --against knn", "cannot test against 'knn'"),
        ("timing data.npz -o data.npz", "cannot be written"),
        ("timing timing-runs.csv -o .", "is an input"),
    ],
)
def test_mistakes_are_named(run, line, message):
    np.savetxt("timing-runs.csv", np.ones((3, 40)), delimiter=",")
    with pytest.raises(RangeguardError, match=message):
        run(line)


def test_figures_draw_the_means_of_their_runs():
    runs = [
        Run("m", "I", seed, "plain", part, part / 10, "b", 200 * part, auc, roc=(auc,) * 101)
        for part in (0.5, 1.0)
        for seed, auc in enumerate([100 * part - 10, 100 * part - 20])
    ]
    roc, sizes, spreads = Figure().subplots(3)
    plot_roc_curves(roc, runs)
    plot_sizes(sizes, runs)
    plot_spreads(spreads, runs, by="share")
    assert roc.lines[0].get_ydata()[50] == 60
    assert sizes.lines[0].get_xydata().tolist() == [[100, 35], [200, 85]]
    points = {bars.get_label(): bars.lines[0].get_xdata()[0] for bars in spreads.containers}
    assert points == {"5%": 35, "10%": 85}

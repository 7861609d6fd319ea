import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

from rangeguard import Profiles, Rejector
from rangeguard.core.wording import percent
from rangeguard.io import write_native
from rangeguard.metrics import evaluate


@pytest.fixture
def files(run, library, field, model_path):
    write_native(library, "library.npz")
    write_native(field, "field.npz")
    Path("model.rg").write_bytes(model_path.read_bytes())


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_fit_score_and_evaluate_agree_with_python(run, files, fitted, field):
    assert "95% interval" in run("fit", "library.npz", "-o", "new.rg").stdout
    run("score", "new.rg", "field.npz", "-o", "scores.csv")
    rows, decisions = table("scores.csv"), fitted.decide(field)
    assert list(rows[0]) == [
        *("row", "novelty", "p_value", "decision", "label", "reason"),
        *("confidence", "candidates", "category"),
    ]
    assert [int(row["row"]) for row in rows] == list(range(len(field)))
    assert [np.float32(row["novelty"]) for row in rows] == decisions.novelty.tolist()
    assert [row["decision"] for row in rows] == decisions.decision.tolist()
    result = json.loads(run("evaluate", "new.rg", "field.npz", "--json").stdout)
    assert result["auc"] == evaluate(fitted, field).auc
    assert percent(result["false_alarms"]) in run("evaluate", "new.rg", "field.npz").stdout


def test_tracks_that_span_batches_are_decided_whole(run, files, fitted, field, monkeypatch):
    for module in ("dataset", "layout"):
        monkeypatch.setattr(f"rangeguard.io.{module}.BATCH_VALUES", 256 * 7, raising=False)
    rows = list(csv.DictReader(run("score", "model.rg", "field.npz", "--by-track").stdout.split()))
    expected = fitted.decide(field, by_track=True)
    assert [row["track"] for row in rows] == expected.tracks.tolist()
    assert [float(row["p_value"]) for row in rows] == pytest.approx(expected.p_value)


def test_fit_takes_a_method_its_options_and_a_rate(run, files):
    options = ["--method", "IForest", "--option", "trees=7", "--false-alarm", "0.1"]
    run("fit", "library.npz", "-o", "m.rg", *options)
    loaded = Rejector.load("m.rg")
    assert (loaded.method, loaded.options, loaded.false_alarm) == ("iforest", {"trees": 7}, 0.1)


def test_enroll_names_a_bare_matrix_and_calibrate_changes_the_rate(run, files, fleet, fitted):
    earlier = Path("model.rg").read_bytes()
    write_native(fleet[1][np.isin(fleet[1].labels, fitted.types)], "friends.npz")
    np.save("new.npy", fleet[0].profiles[fleet[0].labels == "short-airliner"])
    run("enroll", "model.rg", "new.npy", "--label", "newcomer", "-o", "more.rg")
    run("calibrate", "more.rg", "friends.npz", "--false-alarm", "0.01", "-o", "strict.rg")
    final = Rejector.load("strict.rg")
    assert ("newcomer" in final.types, final.false_alarm) == (True, 0.01)
    assert [each["action"] for each in final.model_.provenance] == ["fit", "enroll", "calibrate"]
    assert Path("model.rg").read_bytes() == earlier


def test_names_cannot_become_formulas(run, library):
    labels, tracks = (np.char.add("=", names) for names in (library.labels, library.tracks))
    write_native(Profiles(library.profiles, labels, tracks), "a.npz")
    run("fit", "a.npz", "-o", "m.rg")
    run("score", "m.rg", "a.npz", "--by-track", "-o", "s.csv")
    assert {row[key][:2] for row in table("s.csv") for key in ("track", "label")} == {"'="}


def test_names_cannot_send_terminal_escapes(run, library, field):
    write_native(library.replace(labels=np.char.add(library.labels, "\x1b]0;é\x07")), "a.npz")
    run("fit", "a.npz", "-o", "m.rg", "--method", "lof")
    write_native(Profiles(field.profiles[:2], tracks=["\x9b2J", "a\rb"]), "a.npz")
    text = run("score", "m.rg", "a.npz", "--by-track").stdout
    assert all(line.isprintable() for line in text.split("\n"))
    assert [r"\x1b]0;é\x07" in row["label"] for row in csv.DictReader(text.split())] == [True] * 2


@pytest.mark.parametrize("by_track", [False, True])
@pytest.mark.parametrize("name", ["s.mat", "s.PARQUET"])
def test_matlab_and_parquet_tables_hold_the_decisions(run, files, fitted, field, name, by_track):
    if name == "s.mat":
        run("score", "model.rg", "field.npz", "-o", name, *["--by-track"] * by_track)
        stored = {key: each for key, each in loadmat(name).items() if not key.startswith("_")}
        assert {values.shape[1] for values in stored.values()} == {1}
        found = {
            key: ["".join(each) if values.dtype == object else each for each in values[:, 0]]
            for key, values in stored.items()
        }
    else:
        parquet = pytest.importorskip("pyarrow.parquet")
        run("score", "model.rg", "field.npz", "-o", name, *["--by-track"] * by_track)
        found = parquet.read_table(name).to_pydict()
    expected = fitted.decide(field, by_track=by_track)
    keys = {"track": expected.tracks.tolist()} if by_track else {"row": list(range(len(field)))}
    columns = ("novelty", "p_value", "decision", "label", "reason", "category")
    assert found.pop("confidence") == pytest.approx(expected.confidence, nan_ok=True)
    assert found.pop("candidates") == ["|".join(each) for each in expected.candidates]
    assert found == keys | {key: getattr(expected, key).tolist() for key in columns}


def test_bad_rows_keep_their_place_when_allowed(run, files, library):
    np.savez("bad.npz", profiles=library.profiles[:3] * [[1], [np.nan], [1]])
    result = run("score", "model.rg", "bad.npz", "--allow-bad", "-o", "s.csv")
    assert [row["decision"] for row in table("s.csv")] == ["known", "unknown", "known"]
    assert [row["reason"] for row in table("s.csv")] == ["", "corrupt", ""]
    assert "bad profiles: 1" in result.stderr
    assert "(1 corrupt)" in result.stdout


def test_power_is_pointed_out(run, files, field):
    np.savez("squared.npz", profiles=field.profiles**2)
    assert "--units power" in run("score", "model.rg", "squared.npz", "-o", "s.csv").stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("score model.rg short.npz -o out", "short.npz: has 100 cells"),
        ("score model.rg zero.npz -o out", "zero.npz: row 2 (from 0) is all zero"),
        ("score model.rg zero.npz", "zero.npz: row 2"),
        ("score model.rg empty.csv -o out", "empty.csv"),
        ("score model.rg missing.mat -o out", "missing.mat"),
        ("score model.rg zero.npz --by-track -o out", "has no tracks"),
        ("score model.rg twins.npz --by-track -o out.mat", "gives track '7' a second label"),
        ("export model.rg --iq -o out", "--iq needs --pulses"),
        ("watch model.rg --pulses 0", "1 to 256 pulses"),
        ("score field.npz field.npz -o out", "field.npz: is damaged or not a Rangeguard model"),
        ("score model.rg field.npz -o field.npz", "is an input"),
        ("score model.rg field.npz -o model.rg", "is an input"),
        ("evaluate model.rg zero.npz", "has no labels"),
        ("fit zero.npz -o out", "zero.npz: row 2"),
        ("fit library.npz -o library.npz", "is an input"),
        ("fit library.npz --unknown field.npz -o field.npz", "is an input"),
        ("fit library.npz -o field.npz/out", "cannot be written"),
        ("fit library.npz -o out --method nearest", "choose from match"),
        ("fit library.npz -o out --false-alarm 5", "0.05 is 5%"),
        ("fit library.npz -o out --option speed=1", "no option 'speed'"),
        ("fit library.npz -o out --method kde --unknown field.npz", "cannot learn from unknown"),
        ("fit library.npz", "--output"),
        ("calibrate model.rg library.npz -o model.rg", "is an input"),
        ("enroll model.rg library.npz -o model.rg", "is an input"),
        ("export model.rg -o model.rg", "is an input"),
        ("simulate tanks -o out", "aircraft or ships"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, files, library, command, cause):
    np.savez("short.npz", profiles=library.profiles[:40, :100])
    np.savez("zero.npz", profiles=library.profiles[:40] * (np.arange(40) != 2)[:, None])
    np.savez("twins.npz", profiles=library.profiles[:2], labels=["a", "b"], tracks=[7, 7])
    Path("empty.csv").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*command.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "rich"}),
        ("score model.rg field.npz -o s.csv", {"torch", "sklearn", "onnx", "matplotlib"}),
    ],
)
def test_quick_commands_load_no_slow_library(files, command, unwanted):
    arguments = [sys.executable, "-X", "importtime", "-m", "rangeguard", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted

from dataclasses import replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from rangeguard import Profiles, RangeguardError, Rejector, read
from rangeguard.cli.report import report
from rangeguard.io import write_native
from rangeguard.report import candidate_groups, examine, new_type


@pytest.mark.parametrize("has_tracks", [True, False])
def test_groups_are_the_unknown_types(findings, has_tracks):
    if not has_tracks:
        findings = replace(findings, data=findings.data.replace(tracks=None))
    groups = candidate_groups(findings)
    types = [set(findings.data.labels[group].tolist()) for group in groups]
    assert sorted(map(sorted, types)) == [["comb"], ["long"]]
    assert len(groups[0]) >= len(groups[1]) >= 35


def test_one_unknown_type_alone_is_a_group(rejector, record):
    found = examine(rejector, record(["pair", "comb"], seed=1))
    (group,) = candidate_groups(found)
    assert set(found.data.labels[group]) == {"comb"}
    assert len(group) >= 35


def test_group_for_a_library_without_labels_has_none(record):
    rejector = Rejector("kde").fit(record(["pair"], each=150).profiles)
    assert new_type(examine(rejector, record(["long", "comb"])), [1], "new").labels is None


@pytest.fixture
def run(tmp_path, monkeypatch, rejector, findings):
    monkeypatch.chdir(tmp_path)
    rejector.save("model.rg")
    write_native(findings.data, "field.npz")
    app = typer.Typer()
    app.command()(report)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_saved_group_can_be_enrolled(run, record):
    Rejector().fit(record(["pair", "triple"], each=100)).save("model.rg")
    field = record(["pair", "long", "comb"], each=60, seed=1)
    field.profiles[0] = 0
    write_native(Profiles(field.profiles, tracks=field.tracks), "field.npz")
    said = run("model.rg", "field.npz", "-o", "out/r.html", "--save-group", "2=Su/57")
    assert "rangeguard enroll model.rg out/r-group-2.npz" in said

    saved = read("out/r-group-2.npz")
    rows = (field.profiles[:, None] == saved.profiles).all(axis=2).any(axis=1)
    np.testing.assert_array_equal(saved.tracks, field.tracks[rows])
    (shape,) = set(field.labels[rows].tolist())
    decisions = Rejector.load("model.rg").enroll(saved).decide(record([shape], seed=5))
    assert set(decisions.label[~decisions.unknown]) == {"Su/57"}
    assert decisions.unknown.mean() < 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "model.rg"], "is an input"),
        (["-o", "field.npz"], "is an input"),
        (["field-group-1.npz", "-o", "field.html", "--save-group", "1=X"], "is an input"),
        (["-o", "r.html", "--save-group", "Su-57"], "1=Su-57"),
        (["-o", "r.html", "--save-group", "1=A", "--save-group", "1,2=B"], "twice"),
        (["-o", "r.html", "--save-group", "0=X"], "choose from 1 to 2"),
        (["-o", "r.html", "--save-group", "1,3=X"], "choose from 1 to 2"),
    ],
)
def test_refusal_changes_no_file(run, tmp_path, findings, options, cause):
    write_native(findings.data, "field-group-1.npz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RangeguardError, match=cause):
        run("model.rg", "field.npz", *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

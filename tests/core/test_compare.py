"""`compare`, and `inspect` on a model."""

import json
import shutil

import numpy as np
import pytest

from rangeguard import Rejector
from rangeguard.io import write_native
from rangeguard.library import compare


@pytest.fixture(scope="module")
def models(fleet):
    """The second has lost the first's first type, and gained one."""
    train, types = fleet[0], np.unique(fleet[0].labels)
    chosen = (np.isin(train.labels, each) for each in (types[:3], types[1:4]))
    return [Rejector("kde").fit(train[rows], self_test=False) for rows in chosen]


def test_the_changes_are_those_of_the_decisions(models, field):
    result, (old, new) = compare(*models, field), (each.decide(field) for each in models)
    assert result.newly_rejected == np.flatnonzero(new.unknown > old.unknown).tolist()
    assert result.newly_accepted == np.flatnonzero(new.unknown < old.unknown).tolist()
    answers = [np.where(each.unknown, "", each.label) for each in (old, new)]
    assert result.changed == np.sum(answers[0] != answers[1])
    removed, _, _, added = result.per_type[:4]
    assert (result.types_removed, result.types_added) == ([removed.label], [added.label])
    assert (removed.known, added.known) == ((True, False), (False, True))
    assert (removed.is_clear, added.is_clear) == (True, True)
    rows = field.labels == added.label
    assert added.rejected == (old.unknown[rows].mean(), new.unknown[rows].mean())
    assert result.after.false_alarms == new.unknown[np.isin(field.labels, models[1].types)].mean()


def test_a_model_against_itself_without_labels(models, field):
    result = compare(models[0], models[0], field.profiles)
    assert (result.changed, result.before, result.is_labelled) == (0, None, False)
    assert [(each.label, each.is_clear) for each in result.per_type] == [
        (name, False) for name in models[0].types
    ]


def test_the_command_names_tracks(run, models, field):
    for model, name in zip(models, ("old.rg", "new.rg"), strict=True):
        model.false_alarm = 0.1
        model.save(name)
    write_native(field, "field.npz")
    assert "Types removed: business-jet" in run("compare", "old.rg", "new.rg", "field.npz").stdout
    arguments = ["compare", "old.rg", "new.rg", "field.npz", "--by-track", "--json"]
    result = json.loads(run(*arguments).stdout)
    assert result["count"] == 240
    assert set(result["newly_rejected"]) & set(field.tracks[field.labels == "business-jet"])


def test_inspect_knows_a_model_by_its_contents(run, fitted, model_path):
    shutil.copy(model_path, "library.bin")
    lines = [" ".join(line.split()) for line in run("inspect", "library.bin").stdout.splitlines()]
    assert all(any(line.startswith(f"{name} 120 ") for line in lines) for name in fitted.types)
    assert " fit 600 " in lines[-1]

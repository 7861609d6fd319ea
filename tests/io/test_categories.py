"""The optional column that groups types, such as tank for T62 and T72."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from rangeguard.core.profiles import Profiles
from rangeguard.io import read, write_native

KINDS = ["fighter"] * 15 + ["bomber"] * 25


def table(x, **columns):
    rows = zip(*columns.values(), *x.T, strict=True)
    lines = [[*columns, *(f"cell{at}" for at in range(50))], *rows]
    Path("a.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return "a.csv"


@pytest.mark.parametrize("heading", ["category", "Categories", "target_category"])
def test_beside_the_types_it_groups_them(x, names, reads_as, heading):
    savemat("a.mat", {"hrrp": x, "type": names, heading: KINDS})
    for path in ("a.mat", table(x, **{heading: KINDS, "class": names})):
        assert reads_as(path, x, names).categories.tolist() == KINDS
        assert reads_as(path, x, names, categories="none").categories is None
        reads_as(path, x, KINDS, labels=heading)


@pytest.mark.parametrize("heading", ["category", "categories"])
def test_alone_it_is_the_type(x, reads_as, heading):
    assert reads_as(table(x, **{heading: KINDS}), x, KINDS).categories is None
    assert reads_as("a.csv", x, ["a"] * 40, labels="filename").categories.tolist() == KINDS


def test_the_option_names_a_column_a_file_or_the_folders(x, names, reads_as):
    Path("groups.txt").write_text("\n".join(["category", *KINDS]))
    for place in ("role", 1, "groups.txt"):
        data = reads_as(table(x, label=names, role=KINDS), x, names, categories=place)
        assert data.categories.tolist() == KINDS
    for path in map(Path, ("all/tank/T62.npy", "all/tank/T72.npy", "all/truck/ZIL.npy")):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, x)
    data = read("all", labels="filename", categories="folder")[::40]
    assert (list(data.labels), list(data.categories)) == (
        ["T62", "T72", "ZIL"],
        ["tank", "tank", "truck"],
    )


def test_a_list_of_class_names_is_not_a_column(x, names, reads_as):
    savemat("a.mat", {"hrrp": x, "label": names, "categories": ["F15", "B 2"]})
    assert reads_as("a.mat", x, names).categories is None


def test_native_files_and_recordings_keep_it_apart_from_labels(x, reads_as):
    write_native(Profiles(x, categories=KINDS), "a.npz")
    lines = [
        {"profile": row, "category": kind} for row, kind in zip(x.tolist(), KINDS, strict=True)
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for path in ("a.npz", "a.jsonl"):
        assert reads_as(path, x).categories.tolist() == KINDS

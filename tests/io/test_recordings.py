"""A stream's JSON Lines, read as data."""

import json
from pathlib import Path

import numpy as np
import pytest

from rangeguard.io import read, write_native


def record(*lines, name="a.jsonl"):
    text = "\r\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
    Path(name).write_text(text, "utf-8-sig", newline="")
    return name


@pytest.fixture
def line(x):
    return lambda row, **fields: {"profile": x[row].tolist(), **fields}


def test_tracks_end_and_take_their_label_from_any_line(x, line, reads_as):
    path = record(
        line(0, track=7, aspect_deg=10, elevation_deg=2, time="12:00", type="plot", more=[1]),
        line(1, track="b", aspect_deg=11.5, elevation_deg=2, label="货船", type="plot"),
        "",
        line(2, TRACK="7", aspect_deg=12, elevation_deg=3, label="F15", type="plot"),
        {"track": "7", "end": True},
        line(3, track=7.0, aspect_deg=13, elevation_deg=3, type="plot"),
        line(4, track="b", aspect_deg=14, elevation_deg=3, end=True, type="plot"),
        line(5, track="b", aspect_deg=15, elevation_deg=3, type="plot"),
        {"track": 7, "label": 52},
    )
    data = reads_as(path, x[:6], ["F15", "货船", "F15", "52", "货船", ""])
    assert data.tracks.tolist() == ["7", "b", "7", "7#2", "b", "b#2"]
    assert data.aspect_deg.tolist() == [10, 11.5, 12, 13, 14, 15]
    assert data.elevation_deg.tolist() == [2, 2, 3, 3, 3, 3]
    write_native(data, "a.npz")
    np.testing.assert_equal(read("a.npz").columns, data.columns)


def test_a_name_that_comes_again_takes_no_other_tracks_name(line):
    path = record(line(0, track="7#2"), line(1, track=7, end=True), line(2, track=7), line(3))
    assert read(path).tracks.tolist() == ["7#2", "7", "7#3", "line 4"]


def test_other_fields_are_used_only_when_named(x, line, reads_as):
    path = record(*(line(row, type="plot", mode=row % 2, heading=row) for row in range(40)))
    assert reads_as(path, x).columns == {}
    assert reads_as(path, x, [0, 1] * 20, labels="mode", aspect="heading").aspect_deg[-1] == 39


def test_bare_lists_in_a_folder_with_a_bad_row(x):
    rows = (20 * np.log10(x) - 60).tolist()
    rows[3][9] = None
    record(*rows, name="a.ndjson")
    data = read(".")
    assert list(data.bad_rows()) == [3]
    np.testing.assert_allclose(data.profiles[4], x[4] / 1000, rtol=1e-5)


def test_i_and_q_apart_or_in_pairs(x, reads_as):
    samples = x[0] * np.exp(1j * np.arange(50) ** 2)
    i, q = samples.real.tolist(), samples.imag.tolist()
    reads_as(record({"i": i, "q": q}, {"profile": list(zip(i, q, strict=True))}), x[[0, 0]])


@pytest.mark.parametrize(
    ("second", "phrase"),
    [
        ('{"profile": [1, 2', "is not JSON"),
        ({"profile": [1] * 49}, "49 samples but the first profile has 50"),
        ({"profile": [[1], 2]}, "not numbers"),
        ({"profile": 3}, "not a list"),
        ({"track": 7, "samples": [1] * 50}, 'no "profile"'),
        ({"track": 7, "label": "B2"}, "'B2' after 'F15'"),
        ({"track": [7], "end": True}, '"track"'),
        ({"profile": [1] * 50, "channels": 2}, "a list of texts"),
    ],
)
def test_a_faulty_line_is_named(line, refused, second, phrase):
    refused(record(line(0, track=7, label="F15"), second), "a.jsonl: line 2", phrase)


def test_a_recording_has_one_cell_size(line, refused):
    assert read(record(line(0), line(1, cell_m=0.3), line(2, cell_m=0.3))).cell_m == 0.3
    refused(record(line(0, cell_m=0.3), line(1, cell_m=0.2)), "line 2", 'another "cell_m"')


def test_recording_without_profiles(refused):
    refused(record({"track": 7, "end": True}), 'no line with a "profile"')

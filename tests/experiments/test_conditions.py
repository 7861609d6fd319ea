"""Which conditions a data set gives, and which rows each one reads."""

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError
from rangeguard.experiments import Method, Plan, Split, benchmark
from rangeguard.experiments.cell import Cell, run_cell
from rangeguard.experiments.conditions import (
    SIGNAL_TO_NOISE_DB,
    alternating_runs,
    cropped,
    noisy,
    possible,
    subsets,
)
from rangeguard.experiments.protocols import PROTOCOLS


def described(rows):
    labels, individuals, elevations = zip(*rows, strict=True)
    profiles = np.ones((len(rows), 32))
    return Profiles(profiles, labels, individuals=individuals, elevation_deg=elevations)


FIELD = Split(
    described([("a", "1", 17), ("b", "1", 17), ("b", "2", 17), ("c", "1", 40)]),
    described(
        [
            ("a", "1", 15),
            ("a", "2", 15),  # New, though a b has its number.
            ("b", "2", 15),
            ("b", "3", 15),
            ("c", "1", 15),
            ("a", "2", 40),
            ("c", "1", 40),
            ("a", "1", np.nan),
        ]
    ),
)


def test_individuals_and_elevations_choose_the_rows():
    rows = {
        name: np.flatnonzero(mask).tolist() for name, mask in subsets(FIELD, ["a", "b"]).items()
    }
    assert rows == {"serial": [1, 4], "family": [3, 4], "steep": [5, 6]}
    # With c known, the library has seen 40 degrees, and has no family.
    assert subsets(FIELD, ["a", "c"]).keys() == {"serial"}


def test_a_condition_is_offered_only_where_the_data_gives_it(data, recording):
    always = ["plain", "noisy", "faint", "very-faint"]
    assert possible(FIELD, ["a", "b"]) == [*always, "serial", "family", "steep"]
    assert set(possible(data, ["a"])) == {*always, "cropped", "track"}
    pulses = recording(0, count=128).replace(tracks=None)
    assert set(possible(Split(pulses, pulses), ["a"])) == {*always, "cropped", "sequence"}
    with pytest.raises(RangeguardError, match="steep, which needs elevations"):
        Plan(conditions=["plain", "steep"]).trials(PROTOCOLS["conditions"], data)
    with pytest.raises(RangeguardError, match="'foggy' is not a condition"):
        Plan(conditions=["foggy"])


def test_runs_alternate_within_each_type_however_the_types_interleave():
    pulses = np.arange(300.0).repeat(2)
    split = alternating_runs(Profiles(1 + pulses[:, None] * np.ones(32), ["a", "b"] * 300))
    for label in "ab":
        tested = split.test.profiles[split.test.labels == label, 0] - 1
        assert tested.tolist() == [*range(64, 128), *range(192, 256)]
    assert len(split.train) == 2 * (300 - 128)


@pytest.mark.parametrize(
    ("name", "lowest", "highest"), [("noisy", 15, 30), ("faint", 5, 15), ("very-faint", 0, 10)]
)
def test_noise_has_the_stated_level(name, lowest, highest):
    spikes = np.zeros((2000, 1024))
    spikes[:, 0] = np.linspace(1, 50, 2000)
    degraded = noisy(Profiles(spikes), SIGNAL_TO_NOISE_DB[name], 0).profiles
    decibels = 10 * np.log10(np.mean(spikes**2, axis=1) / np.mean(degraded[:, 1:] ** 2, axis=1))
    expected = [lowest, (lowest + highest) / 2, highest]
    np.testing.assert_allclose(np.quantile(decibels, [0, 0.5, 1]), expected, atol=0.8)


def test_the_crop_is_the_middle_half_of_every_channel():
    both = Profiles(np.arange(256).reshape(1, 2, 128), channels=["HH", "VH"])
    assert cropped(both).profiles.tolist() == [[list(range(32, 96)), list(range(160, 224))]]


def test_a_new_individual_that_differs_shows_in_its_own_column(data, recording, tmp_path):
    # The field's second "a" has the shape of a "c".
    field = recording(1, ("a", "b", "other a")).replace(tracks=None)
    test = field.replace(
        labels=np.char.replace(field.labels, "other ", ""), individuals=field.labels
    )
    train = data.train[:240].replace(individuals=data.train.labels[:240])
    plan = Plan(methods=["lof"], with_match=False, settings={"a": ["a"]}, repeats=1)
    results = benchmark("conditions", Split(train, test), tmp_path, plan, jobs=1)
    alarms = {run.condition: run.false_alarms for run in results.experiments["conditions"].runs}
    assert alarms["serial"] == 100
    assert 50 <= alarms["plain"] < 60
    assert results.fitted == 2


def test_a_peer_says_that_it_takes_one_channel(data):
    train, test = (
        each.replace(profiles=np.stack([each.profiles] * 2, 1), channels=["HH", "VH"])
        for each in (data.train, data.test)
    )
    for method in (Method("lof", "lof"), Method("lof", "lof", calibrate=False)):
        assert "--channels HH" in run_cell(Cell(method, ("a",), 0, 0.05, "cpu"), Split(train, test))

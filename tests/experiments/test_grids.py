"""Which cells a protocol holds, and what each is trained on."""

from dataclasses import replace

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError
from rangeguard.experiments import Method, Plan, Split, read_settings
from rangeguard.experiments.cell import Anomalies, Cell, training_data
from rangeguard.experiments.conditions import cropped
from rangeguard.experiments.protocols import PROTOCOLS
from rangeguard.experiments.store import Store

CELL = Cell(Method("lof", "lof"), ("a", "b"), 0, 0.05, "cpu")


def rows_of(data):
    return {row.tobytes() for row in data.profiles}


def typed(recording, count):
    types = [f"t{number}" for number in range(count)]
    return Split(recording(0, types, 20), recording(1, types, 20))


@pytest.mark.parametrize(
    ("protocol", "types", "known", "cells"),
    [
        ("rejection", 10, 6, 13 * 4 * 10),
        ("sizes", 10, 5, 12 * 4 * 10),
        ("ablation", 10, 6, 6 * 4 * 10),
        ("pollution", 4, 1, 12 * 4 * 3 * (1 + 3 * 3)),
        ("labelled", 4, 1, 3 * 4 * 3 * (1 + 3 * 3)),
        ("several-normal", 4, 3, 12 * 4 * 3),
        ("timing", 4, 1, 12 * 4 * 3),
        ("conditions", 10, 6, 6 * 4 * 3 * 2),
    ],
)
def test_defaults_are_the_papers_grids_with_match(
    recording, tmp_path, protocol, types, known, cells
):
    data = typed(recording, types)
    trials, store = Plan().trials(PROTOCOLS[protocol], data), Store(tmp_path, data)
    assert len({store.key(trial.cell) for trial in trials}) == cells
    assert {len(trial.cell.known) for trial in trials} == {known}
    assert "match" in {trial.cell.method.name for trial in trials}
    assert not any(trial.seen in trial.cell.known for trial in trials)


def test_only_the_semi_supervised_methods_get_examples_in_paper_a(recording):
    trials = Plan(methods=["all"]).trials(PROTOCOLS["rejection"], typed(recording, 10))
    shown = [trial for trial in trials if trial.cell.anomalies]
    assert len({trial.cell.method.name for trial in trials}) == 20
    assert {trial.cell.method.name for trial in shown} == {"dmmsad", "deep-sad"}
    assert all(trial.cell.anomalies == (trial.seen, 0.05, True) for trial in shown)


def test_preset_and_options_reach_only_the_methods_that_have_them(data):
    methods = ["lof", "ae", "cae(epochs=7)"]
    plan = Plan(methods=methods, preset="paper-b", options={"epochs": 2})
    found = {t.cell.method.name: t.cell.method for t in plan.trials(PROTOCOLS["timing"], data)}
    assert [(found[name].preset, found[name].options) for name in methods] == [
        ("paper-b", {}),
        (None, {"epochs": 2}),
        ("paper-b", {"epochs": 7}),
    ]


def test_without_calibration_only_a_free_threshold_stays(data):
    trials = Plan(methods=["lof"], calibrate=False).trials(PROTOCOLS["timing"], data)
    assert {t.cell.method.name: t.cell.method.calibrate for t in trials} == {
        "lof": False,
        "match": True,
    }


def test_conditions_that_the_data_cannot_give_are_left_out(data):
    train, test = (Profiles(x.profiles[:, 8:56], x.labels) for x in (data.train, data.test))
    trials = Plan(methods=["lof"]).trials(PROTOCOLS["conditions"], Split(train, test))
    assert {trial.condition for trial in trials} == {"plain", "noisy", "faint", "very-faint"}


def test_pollution_hides_under_known_labels_and_is_a_share_of_the_library(data):
    library, examples = training_data(
        replace(CELL, anomalies=Anomalies("c", 0.2, False)), data.train
    )
    assert examples is None
    assert set(library.labels) == {"a", "b"}
    assert len(library) == 300
    assert len(rows_of(library) & rows_of(data.train[data.train.labels == "c"])) == 60
    assert set(data.train.labels) == {"a", "b", "c"}


def test_labelled_anomalies_stay_out_of_the_library_and_grow_by_adding(data):
    (library, few), (_, more) = (
        training_data(replace(CELL, anomalies=Anomalies("c", share, True)), data.train)
        for share in (0.04, 0.2)
    )
    assert (len(library), len(few), len(more)) == (240, 10, 60)
    assert rows_of(few) < rows_of(more) < rows_of(data.train[data.train.labels == "c"])
    with pytest.raises(RangeguardError, match="needs 240 training profiles of 'c', which has 120"):
        training_data(replace(CELL, anomalies=Anomalies("c", 0.5, True)), data.train)


def test_a_smaller_library_is_sampled_evenly(data):
    library, _ = training_data(replace(CELL, fraction=0.25), data.train)
    np.testing.assert_array_equal(library.profiles, data.train.profiles[:240:4])
    np.testing.assert_array_equal(data.at_most(40).test.profiles, data.test.profiles[::3])


def test_a_split_keeps_tracks_whole(data):
    split = Split.of(data.train, test_share=0.25)
    train, test = (set(zip(x.labels, x.tracks, strict=True)) for x in (split.train, split.test))
    assert not train & test
    assert sorted(label for label, _ in test) == list("aaabbbccc")
    assert rows_of(split.train) | rows_of(split.test) == rows_of(data.train)


def test_without_tracks_a_split_keeps_aspect_sectors_whole(data):
    aspects = np.tile(np.arange(120), 3)
    split = Split.of(Profiles(data.train.profiles, data.train.labels, aspect_deg=aspects))
    train, test = (
        set(zip(x.labels, x.aspect_deg // 6, strict=True)) for x in (split.train, split.test)
    )
    assert len(test) == 12
    assert not train & test


def test_the_key_follows_what_decides_a_cell_and_nothing_else(data, toys, tmp_path):
    from toy_detectors import Centroid

    key = Store(tmp_path, data).key
    methods = [
        Method("lof", "lof", {"neighbours": 9}),
        Method("lof", "lof", preprocess="minmax"),
        Method("lof", "lof", calibrate=False),
        Method("lof", "lof", whole_library=False),
        Method("lof", "kde"),
        Method("lof", Centroid()),
        Method("lof", Centroid("nan")),
    ]
    changes = [{"method": method} for method in methods] + [
        {},
        {"known": ("a", "c")},
        {"seed": 1},
        {"false_alarm": 0.1},
        {"fraction": 0.5},
        {"fit": "cropped"},
        {"anomalies": Anomalies("c", 0.1, False)},
        {"anomalies": Anomalies("c", 0.1, True)},
    ]
    keys = [key(replace(CELL, **change)) for change in changes]
    test = data.test
    for other in (
        Profiles(test.profiles * 2, test.labels, test.tracks),
        Profiles(test.profiles, test.labels[::-1], test.tracks),
        Profiles(test.profiles, test.labels),
    ):
        keys.append(Store(tmp_path, Split(data.train, other)).key(CELL))
    assert len(set(keys)) == len(keys)
    assert key(replace(CELL, method=Method("renamed", "lof", {"neighbours": 5}))) == key(CELL)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: Split(d.train, Profiles(d.test.profiles)), "has no labels"),
        (lambda d: Split(d.train, d.test[:240]), "has the type 'c'"),
        (lambda d: Split(d.train[:120], d.test[:120]), "has one type"),
        (lambda d: Split(d.train, cropped(d.test)), "has 32 cells"),
        (lambda d: Split.of(d.train[:250]), "'c' is one track"),
        (lambda d: Split.of(d.train, 20), "between 0 and 1"),
        (lambda d: Plan(shares=[0, 5]), "0.05 is 5%"),
        (lambda d: Plan(repeats=0), "repeats must be at least 1"),
        (lambda d: Plan(options={"epoch": 1}), "no method has the option 'epoch'"),
        (lambda d: Plan(settings={"I": ["a", "z"]}).trials(PROTOCOLS["sizes"], d), "some, not all"),
        (lambda d: Plan(add=["kde"]).trials(PROTOCOLS["sizes"], d), "two methods are called"),
        (lambda d: read_settings(__file__), "cannot be read as JSON"),
    ],
)
def test_mistakes_are_named(data, build, message):
    with pytest.raises(RangeguardError, match=message):
        build(data)

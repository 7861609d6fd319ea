import json

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError, Rejector, read
from rangeguard.core.profiles import concatenate
from rangeguard.io import write_native
from rangeguard.library import audit
from rangeguard.signal import effects
from rangeguard.simulate import simulate


def only_fault(data, kind):
    (fault,) = audit(data).faults
    assert fault.kind == kind
    return fault


def with_profiles(data, rows, values):
    profiles = data.profiles.copy()
    profiles[rows] = values
    return data.replace(profiles=profiles)


def test_sound_libraries_have_no_fault(library):
    assert audit(library).faults == audit(simulate("ships", per_type=200)[0]).faults == []
    bare = audit(library.profiles)
    assert (bare.is_sound, len(bare.unchecked)) == (True, 2)
    assert not any("cells" in each.details for each in bare.findings)


def test_targets_that_fill_their_window_are_not_taken_for_clutter(library):
    short = audit(library.profiles[:, 104:152])
    assert "no-target" not in {each.kind for each in short.faults}


def test_a_wrong_track_is_named_with_its_type(library):
    rows = np.flatnonzero(library.tracks == library.tracks[130])
    labels = library.labels.copy()
    labels[rows] = labels[-1]
    fault = only_fault(library.replace(labels=labels), "mislabelled")
    assert fault.rows == rows.tolist()
    assert fault.details["looks_like"] == [library.labels[130]] * 5


def test_labels_in_another_order(library):
    labels = np.random.default_rng(0).permutation(library.labels)
    fault = only_fault(Profiles(library.profiles, labels), "indistinguishable")
    assert "order of the profiles" in fault.remedy


@pytest.mark.parametrize(
    ("name", "kind"), [("Business Jet", "two-names"), ("bizjet", "indistinguishable")]
)
def test_one_type_under_two_names(library, name, kind):
    is_renamed = (library.labels == "business-jet") & (library.tracks.astype(int) % 3 == 0)
    labels = np.where(is_renamed, name, library.labels)
    fault = only_fault(library.replace(labels=labels, aspect_deg=None), kind)
    assert sorted(fault.types) == sorted(["business-jet", name])
    if kind == "two-names":
        assert fault.rows == np.flatnonzero(is_renamed).tolist()


def test_numbers_in_names_keep_their_grouping(library):
    names = np.array(["B-1", "B-2", "1.12", "11.2", "歼"])
    labels = names[np.unique(library.labels, return_inverse=True)[1]]
    assert audit(library.replace(labels=labels)).is_sound


def test_copies_are_traced_past_bad_rows(library):
    again = library[10:13].replace(profiles=np.roll(library.profiles[10:13] * 3, 7, axis=1))
    result = audit(
        with_profiles(concatenate([library, again], "both"), [0, 1, 2], [[np.nan], [0], [255]])
    )
    assert [(each.kind, each.rows, each.details) for each in result.faults] == [
        ("corrupt", [0], {}),
        ("no-target", [1], {}),
        ("no-target", [2], {}),
        ("near-copies", [600, 601, 602], {"copy_of": [10, 11, 12]}),
    ]


def test_windows_without_a_whole_target(library):
    rows = np.arange(3, 600, 20)
    noise = np.random.default_rng(0).rayleigh(size=(len(rows), library.cells))
    found = only_fault(with_profiles(library, rows, noise), "no-target").rows
    assert np.isin(rows, found).mean() >= 0.9
    blanked = library.profiles[rows] * (np.abs(np.arange(library.cells) - 128) > 8)
    found = only_fault(with_profiles(library, rows, blanked), "corrupt").rows
    assert np.isin(rows, found).all()


@pytest.mark.parametrize(
    ("aspects", "gap"),
    [
        (np.r_[0:100, 160:360], [99, 160]),
        (np.r_[30:330], [329, 30]),
        (np.r_[-20:-10, 10:21], [349, 10]),
        (np.r_[0:181], None),
        (np.r_[0:360:30], None),
    ],
)
def test_gaps_in_aspect(library, aspects, gap):
    data = Profiles(library.profiles, aspect_deg=np.resize(aspects, len(library)))
    faults = audit(data).faults
    assert [each.details["aspect_deg"] for each in faults] == ([gap] if gap else [])
    for fault in faults:
        assert sorted(data.aspect_deg[fault.rows] % 360) == sorted(gap)


def test_a_type_that_lacks_part_of_the_others_sector(library):
    data = library[(library.labels != "fighter") | (library.aspect_deg < 25)]
    fault = only_fault(data, "aspect-gap")
    assert fault.types == ["fighter"]
    assert fault.details["aspect_deg"] == pytest.approx([25, 40], abs=1)


@pytest.mark.parametrize(
    ("effect", "kind", "cell"),
    [
        (lambda x: effects.padded(x, 0, 100), "padding", 300),
        (lambda x: effects.oversampled(x, 5), "oversampling", 0),
        (lambda x: effects.with_fixed_echo(x, 30), "leakage", 1),
        (lambda x: effects.sloped(x, 30), "uneven-floor", 0),
    ],
)
def test_what_the_receiver_did_is_named_and_misleads_no_other_check(library, effect, kind, cell):
    result = audit(library.replace(profiles=effect(library.profiles)))
    (found,) = (each for each in result.findings if "cells" in each.details)
    assert (found.kind, cell in found.details["cells"], result.is_sound) == (kind, True, True)


def test_a_thin_type(library):
    fault = only_fault(library[:490].replace(aspect_deg=None), "thin-type")
    assert fault.rows == list(range(480, 490))
    assert "at least 14 more" in fault.remedy  # A fifth of the others' 120.


def test_a_type_given_away_by_its_noise(library):
    rows = library.labels == "fighter"
    clean = library.profiles[rows]
    noise = np.random.default_rng(0).normal(size=(2, *clean.shape)) * clean.mean(1, keepdims=True)
    noisy = np.hypot(clean + noise[0], noise[1])
    assert only_fault(with_profiles(library, rows, noisy), "noise-floor").types == ["fighter"]


@pytest.mark.parametrize("count", [1, 2, 9])
def test_tiny_libraries_are_thin(library, count):
    result = audit(library[:: 600 // count][:count])
    assert "thin-type" in {each.kind for each in result.faults}


def test_a_model_that_holds_no_library(library):
    with pytest.raises(RangeguardError, match="audit the files"):
        audit(Rejector("kde").fit(library, self_test=False))


def test_the_command_on_data_and_on_a_model(run, library, model_path):
    sound = run("audit", model_path)
    assert (sound.returncode, "Sound: no fault" in sound.stdout) == (0, True)
    write_native(with_profiles(library, [4, 5, 9], 0), "broken.npz")
    text = run("audit", "broken.npz")
    assert (text.returncode, "Rows (from 0): 4-5, 9" in text.stdout) == (1, True)
    result = json.loads(run("audit", "broken.npz", "--json").stdout)
    assert (result["is_sound"], result["findings"][0]["rows"]) == (False, [4, 5, 9])


def test_the_vehicles_and_their_wrong_labels(shared):
    vehicles = read(shared / "data/mstar/train.npz")
    assert audit(vehicles).is_sound
    rng, (names, types) = np.random.default_rng(7), np.unique(vehicles.labels, return_inverse=True)
    is_wrong = rng.random(len(types)) < 0.05
    labels = names[(types + is_wrong * rng.integers(1, 10, len(types))) % 10]
    found = only_fault(vehicles.replace(labels=labels), "mislabelled").rows
    is_flagged = np.isin(np.arange(len(types)), found)
    assert is_flagged[is_wrong].mean() >= 0.9
    assert is_flagged[~is_wrong].mean() <= 0.02


def test_the_sequences_are_sound_and_the_three_classes_are_not(shared):
    assert audit(read(shared / "data/sequences.npz")).is_sound
    only_fault(read(shared / "data/three-class/Train_hrrp.mat"), "noise-floor")

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.graph import trace
from rangeguard.graph.runtime import Program
from rangeguard.model import file as model_file

FORMAT_1 = Path(__file__).parent / "format-1"
every_format = pytest.mark.parametrize(
    "folder", sorted(FORMAT_1.parent.glob("format-*")), ids=lambda path: path.name
)


@every_format
@pytest.mark.parametrize("method", ["match", "dmmsvdd", "iforest"])
def test_stored_files_decide_as_when_they_were_written(folder, method):
    stored, rejector = np.load(folder / "expected.npz"), Rejector.load(folder / f"{method}.rg")
    decisions = rejector.decide(stored["profiles"])
    np.testing.assert_allclose(decisions.novelty, stored[f"{method}_novelty"], 1e-3, 1e-3)
    assert (decisions.unknown == stored[f"{method}_unknown"]).all()
    assert (decisions.label == stored[f"{method}_label"]).all()


@every_format
@pytest.mark.parametrize("method", ["match", "dmmsvdd"])
def test_stored_files_still_enroll(folder, method):
    stored, rejector = np.load(folder / "expected.npz"), Rejector.load(folder / f"{method}.rg")
    new = Profiles(stored["profiles"][20:], ["new"] * 20)
    before = rejector.decide(new).unknown.mean()
    assert rejector.enroll(new).decide(new).unknown.mean() < before
    assert rejector.types == ["a", "b", "new"]


def test_a_file_of_format_1_is_saved_whole_in_todays_format(tmp_path):
    old, profiles = (
        Rejector.load(FORMAT_1 / "match.rg"),
        np.load(FORMAT_1 / "expected.npz")["profiles"],
    )
    old.save(tmp_path / "m.rg")
    new = Rejector.load(tmp_path / "m.rg")
    assert (new.decide(profiles).p_value == old.decide(profiles).p_value).all()
    assert [each.label for each in new.model_.coverage] == ["a", "b"]
    assert set(new.model_.scorer.parameters) == {"templates"}
    assert set(new.decide(profiles).reason) == {"", "novel"}


def test_a_saved_model_keeps_everything(fitted, model_path, library):
    loaded = Rejector.load(model_path)
    assert (loaded.types, loaded.threshold) == (fitted.types, fitted.threshold)
    assert (loaded.expected_catch, loaded.type_rates) == (fitted.expected_catch, fitted.type_rates)
    assert loaded.model_.library.known.facts == library.facts
    for name, values in library.columns.items():
        assert (loaded.model_.library.known.columns[name] == values).all()
    assert loaded.model_.id == fitted.model_.id != fitted.model_.at_rate(0.1).id
    assert loaded.model_.provenance[0]["profiles"] == len(library)
    assert (loaded.model_.library.known.profiles == library.profiles).all()


@given(st.integers(0, 10**9), st.integers(1, 255), st.sampled_from(["head", "body", "cut"]))
def test_any_damage_is_detected(model_path, place, flip, kind):
    content = bytearray(model_path.read_bytes())
    if kind == "cut":
        del content[place % len(content) :]
    else:
        content[place % (1000 if kind == "head" else len(content))] ^= flip
    damaged = model_path.with_name("damaged.rg")
    damaged.write_bytes(content)
    with pytest.raises(RangeguardError, match=r"damaged\.rg"):
        Rejector.load(damaged)


def resealed(source, target, change):
    """Write a changed model with a checksum that fits, as a faulty writer would."""
    arrays = safetensors.numpy.load_file(source)
    change(arrays)
    with safetensors.safe_open(source, "numpy") as file:
        header = file.metadata() | {"sha256": model_file._checksum(arrays)}
    safetensors.numpy.save_file(arrays, target, header)
    return target


@pytest.mark.parametrize("key", ["settings", "types", "cells", "history", "provenance", "steps"])
@pytest.mark.parametrize("value", [None, -1, "text", [[1]], {"a": 1}])
def test_a_wrong_description_is_refused(tmp_path, key, value):
    def change(arrays):
        description = json.loads(arrays["description"].tobytes()) | {key: value}
        arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)

    with pytest.raises(RangeguardError, match="damaged"):
        Rejector.load(resealed(FORMAT_1 / "match.rg", tmp_path / "m.rg", change))


@pytest.mark.parametrize(
    "change",
    [lambda x: x[:-1], lambda x: x - 1000, lambda x: x[:, None]],
    ids=["short", "negative", "matrix"],
)
@pytest.mark.parametrize(
    "name",
    [
        *(f"library.{each}" for each in ("profiles", "labels", "tracks", "roles", "origins")),
        *(f"blocks.{each}" for each in ("blocks", "folds", "order")),
        *(f"table.{each}" for each in ("role", "passes", "types", "groups", "shortlist")),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(model_path, tmp_path, name, change):
    def apply(arrays):
        arrays[name] = change(arrays[name])

    with pytest.raises(RangeguardError, match="damaged"):
        Rejector.load(resealed(model_path, tmp_path / "m.rg", apply))


def test_a_network_with_a_weight_missing_is_an_error_in_enroll(tmp_path):
    def change(arrays):
        del arrays[max(name for name in arrays if name.startswith("state."))]

    rejector = Rejector.load(resealed(FORMAT_1 / "dmmsvdd.rg", tmp_path / "m.rg", change))
    with pytest.raises(RangeguardError, match="damaged"):
        rejector.enroll(Profiles(np.load(FORMAT_1 / "expected.npz")["profiles"], ["new"] * 40))


def test_a_newer_format_asks_for_an_upgrade(fitted, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        fitted.save(tmp_path / "m.rg")
    with pytest.raises(RangeguardError, match="upgrade"):
        Rejector.load(tmp_path / "m.rg")


@pytest.mark.parametrize("cause", ["another file", "operator 'Loop'"])
def test_a_graph_that_could_do_more_than_arithmetic_is_refused(rejector, tmp_path, cause):
    graph = trace(lambda x: {"novelty": x + 1.0, "type": x}, 256)
    if "file" in cause:
        onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "other.bin")
    else:
        graph.graph.node[0].op_type = "Loop"
    scorer = replace(rejector.model_.scorer, stages={"method": Program(graph.SerializeToString())})
    rejector.model_ = replace(rejector.model_, scorer=scorer)
    rejector.save(tmp_path / "m.rg")
    with pytest.raises(RangeguardError, match=cause):
        Rejector.load(tmp_path / "m.rg")


def test_the_export_never_accepts_a_bad_profile(fitted, library, tmp_path):
    fitted.export(tmp_path / "m.onnx")
    profiles = library.profiles[:5].copy()
    profiles[0], profiles[1, 7], profiles[2, 7], profiles[3, 7] = 0, np.nan, np.inf, -1
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    unknown, kind = session.run(["unknown", "type"], {"profiles": profiles})
    assert unknown.tolist() == [True] * 4 + [False]
    assert kind[:4].tolist() == [-1] * 4


def test_a_file_of_format_2_keeps_its_scores_at_another_elevation():
    """The novelty that release 0.2.0 gave these profiles at 40 degrees."""
    folder = FORMAT_1.with_name("format-2")
    steep = Profiles(np.load(folder / "expected.npz")["profiles"][:3], elevation_deg=[40, 40, 15])
    found = Rejector.load(folder / "match.rg").decide(steep).novelty
    assert found == pytest.approx([5.4457, 5.8127, -2.0777], abs=1e-3)

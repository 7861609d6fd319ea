import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from rangeguard.watch import Watcher

EXAMPLE = Path(__file__).parents[2] / "examples" / "cpp"


def in_onnxruntime(path):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))


def in_tract(path):
    model = pytest.importorskip("tract").onnx().load(path)
    names = [output.name for output in onnxruntime.InferenceSession(path).get_outputs()]
    runnable = model.into_model().into_runnable()

    def run(**inputs):
        outputs = runnable.run(list(inputs.values()))
        return {name: each.to_numpy() for name, each in zip(names, outputs, strict=True)}

    return run


@pytest.fixture(scope="module")
def graph(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "tracks.onnx"
    fitted.export(path, by_track=True)
    return path


@pytest.fixture(scope="module", params=[in_onnxruntime, in_tract])
def runtime(request, graph):
    return request.param(graph)


@pytest.fixture(scope="module")
def names(graph):
    facts = onnxruntime.InferenceSession(graph).get_modelmeta().custom_metadata_map
    return {
        "reason": np.array(json.loads(facts["reasons"])),
        "type": np.array([*json.loads(facts["types"]), ""]),
    }


@pytest.fixture(scope="module")
def tracks(fitted, field):
    """Steps x tracks x cells: a known target, a stranger, a swap, a damaged one, and noise."""
    known = field.profiles[field.labels == fitted.types[0]][:30]
    stranger = field.profiles[~np.isin(field.labels, fitted.types)][:30]
    damaged = known.copy()
    damaged[:2], damaged[9, 7] = 0, -1
    noise = np.random.default_rng(0).rayleigh(size=known.shape).astype(np.float32)
    return np.stack([known, stranger, np.r_[known[:15], stranger[:15]], damaged, noise], axis=1)


def new_state(fitted, count):
    return np.zeros((count, 7 + len(fitted.types)), np.float32)


def test_it_decides_on_tracks_as_watch_does(runtime, names, fitted, tracks):
    watcher, state = Watcher(fitted), new_state(fitted, 5)
    for profiles in tracks:
        lines = [json.dumps({"track": n, "profile": x.tolist()}) for n, x in enumerate(profiles)]
        answers = watcher.answer([line.encode() for line in lines])
        found = runtime(profiles=profiles, state=state)
        state = found["next_state"]
        for key, values in {
            "reason": names["reason"][found["reason"]].tolist(),
            "track_reason": names["reason"][found["track_reason"]].tolist(),
            "track_label": names["type"][found["track_type"]].tolist(),
            "track_decision": np.where(found["track_unknown"], "unknown", "known").tolist(),
            "track_confidence": pytest.approx(found["track_confidence"], abs=0.01, nan_ok=True),
            "track_p_value": pytest.approx(found["track_p_value"], abs=0.01),
        }.items():
            assert [answer[key] for answer in answers] == values
    assert names["reason"][found["track_reason"]][:4].tolist() == ["", "novel", "novel", ""]


def test_no_bad_profile_is_known(runtime, names, fitted, library):
    profiles = library.profiles[:6].copy()
    profiles[0], profiles[1] = 0, np.nan
    profiles[2:5, 7] = np.nan, np.inf, -1
    found = runtime(profiles=profiles, state=new_state(fitted, 6))
    expected = fitted.decide(profiles, allow_bad=True)
    assert expected.reason.tolist() == ["no-target", *["corrupt"] * 4, ""]
    assert found["novelty"] == pytest.approx(expected.novelty, abs=1e-3)
    assert found["p_value"] == pytest.approx(expected.p_value, abs=0.01)
    # One sound profile need not decide its track.
    for prefix, rows in (("", slice(None)), ("track_", slice(5))):
        assert found[f"{prefix}unknown"][rows].tolist() == expected.unknown[rows].tolist()
        reasons = names["reason"][found[f"{prefix}reason"]]
        assert reasons[rows].tolist() == expected.reason[rows].tolist()
        assert names["type"][found[f"{prefix}type"]].tolist() == expected.label.tolist()


def test_a_damaged_state_is_never_known_again(runtime, names, fitted, library):
    state = new_state(fitted, 4)
    state[:3, 6] = np.nan, np.inf, -1
    for _ in range(2):
        found = runtime(profiles=library.profiles[:4], state=state)
        state = found["next_state"]
        assert names["reason"][found["track_reason"]].tolist() == ["corrupt"] * 3 + [""]


def test_an_empty_batch_gives_empty_answers(runtime, fitted, library):
    found = runtime(profiles=library.profiles[:0], state=new_state(fitted, 0))
    assert {len(values) for values in found.values()} == {0}


def test_by_default_it_takes_profiles_alone(run, model_path, fitted, field):
    assert "profiles (n x 256) to novelty" in run("export", model_path, "-o", "m.onnx").stdout
    found = in_onnxruntime("m.onnx")(profiles=field.profiles[::20])
    assert list(found) == [
        *("novelty", "p_value", "unknown", "type", "reason"),
        *("confidence", "probabilities", "candidates", "category"),
    ]
    assert found["unknown"].tolist() == fitted.decide(field[::20]).unknown.tolist()


def test_the_cpp_example_agrees_with_its_vectors(tmp_path):
    root = os.environ.get("ONNXRUNTIME_ROOT")
    if not root or not shutil.which("cmake"):
        pytest.skip("needs CMake, and ONNXRUNTIME_ROOT to name ONNX Runtime's C++ package")
    script = runpy.run_path(str(EXAMPLE / "make_vectors.py"))
    script["write_vectors"](tmp_path, *script["simulated"]())
    subprocess.run(["cmake", EXAMPLE, f"-DCMAKE_PREFIX_PATH={root}"], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)

    def outcome():
        command = ["./decide_tracks", "rejector.onnx", "vectors.txt"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return result.returncode, result.stdout

    assert outcome() == (0, "160 of 160 decisions agree\n")
    vectors = tmp_path / "vectors.txt"
    vectors.write_text(vectors.read_text().replace("0 0 0 ", "0 1 0 ", 1))
    assert outcome() == (1, "159 of 160 decisions agree\n")

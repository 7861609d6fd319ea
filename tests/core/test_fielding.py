"""`score`, `watch` and the export decide alike on what another radar delivers."""

import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from rangeguard import Rejector, integrate
from rangeguard.io import write_native
from rangeguard.simulate import simulate, simulate_bursts


@pytest.fixture
def watch(run, monkeypatch):
    def watch(records, *arguments):
        text = "\n".join(json.dumps(each, default=np.ndarray.tolist) for each in records)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return [json.loads(line) for line in run("watch", *arguments).stdout.splitlines()]

    return watch


@pytest.fixture
def export(run):
    def export(inputs, *arguments):
        assert run("export", *arguments, "-o", "m.onnx").returncode == 0
        feeds = {name: values.astype(np.float32) for name, values in inputs.items()}
        return onnxruntime.InferenceSession("m.onnx").run(["novelty", "reason"], feeds)

    return export


def novelty(answers):
    return [answer["novelty"] for answer in answers]


@pytest.mark.parametrize("is_complex", [True, False])
def test_bursts(watch, export, fitted, model_path, is_complex):
    samples = simulate_bursts("aircraft", 4, per_type=20)[1].samples[::40].copy()
    samples = samples if is_complex else np.abs(samples)
    expected = pytest.approx(fitted.decide(integrate(samples)).novelty, abs=1e-3)
    numbers = np.stack([samples.real, samples.imag], axis=-1) if is_complex else samples
    options = [model_path, "--pulses", 4]
    assert novelty(watch(numbers, *options)) == expected

    interleaved = [{"profile": x[k], "track": n} for k in range(4) for n, x in enumerate(numbers)]
    answers = watch(interleaved, *options)
    assert [answer["pulse"] for answer in answers[:15]] == [1] * 5 + [2] * 5 + [3] * 5
    assert novelty(answers[15:]) == expected

    damaged = numbers[:1].copy()
    damaged[0, 2, 100] = np.nan
    found, reason = export({"profiles": np.r_[numbers, damaged]}, *options, *["--iq"] * is_complex)
    assert (found[:-1], found[-1], reason[-1]) == (expected, np.inf, 4)


def test_channels_another_window_and_the_trackers_angles(run, watch, export):
    radar = {"per_type": 40, "track_length": 2, "channels": ("HH", "HV")}
    train = simulate("aircraft", **radar, elevation_deg=5)[0]
    field = simulate("aircraft", **radar, elevation_deg=25, seed=1)[1][::50]
    field = field.replace(profiles=field.profiles[:, ::-1, 16:240], channels=("HV", "HH"))
    rejector = Rejector().fit(train[np.isin(train.labels, np.unique(train.labels)[:3])])
    rejector.save("m.rg")
    expected = pytest.approx(rejector.decide(field, aspect_error=5).novelty, abs=1e-3)

    write_native(field, "field.npz")
    run("score", "m.rg", "field.npz", "--aspect-error", 5, "-o", "s.csv")
    rows = csv.DictReader(Path("s.csv").read_text().splitlines())
    assert [float(row["novelty"]) for row in rows] == expected

    options = ["m.rg", "--cells", 224, "--cell-size", field.cell_m, "--channels", "hv, hh"]
    options += ["--aspect-error", 5]
    angles = {"aspect_deg": field.aspect_deg, "elevation_deg": field.elevation_deg}
    records = [
        {"profile": x, "aspect_deg": aspect, "elevation_deg": elevation}
        for x, aspect, elevation in zip(field.profiles, *angles.values(), strict=True)
    ]
    *answers, without_aspect = watch([*records, field.profiles[0]], *options)
    assert novelty(answers) == expected
    assert '"aspect_deg"' in without_aspect["error"]
    assert export({"profiles": field.profiles, **angles}, *options, "--elevation")[0] == expected

"""`score`, `watch` and the export decide alike on what another radar delivers."""

import io
import json
import sys

import numpy as np
import onnxruntime
import pytest

from rangeguard import integrate
from rangeguard.simulate import simulate_bursts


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

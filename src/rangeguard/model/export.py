"""One ONNX graph from raw profile to decision: the model's own rules, traced.

It must fail safe in any runtime, so it never meets a bad row, a damaged state or an empty batch.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
from onnx import helper

from rangeguard.calibration.calibrator import LARGEST
from rangeguard.core.decisions import (
    CORRUPT,
    DEFAULT_COVERAGE,
    NOVEL,
    SET_ASIDE,
    Tensor,
    Verdict,
    are_candidates,
    confidence,
    probabilities,
)
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write
from rangeguard.graph import Value, concatenate, trace, where
from rangeguard.graph.runtime import Program
from rangeguard.model.record import Model, all_within
from rangeguard.signal.bursts import integration_rule, require_pulses
from rangeguard.tracking.persistence import normal_scores
from rangeguard.tracking.step import VOTES

REASONS = ("", NOVEL, *SET_ASIDE[1:])
CODES = ("type", "reason", "category")
OUTPUT_TYPES = {"unknown": np.bool_, "candidates": np.bool_} | dict.fromkeys(CODES, np.int64)


def export_model(
    path: StrPath,
    model: Model,
    *,
    by_track: bool = False,
    pulses: int | None = None,
    iq: bool = False,
    coverage: float = DEFAULT_COVERAGE,
) -> None:
    """Write the graph. `Rejector.export` explains the keywords."""
    geometry, shape, types = model.geometry, model.geometry.shape, len(model.types)
    if pulses is not None:
        require_pulses(pulses)
        replace(geometry, pulses=pulses, coherent=iq).require_looks_of(geometry, "the field")
        shape = (pulses, *shape, 2) if iq else (pulses, *shape)
    elif iq:
        raise RangeguardError("--iq needs --pulses N; of a single pulse, feed the modulus")
    inputs = {name: np.zeros(0) for name in model.scorer.inputs}
    if by_track:
        inputs["state"] = np.zeros((0, VOTES + types))

    def rule(x: Value, **named: Value) -> dict[str, Value]:
        # A spare row, dropped at the end, keeps the batch from ever being empty.
        x = _with_spare_row(x, shape)
        named = {name: _with_spare_row(named[name], inputs[name].shape[1:]) for name in named}
        if pulses is not None:
            x = _integrated(x, shape, iq)
        verdict = model.verdict(x, named, coverage, partial(model.scorer.apply, run=_inlined))
        outputs = _outputs(verdict, probabilities(verdict["shortlist"], verdict["chances"], types))
        if by_track:
            outputs |= _track_outputs(model, named["state"], verdict, outputs, coverage)
        # Tract holds integers that come from a cast in a type of its own, which it cannot output.
        codes = np.arange(-1, types + len(REASONS))
        for name in [name for name in outputs if name.endswith(CODES)]:
            outputs[name] = (outputs[name] + 1).lookup(codes)
        return {name: values[:-1] for name, values in outputs.items()}

    exported = trace(rule, shape, **inputs)
    widths = {"probabilities": [types], "candidates": [types], "next_state": [VOTES + types]}
    for output in exported.graph.output:
        name = output.name.removeprefix("track_")
        code = helper.np_dtype_to_tensor_dtype(np.dtype(OUTPUT_TYPES.get(name, np.float32)))
        output.CopyFrom(
            helper.make_tensor_value_info(output.name, code, ["n", *widths.get(name, [])])
        )
    facts = {
        "id": model.id,
        "types": model.types.tolist(),
        "categories": model.categories.tolist(),
        "reasons": REASONS,
        "false_alarm": model.false_alarm,
        "channels": geometry.channels,
        "cell_m": geometry.cell_m,
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in facts.items()})
    with atomic_write(path) as file:
        file.write(exported.SerializeToString())


def describe_export(path: StrPath) -> str:
    """The inputs of an exported graph, with their shapes, and its outputs."""
    graph = onnx.load_model(str(path), format="protobuf").graph
    shapes = {
        entry.name: [size.dim_param or size.dim_value for size in entry.type.tensor_type.shape.dim]
        for entry in graph.input
    }
    inputs = ", ".join(f"{name} ({' x '.join(map(str, shape))})" for name, shape in shapes.items())
    return f"{inputs} to {', '.join(output.name for output in graph.output)}"


def _inlined(
    stage: Program, x: Value, names: Sequence[str], inputs: Mapping[str, Value]
) -> dict[str, Value]:
    return x.graph.inline(stage.only(names), x, inputs)


def _outputs(verdict: Verdict, of_each_type: Value) -> dict[str, Tensor]:
    is_listed = are_candidates(of_each_type, verdict["least_chance"])
    return {
        **{name: verdict[name] for name in ("novelty", "p_value", "unknown", "type")},
        "reason": where(verdict["unknown"], verdict["set_aside"] + 1, 0),
        "confidence": confidence(verdict["chances"], verdict["unknown"]),
        "probabilities": of_each_type,
        "candidates": is_listed & (verdict["type"] >= 0)[:, None],
        "category": verdict["category"],
    }


def _track_outputs(
    model: Model, state: Value, window: Verdict, outputs: Mapping[str, Value], coverage: float
) -> dict[str, Value]:
    held, width = model.calibrator.conformal, VOTES + len(model.types)
    evidence = held.ranks(window["novelty"]).lookup(normal_scores(held.p_values_by_rank))
    is_sound = all_within(state, (width,), 0.0, LARGEST)[:, None]
    after = model.track_test.step(
        where(is_sound, state, 0.0),
        evidence,
        window["weight"],
        window["set_aside"],
        outputs["probabilities"],
    )
    # A damaged state reads as one corrupt window, and stays damaged lest its track start afresh.
    corrupt = np.eye(width)[CORRUPT - 1]
    verdict = model.track_verdict(where(is_sound, after, corrupt), coverage)
    found = _outputs(verdict, verdict["chances"])
    return {f"track_{name}": values for name, values in found.items()} | {
        "next_state": where(is_sound, after, state)
    }


def _integrated(x: Value, shape: tuple[int, ...], coherent: bool) -> Value:
    """A bad burst becomes a negative profile."""
    burst = shape[:-1] if coherent else shape
    is_good = all_within(x, shape, -LARGEST if coherent else 0.0, LARGEST)
    x = where(is_good.reshape(-1, *[1] * len(shape)), x, 0.0)
    profiles = integration_rule(x, burst, coherent)
    return where(is_good.reshape(-1, *[1] * (len(burst) - 1)), profiles, -1.0)


def _with_spare_row(values: Value, shape: tuple[int, ...]) -> Value:
    return concatenate([values, values.graph.constant(0.0).broadcast(1, *shape)], axis=0)

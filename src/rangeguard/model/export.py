"""One ONNX graph from raw profile to decision.

It must fail safe in any runtime. So it finds bad values by comparisons, which an optimiser cannot
remove, and the model's own graph never meets a bad row or an empty batch.
"""

import json
import math
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET, NOVEL, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate, stack, trace, where
from rangeguard.model.record import DECIDING_OUTPUTS, Model
from rangeguard.signal.bursts import integration_rule, require_pulses
from rangeguard.tracking.persistence import normal_scores
from rangeguard.tracking.sequential import Boundary, advance
from rangeguard.tracking.tracks import WEIGHTS, track_set_aside

REASONS = ("", NOVEL, *SET_ASIDE[1:])
LARGEST = float(np.finfo(np.float32).max)
# A track's state: its windows counted by SET_ASIDE, two sums, and then the votes for each type.
SURPLUS, PEAK, VOTES = range(len(SET_ASIDE), len(SET_ASIDE) + 3)
OUTPUT_TYPES = {"unknown": np.bool_, "type": np.int64, "reason": np.int64}


def export_model(
    path: StrPath,
    model: Model,
    false_alarm: float,
    *,
    by_track: bool = False,
    pulses: int | None = None,
    iq: bool = False,
) -> None:
    """Write the graph. `Rejector.export` explains the keywords."""
    geometry, shape = model.geometry, model.geometry.shape
    model.calibration.require_enough_for(false_alarm)
    if pulses is not None:
        require_pulses(pulses)
        replace(geometry, pulses=pulses, coherent=iq).require_looks_of(geometry, "the field")
        shape = (pulses, *shape, 2) if iq else (pulses, *shape)
    elif iq:
        raise RangeguardError("--iq needs --pulses N; of a single pulse, feed the modulus")
    inputs = {name: np.zeros(0) for name in model.inputs}
    if by_track:
        inputs["state"] = np.zeros((0, VOTES + len(model.types)))

    def rule(x: Value, **named: Value) -> dict[str, Value]:
        # A spare row, dropped at the end, keeps the batch from ever being empty.
        x = _with_spare_row(x, shape)
        named = {name: _with_spare_row(named[name], inputs[name].shape[1:]) for name in named}
        if pulses is not None:
            x = _integrated(x, shape, iq)
        outputs, evidence, set_aside = _decide(x, named, model, false_alarm)
        if by_track:
            window = evidence, set_aside, outputs["type"]
            outputs |= _decide_track(named["state"], *window, model, false_alarm)
        # Tract holds integers that come from a cast in a type of its own, which it cannot output.
        codes = np.arange(-1, len(model.types) + len(REASONS))
        for name in [name for name in outputs if name.endswith(("type", "reason"))]:
            outputs[name] = (outputs[name] + 1).lookup(codes)
        return {name: values[:-1] for name, values in outputs.items()}

    exported = trace(rule, shape, **inputs)
    for output in exported.graph.output:
        kind = np.dtype(OUTPUT_TYPES.get(output.name.removeprefix("track_"), np.float32))
        sizes = ["n", *inputs["state"].shape[1:]] if output.name == "next_state" else ["n"]
        code = helper.np_dtype_to_tensor_dtype(kind)
        output.CopyFrom(helper.make_tensor_value_info(output.name, code, sizes))
    facts = {
        "types": model.types.tolist(),
        "reasons": REASONS,
        "false_alarm": false_alarm,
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


def _decide(
    x: Value, named: dict[str, Value], model: Model, false_alarm: float
) -> tuple[dict[str, Value], Value, Value]:
    """The outputs for each profile, its evidence, and its place in `SET_ASIDE`."""
    shape, calibration = model.geometry.shape, model.calibration
    is_empty = _all_within(x, shape, 0.0, 0.0)
    is_good = _all_within(x, shape, 0.0, LARGEST) & ~is_empty
    x = where(is_good.reshape(-1, *[1] * len(shape)), x, 1.0)
    scored = x.graph.inline(model.program.only(DECIDING_OUTPUTS), x, named)
    novelty = scored["novelty"]
    novelty = where(is_good & _all_within(novelty, (), -LARGEST, LARGEST), novelty, np.inf)
    set_aside = where(is_good, scored["reason"], where(is_empty, NO_TARGET, CORRUPT))

    ranked = np.sort(calibration.novelty)
    rank, p_values = _rank(novelty, ranked), calibration.p_values(np.r_[ranked, np.inf])
    is_novel = rank >= int((p_values > false_alarm).sum())
    unknown = is_novel | (set_aside > JUDGED)
    outputs = {
        "novelty": novelty,
        "p_value": rank.lookup(p_values),
        "unknown": unknown,
        "type": where(is_good, scored["type"], -1),
        "reason": where(unknown, set_aside + 1, 0),
    }
    return outputs, rank.lookup(normal_scores(p_values)), set_aside


def _decide_track(
    state: Value, evidence: Value, set_aside: Value, closest: Value, model: Model, rate: float
) -> dict[str, Value]:
    boundary, types = Boundary.of(model.calibration, rate), len(model.types)
    is_sound = _all_within(state, (VOTES + types,), 0.0, LARGEST)
    before = where(is_sound[:, None], state, 0.0)

    weight = set_aside.lookup(np.array(WEIGHTS))
    counts = before[:, :SURPLUS] + _one_hot(set_aside, SURPLUS)
    votes = before[:, VOTES:] + _one_hot(closest, types) * weight[:, None]
    length = (counts * np.sign(WEIGHTS)).sum()
    excess = weight * boundary.excess(evidence, Value.minimum)
    sums = advance(before[:, SURPLUS], before[:, PEAK], excess, length, Value.maximum, Value.log)

    rank, p_values = _rank(sums[1], boundary.peaks), boundary.p_values_by_rank
    is_novel = rank >= int((p_values > rate).sum())
    set_aside = where(is_sound, where(is_novel, JUDGED, track_set_aside(counts)), CORRUPT)
    unknown = is_novel | (set_aside > JUDGED)
    return {
        "track_p_value": rank.lookup(p_values),
        "track_unknown": unknown,
        "track_type": where(is_sound & (length > 0.0), votes.argmax(), -1),
        "track_reason": where(unknown, set_aside + 1, 0),
        # A damaged state stays so, or the track would start again as if nothing had happened.
        "next_state": where(is_sound[:, None], concatenate([counts, stack(sums), votes]), state),
    }


def _integrated(x: Value, shape: tuple[int, ...], coherent: bool) -> Value:
    """A bad burst becomes a negative profile."""
    burst = shape[:-1] if coherent else shape
    is_good = _all_within(x, shape, -LARGEST if coherent else 0.0, LARGEST)
    x = where(is_good.reshape(-1, *[1] * len(shape)), x, 0.0)
    profiles = integration_rule(x, burst, coherent)
    return where(is_good.reshape(-1, *[1] * (len(burst) - 1)), profiles, -1.0)


def _with_spare_row(values: Value, shape: tuple[int, ...]) -> Value:
    return concatenate([values, values.graph.constant(0.0).broadcast(1, *shape)], axis=0)


def _all_within(values: Value, shape: tuple[int, ...], lowest: float, highest: float) -> Value:
    """For each row. NaN fails both comparisons."""
    values = values.reshape(-1, math.prod(shape))
    return ((values >= lowest) & (values <= highest)).astype(np.float32).min() > 0.5


def _one_hot(numbers: Value, count: int) -> Value:
    return numbers[:, None].equals(np.arange(count)).astype(np.float32)


def _rank(values: Value, ranked: Array) -> Value:
    """How many of `ranked` lie below each value.

    ONNX has no sorted search, so this finds the row of a square table and then the column. A binary
    search would be a chain of steps, which tract takes minutes to load.
    """
    width = math.isqrt(len(ranked)) + 1
    table = np.r_[ranked, np.full(width**2 - len(ranked), np.inf)].reshape(width, width)

    def count_below(entries: Value | Array) -> Value:
        return (values[:, None] > entries).astype(np.float32).sum().astype(np.int64)

    row = count_below(table[:, -1])
    return row * width + count_below(row.lookup(table))

"""One ONNX graph from raw profile to decision."""

import json

import numpy as np
from onnx import helper

from rangeguard.files import StrPath, atomic_write
from rangeguard.graph import BOOL, FLOAT, INT64, Value, trace
from rangeguard.storage.model import Model

OUTPUT_TYPES = {"novelty": FLOAT, "p_value": FLOAT, "unknown": BOOL, "type": INT64}


def export_model(path: StrPath, model: Model, false_alarm: float) -> None:
    threshold = model.calibration.threshold(false_alarm)

    def decide(x: Value) -> dict[str, Value]:
        scored = x.graph.inline(model.program.only(["novelty", "type"]), x)
        # The product with zero is NaN exactly where a value is not finite.
        is_finite = ((x * 0.0).reduce("Sum") + scored["novelty"] * 0.0).op("Equal", 0.0)
        has_echo = x.reduce("Max").op("Greater", 0.0)
        is_amplitude = x.reduce("Min").op("GreaterOrEqual", 0.0)
        is_good = is_finite.op("And", has_echo).op("And", is_amplitude)
        novelty = is_good.op("Where", scored["novelty"], np.inf)
        return {
            "novelty": novelty,
            "p_value": _p_values(novelty, model),
            "unknown": novelty.op("Greater", threshold),
            "type": is_good.op("Where", scored["type"], -1),
        }

    exported = trace(decide, model.cells)
    for output in exported.graph.output:
        output.CopyFrom(
            helper.make_tensor_value_info(output.name, OUTPUT_TYPES[output.name], ["n"])
        )
    helper.set_model_props(
        exported, {"types": json.dumps(model.types.tolist()), "false_alarm": str(false_alarm)}
    )
    with atomic_write(path) as file:
        file.write(exported.SerializeToString())


def _p_values(novelty: Value, model: Model) -> Value:
    """Look the p-value up by a binary search, unrolled because ONNX has no sorted search."""
    ranked = np.sort(model.calibration.novelty)
    depth = len(ranked).bit_length()
    padded = np.r_[-np.inf, ranked, np.full(2**depth - len(ranked), np.inf)]
    table = novelty.graph.constant(padded)
    below = novelty.graph.constant(0)
    for step in (2**bit for bit in reversed(range(depth))):
        below = below + (below + step).lookup(table).op("Less", novelty).cast(INT64) * step
    return below.lookup(model.calibration.p_values(padded[1:]))

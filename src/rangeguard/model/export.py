"""One ONNX graph from raw profile to decision."""

import json

import numpy as np
from onnx import TensorProto, helper

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.graph import Value, trace, where
from rangeguard.model.record import Model

OUTPUT_TYPES = {
    "novelty": TensorProto.FLOAT,
    "p_value": TensorProto.FLOAT,
    "unknown": TensorProto.BOOL,
    "type": TensorProto.INT64,
}


def export_model(
    path: StrPath, model: Model, false_alarm: float, *, by_track: bool = False, bursts: bool = False
) -> None:
    threshold = model.calibration.threshold(false_alarm)

    def decide(x: Value) -> dict[str, Value]:
        scored = x.graph.inline(model.program.only(["novelty", "type"]), x)
        is_finite = (x.isfinite().astype(np.float32).min() > 0.0) & scored["novelty"].isfinite()
        is_good = is_finite & (x.max() > 0.0) & (x.min() >= 0.0)
        novelty = where(is_good, scored["novelty"], np.inf)
        return {
            "novelty": novelty,
            "p_value": _p_values(novelty, model),
            "unknown": novelty > threshold,
            "type": where(is_good, scored["type"], -1),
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
        below = below + ((below + step).lookup(table) < novelty).astype(np.int64) * step
    return below.lookup(model.calibration.p_values(padded[1:]))

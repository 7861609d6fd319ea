"""Records what a rule does to its inputs, as an ONNX graph.

The same graph scores in Python, is stored in the model file and is exported.
"""

from collections.abc import Callable, Mapping

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from rangeguard.core.profiles import Array
from rangeguard.graph.runtime import INPUT, Program
from rangeguard.graph.value import Graph, Value

OPSET = 18
ML_OPSET = 3
IR_VERSION = 8

Rule = Callable[..., Mapping[str, Value]]
Shape = int | tuple[int, ...]


def trace(rule: Rule, shape: Shape, **examples: Array) -> ModelProto:
    """Record `rule(profiles, **inputs)` for a batch of profiles, each of this shape.

    Every further input has one row per profile. Its example gives its type and the shape of a row.
    """
    inputs = {INPUT: np.empty((0, *np.atleast_1d(shape)), np.float32), **examples}
    graph = Graph()
    outputs = rule(Value(graph, INPUT), **{name: Value(graph, name) for name in examples})
    renames = [
        helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()
    ]
    model = ModelProto(ir_version=IR_VERSION)
    model.opset_import.add(domain="", version=OPSET)
    model.opset_import.add(domain="ai.onnx.ml", version=ML_OPSET)
    model.graph.name = "rangeguard"
    model.graph.node.extend([*graph.nodes, *renames])
    model.graph.input.extend(_declared(name, example) for name, example in inputs.items())
    model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
    model.graph.initializer.extend(graph.constants)
    return model


def compile_rule(rule: Rule, shape: Shape, **examples: Array) -> Program:
    """The runnable form of `trace`."""
    return Program(trace(rule, shape, **examples).SerializeToString())


def compute(rule: Callable[..., Value], profiles: Array, **inputs: Array) -> Array:
    """Run a rule with one result, once."""
    program = compile_rule(
        lambda x, **named: {"result": rule(x, **named)}, profiles.shape[1:], **inputs
    )
    return program.run(profiles, "result", **inputs)[0]


def _declared(name: str, example: Array) -> ValueInfoProto:
    kind = np.dtype(np.float32) if example.dtype.kind == "f" else example.dtype
    code = helper.np_dtype_to_tensor_dtype(kind)
    return helper.make_tensor_value_info(name, code, ["n", *example.shape[1:]])

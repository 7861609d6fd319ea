"""Write a scoring rule once, as array arithmetic, and get an ONNX graph of it.

The same graph scores in Python, is stored in the model file and is exported.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper

from rangeguard.runtime import INPUT, Program

OPSET = 18
ML_OPSET = 3
IR_VERSION = 8
FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


class Graph:
    """The nodes and constants recorded so far."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names: dict[tuple[object, ...], str] = {}

    def constant(self, value: "Operand") -> "Value":
        """Floats become float32; integers and booleans keep their type."""
        if isinstance(value, Value):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        # A rule may look up one large table several times; the graph holds it once.
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if key not in self._names:
            self._names[key] = f"c{len(self._constants)}"
            self._constants.append(numpy_helper.from_array(array, self._names[key]))
        return Value(self, self._names[key])

    def apply(
        self, operator: str, *inputs: "Operand", outputs: int = 1, **attributes: Any
    ) -> list["Value"]:
        names = [f"v{len(self._nodes)}_{index}" for index in range(outputs)]
        arguments = [self.constant(value).name for value in inputs]
        self._nodes.append(helper.make_node(operator, arguments, names, **attributes))
        return [Value(self, name) for name in names]

    def inline(self, graph: bytes, argument: "Value") -> dict[str, "Value"]:
        """Splice in a serialised model with one input, and return its outputs by name."""
        prefix = f"g{len(self._nodes)}/"
        inner = compose.add_prefix_graph(onnx.load_from_string(graph).graph, prefix)
        self._nodes.append(helper.make_node("Identity", [argument.name], [inner.input[0].name]))
        self._nodes.extend(inner.node)
        self._constants.extend(inner.initializer)
        return {out.name.removeprefix(prefix): Value(self, out.name) for out in inner.output}

    def to_model(self, cells: int, outputs: Mapping[str, "Value"]) -> onnx.ModelProto:
        renames = [helper.make_node("Identity", [v.name], [name]) for name, v in outputs.items()]
        graph = helper.make_graph(
            [*self._nodes, *renames],
            "rangeguard",
            [helper.make_tensor_value_info(INPUT, FLOAT, ["n", cells])],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


class Value:
    """A tensor in a graph. Write float literals with a point: ONNX does not mix types."""

    # Makes NumPy hand `array * value` to the reflected operators below.
    __array_ufunc__ = None

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def op(self, operator: str, *others: "Operand", **attributes: Any) -> "Value":
        """Apply any ONNX operator with this value as its first input."""
        return self.graph.apply(operator, self, *others, **attributes)[0]

    def __add__(self, other: "Operand") -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: "Operand") -> "Value":
        return self.op("MatMul", other)

    def __rsub__(self, other: ArrayLike) -> "Value":
        return self.graph.constant(other) - self

    def __rtruediv__(self, other: ArrayLike) -> "Value":
        return self.graph.constant(other) / self

    def __neg__(self) -> "Value":
        return self.op("Neg")

    __radd__ = __add__
    __rmul__ = __mul__

    def reduce(self, how: str, axis: int = -1, keep: bool = False) -> "Value":
        """`how` completes an operator's name: Sum, Mean, Max, Min, L2, SumSquare, LogSumExp."""
        return self.op(f"Reduce{how}", [axis], keepdims=int(keep))

    def top(self, k: int, largest: bool = True) -> tuple["Value", "Value"]:
        """The k best values along the last axis, best first, and their indices."""
        values, indices = self.graph.apply("TopK", self, [k], outputs=2, largest=int(largest))
        return values, indices

    def lookup(self, table: "Operand") -> "Value":
        """table[self], for integer values."""
        return self.graph.constant(table).op("Gather", self)

    def reshape(self, *shape: int) -> "Value":
        """0 keeps an axis as it is; -1 takes what remains."""
        return self.op("Reshape", list(shape))

    def slice(self, start: int, stop: int, axis: int = -1) -> "Value":
        return self.op("Slice", [start], [stop], [axis])

    def cast(self, kind: int) -> "Value":
        return self.op("Cast", to=kind)

    def unit(self) -> "Value":
        """Scaled to length 1 along the last axis; zero stays zero."""
        return self / self.reduce("L2", keep=True).op("Max", 1e-30)


Operand = Value | ArrayLike
Rule = Callable[[Value], Mapping[str, Value]]


def trace(rule: Rule, cells: int) -> onnx.ModelProto:
    """Record what `rule` does to a batch of profiles."""
    graph = Graph()
    return graph.to_model(cells, rule(Value(graph, INPUT)))


def compile_rule(rule: Rule, cells: int) -> Program:
    return Program(trace(rule, cells).SerializeToString())

"""Array arithmetic, spelt as in NumPy, that records ONNX nodes instead of computing."""

import hashlib
from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from rangeguard.graph.dispatch import FUNCTIONS, OPERATORS

Reduction = Literal["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]
Axes = int | tuple[int, ...]
_END = 2**62


class Graph:
    """The nodes and constants recorded so far."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names: dict[tuple[object, ...], str] = {}

    def constant(self, value: Operand) -> Value:
        """Floats become float32; integers and booleans keep their type."""
        if isinstance(value, Value):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        # A rule may look up one large table several times; the graph holds it once.
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if key not in self._names:
            self._names[key] = f"c{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return Value(self, self._names[key])

    def inline(
        self, graph: bytes, argument: Value, named: Mapping[str, Value] | None = None
    ) -> dict[str, Value]:
        """Splice in a serialised model, given its first and its named inputs. Gives its outputs."""
        prefix = f"g{len(self.nodes)}/"
        inner = ModelProto.FromString(graph).graph
        for part in (*inner.input, *inner.initializer, *inner.output):
            part.name = prefix + part.name
        for step in inner.node:
            step.ClearField("name")
            # An empty name stands for an input that is left out.
            for names in (step.input, step.output):
                names[:] = [name and prefix + name for name in names]
        for place, entry in enumerate(inner.input):
            given = (named or {})[entry.name.removeprefix(prefix)] if place else argument
            self.nodes.append(helper.make_node("Identity", [given.name], [entry.name]))
        self.nodes.extend(inner.node)
        self.constants.extend(inner.initializer)
        return {out.name.removeprefix(prefix): Value(self, out.name) for out in inner.output}

    def record(
        self, operator: str, *inputs: Operand, outputs: int = 1, **attributes: Any
    ) -> list[Value]:
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        arguments = [self.constant(value).name for value in inputs]
        self.nodes.append(helper.make_node(operator, arguments, names, **attributes))
        return [Value(self, name) for name in names]


class Value:
    """A tensor in a graph. Write float literals with a point: ONNX does not mix types.

    Unlike NumPy's, the reductions and the other methods with an `axis` default to the last one.
    The NumPy functions in `graph.dispatch` take it too, so one rule can serve arrays and graphs.
    """

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def _op(self, operator: str, *others: Operand, **attributes: Any) -> Value:
        return self.graph.record(operator, self, *others, **attributes)[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand) -> Value:
        return self.graph.record(OPERATORS[ufunc], *inputs)[0]

    def __array_function__(self, function: Any, _: object, args: Any, keywords: Any) -> Value:
        return cast(Value, FUNCTIONS[function](self.graph, *args, **keywords))

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known until the graph runs; use `where`")

    def __add__(self, other: Operand) -> Value:
        return self._op("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._op("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self._op("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self._op("Div", other)

    def __floordiv__(self, other: Operand) -> Value:
        """Of integers that are not negative."""
        return self._op("Div", other)

    def __mod__(self, other: Operand) -> Value:
        """Of integers that are not negative: runtimes disagree on the others."""
        return self._op("Mod", other)

    def __matmul__(self, other: Operand) -> Value:
        return self._op("MatMul", other)

    def __rsub__(self, other: ArrayLike) -> Value:
        return self.graph.constant(other) - self

    def __rtruediv__(self, other: ArrayLike) -> Value:
        return self.graph.constant(other) / self

    def __rmatmul__(self, other: ArrayLike) -> Value:
        return self.graph.constant(other) @ self

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Value:
        return self._op("Neg")

    def __abs__(self) -> Value:
        return self._op("Abs")

    def __lt__(self, other: Operand) -> Value:
        return self._op("Less", other)

    def __le__(self, other: Operand) -> Value:
        return self._op("LessOrEqual", other)

    def __gt__(self, other: Operand) -> Value:
        return self._op("Greater", other)

    def __ge__(self, other: Operand) -> Value:
        return self._op("GreaterOrEqual", other)

    def equals(self, other: Operand) -> Value:
        return self._op("Equal", other)

    def __and__(self, other: Operand) -> Value:
        return self._op("And", other)

    def __or__(self, other: Operand) -> Value:
        return self._op("Or", other)

    def __invert__(self) -> Value:
        return self._op("Not")

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Value:
        """Integers, slices, None, one `...` and one-dimensional constant index arrays."""
        parts = key if isinstance(key, tuple) else (key,)
        split = next((n for n, part in enumerate(parts) if part is Ellipsis), len(parts))
        result = self
        for indices, axis, step in ((parts[:split], 0, 1), (parts[:split:-1], -1, -1)):
            for index in indices:
                result = result._indexed(index, axis)
                axis += 0 if isinstance(index, int | np.integer) else step
        return result

    def _indexed(self, index: Index, axis: int) -> Value:
        if index is None:
            return self._op("Unsqueeze", [axis])
        if not isinstance(index, slice):
            return self.take(np.asarray(index, dtype=np.int64), axis)
        if index == slice(None):
            return self
        if index.step not in (None, 1):
            raise TypeError("some runtimes cannot load a slice with a step; give the indices")
        stop = _END if index.stop is None else index.stop
        return self._op("Slice", [index.start or 0], [stop], [axis])

    def take(self, indices: Operand, axis: int = -1) -> Value:
        return self._op("Gather", indices, axis=axis)

    def take_along(self, indices: Operand, axis: int = -1) -> Value:
        """As `numpy.take_along_axis`, without broadcasting."""
        return self._op("GatherElements", indices, axis=axis)

    def per_row(self, indices: Value) -> Value:
        """self[i][indices[i]] for each row i."""
        return self._op("GatherND", indices[..., None], batch_dims=1)

    def lookup(self, table: Operand) -> Value:
        """table[self], for integer values."""
        return self.graph.constant(table).take(self, axis=0)

    def reshape(self, *shape: int) -> Value:
        """0 keeps an axis as it is; -1 takes what remains."""
        return self._op("Reshape", list(shape))

    def transpose(self, *axes: int) -> Value:
        return self._op("Transpose", perm=list(axes))

    def broadcast(self, *shape: int) -> Value:
        """Repeated as if multiplied by ones of this shape."""
        return self._op("Expand", list(shape))

    def astype(self, kind: DTypeLike) -> Value:
        return self._op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def log(self) -> Value:
        return self._op("Log")

    def exp(self) -> Value:
        return self._op("Exp")

    def sqrt(self) -> Value:
        return self._op("Sqrt")

    def sin(self) -> Value:
        return self._op("Sin")

    def cos(self) -> Value:
        return self._op("Cos")

    def arctan(self) -> Value:
        return self._op("Atan")

    def floor(self) -> Value:
        return self._op("Floor")

    def relu(self) -> Value:
        return self._op("Relu")

    def sigmoid(self) -> Value:
        return self._op("Sigmoid")

    def isfinite(self) -> Value:
        return ~(self._op("IsNaN") | self._op("IsInf"))

    def maximum(self, *others: Operand) -> Value:
        return self._op("Max", *others)

    def minimum(self, *others: Operand) -> Value:
        return self._op("Min", *others)

    def clip(self, lowest: float, highest: float) -> Value:
        return self._op("Clip", lowest, highest)

    def reduce(self, how: Reduction, axis: Axes = -1, keep: bool = False) -> Value:
        return self._op(f"Reduce{how}", np.atleast_1d(axis), keepdims=int(keep))

    def sum(self, axis: Axes = -1, keepdims: bool = False) -> Value:
        return self.reduce("Sum", axis, keepdims)

    def mean(self, axis: Axes = -1, keepdims: bool = False) -> Value:
        return self.reduce("Mean", axis, keepdims)

    def max(self, axis: Axes = -1, keepdims: bool = False) -> Value:
        return self.reduce("Max", axis, keepdims)

    def min(self, axis: Axes = -1, keepdims: bool = False) -> Value:
        return self.reduce("Min", axis, keepdims)

    def argmax(self, axis: int = -1, keepdims: bool = False) -> Value:
        return self._op("ArgMax", axis=axis, keepdims=int(keepdims))

    def cumsum(self, axis: int = -1) -> Value:
        return self._op("CumSum", axis)

    def softmax(self, axis: int = -1) -> Value:
        return self._op("Softmax", axis=axis)

    def log_softmax(self, axis: int = -1) -> Value:
        return self._op("LogSoftmax", axis=axis)

    def top(self, k: int, largest: bool = True) -> tuple[Value, Value]:
        """The k best values along the last axis, best first, and their indices."""
        values, indices = self.graph.record("TopK", self, [k], outputs=2, largest=int(largest))
        return values, indices

    def unit(self) -> Value:
        """Scaled to length 1 along the last axis; zero stays zero."""
        return self / self.reduce("L2", keep=True).maximum(1e-30)

    def affine(self, weights: Operand, offsets: Operand) -> Value:
        """self @ weights + offsets, of a matrix, in one pass."""
        return self._op("Gemm", weights, offsets)

    def correlate(self, kernels: Operand, *offsets: Operand, **layout: Any) -> Value:
        """A network's convolution of (n, in, ...) by (out, in, ...); `layout` is as for Conv."""
        return self._op("Conv", kernels, *offsets, **layout)

    def pooled(self) -> Value:
        """The mean of each of a convolution's maps, which the runtime takes without reordering."""
        return self._op("GlobalAveragePool")

    def tree_sum(self, **nodes: Any) -> Value:
        """(n, 1): the sum of each row's leaves, in trees given as for TreeEnsembleRegressor."""
        return self._op("TreeEnsembleRegressor", domain="ai.onnx.ml", n_targets=1, **nodes)


Operand = Value | ArrayLike
Index = int | slice | EllipsisType | Sequence[int] | np.ndarray[Any, Any] | None


def concatenate(values: Sequence[Value], axis: int = -1) -> Value:
    return values[0].graph.record("Concat", *values, axis=axis)[0]


def stack(values: Sequence[Value], axis: int = -1) -> Value:
    return concatenate([value._op("Unsqueeze", [axis]) for value in values], axis)


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    return condition.graph.record("Where", condition, chosen, otherwise)[0]

"""Runs scoring graphs in ONNX Runtime. Everything a saved model computes goes through here."""

import math
import os
import runpy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array

INPUT = "profiles"

# A chunk's intermediate values should stay in one core's cache.
CHUNK_VALUES = 128 * 256
# A larger graph's constants come from main memory once per chunk, so it takes longer chunks.
CACHED_GRAPH_BYTES = 2**24
# A product with a whole library, as in a search, must stay near the cache too.
PRODUCT_VALUES = 2**18
FEWEST_ROWS = 16

# Pure tensor arithmetic: nothing here loops, branches or opens a file.
OPERATORS = frozenset(
    """Abs Add And ArgMax ArgMin Atan AveragePool BatchNormalization Cast Ceil Clip Concat Constant
    ConstantOfShape Conv ConvTranspose Cos CumSum Div Einsum Equal Erf Exp Expand Flatten Floor
    Gather GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual
    Identity InstanceNormalization IsInf IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log
    LogSoftmax LpNormalization MatMul Max MaxPool Mean Min Mod Mul Neg Not Or Pad Pow Range
    Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Resize Round ScatterElements Shape Sigmoid Sign Sin Slice Softmax
    Softplus Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose TreeEnsemble TreeEnsembleRegressor
    Unsqueeze Where""".split()  # noqa: SIM905
)


class _Outline(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    widest_product: int


class Program:
    """A serialised ONNX graph from profiles to named outputs, one row of each per profile."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        self._sessions: dict[tuple[str, ...], onnxruntime.InferenceSession] = {}

    def __reduce__(self) -> tuple[type[Program], tuple[bytes]]:
        return Program, (self.graph,)

    @property
    def outputs(self) -> list[str]:
        return list(self._outline.outputs)

    @property
    def inputs(self) -> list[str]:
        """The named inputs that it takes beside the profiles."""
        return list(self._outline.inputs)

    @cached_property
    def _outline(self) -> _Outline:
        graph = _parse(self.graph).graph
        factors = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
        widths = [each.dims[-1] for each in graph.initializer if each.name in factors and each.dims]
        inputs, outputs = ([each.name for each in ends] for ends in (graph.input, graph.output))
        return _Outline(inputs[1:], outputs, max([1, *widths]))

    def only(self, outputs: Sequence[str]) -> bytes:
        """The graph without the nodes and constants that these outputs do not need."""
        model = _parse(self.graph)
        graph, needed = model.graph, set(outputs)
        for index in reversed(range(len(graph.node))):
            if needed.isdisjoint(graph.node[index].output):
                del graph.node[index]
            else:
                needed.update(graph.node[index].input)
        for entries, wanted in (
            (graph.initializer, needed),
            (graph.input, needed | {INPUT}),
            (graph.output, outputs),
        ):
            for index in reversed(range(len(entries))):
                if entries[index].name not in wanted:
                    del entries[index]
        return bytes(model.SerializeToString())

    def run(self, profiles: Array, *outputs: str, **inputs: Array) -> list[Array]:
        """Compute the outputs, in cache-sized chunks spread over the cores.

        Each named input has one row per profile. Those that the outputs do not need are ignored.
        """
        session = self._sessions.get(outputs) or self._start(outputs)
        given = {INPUT: np.asarray(profiles, dtype=np.float32), **inputs}
        feeds = {entry.name: _as_fed(given[entry.name]) for entry in session.get_inputs()}

        def run_chunk(rows: slice) -> list[Array]:
            results: list[Array] = session.run(outputs, {k: v[rows] for k, v in feeds.items()})
            return results

        return in_chunks(run_chunk, len(profiles), self.chunk_rows(given[INPUT].shape))

    def chunk_rows(self, shape: tuple[int, ...]) -> int:
        """How many rows of a batch of this shape it takes at once."""
        if shape[0] <= FEWEST_ROWS:
            return FEWEST_ROWS
        rows = chunk_rows(math.prod(shape[1:])) * (1 if len(self.graph) < CACHED_GRAPH_BYTES else 4)
        return min(rows, max(FEWEST_ROWS, PRODUCT_VALUES // self._outline.widest_product))

    def _start(self, outputs: tuple[str, ...]) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        # Whole chunks on separate cores beat splitting each small operator.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._sessions[outputs] = onnxruntime.InferenceSession(
            self.only(outputs), options, providers=["CPUExecutionProvider"]
        )
        return self._sessions[outputs]


def in_chunks(run: Callable[[slice], list[Array]], count: int, rows: int) -> list[Array]:
    """Run on so many rows at a time, spread over the cores, and join each of the results."""
    if count <= rows:
        return run(slice(None))
    first = run(slice(rows))
    results = [np.empty((count, *each.shape[1:]), each.dtype) for each in first]

    def fill(start: int) -> None:
        chunk = slice(start, start + rows)
        for whole, part in zip(results, run(chunk) if start else first, strict=True):
            whole[chunk] = part

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(0, count, rows)))
    return results


def _as_fed(values: Array) -> Array:
    return np.ascontiguousarray(values, dtype=np.float32 if values.dtype.kind == "f" else None)


def chunk_rows(cells: int) -> int:
    return max(FEWEST_ROWS, min(256, CHUNK_VALUES // cells))


def thread_count() -> int:
    """The cores to use; OMP_NUM_THREADS caps them, as it does for NumPy and PyTorch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    # It heeds affinity and a container's quota. Imported here, since a small job needs no threads.
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _model_message() -> Any:
    """ONNX's `ModelProto` without its package, whose import would double the start of `score`."""
    generated = distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")
    return runpy.run_path(str(generated))["ModelProto"]


def _parse(graph: bytes) -> Any:
    """Decode a graph, refusing any that could do more than arithmetic on its own constants."""
    try:
        model = _model_message().FromString(graph)
    except DecodeError as error:
        raise RangeguardError("its scoring graph is not ONNX") from error
    nodes = model.graph.node
    attributes = [attribute for node in nodes for attribute in node.attribute]
    tensors = [*model.graph.initializer, *(attribute.t for attribute in attributes)]
    for node in nodes:
        if node.op_type not in OPERATORS or node.domain not in ("", "ai.onnx.ml"):
            raise RangeguardError(f"its scoring graph uses the operator {node.op_type!r}")
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        raise RangeguardError("its scoring graph refers to another file")
    nested = {"g", "graphs", "tensors", "sparse_tensor", "sparse_tensors"}
    if (
        model.functions
        or model.training_info
        or model.graph.sparse_initializer
        or any(field.name in nested for entry in attributes for field, _ in entry.ListFields())
    ):
        raise RangeguardError("its scoring graph holds nested graphs or tensors")
    return model

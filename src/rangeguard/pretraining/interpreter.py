"""Runs a traced rule in PyTorch, so that the network which trains is the one which scores."""

from collections.abc import Callable, Mapping
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional as F


def _reshape(x: Tensor, shape: list[int]) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def _slice(x: Tensor, starts: list[int], stops: list[int], axes: list[int]) -> Tensor:
    return x[(slice(None),) * (axes[0] % x.ndim) + (slice(starts[0], stops[0]),)]


def _gather(x: Tensor, indices: int | Tensor, axis: int) -> Tensor:
    return x.select(axis, indices) if isinstance(indices, int) else x.index_select(axis, indices)


def _swapped(maps: Tensor) -> Tensor:
    """Between a batch of rows and one image of them, on which PyTorch's CPU kernels are faster."""
    count, channels, rows, cells = maps.shape
    return maps.permute(0, 2, 3, 1).contiguous().view(rows, count, cells, channels).movedim(3, 1)


def _conv(x: Tensor, kernels: Tensor, offsets: Tensor, strides: Any, pads: Any) -> Tensor:
    return _swapped(F.conv2d(_swapped(x), kernels, offsets, strides, pads[:2]))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": torch.div,
    "Exp": torch.exp,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),
    "Gather": _gather,
    "GlobalAveragePool": lambda x: _swapped(F.avg_pool2d(_swapped(x), (1, x.shape[3]))),
    "Identity": lambda x: x,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "ReduceMax": lambda x, axes, keepdims: x.amax(axes, bool(keepdims)),
    "ReduceMean": lambda x, axes, keepdims: x.mean(axes, bool(keepdims)),
    "ReduceMin": lambda x, axes, keepdims: x.amin(axes, bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(axes[0]),
}


class Interpreter:
    """Call it with the graph's inputs by name. Its outputs can be differentiated."""

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        arrays = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        self.steps, self.outputs = [], [each.name for each in model.graph.output]
        for node in model.graph.node:
            constants = {}
            for name in arrays.keys() & set(node.input):
                # Whole numbers are shapes and axes, except where they pick several entries.
                array = arrays[name]
                is_tensor = array.dtype.kind == "f" or (node.op_type == "Gather" and array.ndim)
                constants[name] = (
                    torch.tensor(array, device=device) if is_tensor else array.tolist()
                )
            attributes = {
                each.name: onnx.helper.get_attribute_value(each) for each in node.attribute
            }
            self.steps.append((node, constants, attributes))

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = dict(inputs)
        for node, constants, attributes in self.steps:
            given = [constants[name] if name in constants else values[name] for name in node.input]
            values[node.output[0]] = OPERATORS[node.op_type](*given, **attributes)
        return {name: values[name] for name in self.outputs}

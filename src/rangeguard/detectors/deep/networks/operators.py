"""The PyTorch functions that a network may score with, each as the graph spells it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate, stack, where

ELEMENTWISE = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "div": "Div",
    "neg": "Neg",
    "matmul": "MatMul",
    "maximum": "Max",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "__or__": "Or",
    "log": "Log",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
}
RESHAPING = ("view", "reshape", "flatten", "unflatten", "squeeze")


def translate(
    name: str, result: Tensor, args: Sequence[Any], options: Mapping[str, Any]
) -> Value | Sequence[Value]:
    """Record a call. `result` is what it gave for the example, which tells the shapes."""
    x = args[0]
    if name in ELEMENTWISE:
        return _node(ELEMENTWISE[name], *(float(a) if type(a) is int else a for a in args))
    if name in RESHAPING:
        return _node("Reshape", x, [-1, *result.shape[1:]])
    if name == "transpose":
        axes, (first, second) = list(range(result.ndim)), args[1:]
        axes[first], axes[second] = axes[second], axes[first]
        return _node("Transpose", x, perm=axes)
    if name not in FUNCTIONS:
        raise NotImplementedError(f"a score cannot use torch's {name}; add it to {__name__}")
    return FUNCTIONS[name](*args, **options)


def _node(operator: str, *inputs: Any, **attributes: Any) -> Value:
    graph = next(each.graph for each in inputs if isinstance(each, Value))
    return graph.record(operator, *inputs, **attributes)[0]


def _linear(x: Value, weight: Array, bias: Array | None = None) -> Value:
    return x @ weight.T if bias is None else x.affine(weight.T, bias)


def _convolution(
    x: Value,
    weight: Array,
    bias: Array | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int] | None = None,
    groups: int = 1,
) -> Value:
    offsets = () if bias is None else (bias,)
    layout = {"strides": stride, "pads": [*padding, *padding], "dilations": dilation}
    return x.correlate(weight, *offsets, group=groups, **layout)


def _doubled(x: Value, **options: Any) -> Value:
    """Of maps (rows, channels, positions), with each position repeated."""
    scales, rule = [1.0, 1.0, options["scale_factor"]], {"nearest_mode": "floor"}
    return _node("Resize", x, [], scales, coordinate_transformation_mode="asymmetric", **rule)


def _padded(x: Value, widths: Sequence[int], **_: Any) -> Value:
    axes = -1 - np.arange(len(widths) // 2)
    return _node("Pad", x, [*widths[::2], *widths[1::2]], 0.0, axes)


def _each_channel_normalised(x: Value, channels: int, eps: float, **_: Any) -> Value:
    return _node("InstanceNormalization", x, np.ones(channels), np.zeros(channels), epsilon=eps)


def _argmin(x: Value, dim: int, keepdim: bool = False) -> Value:
    return _node("ArgMin", x, axis=dim, keepdims=int(keepdim))


FUNCTIONS: dict[str, Callable[..., Value | Sequence[Value]]] = {
    "detach": lambda x: x,
    "contiguous": lambda x: x,
    "__getitem__": lambda x, key: key.lookup(x) if isinstance(key, Value) else x[key],
    "unsqueeze": lambda x, dim: _node("Unsqueeze", x, [dim]),
    "index_select": lambda x, dim, index: x.take(index, dim),
    "gather": lambda x, dim, index: x.take_along(index, dim),
    "cat": lambda parts, dim: concatenate(parts, dim),
    "stack": lambda parts, dim: stack(parts, dim),
    "chunk": lambda x, n, dim: x.graph.record("Split", x, outputs=n, num_outputs=n, axis=dim),
    "pad": _padded,
    "__rsub__": lambda x, other: float(other) - x,
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1.0 / x.sqrt(),
    "clamp": lambda x, min: x.maximum(min),
    "where": lambda x, condition, other: where(condition, x, other),
    "masked_fill": lambda x, mask, value: where(x.graph.constant(mask), value, x),
    "sum": lambda x, dim, keepdim=False: x.sum(dim, keepdim),
    "mean": lambda x, dim, keepdim=False: x.mean(dim, keepdim),
    "amax": lambda x, dim, keepdim=False: x.max(dim, keepdim),
    "amin": lambda x, dim, keepdim=False: x.min(dim, keepdim),
    "argmin": _argmin,
    "min": lambda x, dim, keepdim=False: (x.min(dim, keepdim), _argmin(x, dim, keepdim)),
    "logsumexp": lambda x, dim: x.max(dim) - x.log_softmax(dim).max(dim),
    "softmax": Value.softmax,
    "log_softmax": Value.log_softmax,
    "normalize": lambda x, dim, eps, **_: x / x.reduce("L2", dim, keep=True).maximum(eps),
    "leaky_relu": lambda x, negative_slope, **_: _node("LeakyRelu", x, alpha=negative_slope),
    "linear": _linear,
    "conv1d": _convolution,
    "conv2d": _convolution,
    "max_pool2d": lambda x, size, **_: _node("MaxPool", x, kernel_shape=size, strides=size),
    "interpolate": _doubled,
    "group_norm": _each_channel_normalised,
}

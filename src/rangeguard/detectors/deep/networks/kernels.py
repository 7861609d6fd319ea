"""Convolution, batch normalisation and pooling for training networks with very few channels.

PyTorch's own kernels vectorise over channels, and the papers' networks have 1 to 16. These work on
maps stored as (positions, channels, rows): every inner loop runs over the batch, and each window
of a convolution is a contiguous matrix that needs no copy. They use only tensor operations, so
they run on any device.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional

SLOPE = 0.01
EPSILON = 1e-4
MOMENTUM = 0.1

aten = torch.ops.aten


def turned(maps: Tensor) -> Tensor:
    """The view between (rows, channels, positions) and the order in which the maps are stored."""
    return maps.transpose(0, 2)


def _transposed(matrices: Tensor) -> Tensor:
    """`matrices.mT.contiguous()`, by the one CPU kernel that transposes with vector operations."""
    count, height, width = matrices.shape
    channels_last = matrices.contiguous().view(count, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(channels_last, height).reshape(count, width, height)


class Transpose(Function):
    """A matrix's transpose, stored contiguously, as is its gradient."""

    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        return _transposed(matrix[None])[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _transposed(gradient[None])[0]


class Convolve(Function):
    """`conv1d` with an odd kernel, no bias and the length kept.

    Several consecutive positions may come out as blocks of `channels` channels each.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, channels: int) -> Tensor:
        windows, result = _convolve(maps, weight, channels)
        context.save_for_backward(windows, weight)
        return turned(result)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        windows, weight = context.saved_tensors
        inner, around = _padded(len(windows), len(weight), weight.shape[2], windows)
        inner.view(turned(gradient).shape).copy_(turned(gradient))
        return *_convolve_back(context, inner, around, windows, weight), None


class ConvolveAndActivate(Function):
    """`Convolve`, non-affine batch normalisation, leaky ReLU and, if `pools`, max pooling by 2.

    Normalisation and ReLU keep the order of values, so pooling goes first and halves their work.
    """

    @staticmethod
    def forward(
        context: Any,
        maps: Tensor,
        weight: Tensor,
        mean: Tensor,
        variance: Tensor,
        learns: bool,
        pools: bool,
    ) -> Tensor:
        windows, raw = _convolve(maps, weight, len(mean))
        count = len(raw) * len(maps)
        if learns:
            batch_mean = _sum(raw).div_(count)
            squares = torch.linalg.vector_norm(raw, dim=2, keepdim=True).square_().sum(0)
            batch_variance = squares.div_(count).addcmul_(batch_mean, batch_mean, value=-1).relu_()
            mean.lerp_(batch_mean, MOMENTUM)
            variance.lerp_(batch_variance * (count / max(count - 1, 1)), MOMENTUM)
            mean, variance = batch_mean, batch_variance
        scale = (variance + EPSILON).rsqrt_()
        result = torch.maximum(*_pairs(raw)).sub_(mean) if pools else raw - mean
        functional.leaky_relu_(result.mul_(scale), SLOPE)
        context.save_for_backward(windows, weight, raw, mean.clone(), scale, result)
        context.learns, context.pools, context.count = learns, pools, count
        return turned(result)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        windows, weight, raw, mean, scale, result = context.saved_tensors
        gradient = turned(gradient).contiguous()
        inner, around = _padded(len(windows), len(weight), weight.shape[2], windows)
        for_raw = inner.view_as(raw)
        # Each channel's scale is left out here, and applied to the weights, which are far fewer.
        passed = torch.empty_like(result) if context.pools else for_raw
        aten.leaky_relu_backward.grad_input(gradient, result, SLOPE, True, grad_input=passed)
        if context.pools:
            first, second = _pairs(for_raw)
            torch.sub(*_pairs(raw), out=first)
            aten.threshold_backward.grad_input(passed, first, 0, grad_input=first)
            torch.sub(passed, first, out=second)
        if context.learns:
            through_variance = _sum(gradient * result).mul_(scale).div_(-context.count)
            through_mean = _sum(passed).div_(context.count).addcmul_(through_variance, mean)
            for_raw.addcmul_(raw, through_variance).sub_(through_mean)
        scale = scale.repeat(len(weight) // len(scale), 1).unsqueeze(2)
        for_maps, for_weight = _convolve_back(context, inner, around, windows, weight * scale)
        return for_maps, for_weight * scale, None, None, None, None


transpose: Callable[..., Tensor] = Transpose.apply
convolve: Callable[..., Tensor] = Convolve.apply
convolve_and_activate: Callable[..., Tensor] = ConvolveAndActivate.apply


def _padded(positions: int, channels: int, size: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Room for maps between zeros, and a view (positions, size * channels, rows) of its windows."""
    rows = like.shape[2]
    room = like.new_empty(positions + size - 1, channels, rows)
    before, inner, after = room.split_with_sizes([size // 2, positions, size // 2])
    before.zero_()
    after.zero_()
    return inner, room.as_strided((positions, size * channels, rows), (channels * rows, rows, 1))


def _convolve(maps: Tensor, weight: Tensor, channels: int) -> tuple[Tensor, Tensor]:
    maps = turned(maps)
    inner, windows = _padded(len(maps), maps.shape[1], weight.shape[2], maps)
    inner.copy_(maps)
    return windows, _multiply(weight, windows).view(-1, channels, maps.shape[2])


def _convolve_back(
    context: Any, gradient: Tensor, gradient_windows: Tensor, windows: Tensor, weight: Tensor
) -> tuple[Tensor | None, Tensor]:
    outputs, inputs, size = weight.shape
    if outputs > 2:
        # Products with a transposed operand are several times slower at these sizes.
        for_weight = torch.bmm(windows, _transposed(gradient)).sum(0).T
    else:
        for_weight = torch.bmm(gradient, windows.mT).sum(0)
    for_weight = for_weight.reshape(outputs, size, inputs).mT
    if not context.needs_input_grad[0]:
        return None, for_weight
    return turned(_multiply(weight.transpose(0, 1).flip(2), gradient_windows)), for_weight


def _multiply(weight: Tensor, windows: Tensor) -> Tensor:
    return torch.bmm(weight.mT.flatten(1).expand(windows.shape[0], -1, -1), windows)


def _pairs(maps: Tensor) -> tuple[Tensor, Tensor]:
    return maps[::2], maps[1::2]


def _sum(maps: Tensor) -> Tensor:
    return maps.sum(0).sum(1, keepdim=True)

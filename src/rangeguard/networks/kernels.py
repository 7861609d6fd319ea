"""Convolution, batch normalisation and pooling for training networks with very few channels.

PyTorch's own kernels vectorise over channels, and the papers' networks have 1 to 16. These work on
maps stored as (positions, channels, rows): every inner loop runs over the batch, and each window
of a convolution is a contiguous matrix that needs no copy. They use only tensor operations, so
they run on any device.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional

SLOPE = 0.01
EPSILON = 1e-4
MOMENTUM = 0.1


def _windows(maps: Tensor, size: int) -> Tensor:
    """(positions, size * channels, rows): the zero-padded neighbourhood of each position."""
    positions, channels, rows = maps.shape
    padded = maps.new_empty(positions + size - 1, channels, rows)
    margin = size // 2
    padded[:margin] = padded[margin + positions :] = 0
    padded[margin : margin + positions] = maps
    return padded.as_strided((positions, size * channels, rows), (channels * rows, rows, 1))


def _multiply(weight: Tensor, windows: Tensor) -> Tensor:
    return torch.bmm(weight.mT.flatten(1).expand(len(windows), -1, -1), windows)


class Convolve(Function):
    """`conv1d` with an odd kernel, no bias and the length kept."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor) -> Tensor:
        windows = _windows(maps, weight.shape[2])
        context.save_for_backward(windows, weight)
        return _multiply(weight, windows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        windows, weight = context.saved_tensors
        outputs, inputs, size = weight.shape
        gradient = gradient.contiguous()
        for_weight = torch.bmm(gradient, windows.mT).sum(0).view(outputs, size, inputs).mT
        if not context.needs_input_grad[0]:
            return None, for_weight
        return _multiply(weight.transpose(0, 1).flip(2), _windows(gradient, size)), for_weight


class Activate(Function):
    """Non-affine batch normalisation, leaky ReLU and, if `pools`, max pooling by 2.

    The first two keep the order of a channel's values, so pooling goes first and halves their work.
    """

    @staticmethod
    def forward(
        context: Any, maps: Tensor, mean: Tensor, variance: Tensor, learns: bool, pools: bool
    ) -> Tensor:
        if learns:
            count = maps.numel() // len(mean)
            batch_mean = _sum(maps) / count
            maps = maps - batch_mean[:, None]
            batch_variance = torch.linalg.vector_norm(maps, dim=2).square().sum(0) / count
            mean.lerp_(batch_mean, MOMENTUM)
            variance.lerp_(batch_variance * (count / max(count - 1, 1)), MOMENTUM)
            variance = batch_variance
        scale = (variance + EPSILON).rsqrt()[:, None]
        result = torch.maximum(maps[::2], maps[1::2]) if pools else maps.clone()
        if not learns:
            result -= mean[:, None]
        functional.leaky_relu_(result.mul_(scale), SLOPE)
        context.save_for_backward(maps, scale, result)
        context.learns, context.pools = learns, pools
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        maps, scale, result = context.saved_tensors
        gradient = gradient.contiguous()
        passed = torch.ops.aten.leaky_relu_backward(gradient, result, SLOPE, True).mul_(scale)
        if context.pools:
            for_maps = torch.empty_like(maps)
            first = torch.ge(maps[::2], maps[1::2], out=for_maps[::2]).mul_(passed)
            torch.sub(passed, first, out=for_maps[1::2])
        else:
            for_maps = passed
        if context.learns:
            count = maps.numel() // len(scale)
            through_mean = _sum(passed)[:, None] / count
            through_variance = _sum(gradient * result)[:, None] * scale.square() / count
            for_maps.addcmul_(maps, -through_variance).sub_(through_mean)
        return for_maps, None, None, None, None


def _sum(maps: Tensor) -> Tensor:
    return maps.sum(0).sum(1)

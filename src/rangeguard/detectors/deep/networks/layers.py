"""The convolution blocks of both papers, on maps of shape (rows, channels, positions).

No layer has a bias, which would let a one-class network give every profile the same features.
Training goes through `kernels`; a scoring graph gets the same arithmetic as standard operators.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.core.profiles import Array
from rangeguard.detectors.deep.networks.kernels import (
    EPSILON,
    SLOPE,
    convolve,
    convolve_and_activate,
    transpose,
    turned,
)
from rangeguard.detectors.deep.networks.tracing import Traced

KERNEL = 5


def by_position(maps: Tensor) -> Tensor:
    """The maps as a contiguous (rows, positions, channels)."""
    if isinstance(maps, Traced):
        return maps.transpose(1, 2)
    rows, channels, positions = maps.shape
    return transpose(turned(maps).reshape(-1, rows)).view(rows, positions, channels)


def by_channel(cells: Tensor) -> Tensor:
    """The inverse of `by_position`, for training."""
    rows, positions, channels = cells.shape
    return turned(transpose(cells.flatten(1)).view(positions, channels, rows))


class Convolution(nn.Conv1d):
    """If it `upsamples`, each position is first repeated: Table 1's Upsample and Deconv1D.

    At stride 1 a deconvolution is a convolution with its kernel reversed.
    """

    taps: Tensor

    def __init__(self, inputs: int, outputs: int, upsamples: bool = False) -> None:
        super().__init__(inputs, outputs, KERNEL, padding=KERNEL // 2, bias=False)
        self.upsamples = upsamples
        # For even and for odd outputs, which of 3 unrepeated positions each tap falls on.
        sources = (torch.arange(KERNEL) + torch.arange(2)[:, None]) // 2
        self.register_buffer("taps", functional.one_hot(sources).float()[:, None], False)

    def forward(self, maps: Tensor) -> Tensor:
        if isinstance(maps, Traced):
            return super().forward(_repeated(maps) if self.upsamples else maps)
        return convolve(maps, self.kernel(), self.out_channels)

    def kernel(self) -> Tensor:
        """The weights for `kernels`, which give two positions at once instead of repeating any."""
        return (self.weight @ self.taps).flatten(0, 1) if self.upsamples else self.weight


class Block(nn.Module):
    """A convolution, batch normalisation, leaky ReLU and, if it `pools`, max pooling by 2."""

    mean: Tensor
    variance: Tensor

    def __init__(
        self, inputs: int, outputs: int, pools: bool = False, upsamples: bool = False
    ) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs, upsamples)
        self.pools = pools
        self.register_buffer("mean", torch.zeros(outputs, 1))
        self.register_buffer("variance", torch.ones(outputs, 1))

    def forward(self, maps: Tensor) -> Tensor:
        if isinstance(maps, Traced):
            return self._traced(maps)
        return convolve_and_activate(
            maps, self.convolution.kernel(), self.mean, self.variance, self.training, self.pools
        )

    def folded(self, positions: int) -> tuple[Array, Array]:
        """Weights (positions, outputs, inputs, taps) and a bias that include the normalisation.

        They give this many consecutive positions from one window of the input.
        """
        scale = (self.variance.numpy() + EPSILON) ** -0.5
        weight = self.convolution.weight.detach().numpy() * scale[:, None]
        shifts = [((0, 0), (0, 0), (before, positions - 1 - before)) for before in range(positions)]
        bias = -self.mean.numpy() * scale
        return np.stack([np.pad(weight, shift) for shift in shifts]), bias.ravel()

    def _traced(self, maps: Tensor) -> Tensor:
        """Even and odd positions come out as separate channels, so pooling is one maximum."""
        positions = 2 if self.pools else 1
        weights, bias = self.folded(positions)
        maps = (_repeated(maps) if self.convolution.upsamples else maps).unsqueeze(2)
        maps = _convolved(maps, np.concatenate(weights)[None], np.tile(bias, positions), positions)
        if self.pools:
            maps = torch.maximum(*maps.chunk(2, dim=1))
        return functional.leaky_relu(maps, SLOPE).squeeze(2)


class Front(nn.Sequential):
    """The two pooling blocks with which both papers' encoders begin."""

    def __init__(self, channels: int) -> None:
        super().__init__(Block(1, 8, pools=True), Block(8, channels, pools=True))

    def forward(self, maps: Tensor) -> Tensor:
        first, second = cast("tuple[Block, Block]", self)
        if not isinstance(maps, Traced):
            result: Tensor = second(first(maps))
            return result
        # ONNX Runtime works on 16 channels at a time, so two positions of 8 travel as one.
        weights, bias = first.folded(4)
        pair = np.stack([np.concatenate(weights[::2]), np.concatenate(weights[1::2])])
        maps = _pooled(maps.unsqueeze(2), pair, np.tile(bias, 2), stride=4)
        weights, bias = second.folded(2)
        pair = np.concatenate([weights[..., ::2], weights[..., 1::2]], axis=2)
        return _pooled(maps, pair, bias, stride=1).squeeze(2)


def _pooled(maps: Tensor, pair: Array, bias: Array, stride: int) -> Tensor:
    """The larger activation of two kernels, by steps that ONNX Runtime runs without reordering."""
    maps = functional.leaky_relu(_convolved(maps, pair, bias, stride), SLOPE)
    return functional.max_pool2d(maps, (2, 1))


def _convolved(maps: Tensor, kernels: Array, bias: Array, stride: int) -> Tensor:
    """From maps of height 1, a line of output for each kernel, the last kernel first.

    Two-dimensional convolution is the only kind that ONNX Runtime tunes.
    """
    padding = len(kernels) - 1, (kernels.shape[3] - stride) // 2
    weight = torch.tensor(np.moveaxis(kernels, 0, 2))
    return functional.conv2d(maps, weight, torch.tensor(bias), (1, stride), padding)


def _repeated(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)

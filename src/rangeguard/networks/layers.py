"""The convolution blocks of both papers, on maps of shape (rows, channels, positions).

No layer has a bias, which would let a one-class network give every profile the same features.
Training goes through `kernels`; a scoring graph gets the same arithmetic as standard operators.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.networks.kernels import (
    EPSILON,
    SLOPE,
    Convolve,
    ConvolveAndActivate,
    Transpose,
    turned,
)

KERNEL = 5


def by_position(maps: Tensor) -> Tensor:
    """The maps as a contiguous (rows, positions, channels)."""
    if torch.jit.is_tracing():
        return maps.transpose(1, 2)
    rows, channels, positions = maps.shape
    matrix: Tensor = Transpose.apply(turned(maps).reshape(-1, rows))
    return matrix.view(rows, positions, channels)


def by_channel(cells: Tensor) -> Tensor:
    """The inverse of `by_position`."""
    if torch.jit.is_tracing():
        return cells.transpose(1, 2)
    rows, positions, channels = cells.shape
    return turned(Transpose.apply(cells.flatten(1)).view(positions, channels, rows))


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
        if torch.jit.is_tracing():
            return super().forward(_repeated(maps) if self.upsamples else maps)
        result: Tensor = Convolve.apply(maps, self.kernel(), self.out_channels)
        return result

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
        if torch.jit.is_tracing():
            return self._folded(maps)
        result: Tensor = ConvolveAndActivate.apply(
            maps, self.convolution.kernel(), self.mean, self.variance, self.training, self.pools
        )
        return result

    def _folded(self, maps: Tensor) -> Tensor:
        """The block as one two-dimensional convolution, the only kind that ONNX Runtime tunes."""
        scale = (self.variance + EPSILON).rsqrt()
        weight, bias = (
            (self.convolution.weight * scale[:, None])[:, :, None],
            (-self.mean * scale).flatten(),
        )
        if self.convolution.upsamples:
            maps = _repeated(maps)
        if self.pools:
            # Even and odd positions come out as separate channels, so pooling is one maximum.
            zeros = torch.zeros_like(weight[..., :1])
            weight = torch.cat([torch.cat([weight, zeros], 3), torch.cat([zeros, weight], 3)])
            bias = torch.cat([bias, bias])
        maps = functional.conv2d(
            maps.unsqueeze(2), weight, bias, (1, 2 if self.pools else 1), (0, KERNEL // 2)
        )
        if self.pools:
            maps = torch.maximum(*maps.split(self.convolution.out_channels, dim=1))
        return functional.leaky_relu(maps, SLOPE).squeeze(2)


def _repeated(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)

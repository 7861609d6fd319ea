"""The convolution blocks of both papers, on maps of shape (rows, channels, positions).

No layer has a bias, which would let a one-class network give every profile the same features.
Training goes through `kernels`; a scoring graph gets the same arithmetic as standard operators.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.networks.kernels import EPSILON, SLOPE, Activate, Convolve

KERNEL = 5


def turned(maps: Tensor) -> Tensor:
    """The view with rows and positions swapped, which is how `kernels` stores maps."""
    return maps.transpose(0, 2)


def doubled(maps: Tensor) -> Tensor:
    """Nearest-neighbour upsampling by 2."""
    if torch.jit.is_tracing():
        return functional.interpolate(maps, scale_factor=2.0)
    return turned(torch.stack([turned(maps)] * 2, dim=1).flatten(0, 1))


class Convolution(nn.Conv1d):
    """At stride 1 a deconvolution is a convolution with its kernel reversed, so this is both."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, KERNEL, padding=KERNEL // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return super().forward(maps)
        return turned(Convolve.apply(turned(maps), self.weight))


class Block(nn.Module):
    """Convolution, batch normalisation, leaky ReLU and, if it `pools`, max pooling by 2."""

    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, outputs: int, pools: bool = False) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs)
        self.pools = pools
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.convolution(maps)
        if torch.jit.is_tracing():
            maps = functional.batch_norm(maps, self.mean, self.variance, eps=EPSILON)
            return functional.leaky_relu(
                functional.max_pool1d(maps, 2) if self.pools else maps, SLOPE
            )
        return turned(
            Activate.apply(turned(maps), self.mean, self.variance, self.training, self.pools)
        )


class Upsample(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return doubled(maps)

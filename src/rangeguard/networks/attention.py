"""Paper A's dual attention module (eqs. 7 to 10), on maps of shape (rows, channels, positions)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# Table 1's longest map. Longer ones attend between groups of positions, which bounds the cost.
MAX_POSITIONS = 128
# Weights below exp(-40) change no float32 sum, and as subnormal numbers they are very slow.
LOWEST_LOGIT = -40.0


class ChannelAttention(nn.Module):
    """alpha * sum_i s_ij a_i, with s_ij = softmax_i(a_i . a_j) over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.zeros(()))

    def forward(self, maps: Tensor) -> Tensor:
        similarity = maps @ maps.transpose(1, 2)
        floor = similarity.detach().amax(2, keepdim=True) + LOWEST_LOGIT
        return (self.scale * torch.maximum(similarity, floor).softmax(2)) @ maps


class PositionAttention(nn.Module):
    """beta * sum_i p_ij d_i, with p_ij = softmax_i(b_i . c_j) over positions."""

    def __init__(self, channels: int, positions: int) -> None:
        super().__init__()
        self.b, self.c, self.d = (nn.Linear(channels, channels, bias=False) for _ in range(3))
        self.scale = nn.Parameter(torch.zeros(()))
        self.positions, self.group = positions, math.ceil(positions / MAX_POSITIONS)

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            result = self.weights(maps) @ self._cells(maps)
        else:
            cells = self._cells(maps).contiguous()[:, None]
            result = functional.scaled_dot_product_attention(
                self._queries(cells), cells, cells, scale=1.0
            )[:, 0]
        result = (result @ (self.scale * self.d.weight).t()).transpose(1, 2)
        if self.group == 1:
            return result
        return functional.interpolate(result, scale_factor=float(self.group))[..., : self.positions]

    def weights(self, maps: Tensor) -> Tensor:
        """(rows, j, i): the impact p_ij of position i on position j."""
        cells = self._cells(maps)
        return (self._queries(cells) @ cells.transpose(1, 2)).softmax(2)

    def _cells(self, maps: Tensor) -> Tensor:
        if self.group > 1:
            maps = functional.pad(maps, (0, -self.positions % self.group))
            maps = functional.avg_pool1d(maps, self.group)
        return maps.transpose(1, 2)

    def _queries(self, cells: Tensor) -> Tensor:
        # b_i . c_j = a_j' (C' B) a_i, so one projection does the work of two.
        return cells @ (self.c.weight.t() @ self.b.weight)


class DualAttention(nn.Module):
    """The sum of the branches that are switched on, each with its residual connection."""

    def __init__(self, channels: int, positions: int, channel: bool, position: bool) -> None:
        super().__init__()
        self.channel = ChannelAttention() if channel else None
        self.position = PositionAttention(channels, positions) if position else None

    def forward(self, maps: Tensor) -> Tensor:
        branches = [branch for branch in (self.channel, self.position) if branch is not None]
        if not branches:
            return maps
        maps = maps.contiguous()
        total = maps * len(branches)
        for branch in branches:
            total = total + branch(maps)
        return total

"""Paper A's dual attention module (eqs. 7 to 10). `cells` is (rows, positions, channels)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.detectors.deep.networks.layers import by_channel, by_position
from rangeguard.detectors.deep.networks.tracing import Traced

# Longer maps, from profiles of over 512 cells, attend between groups of positions.
MAX_POSITIONS = 128
# Weights below exp(-40) change no float32 sum, and as subnormal numbers they are very slow.
LOWEST_LOGIT = -40.0


class ChannelAttention(nn.Module):
    def __init__(self, repeats: int) -> None:
        super().__init__()
        self.repeats = repeats
        self.alpha = nn.Parameter(torch.zeros(()))

    def forward(self, cells: Tensor) -> Tensor:
        """(rows, j, i): alpha * s_ij, with s_ij = softmax_i(a_i . a_j) over channels."""
        similarity = cells.transpose(1, 2) @ cells * self.repeats
        if isinstance(cells, Traced):
            return self.alpha * similarity.softmax(2).clamp(min=math.exp(LOWEST_LOGIT))
        # The raised logits carry no weight, so the gradient need not be told of them.
        with torch.no_grad():
            similarity.clamp_(min=similarity.amax(2, keepdim=True) + LOWEST_LOGIT)
        return self.alpha * similarity.softmax(2)


class PositionAttention(nn.Module):
    def __init__(self, channels: int, positions: int) -> None:
        super().__init__()
        self.b, self.c, self.d = (nn.Linear(channels, channels, bias=False) for _ in range(3))
        self.beta = nn.Parameter(torch.zeros(()))
        self.positions, self.group = positions, math.ceil(positions / MAX_POSITIONS)

    def forward(self, cells: Tensor) -> Tensor:
        """sum_i p_ij a_i for each position j, which `projection` turns into eq. 10's term."""
        if isinstance(cells, Traced):
            mixed = self.weights(cells) @ self._grouped(cells)
        else:
            keys = self._grouped(cells).unsqueeze(1)
            mixed = functional.scaled_dot_product_attention(
                self._queries(keys), keys, keys, scale=1.0
            )
            mixed = mixed.squeeze(1)
        if self.group == 1:
            return mixed
        groups = torch.arange(self.positions, device=cells.device) // self.group
        return mixed.index_select(1, groups)

    def projection(self) -> Tensor:
        return self.beta * self.d.weight

    def weights(self, cells: Tensor) -> Tensor:
        """(rows, j, i): p_ij = softmax_i(b_i . c_j), the impact of position i on position j."""
        keys = self._grouped(cells)
        return (self._queries(keys) @ keys.transpose(1, 2)).softmax(2)

    def _grouped(self, cells: Tensor) -> Tensor:
        if self.group == 1:
            return cells
        cells = functional.pad(cells, (0, 0, 0, -self.positions % self.group))
        groups = math.ceil(self.positions / self.group)
        return cells.reshape(-1, groups, self.group, self.b.in_features).mean(2)

    def _queries(self, cells: Tensor) -> Tensor:
        # b_i . c_j = a_j' (C' B) a_i, so one projection does the work of two.
        return cells @ (self.c.weight.t() @ self.b.weight)


class DualAttention(nn.Module):
    """E1 + E2: the sum of the branches that are switched on, each with its residual connection.

    Each position stands for `repeats` equal ones.
    """

    def __init__(
        self, channels: int, positions: int, channel: bool, position: bool, repeats: int = 1
    ) -> None:
        super().__init__()
        self.channel = ChannelAttention(repeats) if channel else None
        self.position = PositionAttention(channels, positions) if position else None
        self.register_buffer("residuals", (channel + position) * torch.eye(channels), False)

    def forward(self, maps: Tensor) -> Tensor:
        if self.channel is None and self.position is None:
            return maps
        cells = by_position(maps)
        # Scoring is faster with the channels first, and training with the positions first.
        is_traced = isinstance(maps, Traced)
        total = maps if is_traced else cells

        def mix_channels(weights: Tensor, values: Tensor) -> Tensor:
            if is_traced:
                return weights @ values.transpose(1, 2)
            return values @ weights.mT.contiguous()

        if self.channel is not None:
            total = mix_channels(self.channel(cells) + self.residuals, cells)
        if self.position is not None:
            total = total + mix_channels(self.position.projection(), self.position(cells))
        return total if is_traced else by_channel(total)

"""The encoder and decoder of paper A (Table 1) and of paper B (a LeNet), for any length."""

import math
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from rangeguard.detectors.deep.networks.attention import DualAttention
from rangeguard.detectors.deep.networks.layers import Block, Convolution, Front, by_position

NETWORKS = ("paper-a", "paper-b")


@dataclass(frozen=True)
class Architecture:
    cells: int
    features: int = 32
    network: str = "paper-a"
    channel_attention: bool = False
    position_attention: bool = False
    level: float | None = None
    """For a decoder that ends in a sigmoid, the mean amplitude, which is where it starts."""

    def attention(self, positions: int, repeats: int = 1) -> DualAttention:
        return DualAttention(
            16, positions, self.channel_attention, self.position_attention, repeats
        )


class Encoder(nn.Module):
    """Profiles to features. The profile is padded so that pooling drops no cell."""

    def __init__(self, design: Architecture) -> None:
        super().__init__()
        is_a = design.network == "paper-a"
        stride, channels = (8, 8) if is_a else (4, 4)
        self.padding = -design.cells % stride
        cells = design.cells + self.padding
        self.front = Front(16 if is_a else 4)
        self.attention = design.attention(cells // 4)
        self.back = Block(16, 8, True) if is_a else nn.Identity()
        self.linear = nn.Linear(channels * cells // stride, design.features, bias=False)

    def forward(self, profiles: Tensor) -> Tensor:
        maps = self.back(self.attention(self._local(profiles)))
        features: Tensor = self.linear(maps.flatten(1))
        return features

    def views(self, profiles: Tensor) -> dict[str, Tensor]:
        """The features, and the position-attention map if there is one."""
        views = {"features": self(profiles)}
        if self.attention.position is not None:
            views["attention"] = self.attention.position.weights(by_position(self._local(profiles)))
        return views

    def _local(self, profiles: Tensor) -> Tensor:
        if self.padding:
            profiles = functional.pad(profiles, (0, self.padding))
        maps: Tensor = self.front(profiles.unsqueeze(1))
        return maps


class Decoder(nn.Module):
    """Features to `outputs` rows of cells each. `body` gives the 8-channel map before `head`."""

    def __init__(self, design: Architecture, outputs: int = 1) -> None:
        super().__init__()
        self.cells, self.level = design.cells, design.level
        is_a = design.network == "paper-a"
        channels, positions = (
            (2, math.ceil(self.cells / 16)) if is_a else (4, math.ceil(self.cells / 4))
        )
        # Table 1 only reshapes the features, which needs exactly its 256 cells.
        reshapes = is_a and channels * positions == design.features
        layers: list[nn.Module] = [
            nn.Identity() if reshapes else nn.Linear(design.features, channels * positions, False),
            nn.Unflatten(1, (channels, positions)),
        ]
        up = partial(Block, upsamples=True)
        if is_a:
            # Attention commutes with repeating each position, so it runs first, on half of them.
            layers += [up(2, 8), up(8, 16), design.attention(4 * positions, repeats=2), up(16, 8)]
        else:
            layers += [Block(4, 4), up(4, 8)]
        self.body = nn.Sequential(*layers)
        self.last = Convolution(8, outputs, upsamples=True)

    def forward(self, features: Tensor) -> Tensor:
        """One profile for each row of features."""
        return self.amplitudes(self.head(self.body(features))[:, 0])

    def head(self, maps: Tensor) -> Tensor:
        outputs: Tensor = self.last(maps)[..., : self.cells]
        return outputs

    def amplitudes(self, outputs: Tensor) -> Tensor:
        if self.level is None:
            return outputs
        return (outputs + math.log(self.level / (1 - self.level))).sigmoid()

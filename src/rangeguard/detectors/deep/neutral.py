"""Neural transformation learning for anomaly detection (Qiu et al., ICML 2021).

K learned views x + M_k(x) should each resemble x and differ from one another. With z_0 the features
of x and h(a, b) = exp(cos(a, b) / temperature), loss and novelty are both

    -sum_k log(h(z_k, z_0) / (h(z_k, z_0) + sum_{l != k} h(z_k, z_l))) / (K ln K)
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Encoder

WIDTH = 8
RESIDUAL_BLOCKS = 3


class Transformations(nn.Module):
    """All K networks M_k at once, as the groups of grouped convolutions."""

    def __init__(self, count: int) -> None:
        super().__init__()

        def convolution(inputs: int, outputs: int, groups: int = count) -> nn.Conv1d:
            return nn.Conv1d(inputs, outputs, 3, padding=1, groups=groups, bias=False)

        def normalised(layer: nn.Conv1d) -> list[nn.Module]:
            # One group for each channel is instance normalisation, by a faster kernel.
            return [layer, nn.GroupNorm(channels, channels, affine=False)]

        channels = count * WIDTH
        self.first = nn.Sequential(*normalised(convolution(1, channels, groups=1)), nn.ReLU())
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *normalised(convolution(channels, channels)),
                nn.ReLU(),
                *normalised(convolution(channels, channels)),
            )
            for _ in range(RESIDUAL_BLOCKS)
        )
        self.last = convolution(channels, count)

    def forward(self, x: Tensor) -> Tensor:
        """(rows, 1 + K, cells): each profile and its views."""
        x = x[:, None]
        maps = self.first(x)
        for block in self.blocks:
            maps = (maps + block(maps)).relu()
        return torch.cat([x, x + self.last(maps)], dim=1)


def contrast(features: Tensor, count: int, temperature: float) -> Tensor:
    """The formula above, for features of shape (rows, 1 + K, width)."""
    features = functional.normalize(features, dim=2)
    logits = features[:, 1:] @ features.transpose(1, 2) / temperature
    itself = torch.arange(count + 1, device=features.device)
    others = logits.masked_fill(itself[1:, None] == itself, -torch.inf)
    return -others.log_softmax(2)[:, :, 0].sum(1) / (count * math.log(count))


class Contrasting(base.Scorer):
    def __init__(self, design: Architecture, count: int, temperature: float) -> None:
        super().__init__()
        self.transformations, self.encoder = Transformations(count), Encoder(design)
        self.count, self.width, self.temperature = count, design.features, temperature

    def score(self, x: Tensor) -> dict[str, Tensor]:
        features = self.encoder(self.transformations(x).flatten(0, 1))
        features = features.reshape(-1, 1 + self.count, self.width)
        novelty = contrast(features, self.count, self.temperature)
        return {"novelty": novelty, "features": features[:, 0]}


@dataclass(kw_only=True, repr=False, eq=False)
class Neutral(base.Convolutional):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": base.ON_NETWORK_A | {"epochs": 5, "batch_size": 32, "transformations": 11}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "transformations": base.between(2, 64),
        "temperature": base.POSITIVE,
    }

    epochs: int = 5
    batch_size: int = 32
    transformations: int = 11
    temperature: float = 0.1

    def _build(self, known: Tensor, library: Library) -> Contrasting:
        return self._new(Contrasting, self._design(known), self.transformations, self.temperature)

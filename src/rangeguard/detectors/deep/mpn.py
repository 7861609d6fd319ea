"""Meta prototype network (Lv et al., CVPR 2021), for profiles and without its meta-learning.

Before the decoder's last layer, each profile's unit position vectors f_n make their own prototypes:

    p_m = unit(sum_n softmax_n(w_m . f_n) f_n)
    output_n = f_n + unit(sum_m softmax_m(f_n . p_m) p_m)
    loss = reconstruction error + compactness + 1e-4 * diversity

The novelty is a weighted mean of the logarithms of the first two, each standardised on the library.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Decoder, Encoder

DIVERSITY_WEIGHT = 1e-4


def unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(1, keepdim=True) + 1e-12).rsqrt()


class PrototypeUnit(nn.Module):
    def __init__(self, channels: int, prototypes: int) -> None:
        super().__init__()
        self.logits = nn.Linear(channels, prototypes, bias=False)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The new maps, each row's compactness, and its prototypes (rows, channels, prototypes)."""
        maps = unit(maps.contiguous())
        shares = (self.logits.weight[None] @ maps).softmax(2)
        prototypes = unit(maps @ shares.transpose(1, 2))
        similarity = prototypes.transpose(1, 2) @ maps
        # Between unit vectors, the squared distance is 2 - 2 cos.
        compactness = (2 - 2 * similarity.amax(1)).mean(1) / self.logits.in_features
        return maps + unit(prototypes @ similarity.softmax(1)), compactness, prototypes


def diversity(prototypes: Tensor) -> Tensor:
    """The mean over pairs of max(0, 1 - squared distance)."""
    count = prototypes.shape[2]
    overlaps = (2 * prototypes.mT @ prototypes - 1).relu().triu(1)
    return overlaps.sum((1, 2)) / (count * (count - 1) / 2)


class Prototypes(base.Scorer):
    shares: Tensor
    means: Tensor
    deviations: Tensor

    def __init__(self, design: Architecture, prototypes: int, share: float) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(design), Decoder(design)
        self.unit = PrototypeUnit(self.decoder.last.in_channels, prototypes)
        self.register_buffer("shares", torch.tensor([1.0 - share, share]))
        self.register_buffer("means", torch.zeros(2))
        self.register_buffer("deviations", torch.ones(2))

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        errors, prototypes, _ = self._rebuild(x)
        return (errors.sum(1) + DIVERSITY_WEIGHT * diversity(prototypes)).mean()

    def finish(self) -> None:
        logarithms = base.in_chunks(lambda x: self._rebuild(x)[0], self.profiles).log()
        self.means, self.deviations = logarithms.mean(0), logarithms.std(0).clamp(min=1e-3)

    def score(self, x: Tensor) -> dict[str, Tensor]:
        errors, _, views = self._rebuild(x)
        standardised = (errors.log() - self.means) / self.deviations
        return {"novelty": (standardised * self.shares).sum(1), **views}

    def _rebuild(self, x: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        features = self.encoder(x)
        maps, compactness, prototypes = self.unit(self.decoder.body(features))
        expected = self.decoder.amplitudes(self.decoder.head(maps)[:, 0])
        errors = torch.stack([(x - expected).square().mean(1), compactness], dim=1)
        return errors.clamp(min=1e-9), prototypes, {"features": features, "expected": expected}


@dataclass(kw_only=True, repr=False, eq=False)
class Mpn(base.Convolutional):
    """`compactness_share` is the weight of the compactness in the novelty."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": base.ON_NETWORK_A | {"prototypes": 10, "compactness_share": 0.5}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "prototypes": base.between(2, 128),
        "compactness_share": base.between(0, 1),
    }

    epochs: int = 20
    prototypes: int = 10
    compactness_share: float = 0.1

    def _build(self, known: Tensor, library: Library) -> Prototypes:
        return self._new(Prototypes, self._design(known), self.prototypes, self.compactness_share)

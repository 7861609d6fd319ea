"""Memory-augmented autoencoder (Gong et al., ICCV 2019).

The decoder sees only a sparse mix of N learned slots M, so it can rebuild only what is known:

    w = softmax(z M'), with weights up to 1 / N dropped and the rest renormalised
    novelty = ||x - decoder(w M)||^2,  loss = novelty / cells + entropy_weight * entropy(w)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture


def shrink(weights: Tensor, threshold: float) -> Tensor:
    """Hard shrinkage. The largest weight always stays, so that the sum is never zero."""
    is_kept = (weights > threshold) | (weights >= weights.amax(1, keepdim=True))
    kept = weights.where(is_kept, 0.0)
    return kept / kept.sum(1, keepdim=True)


class Recalling(base.Autoencoder):
    def __init__(self, design: Architecture, slots: int, entropy_weight: float) -> None:
        super().__init__(design)
        self.slots = nn.Linear(design.features, slots, bias=False)
        self.entropy_weight = entropy_weight

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        weights, expected = self._recall(self.encoder(x))
        entropy = -(weights * (weights + 1e-12).log()).sum(1)
        return functional.mse_loss(expected, x) + self.entropy_weight * entropy.mean()

    def decode(self, features: Tensor) -> Tensor:
        return self._recall(features)[1]

    def _recall(self, features: Tensor) -> tuple[Tensor, Tensor]:
        weights = shrink(self.slots(features).softmax(1), 1 / self.slots.out_features)
        return weights, self.decoder(weights @ self.slots.weight)


@dataclass(kw_only=True, repr=False, eq=False)
class MemAe(base.Convolutional):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-b": base.ON_NETWORK_B | {"slots": 100}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "slots": base.between(2, 10_000),
        "entropy_weight": base.NOT_NEGATIVE,
    }

    slots: int = 100
    entropy_weight: float = 2e-4

    def _build(self, known: Tensor, library: Library) -> Recalling:
        return self._new(Recalling, self._design(known), self.slots, self.entropy_weight)

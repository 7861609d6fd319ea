"""Deep support vector data description (Ruff et al., ICML 2018; paper A's eqs. 2 and 3).

With d = ||encoder(x) - c||^2 and the centre c fixed at the mean of the first features:

    one-class:      loss = mean d,                           novelty = d
    soft-boundary:  loss = R^2 + mean max(0, d - R^2) / nu,  novelty = d - R^2
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Encoder

WARM_UP_EPOCHS = 10
PRETRAINING = {"pretrain_epochs": 10, "pretrain_learning_rate": 1e-3}
PRESETS = {
    "paper-a": base.ON_NETWORK_A | PRETRAINING | {"pretrain_epochs": 20, "learning_rate": 1e-5},
    "paper-b": base.ON_NETWORK_B | PRETRAINING,
}


def away_from_zero(centres: Tensor) -> Tensor:
    """Zero weights reach a centre at zero, so each coordinate is kept at least 0.1 from it."""
    return torch.where(centres < 0, centres.clamp(max=-0.1), centres.clamp(min=0.1))


class Sphere(base.Scorer):
    centre: Tensor

    def __init__(self, encoder: Encoder, features: Tensor, eta: float = 0.0) -> None:
        super().__init__()
        self.encoder, self.eta = encoder, eta
        self.register_buffer("centre", away_from_zero(features.mean(0)))

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        return base.repelling_unknown(self.score(x)["novelty"], is_unknown, self.eta)

    def score(self, x: Tensor) -> dict[str, Tensor]:
        features = self.encoder(x)
        return {"novelty": base.squared_distance(features, self.centre), "features": features}


class SoftSphere(Sphere):
    squared_radius: Tensor

    def __init__(self, encoder: Encoder, features: Tensor, nu: float) -> None:
        super().__init__(encoder, features)
        self.nu, self.warmed_up = nu, False
        self.register_buffer("squared_radius", torch.zeros(()))

    def start_epoch(self, epoch: int) -> Mapping[str, float]:
        self.warmed_up = epoch >= WARM_UP_EPOCHS
        return {"radius": float(self.squared_radius.sqrt())}

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        distances = super().score(x)["novelty"]
        loss = self.squared_radius + (distances - self.squared_radius).relu().mean() / self.nu
        if self.warmed_up:
            self.squared_radius.copy_(distances.detach().sqrt().quantile(1 - self.nu).square())
        return loss

    def score(self, x: Tensor) -> dict[str, Tensor]:
        outputs = super().score(x)
        return outputs | {"novelty": outputs["novelty"] - self.squared_radius}


@dataclass(kw_only=True, repr=False, eq=False)
class DeepSvdd(base.Pretrained):
    """`nu` is the share of the library that the soft boundary leaves outside."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PRESETS
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "objective": base.one_of("one-class", "soft-boundary"),
        "nu": base.SHARE,
    }

    epochs: int = 20
    learning_rate: float = 1e-3
    pretrain_epochs: int = 10
    objective: str = "one-class"
    nu: float = 0.1

    def _build(self, known: Tensor, library: Library) -> Sphere:
        if self.objective == "one-class":
            return Sphere(*self._pretrained(known))
        return SoftSphere(*self._pretrained(known), self.nu)

"""One-class learning with holistic regularisation (Hu et al., NeurIPS 2020).

A small network f learns to call every profile known, while a steep penalty on its gradient stops
it from leaning on any few cells. Each profile is first scaled to length 1 and loses its own mean.

    loss = mean -log(sigmoid(f(x)) + 0.01) + penalty * mean ||grad_x f(x)||^exponent
    novelty = -f(x)
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.kernels import SLOPE
from rangeguard.detectors.deep.networks.training import Schedule

HIDDEN = 100
INITIAL_WEIGHT = 2000**-0.5


class Holistic(base.Scorer):
    def __init__(self, cells: int, penalty: float, exponent: float) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(cells, HIDDEN, False), nn.Linear(HIDDEN, 1, False)
        for weight in self.parameters():
            nn.init.uniform_(weight, -INITIAL_WEIGHT, INITIAL_WEIGHT)
        self.penalty, self.exponent = penalty, exponent

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        outputs = self.score(x)
        # With one hidden layer the gradient has a closed form, which spares a second backward pass.
        slopes = torch.where(outputs["features"] > 0, 1.0, SLOPE)
        gradients = (slopes * self.second.weight) @ self.first.weight
        likelihood = ((-outputs["novelty"]).sigmoid() + 0.01).log()
        steepness: Tensor = gradients.norm(dim=1) ** self.exponent
        return (self.penalty * steepness - likelihood).mean()

    def score(self, x: Tensor) -> dict[str, Tensor]:
        x = functional.normalize(x)
        features = functional.leaky_relu(self.first(x - x.mean(1, keepdim=True)), SLOPE)
        return {"novelty": -self.second(features)[:, 0], "features": features}


@dataclass(kw_only=True, repr=False, eq=False)
class Hrn(base.DeepDetector):
    """Trained by SGD with momentum 0.9, as its authors do."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": base.AS_PUBLISHED | {"epochs": 50, "batch_size": 100, "learning_rate": 0.1}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "penalty": base.NOT_NEGATIVE,
        "exponent": base.between(1, 32),
    }

    batch_size: int = 100
    learning_rate: float = 0.1
    weight_decay: float = 0.0
    standardise: bool = False
    penalty: float = 0.1
    exponent: float = 12.0

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), optimiser="sgd", max_gradient_norm=1.0)

    def _build(self, known: Tensor, library: Library) -> Holistic:
        return self._new(Holistic, known.shape[1], self.penalty, self.exponent)

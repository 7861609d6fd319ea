"""Consistency-based anomaly detection with multiple hypotheses (Nguyen et al., ICML 2019).

A variational autoencoder whose decoder offers H Gaussians for each cell. Only the likeliest learns:

    novelty = sum_cells min_h -log p_h(x | z),  loss = novelty + KL + adversarial term

A discriminator learns to tell real profiles from the hypotheses, from their best-guess composite
and from decoded prior samples, and the autoencoder learns to defeat it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Encoder
from rangeguard.detectors.deep.vae import Variational, surprise


class Hypotheses(Variational):
    def __init__(
        self, design: Architecture, variance: float, hypotheses: int, adversarial_weight: float
    ) -> None:
        super().__init__(design, variance, hypotheses)
        self.discriminator = Encoder(replace(design, features=1))
        self.adversarial_weight = adversarial_weight

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        features, divergence = self.draw(x, generator)
        means, variances = self.decode(features)
        novelty, best_guess = winners(x, means, variances)
        loss = (novelty + divergence).mean()
        if not self.adversarial_weight:
            return loss
        # Prior samples must not move the batch statistics that scoring uses.
        self.decoder.eval()
        imagined, _ = self.decode(torch.randn(features.shape, generator=generator, device=x.device))
        self.decoder.train(self.training)
        # The rows are shuffled, so taking the hypotheses in turn samples them all.
        rows = torch.arange(len(x), device=x.device)
        turn = rows, rows % self.hypotheses
        return loss + self.contest(x, torch.cat([means[turn], imagined[turn], best_guess]))

    def contest(self, real: Tensor, fake: Tensor) -> Tensor:
        """The discriminator's loss. The fakes get its gradient reversed: one step trains both."""
        fake = fake.detach() - self.adversarial_weight * (fake - fake.detach())
        logits = self.discriminator(torch.cat([real, fake]))
        on_real, on_fake = logits[: len(real)], logits[len(real) :]
        return functional.softplus(-on_real).mean() + functional.softplus(on_fake).mean()

    def score(self, x: Tensor) -> dict[str, Tensor]:
        features, _ = self.posterior(x)
        novelty, best_guess = winners(x, *self.decode(features))
        return {"novelty": novelty, "features": features, "expected": best_guess}


def winners(x: Tensor, means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """The negative log-likelihood and the profile from each cell's likeliest hypothesis."""
    lowest, winner = surprise(x, means, variances).min(1, keepdim=True)
    return lowest.sum((1, 2)), means.gather(1, winner)[:, 0]


@dataclass(kw_only=True, repr=False, eq=False)
class ConAd(base.Convolutional):
    """An `adversarial_weight` of 0 leaves the discriminator out."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-b": base.ON_NETWORK_B | {"hypotheses": 4}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "hypotheses": base.between(1, 64),
        "adversarial_weight": base.NOT_NEGATIVE,
    }

    epochs: int = 20
    hypotheses: int = 4
    adversarial_weight: float = 1.0

    def _build(self, known: Tensor, library: Library) -> Hypotheses:
        design, variance = self._design(known), float(known.var(0).mean())
        return self._new(Hypotheses, design, variance, self.hypotheses, self.adversarial_weight)

"""Variational autoencoder, scored by reconstruction probability (An and Cho, 2015).

The decoder gives a Gaussian for each cell. With z drawn from the encoder's posterior q:

    loss = -log p(x | z) + KL(q || N(0, I)),  novelty = -mean_z log p(x | z)

Scoring reuses one fixed set of draws, so that a profile always gets the same score.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Decoder, Encoder

# A share of the library's variance. Without it, one quiet cell can dominate the likelihood.
VARIANCE_FLOOR = 0.01


class Variational(base.Scorer):
    """An encoder to a Gaussian posterior, and a decoder to some Gaussians for each cell."""

    def __init__(self, design: Architecture, variance: float, hypotheses: int = 1) -> None:
        super().__init__()
        self.encoder = Encoder(replace(design, features=2 * design.features))
        self.decoder = Decoder(design, 2 * hypotheses)
        self.width, self.variance, self.hypotheses = design.features, variance, hypotheses

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Means and standard deviations."""
        outputs = self.encoder(x)
        return outputs[:, : self.width], functional.softplus(outputs[:, self.width :] - 2) + 1e-4

    def draw(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """One draw from each posterior, and the posterior's divergence from the prior."""
        mean, deviation = self.posterior(x)
        noise = torch.randn(mean.shape, generator=generator, device=x.device)
        divergence = ((mean.square() + deviation.square() - 1) / 2 - deviation.log()).sum(1)
        return mean + deviation * noise, divergence

    def decode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Means and variances, each (rows, hypotheses, cells)."""
        outputs = self.decoder.head(self.decoder.body(features))
        means, spreads = outputs[:, : self.hypotheses], outputs[:, self.hypotheses :]
        variances = self.variance * (functional.softplus(spreads) + VARIANCE_FLOOR)
        return self.decoder.amplitudes(means), variances


def surprise(x: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    """The negative log-likelihood of each cell under each Gaussian."""
    return ((x[:, None] - means).square() / variances + (2 * math.pi * variances).log()) / 2


class ReconstructionProbability(Variational):
    noise: Tensor

    def __init__(self, design: Architecture, variance: float, draws: int) -> None:
        super().__init__(design, variance)
        self.register_buffer("noise", torch.randn(draws, design.features))

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        features, divergence = self.draw(x, generator)
        return (surprise(x, *self.decode(features)).sum((1, 2)) + divergence).mean()

    def score(self, x: Tensor) -> dict[str, Tensor]:
        mean, deviation = self.posterior(x)
        draws = (mean[:, None] + deviation[:, None] * self.noise).flatten(0, 1)
        shape = (-1, len(self.noise), self.decoder.cells)
        means, variances = (values.reshape(shape) for values in self.decode(draws))
        novelty = surprise(x, means, variances).sum(2).mean(1)
        return {"novelty": novelty, "features": mean, "expected": means.mean(1)}


@dataclass(kw_only=True, repr=False, eq=False)
class Vae(base.Convolutional):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": base.ON_NETWORK_A | {"draws": 16}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {"draws": base.between(1, 64)}

    draws: int = 16

    def _build(self, known: Tensor, library: Library) -> ReconstructionProbability:
        variance = float(known.var(0).mean())
        return self._new(ReconstructionProbability, self._design(known), variance, self.draws)

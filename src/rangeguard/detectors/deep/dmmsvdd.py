"""Deep multi-modal support vector data description (Dong et al., Remote Sensing 16:649, 2024).

An encoder with dual attention maps known profiles into the hyper-ellipsoids of a Gaussian mixture.
Each epoch refits and prunes the mixture (eq. 15), then lowers eq. 11 with the mixture fixed:

    novelty(x) = min_k (z - mean_k)' covariance_k^-1 (z - mean_k),  z = encoder(x)    (eq. 21)
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Encoder
from rangeguard.detectors.deep.networks.mixture import Mixture, cluster

PAPER_A = base.ON_NETWORK_A | {
    "learning_rate": 1e-5,
    "pretrain_epochs": 20,
    "pretrain_learning_rate": 1e-3,
    "components": 10,
    "prune": 0.1,
    "ridge": 1e-4,
    "novelty": "distance",
}


class Ellipsoids(base.Scorer):
    def __init__(self, encoder: Encoder, mixture: Mixture, by_likelihood: bool) -> None:
        super().__init__()
        self.encoder, self.mixture, self.by_likelihood = encoder, mixture, by_likelihood
        self.eta, self.unit = 0.0, 1.0

    def train(self, mode: bool = True) -> Self:
        # Batch statistics stay as pretrained, so that the mixture and the loss see one network.
        return super().train(False)

    def start_epoch(self, epoch: int) -> Mapping[str, float]:
        features = base.features_of(self.encoder, self.profiles[: self.known])
        self.mixture.refit(features)
        return {
            "components": float(self.mixture.alive.sum()),
            "feature variance": float(features.var(0).mean()),
        }

    def finish(self) -> None:
        self.start_epoch(-1)
        self.mixture.drop_dead()

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        distances = self.mixture.nearest_distance(self.encoder(x))
        return base.repelling_unknown(distances / self.unit, is_unknown, self.eta)

    def score(self, x: Tensor) -> dict[str, Tensor]:
        views = self.encoder.views(x)
        distances = self.mixture.distances(views["features"])
        if self.by_likelihood:
            novelty = -((distances + self.mixture.log_determinants) / -2).logsumexp(1)
        else:
            novelty = distances.amin(1)
        return {"novelty": novelty, **views}


@dataclass(kw_only=True, repr=False, eq=False)
class Dmmsvdd(base.Pretrained):
    """`prune` is eq. 15's nu, and `ridge` a share of the pretrained features' mean variance.

    `novelty="likelihood"` scores by the mixture's negative log-likelihood, up to a constant.
    """

    can_enroll: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-a": PAPER_A}
    limits: ClassVar[Mapping[str, base.Limit]] = {
        "network": base.one_of("paper-a"),
        "components": base.POSITIVE,
        "prune": base.between(0, 1),
        "ridge": base.between(1e-9, 1e3),
        "novelty": base.one_of("distance", "likelihood"),
    }

    epochs: int = 3
    learning_rate: float = 1e-5
    components: int = 64
    prune: float = 0.1
    ridge: float = 0.1
    novelty: str = "distance"
    channel_attention: bool = True
    position_attention: bool = True

    def state(self) -> dict[str, Array]:
        weights = self.model_.get_submodule("encoder").state_dict()
        scaling = {"mean": self.mean_, "deviation": np.array([self.deviation_])}
        return scaling | {name: np.atleast_1d(values.numpy()) for name, values in weights.items()}

    def _scaling(self, library: Library) -> tuple[Array, float]:
        if library.previous is None:
            return super()._scaling(library)
        mean = library.previous["mean"]
        if mean.shape != (library.known.cells,):
            raise RangeguardError(
                "the new profiles change the number of principal components, which the network "
                "cannot follow; fit again on all the data"
            )
        return mean, float(library.previous["deviation"][0])

    def _design(self, known: Tensor) -> Architecture:
        return replace(
            super()._design(known),
            channel_attention=self.channel_attention,
            position_attention=self.position_attention,
        )

    def _build(self, known: Tensor, library: Library) -> Ellipsoids:
        if library.previous is None:
            encoder, features = self._pretrained(known)
        else:
            encoder = self._restored(known, library.previous)
            features = base.features_of(encoder, known)
        members = cluster(features, self.components, self.seed)
        mixture = Mixture(features, members, self.ridge, self.prune)
        return Ellipsoids(encoder, mixture, self.novelty == "likelihood")

    def _restored(self, known: Tensor, previous: Mapping[str, Array]) -> Encoder:
        encoder = self._new(Encoder, self._design(known)).eval()
        encoder.load_state_dict(
            {name: torch.tensor(previous[name]) for name in encoder.state_dict()}
        )
        return encoder

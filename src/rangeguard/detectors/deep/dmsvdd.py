"""Deep multi-sphere SVDD (Ghafoori and Leckie, SDM 2020; paper A's eq. 4).

The centres are fixed by k-means on pretrained features. With c_i the nearest live centre:

    novelty = ||encoder(x) - c_i||^2 - R_i^2,  loss = mean max(0, novelty) / nu

Between epochs, spheres with under nu times the members of the largest are dropped, and each R^2
becomes the 1 - nu quantile of its members' squared distances.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.deep_svdd import PRESETS, away_from_zero
from rangeguard.detectors.deep.networks.autoencoder import Encoder
from rangeguard.detectors.deep.networks.mixture import cluster, survivors


class Spheres(base.Scorer):
    centres: Tensor
    squared_radii: Tensor
    alive: Tensor

    def __init__(self, encoder: Encoder, centres: Tensor, nu: float) -> None:
        super().__init__()
        self.encoder, self.nu = encoder, nu
        self.register_buffer("centres", away_from_zero(centres))
        self.register_buffer("squared_radii", torch.zeros(len(centres)))
        self.register_buffer("alive", torch.ones(len(centres), dtype=torch.bool))

    def start_epoch(self, epoch: int) -> Mapping[str, float]:
        features = base.features_of(self.encoder, self.profiles)
        self.alive &= survivors(self._nearest(features)[1], len(self.alive), self.nu)
        distances, members = self._nearest(features)
        for sphere in members.unique().tolist():
            self.squared_radii[sphere] = distances[members == sphere].quantile(1 - self.nu)
        return {"components": float(self.alive.sum())}

    def finish(self) -> None:
        self.start_epoch(-1)

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        return self.score(x)["novelty"].relu().mean() / self.nu

    def score(self, x: Tensor) -> dict[str, Tensor]:
        features = self.encoder(x)
        distances, nearest = self._nearest(features)
        return {"novelty": distances - self.squared_radii[nearest], "features": features}

    def _nearest(self, features: Tensor) -> tuple[Tensor, Tensor]:
        halves = torch.where(self.alive, self.centres.square().sum(1) / 2, torch.inf)
        nearest = (halves - features.detach() @ self.centres.t()).argmin(1)
        return base.squared_distance(features, self.centres[nearest]), nearest


@dataclass(kw_only=True, repr=False, eq=False)
class Dmsvdd(base.Pretrained):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": PRESETS["paper-a"] | {"components": 10, "nu": 0.1}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {"components": base.POSITIVE, "nu": base.SHARE}

    epochs: int = 5
    learning_rate: float = 1e-4
    components: int = 64
    nu: float = 0.1

    def _build(self, known: Tensor, library: Library) -> Spheres:
        encoder, features = self._pretrained(known)
        members = cluster(features, self.components, self.seed)
        centres = torch.stack([features[members == k].mean(0) for k in members.unique()])
        return Spheres(encoder, centres, self.nu)

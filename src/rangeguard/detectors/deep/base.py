"""What the deep methods share: each supplies a `Scorer`, and this trains, checks and exports it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.deep.networks.autoencoder import NETWORKS, Architecture, Decoder, Encoder
from rangeguard.detectors.deep.networks.tracing import embed
from rangeguard.detectors.deep.networks.training import Objective, Schedule, seeded, train
from rangeguard.graph import Value
from rangeguard.graph.runtime import chunk_rows

Limit = tuple[Callable[[Any], bool], str]

# What the papers' presets have in common. Paper A states neither epochs nor a batch size.
AS_PUBLISHED = {"standardise": False, "epochs": 20, "batch_size": 128, "schedule": "constant"}
PAPER_A = AS_PUBLISHED | {"learning_rate": 1e-3, "weight_decay": 1e-5}
PAPER_B = AS_PUBLISHED | {"learning_rate": 1e-3, "weight_decay": 1e-6}
ON_NETWORK_A = PAPER_A | {"network": "paper-a", "features": 32}
ON_NETWORK_B = PAPER_B | {"network": "paper-b", "features": 32}

POSITIVE: Limit = (lambda value: 0 < value < math.inf, "positive")
NOT_NEGATIVE: Limit = (lambda value: 0 <= value < math.inf, "at least 0")
SHARE: Limit = (lambda value: 0 < value <= 1, "in (0, 1]")


def one_of(*choices: str) -> Limit:
    return (lambda value: value in choices, f"one of {', '.join(choices)}")


def between(lowest: float, highest: float) -> Limit:
    return (lambda value: lowest <= value <= highest, f"from {lowest:g} to {highest:g}")


# `Schedule` checks the options that it takes.
LIMITS: dict[str, Limit] = {
    "seed": NOT_NEGATIVE,
    "network": one_of(*NETWORKS),
    "features": between(1, 512),
    "pretrain_epochs": NOT_NEGATIVE,
    "pretrain_learning_rate": POSITIVE,
}


class Scorer(Objective):
    """A network with its loss and its score. Rows of `profiles` from `known` on are unknown."""

    profiles: Tensor
    known: int

    def forward(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        return self.loss(self.profiles[rows], rows >= self.known, generator)

    def loss(self, x: Tensor, is_unknown: Tensor, generator: torch.Generator) -> Tensor:
        """Unless a method says otherwise, training lowers the novelty of its profiles."""
        return self.score(x)["novelty"].mean()

    def score(self, x: Tensor) -> dict[str, Tensor]:
        """The outputs of `Detector.rule`."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called after the last epoch, without gradients."""


class Autoencoder(Scorer):
    """Loss and score are both ||x - decoder(encoder(x))||^2."""

    def __init__(self, design: Architecture) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(design), Decoder(design)

    def score(self, x: Tensor) -> dict[str, Tensor]:
        features = self.encoder(x)
        expected = self.decode(features)
        return {
            "novelty": squared_distance(x, expected),
            "features": features,
            "expected": expected,
        }

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder.forward(features)


@dataclass(kw_only=True, repr=False, eq=False)
class DeepDetector(Detector):
    """`standardise` subtracts the library's mean profile and divides by its one deviation."""

    preprocessing: ClassVar[str] = "paper-a,compress:0.3"
    trains_slowly: ClassVar[bool] = True
    limits: ClassVar[Mapping[str, Limit]] = {}
    """The values that a method's own options may take."""

    epochs: int = 30
    batch_size: int = 64
    learning_rate: float = 1e-2
    weight_decay: float = 1e-6
    schedule: str = "cosine"
    standardise: bool = True
    seed: int = 0
    device: str = "auto"

    def _build(self, known: Tensor, library: Library) -> Scorer:
        """The untrained model."""
        raise NotImplementedError

    def _schedule(self) -> Schedule:
        return Schedule(
            self.epochs, self.batch_size, self.learning_rate, self.weight_decay, shape=self.schedule
        )

    def _fit(self, library: Library) -> None:
        self._check_options()
        if library.known.cells < 2:
            raise RangeguardError(
                "a network needs 2 or more values per profile, not n_features=1; "
                "with `pca`, keep more of the variance"
            )
        schedule = self._schedule()
        self.mean_, self.deviation_ = self._scaling(library)
        known = self._scaled(library.known.profiles)
        exposed = library.unknown if self.learns_from_unknown else None
        self.model_ = self._build(known, library)
        self._train(
            self.model_, schedule, known, None if exposed is None else self._scaled(exposed)
        )
        sample = known[:: math.ceil(len(known) / 64)]
        require_spread(in_chunks(lambda x: self.model_.score(x)["novelty"], sample))

    def rule(self, x: Value) -> dict[str, Value]:
        if self.standardise:
            x = (x - self.mean_) / self.deviation_
        outputs = embed(self.model_.score, x, self.n_features_in_)
        if self.standardise and "expected" in outputs:
            outputs["expected"] = outputs["expected"] * self.deviation_ + self.mean_
        return outputs

    def _train(
        self,
        model: Scorer,
        schedule: Schedule,
        known: Tensor,
        unknown: Tensor | None = None,
        stage: str = "",
    ) -> None:
        model.hold(profiles=known if unknown is None else torch.cat([known, unknown]))
        model.known = len(known)
        curves = train(
            model,
            len(model.profiles),
            schedule,
            seed=self.seed,
            device=self.device,
            description=(stage or "training").capitalize(),
        )
        with torch.no_grad():
            model.finish()
        del model.profiles
        self.history_ |= {
            f"{stage} {name}".strip(): curve for name, curve in curves.items() if curve
        }

    def _new[Built](self, kind: Callable[..., Built], *arguments: Any) -> Built:
        with seeded(self.seed):
            return kind(*arguments)

    def _scaling(self, library: Library) -> tuple[Array, float]:
        profiles = library.known.profiles
        deviation = float(np.sqrt(profiles.var(axis=0, dtype=np.float64).mean()))
        if deviation == 0:
            raise RangeguardError("every profile is the same, so nothing can be learnt")
        if not self.standardise:
            return np.zeros(profiles.shape[1], np.float32), 1.0
        return profiles.mean(axis=0, dtype=np.float64).astype(np.float32), deviation

    def _scaled(self, profiles: Array) -> Tensor:
        return torch.from_numpy((profiles - self.mean_) / np.float32(self.deviation_)).float()

    def _check_options(self) -> None:
        limits = LIMITS | dict(self.limits)
        for name in (field.name for field in fields(self) if field.name in limits):
            allows, rule = limits[name]
            if not allows(value := getattr(self, name)):
                raise RangeguardError(f"{name} must be {rule}, not {value!r}")


@dataclass(kw_only=True, repr=False, eq=False)
class Convolutional(DeepDetector):
    """A method on the encoder, and perhaps the decoder, of either paper."""

    network: str = "paper-a"
    features: int = 32

    def _design(self, known: Tensor) -> Architecture:
        level = None if self.standardise else float(known.mean().clamp(1e-3, 1 - 1e-3))
        return Architecture(known.shape[1], self.features, self.network, level=level)


@dataclass(kw_only=True, repr=False, eq=False)
class Pretrained(Convolutional):
    """A method whose encoder starts as that of an autoencoder (paper A's eqs. 13 and 14)."""

    pretrain_epochs: int = 30
    pretrain_learning_rate: float = 1e-2

    def _pretrained(self, known: Tensor) -> tuple[Encoder, Tensor]:
        """The encoder and its features of the library."""
        autoencoder = self._new(Autoencoder, self._design(known))
        schedule = replace(
            self._schedule(), epochs=self.pretrain_epochs, learning_rate=self.pretrain_learning_rate
        )
        self._train(autoencoder, schedule, known, stage="pretraining")
        return autoencoder.encoder, features_of(autoencoder.encoder, known)


def squared_distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().sum(-1)


def repelling_unknown(distances: Tensor, is_unknown: Tensor, eta: float) -> Tensor:
    """The mean of d over known rows and eta / d over unknown ones (A's eq. 12, B's eq. 6)."""
    return torch.where(is_unknown, eta / (distances + 1e-6), distances).mean()


@torch.no_grad()
def in_chunks(function: Callable[[Tensor], Tensor], profiles: Tensor) -> Tensor:
    rows = chunk_rows(profiles.shape[1])
    return torch.cat([function(chunk) for chunk in profiles.split(rows)])


def features_of(encoder: Encoder, profiles: Tensor) -> Tensor:
    features = in_chunks(encoder, profiles)
    require_spread(features)
    return features


def require_spread(values: Tensor) -> None:
    """Refuse features or scores that do not tell the rows apart."""
    if not values.isfinite().all():
        raise RangeguardError(
            "the network's outputs are not finite; "
            "normalise the profiles (--preprocess paper-a) or lower the learning rate"
        )
    if (values.amax(0) - values.amin(0)).max() <= max(1e-6 * float(values.abs().max()), 1e-12):
        raise RangeguardError(
            "the network collapsed and treats every profile alike; "
            "lower the epochs, the learning rate or the weight decay"
        )

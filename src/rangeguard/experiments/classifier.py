"""A peer that uses the type labels: a 1-D classifier network, scored by pytorch-ood."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Self

import joblib
import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from torch import Tensor, nn
from torch.nn import functional

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.core.profiles import Array
from rangeguard.detectors.deep.base import in_chunks
from rangeguard.detectors.deep.networks.training import Objective, Schedule, seeded, train

SCORERS = ("max-logit", "knn", "mahalanobis", "openmax")
BATCH = 64
LEAST_EPOCHS = 10
CHANNELS = (2, 32, 32, 64, 64)
FEATURES = 128
# Two fits of each library that the conditions need.
KEPT_NETWORKS = 6

_kept: dict[str, Network] = {}


def smoothed(x: Tensor, width: float) -> Tensor:
    kernel = torch.exp(-0.5 * (torch.arange(-4, 5, device=x.device) / width) ** 2)
    return torch.cat([x[:, -4:], x, x[:, :4]], 1).unfold(1, 9, 1) @ (kernel / kernel.sum())


def centred(x: Tensor) -> Tensor:
    """With a mean power of 1, and its circular centre of gravity in the middle cell."""
    cells = x.shape[1]
    index, power = torch.arange(cells, device=x.device), x.square()
    phase = index * (2 * math.pi / cells)
    centre = torch.atan2(power @ phase.sin(), power @ phase.cos()) * cells / (2 * math.pi)
    rolled = x.gather(1, (index + centre.round().long()[:, None] - cells // 2) % cells)
    return rolled / power.mean(1, keepdim=True).sqrt()


def degraded(x: Tensor, generator: torch.Generator) -> Tensor:
    """Centred profiles as another recording might show them.

    Each is stretched by up to 4%, its scatterers and its floor change in strength, and half of
    them get noise 3 to 30 dB under their mean power.
    """

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(x), 1, generator=generator, device=x.device)

    def normal() -> Tensor:
        return torch.randn(x.shape, generator=generator, device=x.device)

    cells = x.shape[1]
    offsets = torch.arange(cells, device=x.device) - cells / 2
    x = x.gather(1, (cells / 2 + offsets * uniform(0.96, 1.04)).round().long() % cells)
    x = x * torch.exp(0.8 * uniform(0, 1) ** 2 * smoothed(normal(), 1.5))
    median = x.sort(1).values[:, (cells - 1) // 2, None].clamp(min=1e-9)
    x = x * torch.exp(uniform(-0.4, 0.4) * torch.sigmoid(6 - 3 * smoothed(x, 1.5) / median))
    noise_power = x.square().mean(1, keepdim=True) / 10 ** uniform(0.3, 3) * (uniform(0, 1) < 0.5)
    deviation = (noise_power / 2).sqrt()
    return centred(torch.hypot(x + deviation * normal(), deviation * normal()))


class Network(Objective):
    """Four strided convolutions and two linear layers, on centred profiles."""

    profiles: Tensor
    types: Tensor

    def __init__(self, cells: int, types: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(CHANNELS):
            convolution = nn.Conv1d(inputs, outputs, 5, stride=2, padding=2, bias=False)
            layers += [convolution, nn.BatchNorm1d(outputs), nn.ReLU()]
        mix = nn.Linear(CHANNELS[-1] * math.ceil(cells / 16), FEATURES, bias=False)
        self.encoder = nn.Sequential(*layers, nn.Flatten(), mix, nn.BatchNorm1d(FEATURES))
        self.logits = nn.Sequential(nn.ReLU(), nn.Linear(FEATURES, types))

    def features(self, x: Tensor) -> Tensor:
        levels = (x.square() + 1e-3).log() / 2
        planes = torch.stack([levels - levels.mean(1, keepdim=True), 2 * (x.sqrt() - 0.8)], 1)
        features: Tensor = self.encoder(planes)
        return features

    def forward(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        logits = self.logits(self.features(degraded(self.profiles[rows], generator)))
        return functional.cross_entropy(logits, self.types[rows], label_smoothing=0.1)


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(BaseEstimator):
    """Learns to name the known types from degraded copies of the library.

    `scorer` is pytorch-ood's MaxLogit, KNN, Mahalanobis or OpenMax. The distances are between
    features of unit length, and KNN takes the nearest. Those choices and the label smoothing
    each raised the AUC on withheld aspects of the vehicles' training file.
    """

    # It must degrade the raw amplitudes, so it aligns and compresses them itself.
    preprocessing: ClassVar[str] = "normalise"

    scorer: str = "knn"
    steps: int = 2500
    """The least training; a large library gets `LEAST_EPOCHS`."""
    random_state: int | None = None
    device: str = "auto"

    def fit(self, X: Array, y: Array | None) -> Self:
        """X is (n, cells) amplitudes, and y (n,) their types."""
        if self.scorer not in SCORERS:
            raise RangeguardError(f"the scorer must be one of {', '.join(SCORERS)}")
        if y is None or len(np.unique(y)) < 2:
            raise RangeguardError("a classifier needs two or more known types; leave it out")
        detectors = import_extra("pytorch_ood.detector", "peers")
        numbers = np.unique(y, return_inverse=True)[1]
        self.network_ = trained(X, numbers, self.steps, self.random_state or 0, self.device)
        seen, types = self._outputs(X), torch.tensor(numbers)
        match self.scorer:
            case "max-logit":
                self.novelty_ = detectors.MaxLogit(None).predict_logits
            case "knn":
                self.novelty_ = detectors.KNN(None, k=1).fit_features(seen, types).predict_features
            case "mahalanobis":
                self.novelty_ = (
                    detectors.Mahalanobis(None).fit_features(seen, types).predict_features
                )
            case "openmax":
                self.novelty_ = detectors.OpenMax(None).fit_logits(seen, types).predict_logits
        return self

    def score_samples(self, X: Array) -> Array:
        """High for known targets."""
        return np.asarray(-self.novelty_(self._outputs(X)))

    def _outputs(self, profiles: Array) -> Tensor:
        features = in_chunks(self.network_.features, centred(torch.tensor(profiles)))
        if self.scorer in ("knn", "mahalanobis"):
            return functional.normalize(features)
        return in_chunks(self.network_.logits, features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def trained(profiles: Array, types: Array, steps: int, seed: int, device: str) -> Network:
    """The scorers are separate rows of a table but read one network, so the last few are kept."""
    key = joblib.hash((profiles, types, steps, seed, device))
    if key not in _kept:
        with seeded(seed):
            network = Network(profiles.shape[1], int(types.max()) + 1)
        network.hold(profiles=centred(torch.tensor(profiles)), types=types)
        epochs = max(LEAST_EPOCHS, math.ceil(steps * BATCH / len(profiles)))
        schedule = Schedule(epochs, BATCH, 5e-3, 0.05, "adamw", "one-cycle")
        train(network, len(profiles), schedule, seed=seed, device=device, description="Training")
        _kept[key] = network
        if len(_kept) > KEPT_NETWORKS:
            del _kept[next(iter(_kept))]
    return _kept[key]

"""Deep semi-supervised anomaly detection (Ruff et al., ICLR 2020; paper B's eq. 6).

Deep SVDD that also pushes examples of unknown targets away. With d = ||encoder(x) - c||^2:

    loss = (sum_known d + eta * sum_unknown 1 / d) / (n + m),  novelty = d
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.deep_svdd import PRESETS, DeepSvdd, Sphere


@dataclass(kw_only=True, repr=False, eq=False)
class DeepSad(base.Pretrained):
    """Pretraining and the centre use known profiles only."""

    learns_from_unknown: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-b": PRESETS["paper-b"] | {"eta": 1.0}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {"eta": base.NOT_NEGATIVE}

    epochs: int = DeepSvdd.epochs
    learning_rate: float = DeepSvdd.learning_rate
    pretrain_epochs: int = DeepSvdd.pretrain_epochs
    # Standardised profiles give distances so large that, at 1, the examples would barely count.
    eta: float = 100.0

    def _build(self, known: Tensor, library: Library) -> Sphere:
        return Sphere(*self._pretrained(known), self.eta)

"""Deep multi-modal semi-supervised anomaly detection (Dong et al., Remote Sensing 16:649, 2024).

DMMSVDD that also pushes examples of unknown targets out of their nearest hyper-ellipsoid:

    loss = (sum_known d(x) + eta * sum_unknown 1 / d(x)) / (N + M)    (eq. 12)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.dmmsvdd import PAPER_A, Dmmsvdd, Ellipsoids


@dataclass(kw_only=True, repr=False, eq=False)
class Dmmsad(Dmmsvdd):
    """`per_feature` divides d by the number of features, which brings the two terms to one scale.

    It trains harder than DMMSVDD, at whose learning rate the examples change nothing.
    """

    learns_from_unknown: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-a": PAPER_A | {"eta": 0.1, "per_feature": False}
    }
    limits: ClassVar[Mapping[str, base.Limit]] = {**Dmmsvdd.limits, "eta": base.NOT_NEGATIVE}

    epochs: int = 5
    learning_rate: float = 1e-3
    eta: float = 10.0
    per_feature: bool = True

    def _build(self, known: Tensor, library: Library) -> Ellipsoids:
        model = super()._build(known, library)
        model.eta, model.unit = self.eta, self.features if self.per_feature else 1
        return model

"""Paper A's autoencoder baseline: Table 1's convolution modules, without attention.

loss = mean novelty,  novelty = ||x - decoder(encoder(x))||^2    (eqs. 13 and 14)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from rangeguard.detectors.base import Library
from rangeguard.detectors.deep import base


@dataclass(kw_only=True, repr=False, eq=False)
class Ae(base.Convolutional):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-a": base.ON_NETWORK_A}

    def _build(self, known: Tensor, library: Library) -> base.Autoencoder:
        return self._new(base.Autoencoder, self._design(known))

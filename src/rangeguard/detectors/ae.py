"""Paper A's autoencoder baseline: Table 1's convolution modules, without attention.

loss = mean novelty,  novelty = ||x - decoder(encoder(x))||^2    (eqs. 13 and 14)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from rangeguard.detectors import deep
from rangeguard.detectors.base import Library


@dataclass(kw_only=True, repr=False, eq=False)
class Ae(deep.Convolutional):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper-a": deep.ON_NETWORK_A}

    def _build(self, known: Tensor, library: Library) -> deep.Autoencoder:
        return self._new(deep.Autoencoder, self._design(known))

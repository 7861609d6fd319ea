"""Paper B's convolutional autoencoder (Bauw et al., RadarConf 2020), on its LeNet.

loss = mean novelty,  novelty = ||x - decoder(encoder(x))||^2
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from rangeguard.detectors.deep import base
from rangeguard.detectors.deep.ae import Ae


@dataclass(kw_only=True, repr=False, eq=False)
class Cae(Ae):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper-b": base.ON_NETWORK_B | {"epochs": 10}
    }

    network: str = "paper-b"

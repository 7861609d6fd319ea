"""Writing the native layout: an .npz of `profiles` and what is known about them."""

import numpy as np

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import Profiles


def write_native(data: Profiles, path: StrPath) -> None:
    """Write the profiles and their labels, tracks and aspects, whole or not at all."""
    arrays = {"profiles": data.profiles, **data.columns, **data.facts}
    with atomic_write(path) as file:
        np.savez(file, **arrays)

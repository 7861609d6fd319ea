"""Writing the native layout: an .npz of `profiles` and what is known about them."""

import numpy as np

from rangeguard.files import StrPath, atomic_write
from rangeguard.profiles import METADATA, Profiles


def write_native(data: Profiles, path: StrPath) -> None:
    """Write the profiles and their labels, tracks and aspects, whole or not at all."""
    arrays = {name: getattr(data, name) for name in ("profiles", *METADATA)}
    with atomic_write(path) as file:
        np.savez(file, **{name: values for name, values in arrays.items() if values is not None})

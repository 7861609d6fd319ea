"""Reading range profiles from the files that engineers keep."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.errors import RangeguardError
from rangeguard.files import StrPath
from rangeguard.io.native import write_native
from rangeguard.profiles import METADATA, Array, Profiles, concatenate

__all__ = ["read", "read_batches", "read_profile", "write_native"]


def read_profile(values: ArrayLike, units: str | None = None) -> Array:
    samples = np.asarray(values, dtype=float)
    return 10 ** (samples / 20) if units == "db" else samples


def read_batches(
    paths: StrPath | Sequence[StrPath], *, cells: int | None = None, **options: Any
) -> Iterator[Profiles]:
    for path in map(str, [paths] if isinstance(paths, str | os.PathLike) else paths):
        try:
            if path.endswith(".mat"):
                from scipy.io import loadmat

                found = max((v for k, v in loadmat(path).items() if k[0] != "_"), key=np.size)
            else:
                found = np.load(path)
        except (OSError, ValueError) as error:
            raise RangeguardError(f"{path}: cannot be read ({error})") from error
        if isinstance(found, np.ndarray):
            yield Profiles(found, source=path)
        else:
            yield Profiles(found["profiles"], *map(found.get, METADATA), source=path)


def read(
    paths: StrPath | Sequence[StrPath], *, cells: int | None = None, **options: Any
) -> Profiles:
    parts = list(read_batches(paths, cells=cells, **options))
    return concatenate(parts, parts[0].source)

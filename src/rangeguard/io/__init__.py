"""Reading range profiles from the files that engineers keep. docs/data.md lists the layouts.

formats/ reports what each file declares, infer/ decides the rest, and a `Layout` reads the rows.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

import numpy as np

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import Profiles
from rangeguard.io.dataset import DataSet, Paths
from rangeguard.io.options import ReadOptions
from rangeguard.io.units import read_profile

__all__ = ["ReadOptions", "input_files", "read", "read_batches", "read_profile", "write_native"]


def read(paths: Paths, **options: Unpack[ReadOptions]) -> Profiles:
    """Read files and folders as one data set of linear amplitudes, (n, [channels,] cells).

    `cells`, a model's cell count, settles an orientation that the data leave open. The other
    keywords are the command's reading options, such as `variable`, `units`, `labels`, `cell_size`,
    `channels` and `pulses`. Bad rows stay in place: see `Profiles.bad_rows`.
    """
    return DataSet(paths, options).load()


def read_batches(paths: Paths, **options: Unpack[ReadOptions]) -> Iterator[Profiles]:
    """The rows that `read` gives, in batches of bounded size. `first_row` counts through all."""
    return DataSet(paths, options).batches()


def input_files(paths: Paths, **options: Unpack[ReadOptions]) -> list[Path]:
    """The files that `read` would open, with those of labels, so that no output replaces one."""
    data = DataSet(paths, options)
    return [*data.files, *(path for file in data.files for path in data.sidecars.of(file).values())]


def write_native(data: Profiles, path: StrPath) -> None:
    """Write the profiles and all that is known of them as an .npz, whole or not at all."""
    with atomic_write(path) as file:
        np.savez(file, profiles=data.profiles, allow_pickle=False, **data.columns, **data.facts)

"""Reading range profiles from the files that engineers keep. docs/data.md lists the layouts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from rangeguard.core.profiles import Profiles, concatenate
from rangeguard.io.blame import blame
from rangeguard.io.dataset import DataSet, Paths
from rangeguard.io.limits import MAX_READ_BYTES, require_within
from rangeguard.io.native import write_native
from rangeguard.io.options import ReadOptions
from rangeguard.io.units import read_profile

__all__ = ["ReadOptions", "input_files", "read", "read_batches", "read_profile", "write_native"]


def read(paths: Paths, **options: Unpack[ReadOptions]) -> Profiles:
    """Read files and folders as one data set of linear amplitudes.

    `cells`, a model's cell count, settles an orientation that the data leave open. The other
    keywords are the command's reading options. Bad rows stay in place: see `Profiles.bad_rows`.
    """
    data = DataSet(paths, options)
    parts: list[Profiles] = []
    size = 0
    for layout in data.layouts():
        with blame(layout.path):
            size += 4 * layout.samples.size
            require_within(size, MAX_READ_BYTES, "bytes of profiles to hold in memory")
        parts.append(layout.load())
    with blame(data.source):
        whole = parts[0] if len(parts) == 1 else concatenate(parts, data.source)
    whole.source = data.source
    return whole


def read_batches(paths: Paths, **options: Unpack[ReadOptions]) -> Iterator[Profiles]:
    """The rows that `read` gives, in batches of bounded size. `first_row` counts through all."""
    return DataSet(paths, options).batches()


def input_files(paths: Paths, **options: Unpack[ReadOptions]) -> list[Path]:
    """The files that `read` would open, with those of labels, so that no output replaces one."""
    return DataSet(paths, options).inputs()

""".npy and .npz files, through NumPy's header reader. Pickled arrays are never loaded."""

import functools
import math
import struct
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from rangeguard.io.formats.stored import Stored, members, pieces, spool
from rangeguard.io.limits import MAX_ARRAY_BYTES, require_within
from rangeguard.io.variable import Variable

Place = tuple[IO[bytes], int]


def open_npy(path: Path, stack: ExitStack) -> Iterator[Variable]:
    file = stack.enter_context(path.open("rb"))
    yield _array("", file, path.stat().st_size, lambda header: (file, header))


def open_npz(path: Path, stack: ExitStack) -> Iterator[Variable]:
    file = stack.enter_context(path.open("rb"))
    archive = stack.enter_context(zipfile.ZipFile(file))

    @functools.cache
    def locate(member: zipfile.ZipInfo, header: int) -> Place:
        if member.compress_type != zipfile.ZIP_STORED:
            return spool(pieces(archive, member), stack), header
        deque(pieces(archive, member), maxlen=0)  # Verifies the checksum.
        file.seek(member.header_offset)
        name_length, extra_length = struct.unpack("<26xHH", file.read(30))
        return file, file.tell() + name_length + extra_length + header

    for member in members(archive):
        if member.filename.endswith(".npy"):
            with archive.open(member) as start:
                place = functools.partial(locate, member)
                yield _array(member.filename[:-4], start, member.file_size, place)


def _array(name: str, start: IO[bytes], length: int, locate: Callable[[int], Place]) -> Variable:
    """Read the header from `start`; `locate` finds the data after it, if they are ever needed."""
    is_first_version = npy.read_magic(start) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_column_major, dtype = read_header(start)
    if dtype.kind not in "biufcSU" or not dtype.itemsize:
        held = "pickled Python objects, which could run code" if dtype.hasobject else dtype
        return Variable.unreadable(name, f"holds {held}; save it with .astype(float) or (str)")
    size = math.prod(shape) * dtype.itemsize
    require_within(size, MAX_ARRAY_BYTES, "bytes in one array")
    if min(shape, default=0) < 0 or start.tell() + size > length:
        raise EOFError(f"too few bytes for the shape {shape}")
    # The native layout declares its axes and its units.
    axes, units = [""] * len(shape), "native" * (name == "profiles")
    if units and (long := [at for at, size in enumerate(shape) if at and size > 1]):
        axes[0], axes[long[-1]] = "profile", "cell"
    step = -1 if is_column_major else 1
    stored = Stored(functools.partial(locate, start.tell()), shape[::step], dtype)
    variable = Variable.of(name, stored, axes[::step], units)
    variable.may_lack_names = bool(units)
    return variable.transposed() if is_column_major else variable

""".npy and .npz files. Pickled arrays are never loaded."""

import functools
import math
import struct
import zipfile
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO

from numpy.lib import format as npy

from rangeguard.io.formats.archive import members, pieces, zip_errors
from rangeguard.io.formats.stored import require_storable, spool, stored_matrix
from rangeguard.io.variable import Variable, matrix_shape

Place = tuple[IO[bytes], int]


def open_npy(path: Path, stack: ExitStack) -> list[Variable]:
    file = stack.enter_context(path.open("rb"))
    return [_array("", file, path.stat().st_size, lambda: (file, 0))]


def open_npz(path: Path, stack: ExitStack) -> list[Variable]:
    file = stack.enter_context(path.open("rb"))

    def locate(member: zipfile.ZipInfo) -> Place:
        if member.compress_type != zipfile.ZIP_STORED:
            return spool(pieces(archive, member), stack), 0
        deque(pieces(archive, member), maxlen=0)  # Verifies the checksum.
        file.seek(member.header_offset)
        name_length, extra_length = struct.unpack("<26xHH", file.read(30))
        return file, file.tell() + name_length + extra_length

    found = []
    with zip_errors():
        archive = stack.enter_context(zipfile.ZipFile(file))
        for member in members(archive):
            if member.filename.endswith(".npy"):
                name, place = member.filename[:-4], functools.partial(locate, member)
                with archive.open(member) as start:
                    variable = _array(name, start, member.file_size, place)
                found.append(replace(variable, is_native=name == "profiles"))
    return found


def _array(name: str, start: IO[bytes], length: int, locate: Callable[[], Place]) -> Variable:
    """Read the header from `start`; `locate` finds the data, if they are ever needed."""
    try:
        is_first_version = npy.read_magic(start) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_column_major, dtype = read_header(start)
    except (SyntaxError, TokenError, TypeError) as error:
        raise ValueError("the array's header is garbled") from error
    if dtype.kind not in "biufcSU" or not dtype.itemsize:
        cause = (
            "holds pickled Python objects, which could run code and are never loaded"
            if dtype.hasobject
            else f"holds values of type {dtype}"
        )
        return Variable.unreadable(name, f"{cause}; save it with .astype(float) or .astype(str)")
    require_storable(shape, dtype)
    header = start.tell()
    if min(shape, default=0) < 0 or header + math.prod(shape) * dtype.itemsize > length:
        raise EOFError(f"too few bytes for the shape {shape}")
    shape = matrix_shape(shape)

    @functools.cache
    def matrix() -> Variable:
        file, offset = locate()
        if is_column_major:
            return stored_matrix(file, offset + header, shape[::-1], dtype).transposed()
        return stored_matrix(file, offset + header, shape, dtype)

    return Variable(name, shape, dtype, lambda rows, columns: matrix().fetch(rows, columns))

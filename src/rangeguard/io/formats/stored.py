"""Matrices that stay on disk, read with plain reads: a memory map would count as memory."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import BATCH_VALUES, MAX_ARRAY_BYTES, require_within
from rangeguard.io.variable import Variable

_SPOOLED_IN_MEMORY = 64 * 2**20


def stored_matrix(
    file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Variable:
    """The row-major matrix that starts at `offset`."""

    def read_into(block: Array, row: int, column: int) -> None:
        file.seek(offset + (row * shape[1] + column) * dtype.itemsize)
        if file.readinto(block.view(np.uint8)) != block.nbytes:  # type: ignore[attr-defined]
            raise EOFError("the array ends early")

    def fetch(rows: slice, columns: slice) -> Array:
        down, across = range(shape[0])[rows], range(shape[1])[columns]
        block = np.empty((len(down), len(across)), dtype)
        if len(across) == shape[1]:
            read_into(block, down.start, 0)
        elif (step := BATCH_VALUES // shape[1]) >= 256:
            # Short rows are cheaper to read whole than to seek in.
            for start in range(0, len(down), step):
                part = down[start : start + step]
                whole = np.empty((len(part), shape[1]), dtype)
                read_into(whole, part.start, 0)
                block[start : start + step] = whole[:, columns]
        else:
            for line, row in zip(block, down, strict=True):
                read_into(line, row, across.start)
        return block

    return Variable("", shape, dtype, fetch)


def spool(pieces: Iterable[bytes | memoryview], stack: ExitStack) -> IO[bytes]:
    """Decode once into a temporary file, which can then be read in any order."""
    import tempfile

    file = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY))  # noqa: SIM115
    for piece in pieces:
        try:
            file.write(piece)
            file.flush()
        except OSError as error:
            raise RangeguardError(
                f"cannot be unpacked ({error.strerror}); set TMPDIR to a folder with more room"
            ) from error
        require_within(file.tell(), MAX_ARRAY_BYTES, "bytes or more when unpacked")
    return file


def spool_rows(
    blocks: Iterable[Array], width: int, dtype: np.dtype[Any], stack: ExitStack
) -> Variable:
    file = spool((np.ascontiguousarray(block, dtype).data for block in blocks), stack)
    return stored_matrix(file, 0, (file.tell() // (width * dtype.itemsize), width), dtype)


def require_storable(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    require_within(math.prod(shape) * dtype.itemsize, MAX_ARRAY_BYTES, "bytes in one array")

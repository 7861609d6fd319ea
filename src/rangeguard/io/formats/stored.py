"""Arrays that stay on disk, read with plain reads: a memory map would count as memory."""

import math
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_ARRAY_BYTES, require_within
from rangeguard.io.variable import ALL, Variable

_SPOOLED_IN_MEMORY = 2**24


@dataclass
class Stored:
    """A row-major array that is sliced along one axis. `locate` gives its file and offset."""

    locate: Callable[[], tuple[IO[bytes], int]]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        file, offset = self.locate()
        axis = len(index) - 1 if index and index[-1] != ALL else 0
        length, *rest = self.shape[axis:] or (1,)
        part, runs = range(length)[index[axis] if index else ALL], math.prod(self.shape[:axis])
        block = np.empty((runs, len(part), math.prod(rest)), self.dtype)
        for run, values in enumerate(block):
            file.seek(offset + (run * length + part.start) * block[0, 0].nbytes)
            if file.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
                raise EOFError("the array ends early")
        return block


def spool(chunks: Iterable[bytes | memoryview], stack: ExitStack) -> IO[bytes]:
    """Decode once into a temporary file, which can then be read in any order."""
    file = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY))  # noqa: SIM115
    for chunk in chunks:
        try:
            file.write(chunk)
            file.flush()
        except OSError as error:
            remedy = "set TMPDIR to a folder with more room"
            raise RangeguardError(f"cannot be unpacked ({error.strerror}); {remedy}") from error
        require_within(file.tell(), MAX_ARRAY_BYTES, "bytes or more when unpacked")
    return file


def spool_rows(blocks: Iterable[Array], width: int, dtype: Any, stack: ExitStack) -> Variable:
    """Blocks of a table's rows as one matrix, which keeps its two axes however short."""
    file = spool((np.ascontiguousarray(block, dtype).data for block in blocks), stack)
    stored = Stored(lambda: (file, 0), (file.tell() // (width * dtype.itemsize), width), dtype)
    return replace(Variable.of("", stored, ("profile", "profile")), axes=("", ""))


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """What an .npz or .xlsx holds. Only deflate is unpacked in bounded steps."""
    if {m.compress_type for m in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("an unusual compression method")
    return archive.infolist()


def pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes. Reading them to the end verifies the checksum."""
    with archive.open(member) as file:
        yield from iter(lambda: file.read(2**22), b"")

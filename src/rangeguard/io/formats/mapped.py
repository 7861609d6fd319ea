"""Parsing a large file in place, without holding it in memory."""

import mmap
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

LARGE_BYTES = 2**24


@dataclass(frozen=True)
class Mapped:
    """A file's bytes, for finding things in. Touched pages count as memory, so bulk is read."""

    file: IO[bytes]
    data: memoryview

    @classmethod
    def of(cls, file: IO[bytes]) -> "Mapped":
        # A map keeps a descriptor until it is collected, and a folder may hold thousands of files.
        if file.seek(0, os.SEEK_END) < LARGE_BYTES:
            file.seek(0)
            return cls(file, memoryview(file.read()))
        return cls(file, memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))

    def offset(self, part: memoryview) -> int:
        start, place = (np.frombuffer(each, np.uint8).ctypes.data for each in (self.data, part))
        return place - start

    def inflate(self, part: memoryview, size: int) -> Iterator[bytes]:
        """The bytes that a compressed part holds, which must be `size` and some padding at most."""
        stream = zlib.decompressobj()
        self.file.seek(self.offset(part))
        # A piece of 32 kB unpacks to 33 MB at most.
        for at in range(0, len(part), 2**15):
            piece = stream.decompress(self.file.read(min(2**15, len(part) - at)))
            if (size := size - len(piece)) < -16:
                break
            yield piece
        if not stream.eof or size < -16:
            raise EOFError("a compressed variable is not of its stated size")

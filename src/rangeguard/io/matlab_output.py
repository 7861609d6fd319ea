"""Writing a table as a MATLAB file of version 7.

SciPy writes text as UTF-8 but states its length in characters, so Octave cuts short any name
outside ASCII. UTF-16 has one unit per character, which both programs read whole.
"""

import functools
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array

_HEADER = b"MATLAB 5.0 MAT-file, written by Rangeguard".ljust(116) + bytes(8) + b"\0\1IM"
# The format's codes for the types of elements, and for the classes of arrays.
_INT8, _INT32, _UINT32, _DOUBLE, _MATRIX, _COMPRESSED, _UTF16, _UTF32 = 1, 5, 6, 9, 14, 15, 17, 18
_CELL_ARRAY, _CHAR_ARRAY, _DOUBLE_ARRAY = 1, 4, 6
_MAX_VARIABLE_BYTES = 2**32 - 1
_CELLS_PER_PIECE = 2**16


def write_matlab(parts: Iterable[dict[str, Array]], file: IO[bytes]) -> None:
    """Write each column of the parts as a column vector of doubles, or a cell array of texts."""
    numbers, texts = defaultdict[str, list[bytes]](list), defaultdict[str, list[bytes]](list)
    # Rows share their few texts, so that each costs only a pointer.
    cell = functools.cache(_characters)
    for part in parts:
        for name, values in part.items():
            if values.dtype.kind == "U":
                texts[name] += map(cell, values.tolist())
            else:
                numbers[name].append(values.astype("<f8").tobytes())
    file.write(_HEADER)
    for name, pieces in numbers.items():
        size = sum(map(len, pieces))
        start = _heading(_DOUBLE_ARRAY, (size // 8, 1), name) + _tag(_DOUBLE, size)
        file.write(_variable([start, *pieces]))
    for name, cells in texts.items():
        file.write(_variable([_heading(_CELL_ARRAY, (len(cells), 1), name), *cells]))


def _variable(pieces: list[bytes]) -> bytes:
    def packed() -> Iterator[bytes]:
        stream = zlib.compressobj()
        yield stream.compress(_tag(_MATRIX, sum(map(len, pieces))))
        for at in range(0, len(pieces), _CELLS_PER_PIECE):
            yield stream.compress(b"".join(pieces[at : at + _CELLS_PER_PIECE]))
        yield stream.flush()

    body = b"".join(packed())
    return _tag(_COMPRESSED, len(body)) + body


def _characters(text: str) -> bytes:
    # Beyond the basic plane, only UTF-32 keeps one unit per character.
    is_basic = max(text, default="") <= "\uffff"
    code, codec = (_UTF16, "utf-16-le") if is_basic else (_UTF32, "utf-32-le")
    heading = _heading(_CHAR_ARRAY, (int(bool(text)), len(text)), "")
    return _element(_MATRIX, heading + _element(code, text.encode(codec, "replace")))


def _heading(kind: int, shape: tuple[int, int], name: str) -> bytes:
    flags, dimensions = struct.pack("<II", kind, 0), struct.pack("<ii", *shape)
    return _element(_UINT32, flags) + _element(_INT32, dimensions) + _element(_INT8, name.encode())


def _element(code: int, data: bytes) -> bytes:
    return _tag(code, len(data)) + data + bytes(-len(data) % 8)


def _tag(code: int, size: int) -> bytes:
    if size > _MAX_VARIABLE_BYTES:
        raise RangeguardError("too many rows for a .mat file; write .parquet instead")
    return struct.pack("<II", code, size)

"""Finding the arrays in MATLAB files of versions 5 to 7, which then stay on disk.

mat-io loads a variable whole, and a damaged byte can make it crash the interpreter. So it is
left only the objects.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np

from rangeguard.io.formats.nested import Node, characters, matlab_object, with_objects
from rangeguard.io.formats.stored import Stored, spool
from rangeguard.io.limits import MAX_ELEMENTS, MAX_LOADED_BYTES, MAX_NESTING, require_within
from rangeguard.io.variable import Variable, cartesian

_HEADER_BYTES = 128
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBERS |= {12: "i8", 13: "u8", 16: "u1", 17: "u2", 18: "u4"}
_COMPRESSED, _UTF8 = 15, 16
_CELL, _STRUCT, _CHAR, _NUMERIC, _OPAQUE = 1, 2, 4, range(6, 16), 17
_IS_LOGICAL, _IS_COMPLEX = 0x200, 0x800


def open_matlab(path: Path, stack: ExitStack) -> Iterator[Variable]:
    file = stack.enter_context(path.open("rb"))
    order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
    body = _Element(file, order, count(1), 0, _HEADER_BYTES, path.stat().st_size - _HEADER_BYTES)
    tree = dict(_matrix(element.unpacked(stack), 0) for element in body.children())
    tree.pop("", None)  # MATLAB's private store for objects.
    return with_objects(tree, path)


@dataclass
class _Element:
    """A typed run of bytes that are really in the file. `seen` counts all elements met."""

    file: IO[bytes]
    order: str
    seen: Iterator[int]
    code: int
    start: int
    size: int

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)

    def children(self) -> Iterator[_Element]:
        at, end = self.start, self.start + self.size
        while at < end:
            require_within(next(self.seen) // 5, MAX_ELEMENTS, "cells and fields or more")
            self.file.seek(at)
            code, size = struct.unpack(f"{self.order}II", self.file.read(8))
            start, at = at + 8, at + 8 + size + (0 if code == _COMPRESSED else -size % 8)
            if code >> 16:  # Up to four bytes share a word with their tag.
                code, start, size, at = code & 0xFFFF, start - 4, min(4, code >> 16), start
            if start + size > end:
                raise EOFError("a variable ends early")
            yield _Element(self.file, self.order, self.seen, code, start, size)

    def unpacked(self, stack: ExitStack) -> _Element:
        if self.code != _COMPRESSED:
            return self
        stream, end = zlib.decompressobj(), self.start + self.size
        tag = zlib.decompressobj().decompress(replace(self, size=min(self.size, 4096)).read(), 8)
        size = struct.unpack(f"{self.order}II", tag)[1]
        require_within(size, MAX_LOADED_BYTES, "bytes when unpacked", "save it with -v7.3")
        # A piece of 32 kB unpacks to 33 MB at most.
        starts = range(self.start, end, 2**15)
        pieces = (replace(self, start=at, size=min(2**15, end - at)).read() for at in starts)
        file = spool(map(stream.decompress, pieces), stack)
        if not stream.eof or not 0 <= file.tell() - size <= 16:
            raise EOFError("a compressed variable is not of its stated size")
        return replace(self, file=file, start=8, size=size)

    def array(self, shape: list[int]) -> Variable:
        dtype = np.dtype(self.order + _NUMBERS[self.code])
        if min(shape) < 0 or math.prod(shape) * dtype.itemsize != self.size:
            raise ValueError(f"{self.size} bytes for the shape {shape}")
        stored = Stored(lambda: (self.file, self.start), tuple(shape[::-1]), dtype)
        return Variable.of("", stored).transposed()


def _matrix(element: _Element, depth: int) -> tuple[str, Node]:
    require_within(depth, MAX_NESTING, "levels of nesting", "save plain matrices")
    if not element.size:
        return "", Variable.of("", [])
    flags, dimensions, title, *body = element.children()
    bits, _ = struct.unpack(f"{element.order}II", flags.read())
    kind = bits & 0xFF
    if kind == _OPAQUE:  # It has no dimensions, so the name comes first.
        return dimensions.read().decode(), matlab_object(body[0].read().decode())
    name = title.read().decode()
    if kind == _CELL:
        return name, [_matrix(child, depth + 1)[1] for child in body]
    if kind == _STRUCT:
        width, titles, *children = body
        step, text = max(1, *struct.unpack(f"{element.order}i", width.read())), titles.read()
        keys = [text[at : at + step].partition(b"\0")[0] for at in range(0, len(text), step)]
        nodes = [_matrix(child, depth + 1)[1] for child in children]
        return name, {key.decode(): nodes[at :: len(keys)] for at, key in enumerate(keys)}
    if kind != _CHAR and kind not in _NUMERIC:
        return name, matlab_object("object or sparse matrix")
    shape = np.frombuffer(dimensions.read(), f"{element.order}i4").tolist()
    real, *imaginary = body
    if kind == _CHAR:
        codes = np.frombuffer(real.read(), element.order + _NUMBERS[real.code])
        # Octave's dimensions count bytes; SciPy's and MATLAB's count characters.
        if real.code == _UTF8 and codes.size != math.prod(shape):
            codes = np.frombuffer(real.read().decode(errors="replace").encode("utf-32-le"), "<u4")
        rows = max([1, *shape[:1]]) if codes.size == math.prod(shape) else 1
        return name, characters(codes.reshape(-1, rows).T)
    if bits & _IS_COMPLEX:
        (part,) = imaginary
        return name, real.array(shape).combined(part.array(shape), cartesian)
    variable = real.array(shape)
    return name, replace(variable, dtype=np.dtype(bool)) if bits & _IS_LOGICAL else variable

"""MATLAB files of versions 5 to 7.

SciPy's reader allocates whatever a nested cell declares and can crash on a damaged type code.
This one only takes views of bytes that are really there, and leaves large matrices on disk.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.formats.mapped import LARGE_BYTES, Mapped
from rangeguard.io.formats.nested import MATLAB_OBJECT, Node, characters, flatten
from rangeguard.io.formats.stored import spool, stored_matrix
from rangeguard.io.limits import MAX_ELEMENTS, MAX_LOADED_BYTES, MAX_NESTING, require_within
from rangeguard.io.variable import Variable, matrix_shape

_HEADER_BYTES = 128
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBERS |= {12: "i8", 13: "u8", 16: "u1", 17: "u2", 18: "u4"}
_COMPRESSED, _UTF8 = 15, 16
_CELL, _STRUCT, _CHAR, _NUMERIC, _OPAQUE = 1, 2, 4, range(6, 16), 17
_IS_COMPLEX = 0x800
_TOO_LARGE = "save it with -v7.3"

Element = tuple[int, memoryview]


def open_matlab(path: Path, stack: ExitStack) -> list[Variable]:
    require_within(path.stat().st_size, MAX_LOADED_BYTES, "bytes", _TOO_LARGE)
    whole = Mapped.of(stack.enter_context(path.open("rb")))
    parser = _Parser("<" if whole.data[_HEADER_BYTES - 1] == ord("M") else ">", whole)
    elements = list(parser.elements(whole.data[_HEADER_BYTES:]))
    size = sum(map(parser.unpacked_size, elements))
    require_within(size, MAX_LOADED_BYTES, "bytes when unpacked", _TOO_LARGE)
    tree = dict(parser.matrix(parser.unpack(element, stack), 0) for element in elements)
    tree.pop("", None)  # MATLAB's private store for objects.
    return list(flatten(tree))


class _Parser:
    def __init__(self, byte_order: str, whole: Mapped) -> None:
        self.byte_order = byte_order
        # `current` holds the large variable being parsed: the file itself, or an unpacked copy.
        self.whole = self.current = whole
        self.seen = count(1)

    def elements(self, data: memoryview) -> Iterator[Element]:
        """Each element's type code and bytes."""
        at = 0
        while at < len(data):
            require_within(next(self.seen) // 5, MAX_ELEMENTS, "cells and fields or more")
            code, size = struct.unpack_from(f"{self.byte_order}II", data, at)
            if code >> 16:  # Up to four bytes share a word with their tag.
                yield code & 0xFFFF, data[at + 4 : at + 8][: code >> 16]
                at += 8
                continue
            if at + 8 + size > len(data):
                raise EOFError("a variable ends early")
            yield code, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if code == _COMPRESSED else -size % 8)

    def unpacked_size(self, element: Element) -> int:
        code, data = element
        if code != _COMPRESSED:
            return len(data)
        tag = zlib.decompressobj().decompress(data[:4096], 8)
        return int(struct.unpack(f"{self.byte_order}II", tag)[1])

    def unpack(self, element: Element, stack: ExitStack) -> memoryview:
        code, data = element
        self.current = self.whole
        if code != _COMPRESSED:
            return data
        size = self.unpacked_size(element)
        pieces = self.whole.inflate(data, size)
        if size + 8 < LARGE_BYTES:
            return memoryview(b"".join(pieces))[8:]
        self.current = Mapped.of(spool(pieces, stack))
        return self.current.data[8:]

    def numbers(self, element: Element) -> Array:
        return np.frombuffer(element[1], self.byte_order + _NUMBERS[element[0]])

    def array(self, element: Element, shape: list[int]) -> Variable:
        values = self.numbers(element).reshape(shape, order="F")
        if values.nbytes < LARGE_BYTES:
            return Variable.of("", values)
        file, offset = self.current.file, self.current.offset(element[1])
        return stored_matrix(
            file, offset, matrix_shape(values.shape)[::-1], values.dtype
        ).transposed()

    def matrix(self, data: memoryview, depth: int) -> tuple[str, Node]:
        require_within(depth, MAX_NESTING, "levels of nesting", "save plain matrices")
        if not data:
            return "", Variable.of("", [])
        flags, dimensions, title, *body = self.elements(data)
        bits, _ = struct.unpack(f"{self.byte_order}II", flags[1])
        kind = bits & 0xFF
        name = str((dimensions if kind == _OPAQUE else title)[1], "utf-8")
        if kind == _CELL:
            return name, [self.matrix(child, depth + 1)[1] for _, child in body]
        if kind == _STRUCT:
            return name, self.fields(body, depth)
        if kind != _CHAR and kind not in _NUMERIC:
            return name, Variable.unreadable(name, MATLAB_OBJECT)
        shape = np.frombuffer(dimensions[1], f"{self.byte_order}i4").tolist()
        real, *imaginary = body
        if kind == _CHAR:
            values = self.numbers(real)
            if real[0] == _UTF8:
                values = np.frombuffer(str(real[1], "utf-8", "replace").encode("utf-32-le"), "<u4")
            is_whole = values.size == math.prod(shape) and len(shape) > 1
            return name, characters(values.reshape(shape if is_whole else (1, -1), order="F"))
        if bits & _IS_COMPLEX:
            (part,) = imaginary
            return name, self.array(real, shape).with_imaginary(self.array(part, shape))
        return name, self.array(real, shape)

    def fields(self, body: list[Element], depth: int) -> Node:
        width, (_, titles), *children = body
        (step,) = struct.unpack(f"{self.byte_order}i", width[1])
        names = [
            str(titles[at : at + step], "utf-8").partition("\0")[0]
            for at in range(0, len(titles), max(step, 1))
        ]
        return {
            name: [self.matrix(child, depth + 1)[1] for _, child in children[first :: len(names)]]
            for first, name in enumerate(names)
        }

"""MATLAB files of versions 5 to 7.

SciPy's reader allocates whatever a nested cell declares and can crash on a damaged type code.
This one only takes views of bytes that are really there.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np

from rangeguard.io.formats.nested import MATLAB_OBJECT, Node, characters, flatten
from rangeguard.io.limits import MAX_ELEMENTS, MAX_LOADED_BYTES, MAX_NESTING, require_within
from rangeguard.io.variable import Variable
from rangeguard.profiles import Array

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
    data = memoryview(path.read_bytes())
    parser = _Parser("<" if data[_HEADER_BYTES - 1] == ord("M") else ">")
    elements = list(parser.elements(data[_HEADER_BYTES:]))
    size = sum(map(parser.unpacked_size, elements))
    require_within(size, MAX_LOADED_BYTES, "bytes when unpacked", _TOO_LARGE)
    tree = dict(parser.matrix(parser.unpack(element), 0) for element in elements)
    tree.pop("", None)  # MATLAB's private store for objects.
    return list(flatten(tree))


class _Parser:
    def __init__(self, byte_order: str) -> None:
        self.byte_order = byte_order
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

    def unpack(self, element: Element) -> memoryview:
        code, data = element
        if code != _COMPRESSED:
            return data
        stream = zlib.decompressobj()
        unpacked = stream.decompress(data, self.unpacked_size(element) + 16)
        if not stream.eof:
            raise EOFError("a compressed variable is not of its stated size")
        return memoryview(unpacked)[8:]

    def numbers(self, element: Element) -> Array:
        return np.frombuffer(element[1], self.byte_order + _NUMBERS[element[0]])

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
        values = self.numbers(real)
        if real[0] == _UTF8:
            values = np.frombuffer(str(real[1], "utf-8", "replace").encode("utf-32-le"), "<u4")
        if kind == _CHAR:
            is_whole = values.size == math.prod(shape) and len(shape) > 1
            return name, characters(values.reshape(shape if is_whole else (1, -1), order="F"))
        if bits & _IS_COMPLEX:
            (part,) = imaginary
            values = values.astype(np.result_type(values, self.numbers(part), np.complex64))
            values.imag = self.numbers(part)
        return name, Variable.of(name, values.reshape(shape, order="F"))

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

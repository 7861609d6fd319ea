"""Flattening MATLAB's structs and cells, and HDF5's groups, into named variables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_LOADED_BYTES, MAX_TEXT_CHARACTERS, require_within
from rangeguard.io.variable import Variable

# A struct array is a dict of lists, one element per struct.
Node: TypeAlias = "Variable | list[Node] | dict[str, Node]"

MATLAB_OBJECT = "is a MATLAB object or sparse matrix; save it with cellstr, table2array or full"


def flatten(node: Node, name: str = "") -> Iterator[Variable]:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from flatten(child, f"{name}.{key}" if name else key)
    elif isinstance(node, Variable):
        yield replace(node, name=name)
    elif len(node) == 1:
        yield from flatten(node[0], name)
    elif stacked := _stack(node):
        yield replace(stacked, name=name)
    elif node and all(isinstance(child, dict) for child in node):
        structs = [child for child in node if isinstance(child, dict)]
        missing = Variable.of("", np.nan)
        fields: dict[str, Node] = {
            k: [each.get(k, missing) for each in structs] for k in structs[0]
        }
        yield from flatten(fields, name)
    else:
        for number, child in enumerate(node, 1):
            yield from flatten(child, f"{name}{{{number}}}")


def characters(codes: Array) -> Variable:
    """The rows of a MATLAB character matrix, as text."""
    if codes.size == 0:
        return Variable.of("", "")
    rows = codes.reshape(len(codes), -1)[:, :MAX_TEXT_CHARACTERS]
    is_character = ((rows >= 0) & (rows < 0xD800)) | ((rows >= 0xE000) & (rows < 0x110000))
    rows = np.ascontiguousarray(np.where(is_character, rows, np.uint32(0xFFFD)), "<u4")
    return Variable.of("", np.strings.strip(rows.view(f"<U{rows.shape[1]}")))


def _stack(cells: list[Node]) -> Variable | None:
    """Cells of one name, number or profile each, as one variable."""
    parts = [each for each in cells if isinstance(each, Variable) and each.is_vector]
    kinds = {(each.size, each.is_numeric) for each in parts}
    if len(parts) < len(cells) or len(kinds) != 1 or any(each.fault for each in parts):
        return None
    size = sum(each.size * each.dtype.itemsize for each in parts)
    require_within(size, MAX_LOADED_BYTES, "bytes in one cell array")
    return replace(Variable.of("", [each.load().ravel() for each in parts]), is_native=True)

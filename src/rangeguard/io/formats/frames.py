"""The tables that pandas writes into HDF5, in its `table` and its `fixed` format.

pandas keeps names as pickles and loads them, which could run code. Here they are only scanned.
"""

import pickletools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import Any, NamedTuple

import h5py
import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.formats.cells import Names
from rangeguard.io.formats.stored import spool_rows
from rangeguard.io.formats.table import name_columns
from rangeguard.io.limits import BATCH_VALUES, MAX_PROFILES, require_within
from rangeguard.io.variable import Variable

_LITERALS = {"UNICODE", "STRING", "INT", "LONG", "FLOAT"}
_KINDS = (b"frame", b"frame_table", b"series", b"series_table")


class _Block(NamedTuple):
    """Columns that are stored together, and how to read some of their rows."""

    names: list[str]
    read: Callable[[slice], Array]


def is_frame(group: Any) -> bool:
    return group.attrs.get("pandas_type") in _KINDS


def read_frame(group: Any, stack: ExitStack, allow: Callable[[int], None]) -> Variable:
    """The group's table, with its index as its first columns."""
    if "table" in group:
        rows, blocks = len(group["table"]), list(_table_blocks(group))
    else:
        values = [group[name] for name in group if name.endswith("values")]
        if any(each.dtype.hasobject for each in values):
            fault = "holds pickled text, which could run code; save it with format='table'"
            return Variable.unreadable("", fault)
        rows, blocks = len(values[0]), list(_fixed_blocks(group))
    require_within(rows, MAX_PROFILES, "rows")
    names, text, kinds = list[str](), dict[int, Names](), []
    for block in blocks:
        if (kind := block.read(slice(1)).dtype).kind in "SU":
            text |= {len(names) + at: Names() for at in range(len(block.names))}
        else:
            kinds.append(kind)
        names += block.names

    def parts() -> Iterator[Array]:
        step = max(1, BATCH_VALUES // len(names))
        for start in range(0, rows, step):
            allow(0)
            found = (block.read(slice(start, start + step)) for block in blocks)
            columns = [column for each in found for column in each.reshape(len(each), -1).T]
            for at, known in text.items():
                # pandas writes a missing text as "nan".
                columns[at] = np.array([known[c * (c != "nan")] for c in _texts(columns[at])])
            yield np.column_stack(columns)

    table = spool_rows(parts(), len(names), np.result_type(float, *kinds), stack)
    name_columns(table, names, text, ".")
    return table


def _table_blocks(group: Any) -> Iterator[_Block]:
    table, info = group["table"], _literals(group.attrs.get("info", b"."))
    for field in table.dtype.names:
        read = table.fields(field).__getitem__
        if field == "index":
            yield _Block([dict(pairwise(info)).get("index_name", field)], read)
            continue
        if table.attrs.get(f"{field}_meta") == b"category":
            read = _looked_up(group[f"meta/{field}/meta/table"]["values"], read)
        names, width = _literals(table.attrs[f"{field}_kind"]), table.dtype[field].shape or (1,)
        yield _Block(names if len(names) == width[0] else [""] * width[0], read)


def _fixed_blocks(group: Any) -> Iterator[_Block]:
    is_series = "values" in group
    index = "index" if is_series else "axis1"
    for level in range(group.attrs.get(f"{index}_nlevels", 0)):
        values, codes = group[f"{index}_level{level}"], group[f"{index}_label{level}"]
        yield _Block([_name(values, "index")], _looked_up(values[()], codes.__getitem__))
    if index in group:
        yield _Block([_name(group[index], "index")], group[index].__getitem__)
    if is_series:
        yield _Block([_name(group, "values")], group["values"].__getitem__)
    for at in range(group.attrs.get("nblocks", 0)):
        yield _Block(_texts(group[f"block{at}_items"][()]), group[f"block{at}_values"].__getitem__)


def _looked_up(values: Array, codes: Callable[[slice], Array]) -> Callable[[slice], Array]:
    """The code -1 marks a missing value."""
    padded = np.append(values, b"" if values.dtype.kind == "S" else np.nan)
    return lambda rows: padded[codes(rows)]


def _name(item: Any, default: str) -> str:
    name = item.attrs.get("name")
    is_named = not isinstance(name, h5py.Empty | None) and name != b"N."  # A pickled None
    return _texts(np.array([name]))[0] if is_named else default


def _texts(values: Array) -> list[str]:
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values.tolist()]


def _literals(pickled: bytes) -> list[str]:
    steps = pickletools.genops(bytes(pickled))
    return [str(value) for step, value, _ in steps if step.name in _LITERALS]

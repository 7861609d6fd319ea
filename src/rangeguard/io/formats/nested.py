"""Flattening MATLAB's structs, cells and objects, and HDF5's groups, into named variables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_LOADED_BYTES, require_within
from rangeguard.io.variable import Columns, Variable

# A struct array is a dict of lists, one element per struct.
type Node = Variable | list[Node] | dict[str, Node]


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
    elif node and len(structs := [each for each in node if isinstance(each, dict)]) == len(node):
        empty = Variable.of("", [])
        yield from flatten({k: [each.get(k, empty) for each in structs] for k in structs[0]}, name)
    else:
        for number, child in enumerate(node, 1):
            yield from flatten(child, f"{name}{{{number}}}")


def characters(codes: Array) -> Variable:
    """The rows of a matrix of UTF-8, UTF-16 or UTF-32 code units, as text."""
    codec = {1: "utf-8", 2: "utf-16-le"}.get(codes.itemsize, "utf-32-le")
    rows: Any = np.atleast_2d(codes).astype(f"<u{min(codes.itemsize, 4)}") if codes.size else []
    try:
        return Variable.of("", [row.tobytes().decode(codec).strip("\0 \t\r\n") for row in rows])
    except UnicodeDecodeError:
        return Variable.unreadable("", "is not Unicode text; save it with cellstr", is_text=True)


def matlab_object(kind: str) -> Variable:
    """A stand-in, which `with_objects` replaces if the class can hold names or profiles."""
    fault = f"is a MATLAB {kind} that cannot be read; save it with cellstr, table2array or full"
    return Variable.unreadable("", fault, kind in ("string", "categorical", "table", "timetable"))


def with_objects(tree: dict[str, Node], path: Path) -> Iterator[Variable]:
    """The flattened tree of a MATLAB file, with its strings, categoricals and tables decoded."""
    for name, node in tree.items():
        found, decoded = list(flatten(node, name)), {}
        if any(each.is_unread_text for each in found):
            try:
                loaded = _whole(import_extra("matio", "matlab").load_from_mat, path, [name])
                decoded = {v.name: v for v in loaded if v.columns or v.dtype.kind == "U"}
            except RangeguardError as error:
                unread = [each for each in found if each.is_unread_text]
                decoded = {v.name: replace(v, fault=f"{v.fault}; else {error}") for v in unread}
            except Exception:  # Then the stand-in names the variable.
                pass
        yield from (decoded.get(each.name, each) if each.fault else each for each in found)


def open_level_4(path: Path, stack: ExitStack) -> list[Variable]:
    from scipy.io import loadmat

    return _whole(loadmat, path, None)


def _whole(load: Callable[..., dict[str, Any]], path: Path, names: Any) -> list[Variable]:
    require_within(path.stat().st_size, MAX_LOADED_BYTES, "bytes", "save plain arrays with -v7.3")
    contents = load(str(path), variable_names=names)
    return list(flatten({name: _node(each) for name, each in contents.items() if name[:2] != "__"}))


def _node(value: Any) -> Node:
    import pandas as pd

    def texts(values: Any) -> Array:
        cells = (next(iter(np.ravel(each)), None) for each in np.ravel(values))  # As in a cellstr
        return np.array(["" if pd.isna(each) else str(each).strip() for each in cells])

    if isinstance(value, pd.DataFrame):
        is_number = [kind.kind in "iufc" for kind in value.dtypes]
        table = np.zeros(value.shape, np.result_type(float, *value.dtypes[is_number]))
        table[:, is_number] = value.loc[:, is_number]
        text = {at: texts(value.iloc[:, at]) for at, each in enumerate(is_number) if not each}
        return replace(Variable.of("", table), columns=Columns(list(map(str, value.columns)), text))
    if isinstance(value, pd.Categorical) or getattr(value, "dtype", np.dtype(int)).kind in "TU":
        return Variable.of("", texts(value))
    if not isinstance(value, np.ndarray):
        return matlab_object("object")
    if value.dtype.names:
        return {key: list(map(_node, value[key].ravel("F"))) for key in value.dtype.names}
    return list(map(_node, value.ravel("F"))) if value.dtype.hasobject else Variable.of("", value)


def _stack(cells: list[Node]) -> Variable | None:
    """Cells of one name, number or profile each, as one variable. An empty cell is missing."""
    parts = [each for each in cells if isinstance(each, Variable)]
    filled = [each for each in parts if each.size]
    if len(parts) < len(cells) or len({each.size for each in filled}) != 1:
        return None
    if faulty := [each for each in filled if each.fault]:
        return faulty[0]
    size = filled[0].size
    is_text = not all(each.dtype.kind in "biufc" for each in filled)
    if not all(each.is_vector for each in filled) or (is_text and size > 1):
        return None
    require_within(8 * size * len(parts), MAX_LOADED_BYTES, "bytes in one cell array")
    missing = np.full(size, "" if is_text else np.nan)
    rows = np.array([each.load().ravel() if each.size else missing for each in parts])
    return Variable.of("", rows, ("profile", "cell") if size > 1 else ())

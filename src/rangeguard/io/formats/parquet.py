"""Parquet tables, with a column per range cell or a list of cells in one column."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.core.profiles import Array
from rangeguard.io.formats.cells import Names
from rangeguard.io.formats.stored import spool_rows
from rangeguard.io.formats.table import name_columns
from rangeguard.io.limits import BATCH_VALUES, MAX_PROFILES, require_within
from rangeguard.io.names import NAME_ROLES, role_of
from rangeguard.io.variable import Variable


def open_parquet(path: Path, stack: ExitStack) -> list[Variable]:
    types, parquet = (import_extra(f"pyarrow.{name}", "parquet") for name in ("types", "parquet"))
    # Without a buffer size, a whole row group is read at once.
    file = stack.enter_context(parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False))
    require_within(file.metadata.num_rows, MAX_PROFILES, "rows")
    if not (first := next(file.iter_batches(1, use_threads=False), None)):
        raise RangeguardError("has no rows; give a file that holds profiles")
    names, starts, text = list[str](), [0], {}
    for field, column in zip(first.schema, first.columns, strict=True):
        is_number = types.is_floating(field.type) or types.is_integer(field.type)
        is_list = hasattr(column, "value_lengths")
        if not (is_number or is_list) or (role_of(field.name) in NAME_ROLES and not is_list):
            text[len(names)] = Names()
        name = "index" if field.name.startswith("__index_level_") else field.name
        names += [f"{name}_{at}" for at in range(len(column.flatten()))] if is_list else [name]
        starts.append(len(names))

    def values(column: Any, start: int, end: int, row: int) -> Any:
        if hasattr(column, "value_lengths"):
            return _lists(column, end - start, row)
        if start not in text:
            return column.to_numpy(zero_copy_only=False)
        # Python's times stop at microseconds.
        cells = (column.cast("string") if types.is_temporal(column.type) else column).to_pylist()
        cells = [c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in cells]
        return [text[start]["" if cell is None else str(cell)] for cell in cells]

    def blocks(row: int = 0) -> Iterator[Array]:
        for batch in file.iter_batches(max(1, BATCH_VALUES // len(names)), use_threads=False):
            columns = zip(batch.columns, starts, starts[1:], strict=False)
            yield np.column_stack([values(*column, row) for column in columns])
            row += len(batch)

    table = spool_rows(blocks(), len(names), np.dtype(float), stack)
    name_columns(table, names, text, ".")
    # A partitioned table keeps a column in its folders' names, as label=F15.
    folders = [unquote(name).partition("=") for name in path.absolute().parent.parts]
    return [table, *(Variable.of(key, value) for key, _, value in folders if value)]


def _lists(column: Any, length: int, first_row: int) -> Array:
    """A column of lists as a matrix. A missing list is a row of NaN."""
    lengths = column.value_lengths().to_numpy(zero_copy_only=False)
    for row in np.flatnonzero((lengths >= 0) & (lengths != length))[:1]:
        found = f"row {first_row + row} (from 0) has {int(lengths[row])} values"
        raise RangeguardError(f"{found} where the first has {length}; repair or remove it")
    matrix = np.full((len(column), length), np.nan)
    matrix[lengths >= 0] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    return matrix

"""Parquet tables, with a column per range cell or a list of cells in one column."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.core.profiles import Array
from rangeguard.io.formats.table import TextColumn, store_table
from rangeguard.io.limits import BATCH_VALUES, MAX_ARRAY_BYTES, MAX_PROFILES, require_within
from rangeguard.io.names import NAME_ROLES, role_of
from rangeguard.io.variable import Variable


def open_parquet(path: Path, stack: ExitStack) -> list[Variable]:
    arrow = import_extra("pyarrow", "parquet")
    parquet = import_extra("pyarrow.parquet", "parquet")
    source = stack.enter_context(path.open("rb"))
    try:
        # Without a buffer size, a whole row group is read at once.
        file = parquet.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
        table = _table(file, arrow.types, stack)
    except arrow.ArrowException as error:
        raise ValueError(error) from error
    # A partitioned table keeps a column in its folders' names, as label=F15.
    folders = [unquote(name).partition("=") for name in path.absolute().parent.parts]
    return [table, *(Variable.of(key, value) for key, _, value in folders if value)]


def _table(file: Any, types: Any, stack: ExitStack) -> Variable:
    rows = file.metadata.num_rows
    require_within(rows, MAX_PROFILES, "rows")
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    values = sum(each.column(at).num_values for each in groups for at in range(each.num_columns))
    require_within(8 * values, MAX_ARRAY_BYTES, "bytes when unpacked")
    first = next(file.iter_batches(1, use_threads=False), None)
    if first is None or not first.num_columns:
        raise RangeguardError("has no rows; give a file that holds profiles")
    names: list[str] = []
    text: dict[int, TextColumn] = {}
    lengths: dict[int, int] = {}
    for field, column in zip(first.schema, first.columns, strict=True):
        is_number = types.is_floating(field.type) or types.is_integer(field.type)
        if types.is_nested(field.type) and hasattr(column, "value_lengths"):
            lengths[len(names)] = length = len(column.flatten())
            names += [f"{field.name}_{cell}" for cell in range(length)]
            continue
        if not is_number or role_of(field.name) in NAME_ROLES:
            text[len(names)] = TextColumn()
        names.append("index" if field.name.startswith("__index_level_") else field.name)

    def blocks() -> Iterator[Array]:
        done = 0
        for batch in file.iter_batches(max(1, BATCH_VALUES // len(names)), use_threads=False):
            block, at = np.empty((len(batch), len(names)), order="F"), 0
            for column in batch.columns:
                if at in text:
                    block[:, at] = list(map(text[at].code, _texts(column, types)))
                elif at in lengths:
                    block[:, at : at + lengths[at]] = _lists(column, lengths[at], done)
                else:
                    block[:, at] = column.to_numpy(zero_copy_only=False)
                at += lengths.get(at, 1)
            done += len(batch)
            yield block

    if 0 in lengths.values():
        raise RangeguardError("row 0 has an empty list; repair or remove it")
    return store_table(blocks(), names, text, np.dtype(float), stack)


def _texts(column: Any, types: Any) -> Iterator[str]:
    # Python's times stop at microseconds.
    for cell in (column.cast("string") if types.is_temporal(column.type) else column).to_pylist():
        if isinstance(cell, bytes):
            cell = cell.decode(errors="backslashreplace")
        yield "" if cell is None else str(cell)


def _lists(column: Any, length: int, first_row: int) -> Array:
    """A column of lists as a matrix. A missing list is a row of NaN."""
    is_present = column.is_valid().to_numpy(zero_copy_only=False)
    lengths = column.value_lengths().to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(is_present & (lengths != length)):
        raise RangeguardError(
            f"row {first_row + row} (from 0) has {int(lengths[row])} values where the first has "
            f"{length}; repair or remove it"
        )
    matrix = np.full((len(column), length), np.nan)
    matrix[is_present] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    return matrix

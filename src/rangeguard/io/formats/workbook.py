"""Excel workbooks. Formulas are read as their stored results, and links are not followed."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from rangeguard.core.errors import RangeguardError
from rangeguard.io.formats.stored import members, pieces
from rangeguard.io.formats.table import Row, Table
from rangeguard.io.limits import BATCH_VALUES, MAX_LOADED_BYTES, MAX_SHEET_CELLS, require_within
from rangeguard.io.variable import Variable

_HEAD_ROWS = 100
_TOO_LARGE = "save it as CSV"
_COLUMN = re.compile(rb"r\s*=\s*[\"']([A-Za-z]+)\d")
_ROW = re.compile(rb"r\s*=\s*[\"'][A-Za-z]*(\d+)")


def open_workbook(path: Path, stack: ExitStack) -> list[Variable]:
    _require_small(path)
    try:
        book = stack.enter_context(
            CalamineWorkbook.from_filelike(stack.enter_context(path.open("rb")))
        )
        shown = [each for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        return [
            _sheet(book.get_sheet_by_name(each.name, load_merged_cells=False), stack)
            for each in shown
        ]
    except CalamineError as error:
        raise ValueError(error) from error


def _sheet(sheet: CalamineSheet, stack: ExitStack) -> Variable:
    rows = _rows(sheet)
    head = list(islice(rows, _HEAD_ROWS))
    try:
        table = Table(head)
        data = chain((row for row in head if row[0] >= table.start), rows)
        step = max(1, BATCH_VALUES // 8 // table.width)
        blocks = map(table.parse, iter(lambda: list(islice(data, step)), []))
        return replace(table.finish(blocks, stack), name=sheet.name)
    except RangeguardError as error:
        # A sheet of notes is no error, but a broken sheet of profiles must not be passed over.
        if sum(isinstance(cell, float) for _, cells in head for cell in cells) > _HEAD_ROWS // 2:
            raise RangeguardError(f"sheet {sheet.name!r}: {error}") from error
        return Variable.of(sheet.name, [])


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for line, cells in enumerate(sheet.iter_rows(), 1):
            if any(cell != "" for cell in cells):
                yield line, [cell if isinstance(cell, float) else str(cell) for cell in cells]


def _require_small(path: Path) -> None:
    """The library allocates a sheet's whole rectangle, even for two cells in far corners."""
    with zipfile.ZipFile(path) as archive:
        parts = members(archive)
        size = sum(part.file_size for part in parts)
        require_within(size, MAX_LOADED_BYTES // 2, "bytes when unpacked", _TOO_LARGE)
        for part in parts:
            height = width = 0
            tail = b""
            for piece in pieces(archive, part):
                text, tail = tail + piece, piece[-64:]
                width = max([width, *map(_column_number, set(_COLUMN.findall(text)))])
                height = max([height, *map(int, set(_ROW.findall(text)))])
                require_within(height * width, MAX_SHEET_CELLS, "cells in one sheet", _TOO_LARGE)


def _column_number(letters: bytes) -> int:
    return sum((code - ord("@")) * 26**at for at, code in enumerate(letters.upper()[::-1][:8]))

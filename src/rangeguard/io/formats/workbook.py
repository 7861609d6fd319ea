"""Excel workbooks. Formulas are read as their stored results, and links are not followed."""

import re
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from rangeguard.core.errors import RangeguardError
from rangeguard.io.formats.stored import members, pieces
from rangeguard.io.formats.table import Table
from rangeguard.io.limits import BATCH_VALUES, MAX_LOADED_BYTES, MAX_SHEET_CELLS, require_within
from rangeguard.io.variable import Variable

_HEAD_ROWS, _TOO_LARGE = 100, "save it as CSV"
_COLUMN = re.compile(rb"r\s*=\s*[\"']([A-Za-z]+)\d")
_ROW = re.compile(rb"r\s*=\s*[\"'][A-Za-z]*(\d+)")


def open_workbook(path: Path, stack: ExitStack) -> list[Variable]:
    _require_small(path)
    book = stack.enter_context(CalamineWorkbook.from_filelike(BytesIO(path.read_bytes())))
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    return [_sheet(book.get_sheet_by_name(name, load_merged_cells=False), stack) for name in shown]


def sheets_as_text(path: Path) -> list[list[list[str]]]:
    """Each sheet's rows, with a whole number as it was typed."""

    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        _require_small(path)
        with CalamineWorkbook.from_filelike(BytesIO(path.read_bytes())) as book:
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            return [[list(map(text, row)) for row in each.to_python(False)] for each in sheets]
    except (zipfile.BadZipFile, CalamineError) as error:
        raise RangeguardError(f"is not a workbook ({error})") from error


def _sheet(sheet: CalamineSheet, stack: ExitStack) -> Variable:
    lines = enumerate(sheet.iter_rows() if sheet.start else [], 1)
    filled = ((line, row) for line, row in lines if row.count("") < len(row))
    rows = ((line, [c if isinstance(c, float) else str(c) for c in row]) for line, row in filled)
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


def _require_small(path: Path) -> None:
    """The library allocates a sheet's whole rectangle, even for two cells in far corners."""
    with zipfile.ZipFile(path) as archive:
        parts = members(archive)
        size = sum(part.file_size for part in parts)
        require_within(size, MAX_LOADED_BYTES // 2, "bytes when unpacked", _TOO_LARGE)
        for part in parts:
            height, width, tail = 0, 0, b""
            for piece in pieces(archive, part):
                text, tail = tail + piece, piece[-64:]
                for letters in set(_COLUMN.findall(text)):  # A to Z count 1 to 26.
                    width = max(width, sum(c % 32 * 26**at for at, c in enumerate(letters[:-9:-1])))
                height = max([height, *map(int, set(_ROW.findall(text)))])
                require_within(height * width, MAX_SHEET_CELLS, "cells in one sheet", _TOO_LARGE)

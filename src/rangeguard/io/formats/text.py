"""CSV, TSV and other tables of UTF-8 text."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.progress import track
from rangeguard.io.formats.cells import number
from rangeguard.io.formats.table import Row, Table, TextColumn
from rangeguard.io.limits import MAX_LINE_CHARACTERS, require_within
from rangeguard.io.variable import Variable

_SEPARATORS = ";\t,| "
_SWAP_MARKS = str.maketrans(",.", ".,")
_NOT_TEXT = "is neither UTF-8 text nor a known format; save it as CSV UTF-8, .npy or .mat (-v7)"
_HEAD_LINES = 200
_BLOCK_CHARACTERS = 2**18
_SPACED_COMPLEX = re.compile(r"(?<=\d) +([-+]) +(?=[\d.]+(?:[eE][-+]?\d+)?[ij])")

# The number of a block's first line, and its lines.
Block = tuple[int, list[str]]


def open_text(path: Path, stack: ExitStack) -> list[Variable]:
    file = stack.enter_context(path.open(encoding="utf-8-sig"))
    try:
        blocks = _blocks(file)
        _, head = next(blocks, (1, []))
        separator = _separator(head)
        table = Table(list(_rows((1, head), separator)))
        titles = {line for line in head[: table.start - 1] if line.strip()}
        blocks = chain([(table.start, head[table.start - 1 :])], blocks)
        if (size := path.stat().st_size) > 64 * _BLOCK_CHARACTERS:
            blocks = track(blocks, "Parsing text", size // _BLOCK_CHARACTERS)
        return [table.finish((_parse(block, separator, table, titles) for block in blocks), stack)]
    except UnicodeDecodeError as error:
        raise RangeguardError(_NOT_TEXT) from error
    except csv.Error as error:
        raise RangeguardError(f"is not a table ({error}); check its quotation marks") from error


def _blocks(file: TextIO) -> Iterator[Block]:
    """Runs of lines. The first is short, since it is examined cell by cell."""
    first, size, is_quoted = 1, 0, False
    lines: list[str] = []
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        require_within(len(line), MAX_LINE_CHARACTERS, "characters or more in one line")
        if "\0" in line:
            raise RangeguardError(f"line {first + len(lines)} has a NUL byte, so this {_NOT_TEXT}")
        lines.append(line)
        size += len(line)
        is_quoted ^= '"' in line and line.count('"') % 2 == 1
        is_full = size > _BLOCK_CHARACTERS or (first == 1 and len(lines) >= _HEAD_LINES)
        if is_full and len(lines) > 3 and (not is_quoted or size > 4 * _BLOCK_CHARACTERS):
            yield first, lines
            first, lines, size, is_quoted = first + len(lines), [], 0, False
    if lines:
        yield first, lines


def _separator(head: list[str]) -> str:
    """The separator that finds the most numbers: 1,5;2,5;3,5 has three, not two."""
    lines = [line[:4000] for line in head if re.search(r"\d", line)][-8:]
    if lines and all(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?\s*", line) for line in lines):
        # One column with decimal commas, unless it is a counter and a value.
        wholes = [int(line.partition(",")[0]) for line in lines]
        return "," if all(b == a + 1 for a, b in pairwise(wholes)) else ";"

    def numbers_found(separator: str) -> float:
        cells = [cell for _, row in _rows((1, lines), separator) for cell in row]
        found = sum(cell != "" and number(cell) is not None for cell in cells)
        # Spaces also occur inside names, so they must separate mostly numbers, and many more.
        return found if separator != " " else 0.6 * found * (found * 2 > len(cells))

    # Names alone give no numbers to go by; then the separator is the one in the first line.
    first = "".join(head[:1]).replace(" ", "")
    return max(_SEPARATORS, key=lambda each: (numbers_found(each), each in first))


def _rows(block: Block, separator: str) -> Iterator[Row]:
    first, lines = block
    if separator == " ":
        lines = [" ".join(_SPACED_COMPLEX.sub(r"\1", line).split()) + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first
    for cells in reader:
        yield line, cells
        line = first + reader.line_num


def _parse(block: Block, separator: str, table: Table, titles: set[str]) -> Array:
    """NumPy parses a clean block many times faster than the rules for untidy cells can."""
    swap = _SWAP_MARKS if table.decimal_mark == "," else {}
    converters: dict[int | str, Callable[[str], float]] = {
        position: lambda cell: float(cell.strip() or "nan") for position in table.blank
    }
    for position, column in table.text.items():
        converters[position] = partial(_code, column, swap)
    # A repeated header of column numbers would parse too, and among names so would anything.
    is_clean = titles.isdisjoint(block[1]) and not (swap and separator == ",")
    if len(converters) == table.width:
        is_clean = is_clean and all(line[0].isalnum() for line in block[1])
    if is_clean:
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            values: Array = np.loadtxt(
                [line.translate(swap) for line in block[1]] if swap else block[1],
                table.dtype,
                comments=None,
                delimiter=None if separator == " " else separator,
                quotechar='"',
                converters=converters,
                ndmin=2,
            )
            if values.shape[1] == table.width:
                return values
    return table.parse(_rows(block, separator))


def _code(column: TextColumn, swap: dict[int, int], cell: str) -> int:
    return column.code(cell.translate(swap))

"""CSV, TSV and other tables of UTF-8 text."""

import csv
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.progress import track
from rangeguard.io.formats.cells import number
from rangeguard.io.formats.table import Row, Table
from rangeguard.io.limits import MAX_LINE_CHARACTERS, require_within
from rangeguard.io.variable import Variable

_NOT_TEXT = "is neither UTF-8 text nor a known format; save it as CSV UTF-8, .npy or .mat (-v7)"
_HEAD_LINES, _BLOCK_CHARACTERS = 200, 2**18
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
    lines = [line[:4000] for line in head if re.search(r"\d", line)][-8:] or head[:8]
    if lines and all(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?\s*", line) for line in lines):
        # One column with decimal commas, unless it is a counter and a value.
        wholes = [int(line.partition(",")[0]) for line in lines]
        return "," if all(b == a + 1 for a, b in pairwise(wholes)) else ";"

    def numbers_found(separator: str) -> tuple[float, bool]:
        """1,5;2,5;3,5 has three, not two. Spaces also occur inside names, so they count less."""
        cells = [cell for _, row in _rows((1, lines), separator) for cell in row]
        found = sum(cell != "" and number(cell) is not None for cell in cells)
        weight = 1 if separator != " " else 0.6 * (found * 2 > len(cells))
        return found * weight, separator in "".join(head[:1]).replace(" ", "")

    return max(";\t,| ", key=numbers_found)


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
    swap = str.maketrans(",.", ".,") if table.decimal_mark == "," else {}
    converters: dict[Any, Any] = dict.fromkeys(table.blank, lambda c: float(c.strip() or "nan"))
    converters |= {at: lambda c, n=names: n[c.translate(swap)] for at, names in table.text.items()}
    # A repeated header of column numbers would parse too, and among names so would anything.
    is_clean = titles.isdisjoint(block[1]) and not (swap and separator == ",")
    if is_clean and (len(converters) < table.width or all(line[0].isalnum() for line in block[1])):
        lines = [line.translate(swap) for line in block[1]] if swap else block[1]
        form: dict[str, Any] = {"delimiter": separator.strip(" ") or None, "quotechar": '"'}
        with suppress(ValueError):
            values = np.loadtxt(lines, table.dtype, None, converters=converters, ndmin=2, **form)
            if values.shape[1] == table.width:
                return values
    return table.parse(_rows(block, separator))

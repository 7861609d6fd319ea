"""Finding the table in the rows of a text file or a sheet: titles, header, text and numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.formats.cells import Cell, decimal_mark, is_blank, name, number
from rangeguard.io.formats.stored import spool_rows
from rangeguard.io.limits import MAX_PROFILES, MAX_TEXT_CHARACTERS, require_within
from rangeguard.io.names import NAME_ROLES, role_of
from rangeguard.io.patterns import is_axis
from rangeguard.io.variable import Columns, Variable

# A row's line number, from 1, and its cells.
Row = tuple[int, Sequence[Cell]]

# A row of units has dashes where there are none.
_GAPS = {"", "-"}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


class TextColumn:
    """A column of names, each stored once."""

    def __init__(self) -> None:
        self.known: dict[Cell, int] = {}

    def code(self, cell: Cell) -> int:
        return self.known.setdefault(cell, len(self.known))

    def names(self, codes: Array, decimal_mark: str) -> tuple[Array, list[str]]:
        """Spellings that differ only in letter case or a final stop become the commonest."""
        spellings = [name(cell)[:MAX_TEXT_CHARACTERS] for cell in self.known]
        if all(each.endswith(f"{decimal_mark}000") for each in spellings if each[:1].isdecimal()):
            spellings = [each.removesuffix(f"{decimal_mark}000") for each in spellings]
        counts = np.bincount(codes, minlength=len(spellings))
        rarest_first = np.argsort(-counts, kind="stable")[::-1]
        keys = [each.casefold().removesuffix(".") for each in spellings]
        usual = {keys[code]: spellings[code] for code in rarest_first}
        names = [usual[key] for key in keys]
        notes = [f"{a!r} is read as {b!r}" for a, b in zip(spellings, names, strict=True) if a != b]
        return np.take(names, codes), notes


class Table:
    """A table's layout, found from its first rows. `start` is the line of its first data."""

    def __init__(self, head: list[Row]) -> None:
        rows = [(line, cells) for line, cells in head if not all(map(is_blank, cells))]
        if not rows:
            raise RangeguardError("is empty; give a file that holds profiles")
        values = [[number(cell) for cell in cells] for _, cells in rows]
        first = _first_data_row([cells for _, cells in rows], values)
        if first == len(rows):
            raise RangeguardError("has a header but no data; give a file that holds profiles")
        self.start = rows[first][0]
        data = [cells for _, cells in rows[first:] if not _is_comment(cells)]
        self.width = Counter(map(len, data)).most_common(1)[0][0]
        self.names = _header([cells for _, cells in rows[:first]], self.width, data[0])
        self.notes = (f"the data start at line {self.start}",) if first else ()
        values = [
            numbers
            for (_, cells), numbers in zip(rows[first:], values[first:], strict=True)
            if not self.is_skipped(cells)
        ]
        columns = list(zip_longest(*values, fillvalue=np.nan))[: self.width]
        self.text = {
            position: TextColumn()
            for position, column in enumerate(columns)
            if self._is_text(position, column)
        }
        self.blank = {
            position
            for position, column in enumerate(zip_longest(*data, fillvalue=""))
            if position < self.width and all(map(is_blank, column))
        }
        numeric = (column for at, column in enumerate(columns) if at not in self.text)
        is_complex = any(complex in map(type, column) for column in numeric)
        self.dtype = np.dtype(complex if is_complex else float)
        self.decimal_mark = decimal_mark(
            cell for cells in data for at, cell in enumerate(cells) if at not in self.text
        )

    def _is_text(self, position: int, column: Sequence[complex | None]) -> bool:
        if role_of(self.names[position]) in NAME_ROLES:
            return True
        # A stray word among numbers is an error, unless it can be a label such as A320 beside 737.
        words = column.count(None)
        repeats = len(set(column)) * 2 <= len(column)
        return words * 2 > len(column) or (self._is_outer(position) and words > 1 and repeats)

    def _is_outer(self, position: int) -> bool:
        return position in (0, self.width - 1)

    def is_skipped(self, cells: Sequence[Cell]) -> bool:
        """Whether a row is blank, a comment, or the header again."""
        if all(map(is_blank, cells)) or _is_comment(cells):
            return True
        return all(name(cell) == title for cell, title in zip(cells, self.names, strict=False))

    def parse(self, rows: Iterable[Row]) -> Array:
        """Rows as numbers, with each text cell replaced by its code."""
        parsed = [self._parse_row(*row) for row in rows if not self.is_skipped(row[1])]
        return np.array(parsed, self.dtype).reshape(-1, self.width)

    def _parse_row(self, line: int, cells: Sequence[Cell]) -> list[float | complex | None]:
        lacks_cells = not self.blank.issuperset(range(len(cells), self.width))
        if lacks_cells or not all(map(is_blank, cells[self.width :])):
            raise RangeguardError(
                f"line {line} has {len(cells)} values where other lines have {self.width}; "
                "repair or remove it"
            )
        cells = [*cells[: self.width], *[""] * (self.width - len(cells))]
        for position, column in self.text.items():
            cells[position] = column.code(cells[position])
        values = [number(cell, self.decimal_mark) for cell in cells]
        refused = {type(None)} if self.dtype.kind == "c" else {type(None), complex}
        if not refused.isdisjoint(map(type, values)):
            position = next(at for at, value in enumerate(values) if type(value) in refused)
            remedy = ", or head the column 'label'" if self._is_outer(position) else ""
            raise RangeguardError(
                f"line {line}, column {position} (from 0) has {str(cells[position])[:40]!r} where "
                f"a number like those above it belongs; repair it{remedy}"
            )
        return values

    def finish(self, blocks: Iterable[Array], stack: ExitStack) -> Variable:
        """Store the parsed blocks as one variable."""
        empty = set(self.blank)

        def watched() -> Iterator[Array]:
            for block in blocks:
                empty.difference_update([at for at in empty if not np.isnan(block[:, at]).all()])
                yield block

        table = store_table(watched(), self.names, self.text, self.dtype, stack, self.decimal_mark)
        assert table.columns is not None
        for names in table.columns.text.values():
            if str(names[-1]).lower().rstrip(":") in _SUMMARIES and names[-1] not in names[:-1]:
                raise RangeguardError(f"ends in a {str(names[-1])!r} row, not a profile; remove it")
        filled = [at for at in range(self.width) if at not in empty]
        # In one or two rows, a gap is more likely a missing value than a spacer.
        table.columns.unused = {
            at
            for at in empty
            if not self.names[at] and (table.shape[0] > 2 or not filled[0] < at < filled[-1])
        }
        return replace(table, notes=self.notes + table.notes)


def store_table(
    blocks: Iterable[Array],
    names: list[str],
    text: dict[int, TextColumn],
    dtype: np.dtype[np.generic],
    stack: ExitStack,
    decimal_mark: str = ".",
) -> Variable:
    """Store blocks of numbers in which the `text` columns hold codes."""
    codes = [np.empty((0, len(text)), np.int32)]

    def counted() -> Iterator[Array]:
        rows = 0
        for block in blocks:
            require_within(rows := rows + len(block), MAX_PROFILES, "rows or more")
            codes.append(block[:, list(text)].real.astype(np.int32))
            yield block

    matrix = spool_rows(counted(), (len(names),), dtype, stack)
    if not matrix.size:
        raise RangeguardError("has a header but no data; give a file that holds profiles")
    matrix.columns = Columns(names)
    for (position, column), found in zip(text.items(), np.concatenate(codes).T, strict=True):
        matrix.columns.text[position], respelled = column.names(found, decimal_mark)
        matrix.notes += tuple(respelled[:8])
    return matrix


def _first_data_row(rows: list[Sequence[Cell]], values: list[list[float | complex | None]]) -> int:
    found = [
        [value for cell, value in zip(*row, strict=True) if value is not None and cell not in _GAPS]
        for row in zip(rows, values, strict=True)
    ]
    counts = np.array([len(numbers) for numbers in found])
    if not counts.any() or (len(rows[0]) == 1 and counts.mean() < 0.5):  # A list of names.
        return int(any(role_of(str(cell)) for cell in rows[0]))
    usual = np.median(np.repeat(counts, counts))
    first = int(np.argmax(counts * 2 > usual))
    # A first profile that is mostly missing is still a profile.
    while first and values[first - 1].count(None) <= 1:
        label = next((cell for cell in rows[first - 1] if number(cell) is None), None)
        if counts[first - 1] <= 1 and not any(label in row for row in rows[first:]):
            break
        first -= 1
    return first + _count_axis_rows([np.real_if_close(row) for row in found[first : first + 3]])


def _count_axis_rows(rows: list[Array]) -> int:
    """How many of these first rows number the columns or give their ranges."""
    if len(rows) == 1:
        return int(len(rows[0]) >= 16 and is_axis(rows[0]))
    is_one_hot = set(rows[1].tolist()) == {0, 1}
    # Where every row is evenly spaced, they are the data.
    return 0 if is_one_hot else next((at for at, row in enumerate(rows) if not is_axis(row)), 0)


def _header(above: list[Sequence[Cell]], width: int, data: Sequence[Cell]) -> list[str]:
    """The most varied full row above the data, with gaps filled from the others."""
    filled = sum(not is_blank(cell) for cell in data)
    full = [[name(cell) for cell in row] for row in reversed(above)]
    full = [row for row in full if 2 * sum(map(bool, row)) >= filled]
    full.sort(key=lambda row: (row[0].startswith("!"), -min(width, len(set(row)))))
    if not full:
        return [""] * width
    if full[0][0] in ("#", "%", "!") and len(full[0]) > width:
        del full[0][0]
    # R gives the row names no heading.
    has_row_name = number(data[0]) is None or name(data[0]).isdecimal()
    if len(full[0]) == width - 1 and has_row_name and not is_blank(data[-1]):
        full[0].insert(0, "")
    names = [next(filter(None, column), "") for column in zip_longest(*full, fillvalue="")]
    names[0] = re.sub(r"^[#%!] ?", "", names[0])
    return (names + [""] * width)[:width]


def _is_comment(cells: Sequence[Cell]) -> bool:
    """Analysers comment with "!", and put their data between BEGIN and END."""
    if not (cells and re.match(r"\s*([#%!]|(BEGIN|END)\b)", str(cells[0]))):
        return False
    return 2 * sum(not is_blank(cell) and number(cell) is not None for cell in cells) < len(cells)

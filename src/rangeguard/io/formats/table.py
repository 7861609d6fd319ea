"""Finding the table in the rows of a text file or a sheet: titles, header, text and numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import zip_longest

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.formats.cells import Cell, Names, decimal_mark, is_blank, name, number
from rangeguard.io.formats.stored import spool_rows
from rangeguard.io.names import NAME_ROLES, role_of
from rangeguard.io.patterns import is_axis
from rangeguard.io.variable import Columns, Variable

# A row's line number, from 1, and its cells.
Row = tuple[int, Sequence[Cell]]
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


class Table:
    """A table's layout, found from its first rows. `start` is the line of its first data."""

    def __init__(self, head: Sequence[Row]) -> None:
        head = [(line, cells) for line, cells in head if not all(map(is_blank, cells))]
        rows = [cells for _, cells in head]
        first = _first_data_row(rows) if rows else 0
        if not (data := [cells for cells in rows[first:] if not _is_comment(cells)]):
            raise RangeguardError("is empty, or has a header but no data; give a file of profiles")
        self.start, self.width = head[first][0], Counter(map(len, data)).most_common(1)[0][0]
        self.names = _header(rows[:first], self.width, data[0])
        data = [cells for cells in data if not self._is_skipped(cells)] or data
        columns = list(zip_longest(*data, fillvalue=""))[: self.width]
        self.blank = {at for at, column in enumerate(columns) if all(map(is_blank, column))}
        values = [list(map(number, column)) for column in columns]
        self.text = {at: Names() for at, column in enumerate(values) if self._is_text(at, column)}
        numeric = [at for at in range(self.width) if at not in self.text]
        self.dtype = np.result_type(float, *{type(v) for at in numeric for v in values[at] if v})
        self.decimal_mark = decimal_mark(row[at] for row in data for at in numeric if at < len(row))

    def _is_text(self, at: int, column: Sequence[complex | None]) -> bool:
        # A stray word among numbers is an error, unless it can be a label such as A320 beside 737.
        words, repeats = column.count(None), len(set(column)) * 2 <= len(column)
        is_label = at in (0, self.width - 1) and words > 1 and repeats
        return role_of(self.names[at]) in NAME_ROLES or words * 2 > len(column) or is_label

    def _is_skipped(self, cells: Sequence[Cell]) -> bool:
        """Whether a row is blank, a comment, or the header again."""
        is_header = all(name(cell) == title for cell, title in zip(cells, self.names, strict=False))
        return is_header or all(map(is_blank, cells)) or _is_comment(cells)

    def parse(self, rows: Iterable[Row]) -> Array:
        """Rows as numbers, with each text cell replaced by its code."""
        parsed = [self._parse_row(*row) for row in rows if not self._is_skipped(row[1])]
        return np.array(parsed, self.dtype).reshape(-1, self.width)

    def _parse_row(self, line: int, cells: Sequence[Cell]) -> list[float | complex | None]:
        lacks_cells = not self.blank.issuperset(range(len(cells), self.width))
        if lacks_cells or not all(map(is_blank, cells[self.width :])):
            raise RangeguardError(f"line {line} has {len(cells)} values, not {self.width}; mend it")
        cells = [*cells[: self.width], *[""] * (self.width - len(cells))]
        for at, names in self.text.items():
            cells[at] = names[cells[at]]
        values = [number(cell, self.decimal_mark) for cell in cells]
        refused = {type(None)} if self.dtype.kind == "c" else {type(None), complex}
        if not refused.isdisjoint(map(type, values)):
            at = next(at for at, value in enumerate(values) if type(value) in refused)
            raise RangeguardError(
                f"line {line}, column {at} (from 0) has {str(cells[at])[:40]!r} where a number "
                "like those above it belongs; repair it or, for names, head the column 'label'"
            )
        return values

    def finish(self, blocks: Iterable[Array], stack: ExitStack) -> Variable:
        """Store the parsed blocks as one variable."""
        table = spool_rows(blocks, self.width, self.dtype, stack)
        table.notes = (f"the data start at line {self.start}",) * (self.start > 1)
        columns = name_columns(table, self.names, self.text, self.decimal_mark)
        for names in columns.text.values():
            if str(names[-1]).lower().rstrip(":") in _SUMMARIES and names[-1] not in names[:-1]:
                raise RangeguardError(f"ends in a {str(names[-1])!r} row, not a profile; remove it")
        if blank := np.array([at for at in self.blank if not self.names[at]], int).tolist():
            empty = np.array(blank)[np.isnan(table.column(*blank).load()).all(axis=0)]
            first, *_, last = 2 * np.setdiff1d(range(self.width), empty).tolist()
            # In one or two rows, a gap is more likely a missing value than a spacer.
            columns.unused = {at for at in empty if table.shape[0] > 2 or not first < at < last}
        return table


def name_columns(table: Variable, names: list[str], text: dict[int, Names], mark: str) -> Columns:
    """Give a matrix its headings, and the names for the codes in its `text` columns."""
    if not table.size:
        raise RangeguardError("has a header but no data; give a file that holds profiles")
    codes = table.column(*text).load().real.astype(int).T if text else list[Array]()
    table.columns = Columns(names)
    for (at, known), found in zip(text.items(), codes, strict=True):
        table.columns.text[at], respelled = known.spelled(found, mark)
        table.notes += tuple(respelled[:8])
    return table.columns


def _first_data_row(rows: list[Sequence[Cell]]) -> int:
    # A row of units has dashes where there are none.
    values = [[number(cell) for cell in row if cell not in ("", "-")] for row in rows]
    found = [[value for value in row if value is not None] for row in values]
    counts = np.array([len(numbers) for numbers in found])
    if not counts.any() or (len(rows[0]) == 1 and counts.mean() < 0.5):  # A list of names.
        return int(any(role_of(str(cell)) for cell in rows[0]))
    first = int(np.argmax(counts * 2 > np.median(np.repeat(counts, counts))))
    # A first profile that is mostly missing is still a profile.
    while first and values[first - 1].count(None) <= 1:
        label = next((cell for cell in rows[first - 1] if number(cell) is None), None)
        if counts[first - 1] <= 1 and not any(label in row for row in rows[first:]):
            break
        first -= 1
    # Rows may number the columns or give their ranges, unless every row is evenly spaced.
    are_axes = [is_axis(np.array(row)) for row in found[first : first + 3]]
    if len(are_axes) == 1:
        return first + (are_axes[0] and int(counts[first]) >= 16)
    return first + (0 if set(found[first + 1]) == {0, 1} else int(np.argmin(are_axes)))


def _header(above: list[Sequence[Cell]], width: int, data: Sequence[Cell]) -> list[str]:
    """The most varied full row above the data, with gaps filled from the others."""
    filled = sum(not is_blank(cell) for cell in data)
    full = [[name(cell) for cell in row] for row in reversed(above)]
    full = [row for row in full if 2 * sum(map(bool, row)) >= filled] or [[""] * width]
    full = [row for row in full if not row[0].startswith("!")] or full[:1]
    full.sort(key=lambda row: -min(width, len(set(row))))
    if full[0][0] in ("#", "%", "!") and len(full[0]) > width:
        del full[0][0]
    # R gives the row names no heading.
    has_row_name = number(data[0]) is None or name(data[0]).isdecimal()
    if len(full[0]) == width - 1 and has_row_name and not is_blank(data[-1]):
        full[0].insert(0, "")
    first, *rest = (next(filter(None, column), "") for column in zip_longest(*full, fillvalue=""))
    return [re.sub(r"^[#%!] ?", "", first), *rest, *[""] * width][:width]


def _is_comment(cells: Sequence[Cell]) -> bool:
    """Analysers comment with "!", and put their data between BEGIN and END."""
    numbers = (not is_blank(cell) and number(cell) is not None for cell in cells)
    is_marked = cells and re.match(r"\s*([#%!]|(BEGIN|END)\b)", str(cells[0]))
    return bool(is_marked) and 2 * sum(numbers) < len(cells)

"""Telling the columns of range cells from those of labels, counters, angles and phases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.io.names import role_of, words
from rangeguard.io.patterns import is_axis, is_one_hot, is_whole
from rangeguard.io.variable import Variable

_MOST_EDGE_COLUMNS = 3
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


class Cells(NamedTuple):
    """Positions in a row: those of cells, the runs that are not, and the cells in doubt."""

    kept: Array
    edges: Sequence[Array] = ()
    doubts: Array = np.arange(0)
    has_phases: bool = False


def split_columns(variables: list[Variable]) -> list[Variable]:
    """The variables, with each narrow table that has headings or text as its columns."""
    found = []
    for each in variables:
        table = each.columns
        if table is None or each.shape[1] > 256 or not (table.text or any(table.names)):
            found.append(each)
        elif each.shape[0] == 1 and not any(table.names):
            found.append(Variable.of(each.name, list(table.text.values())))
        else:
            is_counter = not table.names[0] and 0 not in {*unnamed_columns(each), *table.text}
            positions = sorted(set(range(int(is_counter), each.shape[1])) - table.unused)
            found += [replace(each.column(at), is_attached=False) for at in positions]
    return found


def unnamed_columns(table: Variable) -> Array:
    """The positions of the numeric columns that no heading claims for something else."""
    assert table.columns
    aside = table.columns.text.keys() | table.columns.unused
    names = table.columns.names
    # Many columns under one heading, such as "range", are cells.
    claimed = [at for at, name in enumerate(names) if name and role_of(name)]
    aside |= set(claimed) if len(claimed) < MIN_CELLS else set()
    if names[0].lower() == "unnamed: 0" or (not names[0] and all(names[1:]) and len(names) > 1):
        aside.add(0)
    positions = np.array([at for at in range(len(names)) if at not in aside], int)
    if len(positions) > 1 and table.shape[0] >= 16:
        first, second = table.fetch(0, slice(256))[..., positions[:2]].reshape(-1, 2).T
        return positions[int(is_axis(first) and not is_axis(second)) :]
    return positions


def numbered_columns(names: list[str], positions: Array) -> Array:
    """The columns headed like cell_1, cell_2..., in that order, if the header has such a run."""
    runs = defaultdict(list)
    for at in positions.tolist():
        runs[_NUMBER.sub("#", names[at].lower()).replace("-#", "#")].append(at)
    long = {stem: run for stem, run in runs.items() if len(run) >= MIN_CELLS}
    long = {stem: run for stem, run in long.items() if "phase" not in words(stem)} or long
    if len(long) > 1:
        spans = " or ".join(f"{run[0]}:{run[-1] + 1} ({stem!r})" for stem, run in long.items())
        raise RangeguardError(f"has several runs of columns; choose one with --columns {spans}")
    if not long or "" in long:
        return positions
    ((_, run),) = long.items()
    numbers = ["".join(re.findall(r"[-\d.,]", names[at])[-9:]) for at in run]
    if all(map(str.isdecimal, numbers)) and len(set(map(int, numbers))) == len(run):
        run = [at for _, at in sorted(zip(map(int, numbers), run, strict=True))]
    return np.array(run)


def find_cells(rows: Array, expected: int | None) -> Cells:
    """Which positions are cells, given how many a model or an earlier file has."""
    cells, edges = np.arange(rows.shape[1]), []
    if not len(rows):
        return Cells(cells)
    for _ in ("first", "last"):
        for _ in range(_MOST_EDGE_COLUMNS):
            inner = rows[:, cells]
            count = _one_hot_width(inner, expected) or _is_first_code(inner, expected)
            if not count or len(cells) - count < MIN_CELLS:
                break
            edges.append(np.sort(cells[:count]))
            cells = cells[count:]
        cells = cells[::-1]
    first, second = np.array_split(rows[:, cells], 2, axis=1)
    is_pair = first.shape == second.shape and len(cells) >= 2 * MIN_CELLS and np.isrealobj(rows)
    # Amplitudes, then as many phases in radians.
    if is_pair and first.min() >= 0 and np.abs(second).max() < 3.15 and np.mean(second < 0) > 0.1:
        return Cells(cells[: len(cells) // 2], edges, has_phases=True)
    if _is_usual(len(cells), expected):
        return Cells(cells, edges)
    odd = np.hstack([end[: _odd_width(rows[:, end], expected)] for end in (cells, cells[::-1])])
    if len(cells) - len(odd) == expected:
        return Cells(np.setdiff1d(cells, odd), [*edges, *odd[:, None]])
    return Cells(cells, edges, odd)


def _is_usual(cells: int, expected: int | None) -> bool:
    return cells == expected or cells.bit_count() == 1


def _one_hot_width(rows: Array, expected: int | None) -> int:
    run = int(np.argmin(((rows == 0) | (rows == 1)).all(axis=0)))
    # In a row or two, low counts can begin 0, 1, 0 by chance.
    if run < 2 or not is_one_hot(rows[:, :run]) or (len(rows) < 4 and is_whole(rows).all()):
        return 0
    used = int(np.flatnonzero(rows[:, :run].any(axis=0))[-1]) + 1
    if expected and used <= (spare := int(rows.shape[1]) - expected) <= run:
        return spare
    # Further zeros are classes with no profile here, unless the profiles are padded.
    return run if rows[:, -1].any() else used


def _is_first_code(rows: Array, expected: int | None) -> bool:
    """Whether the first column holds whole numbers that cells would not: a label or a counter."""
    column, neighbour, width = rows[:, 0].real.astype(float), rows[:, 1], rows.shape[1]
    if not is_whole(rows[:, 0]).all() or (column == neighbour).all():
        return False
    is_spare = _is_usual(width - 1, expected) and not _is_usual(width, expected)
    distinct = len(np.unique(column))
    # A constant may be a label, but also a blanked cell, an aligned peak or a floor in decibels.
    is_peak = column[0] == 1 and _is_usual(width, expected)
    if distinct == 1 and (column[0] < -1 or column[0] == 0 or is_peak or width == expected):
        return bool(is_spare and column[0] == 0)
    inner = rows[:, width // 4 : -width // 4]
    share = (is_whole(inner[inner != 0]).sum() + 1) / (np.count_nonzero(inner) + 1)
    if share < 0.5:
        # Cells with many decimals are whole far more rarely than a row or two can show.
        thousandths = np.isclose(inner * 1e3, np.round(inner.real * 1e3), rtol=1e-7, atol=0)
        share /= 1000 if not _is_usual(width, expected) and thousandths.mean() < 0.5 else 1
        # The chance that cells would be whole numbers as often as this column is.
        return bool(share ** np.count_nonzero(column) < (0.05 if is_spare else 1e-4))
    # Among counts, a label has far fewer values than its neighbour, and a counter only rises.
    is_counter = len(rows) >= 16 and bool((np.diff(column) > 0).all())
    return is_counter or len(np.unique(neighbour)) >= max(9, 4 * distinct)


def _odd_width(rows: Array, expected: int | None) -> int:
    """How many of the first columns are unlike the cells after them, as leakage or an angle is."""
    start = np.abs(rows[:, : _MOST_EDGE_COLUMNS + 8] + 0j)
    level, is_negative = np.median(start, axis=0), np.mean(rows.real < 0, axis=0)
    spread = np.median(np.abs(start - level), axis=0) / level
    likeness = np.diagonal(np.corrcoef(np.log(start).T), 1) if len(rows) >= 64 else 0 * level
    for at in reversed(range(_MOST_EDGE_COLUMNS)):
        cells = slice(at + 1, at + 9)
        # A usual number of cells without it is evidence too, so then a smaller step will do.
        step = 1.6 if _is_usual(rows.shape[1] - at - 1, expected) else 3
        step *= 1 + 8 / len(rows)
        if level[at] > 0 and (
            not level[cells].min() / step**2 < level[at] < level[cells].max() * step
            or (len(rows) >= 16 and spread[at] * step < spread[cells].min())
            or abs(likeness[at]) < likeness[cells].min() - step / 5
            or abs(is_negative[at] - is_negative[cells].mean()) > 0.2 * step
        ):
            return at + 1
    return 0

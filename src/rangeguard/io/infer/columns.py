"""Telling the columns of range cells from those of labels, counters, angles and phases."""

import re
from collections import defaultdict

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS, Array
from rangeguard.io.names import role_of, words
from rangeguard.io.patterns import is_axis, is_one_hot, is_power_of_two, is_whole
from rangeguard.io.variable import Variable

_MOST_EDGE_COLUMNS = 3
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def unnamed_columns(table: Variable) -> Array:
    """The positions of the numeric columns that no heading claims for something else."""
    if table.columns is None:
        return np.arange(table.shape[-1])
    aside = table.columns.text.keys() | table.columns.unused
    names = table.columns.names
    # Many columns under one heading, such as "range", are cells.
    claimed = [at for at, name in enumerate(names) if name and role_of(name)]
    aside |= set(claimed) if len(claimed) < MIN_CELLS else set()
    if names[0].lower() == "unnamed: 0" or (not names[0] and all(names[1:]) and len(names) > 1):
        aside.add(0)
    positions = np.array([at for at in range(len(names)) if at not in aside], int)
    if len(positions) > 1 and table.shape[0] >= 16:
        start = table.fetch(0, slice(256))[..., positions[:2]].reshape(-1, 2)
        first, second = np.real_if_close(start[:, 0]), np.real_if_close(start[:, 1])
        if is_axis(first) and not is_axis(second):
            return positions[1:]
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


def edge_columns(rows: Array, expected: int | None) -> tuple[list[Array], Array, Array]:
    """The runs at either end that are not cells, the cells, and those of the cells in doubt."""
    cells, found = np.arange(rows.shape[1]), []
    for _ in ("first", "last"):
        for _ in range(_MOST_EDGE_COLUMNS):
            inner = rows[:, cells]
            if len(cells) <= MIN_CELLS or not len(rows):
                break
            if not (count := _one_hot_width(inner, expected) or _is_first_code(inner, expected)):
                break
            found.append(np.sort(cells[:count]))
            cells = cells[count:]
        cells = cells[::-1]
    if len(cells) <= MIN_CELLS or not len(rows) or _is_usual(len(cells), expected):
        return found, cells, cells[:0]
    lead, trail = (_odd_width(rows[:, each], expected) for each in (cells, cells[::-1]))
    odd = np.r_[cells[:lead], cells[len(cells) - trail :]]
    if len(cells) - len(odd) == expected:
        return found + list(odd[:, None]), np.setdiff1d(cells, odd), odd[:0]
    return found, cells, odd


def has_phase_half(rows: Array) -> bool:
    """Whether each row is amplitudes followed by as many phases in radians."""
    if rows.shape[1] % 2 or rows.shape[1] < 2 * MIN_CELLS or np.iscomplexobj(rows) or not rows.size:
        return False
    amplitudes, phases = np.hsplit(rows, 2)
    return bool(amplitudes.min() >= 0 and abs(phases).max() < 3.15 and np.mean(phases < 0) > 0.1)


def _is_usual(cells: int, expected: int | None) -> bool:
    return cells == expected or is_power_of_two(cells)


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
    start = np.abs(rows[:, : _MOST_EDGE_COLUMNS + 8].astype(complex))
    level, is_negative = np.median(start, axis=0), np.mean(rows.real < 0, axis=0)
    change = np.median(np.abs(np.diff(start, axis=0, append=start[:1])), axis=0) / level
    likeness = np.diagonal(np.corrcoef(np.log(start).T), 1) if len(rows) >= 64 else 0 * level
    for at in reversed(range(_MOST_EDGE_COLUMNS)):
        cells = slice(at + 1, at + 9)
        # A usual number of cells without it is evidence too, so then a smaller step will do.
        step = 1.6 if _is_usual(rows.shape[1] - at - 1, expected) else 3
        step *= 1 + 8 / len(rows)
        if level[at] > 0 and (
            not level[cells].min() / step**2 < level[at] < level[cells].max() * step
            or (len(rows) >= 16 and change[at] * step**2 < change[cells].min())
            or likeness[at] < likeness[cells].min() - step / 6
            or abs(is_negative[at] - is_negative[cells].mean()) > 0.2 * step
        ):
            return at + 1
    return 0

"""Telling the columns of range cells from those of labels, counters and phases."""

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
        return np.arange(table.shape[1])
    aside = table.columns.text.keys() | table.columns.unused
    names = table.columns.names
    # Many columns under one heading, such as "range", are cells.
    claimed = [at for at, name in enumerate(names) if name and role_of(name)]
    aside |= set(claimed) if len(claimed) < MIN_CELLS else set()
    if names[0].lower() == "unnamed: 0" or (not names[0] and all(names[1:]) and len(names) > 1):
        aside.add(0)
    positions = np.array([at for at in range(len(names)) if at not in aside], int)
    if len(positions) > 1 and table.shape[0] >= 16:
        first, second = np.real_if_close(table.take(positions[:2]).fetch(slice(256), slice(2))).T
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


def edge_columns(sample: Array, expected_cells: int | None) -> list[Array]:
    """Columns at either end that are not range cells: each alone, or a one-hot run together."""
    rows = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]
    remaining = np.arange(sample.shape[1])
    found: list[Array] = []
    for _ in ("first", "last"):
        for _ in range(_MOST_EDGE_COLUMNS):
            if len(remaining) <= MIN_CELLS or not len(rows):
                break
            if not (count := _leading(rows[:, remaining], expected_cells)):
                break
            found.append(np.sort(remaining[:count]))
            remaining = remaining[count:]
        remaining = remaining[::-1]
    return found


def has_phase_half(sample: Array) -> bool:
    """Whether each row is amplitudes followed by as many phases in radians."""
    if sample.shape[1] % 2 or sample.shape[1] < 2 * MIN_CELLS or np.iscomplexobj(sample):
        return False
    amplitudes, phases = np.hsplit(sample[np.isfinite(sample).all(axis=1)], 2)
    return bool(
        phases.size
        and amplitudes.min() >= 0
        and np.abs(phases).max() < np.pi + 0.01
        and np.mean(phases < 0) > 0.1
    )


def _leading(rows: Array, expected_cells: int | None) -> int:
    """How many of the first columns form one label, counter or angle."""
    return _one_hot_width(rows, expected_cells) or int(_is_first_apart(rows, expected_cells))


def _one_hot_width(rows: Array, expected_cells: int | None) -> int:
    run = int(np.argmin(((rows == 0) | (rows == 1)).all(axis=0)))
    if run < 2 or not is_one_hot(rows[:, :run]):
        return 0
    if len(rows) < 4 and is_whole(rows).all():  # Low counts can begin 0, 1, 0 by chance.
        return 0
    used = int(np.flatnonzero(rows[:, :run].any(axis=0))[-1]) + 1
    if expected_cells and used <= (spare := int(rows.shape[1]) - expected_cells) <= run:
        return spare
    # Further zeros are classes with no profile here, unless the profiles are padded.
    return run if rows[:, -1].any() else used


def _first_dwarfs_cells(sizes: Array) -> bool:
    """As an angle or a time stamp does: far above the cells beside it, or wide and above all."""
    column, beside = sizes[:, 0], sizes[:, 1:9].max(axis=1)
    is_above_beside = (column > 10 * beside) & (beside > 0)
    is_above_all = (column > 2 * sizes[:, 1:].max(axis=1)) & (np.ptp(column) > 45)
    return bool(np.mean(is_above_beside | is_above_all) > 0.5)


def _is_first_apart(rows: Array, expected_cells: int | None) -> bool:
    """Whether the first column's values are not of a kind with the cells."""
    column, neighbour, width = rows[:, 0].real.astype(float), rows[:, 1], rows.shape[1]

    def is_likely(cells: int) -> bool:
        return cells == expected_cells or is_power_of_two(cells)

    if not is_likely(width) and _first_dwarfs_cells(np.abs(rows).astype(float)):
        return True
    if not is_whole(rows[:, 0]).all() or (column == neighbour).all():
        return False
    distinct = len(np.unique(column))
    # A constant may be a label, but also a blanked cell, an aligned peak or a floor in decibels.
    if distinct == 1 and column[0] == 0:
        return is_likely(width - 1) and not is_likely(width)
    if distinct == 1 and (
        column[0] < -1 or width == expected_cells or (column[0] == 1 and is_likely(width))
    ):
        return False
    inner = rows[:, width // 4 : -width // 4]
    share = (is_whole(inner[inner != 0]).sum() + 1) / (np.count_nonzero(inner) + 1)
    if share < 0.5:
        # Cells with many decimals are whole far more rarely than a row or two can show.
        thousandths = np.isclose(inner * 1e3, np.round(inner.real * 1e3), rtol=1e-7, atol=0)
        if not is_likely(width) and thousandths.mean() < 0.5:
            share /= 1000
        # The chance that cells would be whole numbers as often as this column is.
        chance = share ** np.count_nonzero(column)
        return bool(chance < (0.05 if is_likely(width - 1) and not is_likely(width) else 1e-4))
    # Among counts, a label has far fewer values than its neighbour, and a counter only rises.
    is_counter = len(rows) >= 16 and bool((np.diff(column) > 0).all())
    return is_counter or len(np.unique(neighbour)) >= max(9, 4 * distinct)

"""Telling the columns of range cells from those of labels, counters and phases."""

import re
from collections import defaultdict

import numpy as np

from rangeguard.errors import RangeguardError
from rangeguard.io.names import role_of, words
from rangeguard.io.patterns import is_axis, is_one_hot, is_power_of_two, is_whole
from rangeguard.io.variable import Variable
from rangeguard.profiles import MIN_CELLS, Array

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
    """How many of the first columns form one label or counter."""
    width = rows.shape[1]
    is_binary = ((rows == 0) | (rows == 1)).all(axis=0)
    run = int(np.argmin(is_binary))
    if run > 1 and is_one_hot(rows[:, :run]):
        used = int(np.flatnonzero(rows[:, :run].any(axis=0))[-1]) + 1
        if expected_cells and used <= width - expected_cells <= run:
            return int(width - expected_cells)
        # Further zeros are classes with no profile here, unless the profiles are padded.
        return run if rows[:, -1].any() else used
    column, inner = rows[:, 0], rows[:, width // 4 : -width // 4]
    # An angle or a time stamp dwarfs every cell.
    is_usual_width = width == expected_cells or is_power_of_two(width)
    if (
        not is_usual_width
        and np.median(np.abs(column)) > 2 * np.median(np.abs(rows[:, 1:]).max(axis=1)) > 0
        and np.ptp(column.real) > 45
    ):
        return 1
    if not is_whole(column).all() or (column == rows[:, 1]).all():
        return 0
    distinct = len(np.unique(column))
    if distinct == 1 and (
        width == expected_cells or (column[0] in (0, 1) and is_power_of_two(width))
    ):
        return 0
    if (
        distinct == 1
        and (width - 1 == expected_cells or is_power_of_two(width - 1))
        and column[0] == 0
    ):
        return 1
    if distinct == 1 and column[0].real < -1:  # A clipping level in decibels.
        return 0
    # The chance that cells would be whole numbers as often as this column is.
    share = (is_whole(inner[inner != 0]).sum() + 1) / (np.count_nonzero(inner) + 1)
    chance = share ** np.count_nonzero(column)
    if chance < 1e-4 or (chance < 0.1 and width - 1 == expected_cells):
        return 1
    # Among whole-number cells, a label has far fewer values than its neighbour; a counter rises.
    is_counter = len(rows) >= 16 and bool((np.diff(column.real.astype(float)) > 0).all())
    is_coarse = column.any() and 4 * distinct <= len(np.unique(rows[:, 1])) > 8
    return int(share > 0.5 and (is_counter or is_coarse))

"""Deciding whether the rows or the columns of a matrix are the profiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array
from rangeguard.io.columns import edge_columns, has_phase_half, numbered_columns, unnamed_columns
from rangeguard.io.metadata import Source, candidates
from rangeguard.io.names import PROFILES, words
from rangeguard.io.options import ROLES, Options
from rangeguard.io.patterns import is_one_hot, is_power_of_two
from rangeguard.io.variable import ALL, Variable

# Room for phases, and for labels, beside the longest profile.
_WIDEST = 2 * MAX_CELLS + 1024
_DIPS_OF_A_TARGET = 0.8
_CELL_WORDS = PROFILES | {"cell", "bin", "gate", "range", "r", "f", "feature", "x", "amp"}


class AmbiguousOrientation(RangeguardError):
    """Carries the possible cell counts, which another file of the data set may settle."""

    def __init__(self, message: str, cell_counts: frozenset[int] = frozenset()) -> None:
        super().__init__(message)
        self.cell_counts = cell_counts


@dataclass
class View:
    """A variable read one way round: which positions are range cells, and what the rest are."""

    variable: Variable
    orientation: str
    options: Options

    @cached_property
    def matrix(self) -> Variable:
        """One row per profile."""
        if self.orientation == "rows":
            return self.variable
        if self.variable.columns is None:
            return self.variable.transposed()
        return self.variable.take(unnamed_columns(self.variable)).transposed()

    @property
    def count(self) -> int:
        return self.matrix.shape[0]

    @property
    def cells(self) -> int:
        return len(self.positions) if self._is_searchable else self.matrix.shape[1]

    @cached_property
    def positions(self) -> Array:
        """Where in a row of `matrix` the range cells are."""
        if self.options.columns:
            return np.arange(self.matrix.shape[1])[self.options.columns]
        positions = np.setdiff1d(self._numeric, np.concatenate([[], *self._edges]), True)
        return positions[: len(positions) // 2] if self.has_phases else positions

    @cached_property
    def has_phases(self) -> bool:
        if self.options.columns or not self._is_open:
            return False
        inner = ~np.isin(self._numeric, np.concatenate([[], *self._edges]))
        return has_phase_half(self._sample[:, inner])

    @cached_property
    def sources(self) -> list[Source]:
        """The columns that are not range cells."""
        if self.orientation == "columns" and self.variable.columns:
            others = set(range(self.variable.shape[1])) - set(unnamed_columns(self.variable))
            found = [Source.named(self.variable.column(at)) for at in sorted(others)]
            found = [each for each in found if each.role == "axis"]
        elif self.matrix.columns and self._is_searchable:
            others = set(range(self.matrix.shape[1])) - self.matrix.columns.unused
            others -= {*self._numeric, *self.positions}
            flags = np.intersect1d(unnamed_columns(self.matrix), list(others)).astype(int)
            found = []
            if len(flags) > 1 and is_one_hot(self.matrix.take(flags).sample()):
                others -= set(flags)
                found.append(Source(self._columns(flags), None, is_attached=True))
            found += [Source.named(self.matrix.column(at), True) for at in sorted(others)[:256]]
        else:
            found = []
        for run in self._edges:
            if not np.isin(run, self.positions).any():
                found.append(Source(self._columns(run), None, is_attached=True))
        return found

    @property
    def headings(self) -> list[str]:
        """The headings of the columns that hold the samples."""
        if self.variable.columns is None:
            return []
        used = self.positions if self.orientation == "rows" else unnamed_columns(self.variable)
        return [self.variable.columns.names[at] for at in used]

    def _columns(self, run: Array) -> Variable:
        if len(run) == 1:
            return self.matrix.column(int(run[0]))
        one_hot = self.matrix.take(run)
        one_hot.name = f"one-hot columns {run[0]} to {run[-1]}"
        return one_hot

    @property
    def _is_searchable(self) -> bool:
        return self.count > 0 and (self.matrix.shape[1] <= _WIDEST or bool(self.options.columns))

    @property
    def _is_open(self) -> bool:
        """Whether the values have to tell what is a range cell."""
        is_native = self.variable.is_native and self.orientation == "rows"
        is_narrow = self.count > 0 and self.matrix.shape[1] <= _WIDEST
        return is_narrow and not is_native and len(self._numeric) > MIN_CELLS

    @cached_property
    def _numeric(self) -> Array:
        positions = unnamed_columns(self.matrix)
        if self.matrix.columns and self.options.columns:
            return np.intersect1d(positions, self.positions)
        if self.matrix.columns:
            positions = numbered_columns(self.matrix.columns.names, positions)
        given = [int(at) for at in self.options.places.values() if at.lstrip("-").isdecimal()]
        return positions[~np.isin(positions, np.mod(given, self.matrix.shape[1]))]

    @cached_property
    def _sample(self) -> Array:
        return self.matrix.take(self._numeric).sample()

    @cached_property
    def _edges(self) -> list[Array]:
        if not self._is_open:
            return []
        return [self._numeric[run] for run in edge_columns(self._sample, self.options.cells)]


def orient(variable: Variable, beside: list[Source], options: Options) -> View:
    """Take the first evidence that fits one orientation and not the other."""
    if options.orientation:
        return View(variable, options.orientation, options)
    views = rows, columns = [View(variable, each, options) for each in ("rows", "columns")]

    def has_named_metadata(view: View) -> bool:
        is_column = any(source.role in ROLES for source in rows.sources)
        return (view is rows and is_column) or any(
            source.role in ROLES and view.count > 1 and source.fits(view.count) for source in beside
        )

    def has_axis(view: View) -> bool:
        return any(each.role == "axis" and each.fits(view.cells) for each in view.sources + beside)

    evidence: list[Callable[[View], object]] = [
        lambda view: view.count > 0 and (view.count == 1 or min(variable.shape) > 1),
        has_named_metadata,
        lambda view: view is rows and variable.is_native,
        lambda view: MIN_CELLS <= view.cells <= MAX_CELLS,
        has_axis,
        lambda view: candidates("labels", beside, view.count),
        lambda view: view.cells == options.cells,
        lambda view: candidates("labels", view.sources, view.count) or view.has_phases,
        lambda view: view is rows and words("".join(view.headings[:1])) & _CELL_WORDS,
    ]
    for fits in evidence:
        if len(fitting := list(filter(fits, views))) == 1:
            return fitting[0]
    if not MIN_CELLS <= rows.cells <= MAX_CELLS:
        return rows  # Neither way is within the limits, which the caller reports.
    return _by_appearance(rows, columns)


def _by_appearance(rows: View, columns: View) -> View:
    """Follow the convention of one profile per row unless something speaks against it."""
    samples = rows.matrix.take(rows.positions).fetch(ALL, ALL)
    samples = samples[:: -(-len(samples) // 512), :: -(-samples.shape[1] // 512)]
    is_signed = not np.iscomplexobj(samples) and np.mean(samples < 0) > 0.2
    levels = samples / 8.686 if is_signed else np.log(np.abs(samples.astype(complex)))
    levels = np.exp(np.clip(np.nan_to_num(levels, nan=-50), -50, 50))
    along_rows, along_columns = _prominence(levels), _prominence(levels.T)
    if along_rows > max(0.3, 2 * along_columns):
        return rows
    looks_transposed = along_columns > max(0.3, 2 * along_rows)
    is_usual_shape = (
        is_power_of_two(rows.cells)
        if is_power_of_two(rows.cells) != is_power_of_two(columns.cells)
        else rows.count > rows.cells
    )
    # Smooth columns may be oversampled profiles as well as cells followed along a track.
    down, across = (np.abs(np.diff(np.log(levels), axis=axis)).mean() for axis in (0, 1))
    # Gains that differ from profile to profile can outdo a target that runs down the columns.
    may_be_transposed = looks_transposed or along_columns > 1
    if is_usual_shape and not may_be_transposed and 2 * down >= across:
        return rows
    raise AmbiguousOrientation(
        f"{rows.variable} could be {rows.count} profiles of {rows.cells} cells in rows, or "
        f"{columns.count} of {columns.cells} in columns{' (likelier)' * looks_transposed}; "
        "give --orientation rows or --orientation columns",
        frozenset((rows.cells, columns.cells)),
    )


def _prominence(amplitudes: Array) -> float:
    """How far, in nepers, the typical row rises in one hump between its ends, as a target does."""
    parts = np.array_split(amplitudes, min(16, amplitudes.shape[1]), axis=1)
    outline = np.log(np.median([part.mean(axis=1) for part in parts], axis=1))
    rises = outline.max() - outline[[0, -1]]
    # The gains of successive profiles rise too, but they also fall and rise again.
    dips = (np.abs(np.diff(outline)).sum() - rises.sum()) / 2
    return float(rises.min() - max(0, dips - _DIPS_OF_A_TARGET))

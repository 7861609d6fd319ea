"""Deciding whether the rows or the columns are the profiles, and which positions are cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array
from rangeguard.io.infer import columns
from rangeguard.io.infer.contents import Matrix
from rangeguard.io.infer.metadata import Source, candidates
from rangeguard.io.names import PROFILES, role_of, words
from rangeguard.io.options import ORIENTATIONS, ROLES, Options
from rangeguard.io.patterns import is_axis, is_one_hot, usable_rows
from rangeguard.io.variable import Variable

# Room for phases, and for labels, beside the longest profile.
_WIDEST = 2 * MAX_CELLS + 1024
_CELL_WORDS = PROFILES | {"cell", "bin", "gate", "range", "r", "f", "feature", "x", "amp"}
# In nepers: the least rise of a target over the window's ends, and how far it may dip within.
_RISE, _DIPS = 0.3, 0.8


class View:
    """A matrix read one way round. `numeric` holds the positions that no name claims."""

    def __init__(self, matrix: Matrix, orientation: str, options: Options) -> None:
        self.matrix, self.orientation = matrix, orientation
        self.table = variable = matrix.variable
        self.sources: list[Source] = []
        last = len(variable.shape) - 1
        used = columns.unnamed_columns(variable) if variable.columns else np.arange(0)
        if orientation == "columns":
            turned = variable.transposed([last, *range(1, last), 0])
            self.table = _some_rows(turned, used) if variable.columns else turned
        self.count, self.width = self.table.shape[0], self.table.shape[-1]
        self.numeric = np.arange(min(self.width, _WIDEST + 1))
        if variable.columns and orientation == "rows" and self.width <= _WIDEST:
            names, span = variable.columns.names, options.columns
            used = used[np.isin(used, self.numeric[span])] if span else used
            self.numeric = used = used if span else columns.numbered_columns(names, used)
        if given := [at % self.width for at in map(options.position, ROLES) if at is not None]:
            self.numeric = self.numeric[~np.isin(self.numeric, given)]
        self.headings = [variable.columns.names[at] for at in used] if variable.columns else []
        if variable.columns:
            others = set(range(variable.shape[-1])) - variable.columns.unused - set(used.tolist())
            flags = sorted(others.intersection(columns.unnamed_columns(variable).tolist()))
            if len(flags) > 1 and is_one_hot(variable.column(*flags).sample()):
                others -= set(flags)
                self.sources.append(Source(variable.column(*flags), None, is_attached=True))
            self.sources += [Source.named(variable.column(at), True) for at in sorted(others)[:256]]
        if orientation == "columns":
            self.sources = [each for each in self.sources if each.role in ("range", "frequency")]

    @cached_property
    def sample(self) -> Array:
        return self.table.sample()[..., self.numeric]

    def axis(self, role: str, cells: int) -> Source | None:
        """The range or the frequency of each cell, if the file has them."""
        for each in (*self.sources, *self.matrix.beside):
            if each.role == role and each.variable.is_numeric and each.fits(cells):
                steps = np.diff(each.values(cells).astype(float))
                if (steps > 0).all() or (steps < 0).all():
                    return each
        return None


@dataclass
class Reading:
    """One way to read matrices of one kind. The first of `views` is the one to be read now."""

    views: list[View]
    options: Options

    def __post_init__(self) -> None:
        view = self.view = self.views[0]
        self.alike = [each for each in self.views if len(each.numeric) == len(view.numeric)]
        # As indices into `View.numeric`.
        self.kept, self.doubts = np.arange(len(view.numeric)), np.arange(0)
        self.edges: list[Array] = []
        self.has_phases = False
        is_declared = role_of(view.table.axes[-1]) in ("range", "frequency")
        if view.count and MIN_CELLS < len(view.numeric) <= _WIDEST and not is_declared:
            rows = usable_rows(self.sample)
            self.edges, self.kept, self.doubts = columns.edge_columns(rows, self.options.cells)
            if columns.has_phase_half(rows[:, self.kept]):
                self.has_phases, self.doubts = True, self.doubts[:0]
                self.kept = self.kept[: len(self.kept) // 2]
        self.cells = (
            len(self.positions(view))
            if self.options.columns or view.width <= _WIDEST
            else view.width
        )

    @cached_property
    def sample(self) -> Array:
        """Rows of all the matrices, with any pulses and channels as further rows."""
        return np.vstack([each.sample.reshape(-1, len(each.numeric)) for each in self.alike])

    def positions(self, view: View) -> Array:
        span = self.options.columns
        return np.arange(view.width)[span] if span else np.asarray(view.numeric[self.kept])

    def sources(self, view: View) -> list[Source]:
        """The columns that are not range cells."""
        runs = [view.numeric[run] for run in self.edges]
        runs = [run for run in runs if not np.isin(run, self.positions(view)).any()]
        return view.sources + [Source(view.table.column(*run), None, True) for run in runs]

    @cached_property
    def prominence(self) -> float:
        """How far, in nepers, the typical row rises in one hump between its ends."""
        rows = usable_rows(self.sample[:, self.kept]).astype(complex)
        if not rows.size:
            return 0
        is_decibels = not rows.imag.any() and np.mean(rows.real < 0) > 0.2
        levels = np.exp(np.clip(rows.real / 8.686, -50, 50)) if is_decibels else np.abs(rows)
        parts = np.array_split(levels, min(16, levels.shape[1]), axis=1)
        outline = np.log(np.median([part.mean(axis=1) for part in parts], axis=1) + 1e-30)
        rises = outline.max() - outline[[0, -1]]
        # The gains of successive profiles rise too, but they also fall and rise again.
        dips = (np.abs(np.diff(outline)).sum() - rises.sum()) / 2
        return float(rises.min() - max(0, dips - _DIPS))


def orient(matrices: list[Matrix], options: Options) -> tuple[Reading, str | None]:
    """The reading that the evidence singles out; failing that, the likelier and a question."""
    matrix, variable = matrices[0], matrices[0].variable
    named = [*matrix.given.values(), *matrix.beside]
    ends = [role_of(name) in ("range", "frequency") for name in variable.axes]

    def reading(orientation: str) -> Reading:
        return Reading([View(each, orientation, options) for each in matrices], options)

    if variable.is_vector:
        return reading("rows" if variable.shape[0] == 1 else "columns"), None
    if options.orientation or ends[0] != ends[-1]:
        return reading(options.orientation or ("columns" if ends[0] else "rows")), None
    both = rows, turned = list(map(reading, ORIENTATIONS))

    def has(roles: object, each: Reading) -> bool:
        count = each.view.count
        return count > 1 and any(s.role in roles and s.fits(count) for s in named)  # type: ignore[operator]

    def looks_right(each: Reading) -> bool:
        return each.prominence > max(_RISE, 2 * (turned if each is rows else rows).prominence)

    firm: list[Callable[[Reading], object]] = [
        lambda each: each.view.count > 0 and (each.view.count == 1 or 1 not in variable.shape),
        lambda each: has(ROLES, each) or any(s.role in ROLES for s in each.view.sources),
        lambda each: MIN_CELLS <= each.cells <= MAX_CELLS,
        lambda each: each.view.axis("frequency", each.cells),
        # 256 x 300 and 256 x 280 can only be one data set if 256 counts the cells.
        lambda each: len(each.alike) == len(matrices),
        lambda each: candidates("labels", each.sources(each.view), each.view.count),
        lambda each: each.has_phases,
    ]
    # These can fit by chance, so they do not count against the clear look of targets.
    weak: list[Callable[[Reading], object]] = [
        lambda each: (s := each.view.axis("range", each.cells)) and is_axis(s.values(each.cells)),
        lambda each: has(("time",), each) or candidates("labels", named, each.view.count),
        lambda each: each.cells == options.cells,
        lambda each: each is rows and words("".join(each.view.headings[:1])) & _CELL_WORDS,
    ]
    for fits in firm + weak:
        if len(fitting := list(filter(fits, both))) == 1:
            other = turned if fitting[0] is rows else rows
            if fits in firm or not looks_right(other) or fitting[0].prominence > _RISE:
                return fitting[0], None
            break
    else:
        if not MIN_CELLS <= rows.cells <= MAX_CELLS or _follows_convention(rows, turned):
            return rows, None
    is_turned = looks_right(turned)
    return turned if is_turned else rows, (
        f"{variable} could be {rows.view.count} profiles of {rows.cells} cells in rows, or "
        f"{turned.view.count} of {turned.cells} in columns{' (likelier)' * is_turned}; "
        "give --orientation rows or --orientation columns"
    )


def _follows_convention(rows: Reading, turned: Reading) -> bool:
    """One profile per row, if they look like targets and the columns do not."""
    return rows.prominence > max(_RISE, 2 * turned.prominence)


def _some_rows(variable: Variable, rows: Array) -> Variable:
    def fetch(axis: int, part: slice) -> Array:
        wanted = rows[part]
        return np.asarray(variable.fetch(0, slice(wanted[0], wanted[-1] + 1))[wanted - wanted[0]])

    return replace(variable, shape=(len(rows), *variable.shape[1:]), fetch=fetch)

"""Deciding whether the rows or the columns are the profiles, and which positions are cells."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array
from rangeguard.io.infer.columns import Cells, find_cells, numbered_columns, unnamed_columns
from rangeguard.io.infer.metadata import candidates, fits, values_of
from rangeguard.io.layout import Layout
from rangeguard.io.names import AXES, PROFILES, role_of, words
from rangeguard.io.options import ROLES, Options
from rangeguard.io.patterns import is_one_hot, usable_rows
from rangeguard.io.variable import Variable

# Room for phases, and for labels, beside the longest profile.
_WIDEST = 2 * MAX_CELLS + 1024
_NEAR_END = 128
_CELL_WORDS = PROFILES | {"cell", "bin", "gate", "range", "r", "f", "feature", "x", "amp"}
# In nepers: the least rise of a target over the window's ends, and how far it may dip within.
_RISE, _DIPS = 0.3, 0.8


class Arrangement:
    """A layout read one way round. `numeric` holds the positions that no name claims."""

    def __init__(self, layout: Layout, orientation: str, options: Options) -> None:
        self.layout, self.orientation, self.span = layout, orientation, options.columns
        self.table = matrix = layout.samples
        if orientation == "columns":
            self.table = matrix.transposed([-1, *range(1, len(matrix.shape) - 1), 0])
        self.count, self.width = self.table.shape[0], self.table.shape[-1]
        self.numeric = np.arange(min(self.width, _WIDEST + 1))
        self.headings, self.attached = list[str](), list[Variable]()
        if matrix.columns:
            used = unnamed = unnamed_columns(matrix)
            if orientation == "columns":
                self.table, self.count = _some_rows(self.table, used), len(used)
            elif self.span:
                self.numeric = used = np.intersect1d(used, np.arange(self.width)[self.span])
            else:
                self.numeric = used = numbered_columns(matrix.columns.names, used)
            self.headings = [matrix.columns.names[at] for at in used]
            others = np.setdiff1d(range(matrix.shape[-1]), [*used, *matrix.columns.unused]).tolist()
            flags = np.intersect1d(others, unnamed).tolist()
            # Named columns and text all count. Of the rest, a label is near one end.
            kept = {*others} - {*flags[_NEAR_END:-_NEAR_END]}
            runs = [[at] for at in sorted(kept)]
            if len(flags) > 1 and is_one_hot(matrix.column(*flags).sample()):
                runs = [flags, *(run for run in runs if run[0] not in flags)]
            found = [matrix.column(*run) for run in runs]
            self.attached = [each for each in found if orientation == "rows" or each.role in AXES]
        given = [at % self.width for at in options.positions.values()]
        self.numeric = self.numeric[~np.isin(self.numeric, given)]
        self.cells, self.sample = Cells(np.arange(len(self.numeric))), np.empty((0, 0))

    @property
    def positions(self) -> Array:
        return np.arange(self.width)[self.span] if self.span else self.numeric[self.cells.kept]

    @property
    def sources(self) -> list[Variable]:
        """The columns that are not range cells, and what lies beside the array."""
        runs = [self.numeric[run] for run in self.cells.edges]
        edges = [self.table.column(*run) for run in runs if not np.isin(run, self.positions).any()]
        return self.attached + edges + self.layout.beside

    def axis(self, role: str) -> Variable | None:
        """The range or the frequency of each cell, if the file has them."""
        for each in self.attached + self.layout.beside:
            if each.role == role and each.is_numeric and fits(each, len(self.positions)):
                steps = np.diff(values_of(each, 1).real.astype(float))
                if (steps > 0).all() or (steps < 0).all():
                    return each
        return None


def orient(layouts: list[Layout], options: Options) -> tuple[Arrangement, str | None]:
    """The first's view that the evidence of all singles out, or the likelier and a question."""
    variable = layouts[0].samples
    ends = [role_of(variable.axes[at]) in AXES for at in (0, -1)]
    if variable.is_vector or options.orientation or ends[0] != ends[1]:
        is_turned = variable.shape[0] > 1 if variable.is_vector else ends[0]
        said = None if variable.is_vector else options.orientation
        return _pooled(layouts, said or ("columns" if is_turned else "rows"), options), None
    both = rows, turned = [_pooled(layouts, each, options) for each in ("rows", "columns")]
    firm: list[Callable[[Arrangement], object]] = [
        lambda view: view.count > 0,
        lambda view: any(
            s.role in ROLES and fits(s, view.count) for s in view.sources if s.size > 1
        ),
        lambda view: MIN_CELLS <= len(view.positions) <= MAX_CELLS,
        lambda view: view.axis("frequency"),
        lambda view: any(
            each.is_attached for each in candidates("labels", view.sources, view.count)
        ),
        lambda view: view.cells.has_phases,
    ]
    # These can fit by chance, so they do not count against the clear look of targets.
    weak: list[Callable[[Arrangement], object]] = [
        # 256 x 300 and 256 x 280 can only be one data set if 256 counts the cells.
        lambda view: (
            len({Arrangement(each, view.orientation, options).width for each in layouts}) == 1
        ),
        lambda view: view.axis("range"),
        lambda view: candidates("labels", view.sources, view.count),
        lambda view: candidates("time", [s for s in view.sources if s.size > 1], view.count),
        lambda view: len(view.positions) == options.cells,
        lambda view: view is rows and words("".join(view.headings[:1])) & _CELL_WORDS,
        lambda view: view is rows and (_shows_targets(rows, turned) or not rows.sample.size),
    ]
    for is_right in firm + weak:
        if len(fitting := list(filter(is_right, both))) == 1:
            view, other = both if fitting[0] is rows else both[::-1]
            if is_right in firm or not _shows_targets(other, view):
                return view, None
            break
    is_turned = _shows_targets(turned, rows)
    return both[is_turned], (
        f"{variable} could be {rows.count} profiles of {len(rows.positions)} cells in rows, or "
        f"{turned.count} of {len(turned.positions)} in columns{' (likelier)' * is_turned}; "
        "give --orientation rows or --orientation columns"
    )


def _pooled(layouts: list[Layout], orientation: str, options: Options) -> Arrangement:
    """The first's view, with its cells found from rows of all that are as wide."""
    view, *_ = views = [Arrangement(each, orientation, options) for each in layouts]
    if view.count and MIN_CELLS <= (width := len(view.numeric)) <= _WIDEST:
        samples = [v.table.sample()[..., v.numeric] for v in views if len(v.numeric) == width]
        view.sample = np.vstack([each.reshape(-1, width) for each in samples])
        if len(view.table.shape) == 2 and role_of(view.table.axes[-1]) not in AXES:
            view.cells = find_cells(usable_rows(view.sample), options.cells)
    return view


def _shows_targets(view: Arrangement, other: Arrangement) -> bool:
    """Whether the typical row rises in one hump between level ends, and the columns do not."""
    (hump, tilt, _), (other_hump, _, other_span) = _outline(view), _outline(other)
    return hump > max(_RISE, 2 * other_hump) and (tilt < 0.4 * hump or other_span < 0.6 * hump)


def _outline(view: Arrangement) -> tuple[float, float, float]:
    """In nepers: the height of the typical row's hump, the unevenness of its ends, its span."""
    cells = view.cells.kept[2:-2]  # Leakage and stray angles lie at the ends.
    if not view.sample.size or not (rows := usable_rows(view.sample[:, cells]) + 0j).size:
        return 0, 0, 0
    is_decibels = not rows.imag.any() and np.mean(rows.real < 0) > 0.2
    levels = np.exp(np.clip(rows.real / 8.686, -50, 50)) if is_decibels else np.abs(rows)
    parts = [part.mean(axis=1) for part in np.array_split(levels, 16, axis=1)]
    line = np.log(np.median(parts, axis=1) + 1e-30)
    rises, steps = line.max() - line[[0, -1]], np.abs(np.diff(line))
    # The gains of successive profiles rise too, but they also fall and rise again.
    hump = rises.min() - max(0, (steps.sum() - rises.sum()) / 2 - _DIPS)
    return float(hump), float(np.ptp(rises) + steps[[0, -1]].max()), float(np.ptp(line))


def _some_rows(variable: Variable, rows: Array) -> Variable:
    def fetch(axis: int, part: slice) -> Array:
        wanted = rows[part]
        return np.asarray(variable.fetch(0, slice(wanted[0], wanted[-1] + 1))[wanted - wanted[0]])

    return replace(variable, shape=(len(rows), *variable.shape[1:]), fetch=fetch)

"""The one form in which every format presents its contents: named arrays, read in parts."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import BATCH_VALUES, MAX_LOADED_BYTES, require_within
from rangeguard.io.names import role_of

ALL = slice(None)
_SAMPLE_PIECES = 16


@dataclass
class Columns:
    """What a table knows about its columns. In its matrix, those of text hold no numbers."""

    names: list[str]
    text: dict[int, Array] = field(default_factory=dict)
    unused: set[int] = field(default_factory=set)
    # Those declared as complex, which may yet be all real.
    complex: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Variable:
    """An array in a file, with what the file declares. `fetch(axis, part)` reads a slice of it."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[int, slice], Array]
    # The name of each axis, or "".
    axes: tuple[str, ...] = ("", "")
    units: str = ""
    channels: tuple[str, ...] = ()
    columns: Columns | None = None
    notes: tuple[str, ...] = ()
    # What describes this array and no other in its file.
    beside: tuple[Variable, ...] = ()
    # Whether its format lets an empty label, individual or category mean not known.
    may_lack_names: bool = False
    # The role that the user gave it, and whether it is a column of the profiles' own matrix.
    given_role: str | None = None
    is_attached: bool = False
    # Why it cannot be read. That is an error only if the variable may be needed.
    fault: str | None = None
    is_unread_text: bool = False

    @classmethod
    def of(cls, name: str, values: Any, axes: Sequence[str] = (), units: str = "") -> Variable:
        """From anything that slices like an array. Singleton axes go, but a vector is one row."""
        array = values if hasattr(values, "shape") else np.asarray(values)
        names = axes or [""] * len(array.shape)
        kept = [at for at, size in enumerate(array.shape) if size != 1 or names[at] == "profile"]
        added = max(0, 2 - len(kept))
        shape = (1,) * added + tuple(array.shape[at] for at in kept)

        def fetch(axis: int, part: slice) -> Array:
            index = (ALL,) * kept[axis - added] + (part,) if axis >= added else ()
            return np.asarray(array[index]).reshape(*shape[:axis], -1, *shape[axis + 1 :])

        axes = ("",) * added + tuple(names[at] for at in kept)
        return cls(name, shape, array.dtype, fetch, axes, units)

    @classmethod
    def unreadable(cls, name: str, fault: str, is_text: bool = False) -> Variable:
        return replace(cls.of(name, ""), fault=fault, is_unread_text=is_text)

    def require_readable(self, remedy: str = "") -> None:
        if self.fault:
            raise RangeguardError(f"{self.name!r} " * bool(self.name) + self.fault + remedy)

    def __str__(self) -> str:
        return f"{self.name} ({' x '.join(map(str, self.shape))})".strip()

    @property
    def role(self) -> str | None:
        return self.given_role or role_of(self.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "iufc"

    @property
    def is_vector(self) -> bool:
        return self.size == max(self.shape)

    def transposed(self, order: Sequence[int] = ()) -> Variable:
        """With its axes in another order, by default reversed."""
        order = [at % len(self.shape) for at in order or range(len(self.shape))[::-1]]
        return replace(
            self,
            shape=tuple(self.shape[at] for at in order),
            fetch=lambda axis, part: self.fetch(order[axis], part).transpose(order),
            axes=tuple(self.axes[at] for at in order),
            columns=None,
        )

    def combined(self, other: Variable, join: Callable[[Array, Array], Array]) -> Variable:
        """The complex array that two real ones describe."""
        a, b = self.fetch, other.fetch
        return replace(self, dtype=np.dtype(complex), fetch=lambda *at: join(a(*at), b(*at)))

    def column(self, *positions: int) -> Variable:
        """A few columns of a matrix; a single one is under its heading if it has one."""
        first, *more = positions
        name = (self.columns and self.columns.names[first]) or f"column {first}"
        if self.columns and first in self.columns.text:
            return replace(Variable.of(name, self.columns.text[first]), is_attached=True)
        index: Any = (ALL, *[0] * (len(self.shape) - 2), positions)
        load = functools.cache(lambda: np.vstack([rows[index] for rows in self.blocks()]))
        name = f"columns {first} to {more[-1]}" if more else name
        shape = (self.shape[0], len(positions))
        found = Variable(name, shape, self.dtype, lambda at, part: load()[(ALL,) * at + (part,)])
        return replace(found, is_attached=True)

    def load(self) -> Array:
        self.require_readable()
        require_within(self.size * self.dtype.itemsize, MAX_LOADED_BYTES, f"bytes in {self}")
        return self.fetch(0, ALL)

    def blocks(self, multiple: int = 1) -> Iterator[Array]:
        """All rows in order, a `multiple` of them at a time."""
        step = multiple * max(1, BATCH_VALUES // multiple // math.prod(self.shape[1:]))
        for start in range(0, self.shape[0], step):
            yield self.fetch(0, slice(start, start + step))

    def sample(self) -> Array:
        """A bounded number of rows from all over the array, since files are often sorted."""
        rows = self.shape[0]
        step = max(1, min(64, BATCH_VALUES // _SAMPLE_PIECES // math.prod(self.shape[1:])))
        if rows <= step * _SAMPLE_PIECES:
            return self.fetch(0, ALL)
        starts = np.linspace(0, rows - step, _SAMPLE_PIECES).astype(int).tolist()
        return np.concatenate([self.fetch(0, slice(start, start + step)) for start in starts])


@np.errstate(invalid="ignore")  # Widening some NaNs warns; they make a bad row anyway.
def cartesian(real: Array, imaginary: Array) -> Array:
    values = real.astype(complex)
    values.imag = imaginary.real
    return values

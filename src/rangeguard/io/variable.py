"""The one form in which every format presents its contents: named matrices, read in parts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import BATCH_VALUES, MAX_LOADED_BYTES, require_within

ALL = slice(None)
_SAMPLE_PIECES = 16


@dataclass
class Columns:
    """What a table knows about its columns. In its matrix, those of text hold no numbers."""

    names: list[str]
    text: dict[int, Array] = field(default_factory=dict)
    unused: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Variable:
    """An array in a file. `fetch(rows, columns)` reads part of it."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[slice, slice], Array]
    columns: Columns | None = None
    # Set where the format itself says that each row is one profile and nothing else.
    is_native: bool = False
    units: str | None = None
    notes: tuple[str, ...] = ()
    # Why it cannot be read. That is an error only if the variable is needed.
    fault: str | None = None

    @classmethod
    def of(cls, name: str, values: ArrayLike) -> "Variable":
        array = np.asarray(values)
        array = array.reshape(matrix_shape(array.shape))
        return cls(name, array.shape, array.dtype, lambda rows, columns: array[rows, columns])

    @classmethod
    def unreadable(cls, name: str, fault: str) -> "Variable":
        return replace(cls.of(name, ""), fault=fault)

    def require_readable(self) -> None:
        if self.fault:
            raise RangeguardError(f"{self.name!r} {self.fault}" if self.name else self.fault)

    def __str__(self) -> str:
        return f"{self.name} ({' x '.join(map(str, self.shape))})".strip()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "iufc"

    @property
    def is_vector(self) -> bool:
        return self.size == max(self.shape)

    def transposed(self) -> "Variable":
        return replace(
            self,
            shape=self.shape[::-1],
            fetch=lambda rows, columns: self.fetch(columns, rows).T,
            columns=None,
        )

    def with_imaginary(self, imaginary: "Variable") -> "Variable":
        @np.errstate(invalid="ignore")  # Widening some NaNs warns; they make a bad row anyway.
        def fetch(rows: slice, columns: slice) -> Array:
            block = self.fetch(rows, columns).astype(complex)
            block.imag = imaginary.fetch(rows, columns).real
            return block

        return replace(self, dtype=np.dtype(complex), fetch=fetch)

    def take(self, positions: Array) -> "Variable":
        """Only the columns at these positions."""

        def fetch(rows: slice, columns: slice) -> Array:
            wanted = positions[columns]
            low = int(wanted.min())
            block = self.fetch(rows, slice(low, int(wanted.max()) + 1))
            return block if (np.diff(wanted) == 1).all() else block[:, wanted - low]

        return replace(self, shape=(self.shape[0], len(positions)), fetch=fetch, columns=None)

    def column(self, position: int) -> "Variable":
        """One column, under its heading if it has one."""
        name = (self.columns and self.columns.names[position]) or f"column {position}"
        if self.columns and position in self.columns.text:
            return Variable.of(name, self.columns.text[position])
        return replace(self.take(np.array([position])), name=name)

    def load(self) -> Array:
        self.require_readable()
        require_within(self.size * self.dtype.itemsize, MAX_LOADED_BYTES, f"bytes in {self}")
        return self.fetch(ALL, ALL)

    def blocks(self) -> Iterator[Array]:
        step = max(1, BATCH_VALUES // self.shape[1])
        for start in range(0, self.shape[0], step):
            yield self.fetch(slice(start, start + step), ALL)

    def sample(self) -> Array:
        """A bounded number of rows from all over the matrix, since files are often sorted."""
        rows, width = self.shape
        step = max(1, min(64, BATCH_VALUES // _SAMPLE_PIECES // width))
        if rows <= step * _SAMPLE_PIECES:
            return self.fetch(ALL, ALL)
        starts = np.linspace(0, rows - step, _SAMPLE_PIECES).astype(int).tolist()
        return np.concatenate([self.fetch(slice(start, start + step), ALL) for start in starts])


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape without singleton axes; a vector becomes one row."""
    kept = tuple(size for size in shape if size != 1)
    return (1,) * (2 - len(kept)) + kept

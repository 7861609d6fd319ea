"""What the two views of `match` share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rangeguard.graph import FLOAT, Value, compile_rule
from rangeguard.profiles import Array

# Added to a log distance or taken from a similarity, this puts an entry behind all real ones.
FAR = 1e6


@dataclass(frozen=True)
class Entries:
    """Library profiles, block by block."""

    values: Array
    types: Array
    blocks: Array
    folds: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Entries":
        return Entries(self.values[rows], self.types[rows], self.blocks[rows], self.folds[rows])

    def thinned(self, quota: int) -> "Entries":
        """At most `quota` evenly spaced profiles of each type.

        Averages of neighbours would be smoother than any field profile, and so match none well.
        """
        groups = (np.flatnonzero(self.types == number) for number in np.unique(self.types))
        return self[np.concatenate([evenly(rows, quota) for rows in groups])]


class View(Protocol):
    def rule(self, x: Value, fold: Value | None = None) -> dict[str, Value]:
        """`novelty` and `type` of raw profiles, against the library without `fold` if given."""


def run_tagged(rule: "TaggedRule", values: Array, tags: Array, *outputs: str) -> list[Array]:
    """Run a rule that takes, beside each row, the tag of the entries that it must not use."""
    width = values.shape[1]
    program = compile_rule(lambda x: rule(x.slice(0, width), x.slice(width, width + 1)), width + 1)
    return program.run(np.column_stack([values, tags.astype(np.float32)]), *outputs)


class TaggedRule(Protocol):
    def __call__(self, x: Value, tag: Value, /) -> dict[str, Value]: ...


def penalty(tag: Value, entry_tags: Array) -> Value:
    """(n, entries): FAR where an entry carries the row's tag."""
    return tag.op("Equal", entry_tags.astype(np.float32)).cast(FLOAT) * FAR


def evenly(rows: Array, count: int) -> Array:
    """At most `count` of the rows, evenly spaced."""
    return rows.take(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))

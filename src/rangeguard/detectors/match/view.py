"""What the two views of `match` share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule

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
    program = compile_rule(lambda x, tag: rule(x, tag), values.shape[1], tag=tags)
    return program.run(values, *outputs, tag=tags)


class TaggedRule(Protocol):
    def __call__(self, x: Value, tag: Value, /) -> dict[str, Value]: ...


def without(tag: Value, folds: Array, types: Array) -> Value:
    """The penalty for a tag of two columns: a fold and a type."""
    return penalty(tag[:, 0], folds).maximum(penalty(tag[:, 1], types))


def penalty(tag: Value, entry_tags: Array) -> Value:
    """(n, entries): FAR where an entry carries the row's tag."""
    return tag[:, None].equals(entry_tags).astype(np.float32) * FAR


def evenly(rows: Array, count: int) -> Array:
    """At most `count` of the rows, evenly spaced."""
    return rows.take(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))

"""What a data set holds and what is wrong with it, gathered in one pass."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.dataset import DataSet


@dataclass
class Summary:
    """`notes` counts the matrices that each remark applies to; `bad_rows` is by file and cause."""

    profiles: int = 0
    cells: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    # The distinct values of each other column; angles are rounded to a tenth of a degree.
    values: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    bad_rows: dict[tuple[str, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    # Pairs of a row and the earlier row that it repeats.
    duplicates: Array = field(default_factory=lambda: np.empty((0, 2), int))
    example: tuple[int, Array] | None = None


def summarise(data: DataSet) -> Summary:
    summary, digests, good_rows = Summary(), [], []
    for layout in data.layouts():
        summary.notes.update(layout.notes)
        first_row = summary.profiles
        for batch in layout.batches():
            for row, cause in (bad := batch.bad_rows()).items():
                summary.bad_rows[str(layout.path), cause].append(summary.profiles - first_row + row)
            good = np.delete(np.arange(len(batch)), list(bad))
            if summary.example is None and len(good):
                summary.example = summary.profiles + int(good[0]), batch.profiles[good[0]].copy()
            digests.append(np.array([hash(batch.profiles[row].tobytes()) for row in good], int))
            good_rows.append(summary.profiles + good)
            summary.profiles += len(batch)
            summary.cells, summary.facts = batch.cells, batch.facts
            for name, each in batch.columns.items():
                known = each if each.dtype.kind == "U" else each[np.isfinite(each)].round(1)
                (summary.types if name == "labels" else summary.values[name]).update(known.tolist())
    rows = np.concatenate(good_rows)
    _, firsts, inverse = np.unique(np.concatenate(digests), return_index=True, return_inverse=True)
    summary.duplicates = np.c_[rows, earlier := rows[firsts[inverse]]][rows != earlier]
    return summary


def spans(rows: Sequence[int]) -> str:
    """1, 2, 3, 7 as "1-3, 7"."""
    present = set(rows)
    starts = [row for row in rows if row - 1 not in present]
    ends = [row for row in rows if row + 1 not in present]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))

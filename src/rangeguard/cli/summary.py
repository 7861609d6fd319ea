"""What `inspect` says of a data set, gathered in one pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rangeguard.core.aspects import describe_aspects
from rangeguard.core.profiles import Array
from rangeguard.core.text import natural_order, spans
from rangeguard.io.dataset import DataSet

_SKETCH_WIDTH, _SKETCH_HEIGHT = 64, 6
_MOST_LINES = 40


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


def describe(summary: Summary) -> Iterator[str]:
    most = max(summary.notes.values())
    yield from _capped(
        [
            f"  {remark}" + (f" ({n:,} of {most:,})" if n < most else "")
            for remark, n in summary.notes.items()
        ]
    )
    yield ""
    yield f"Types: {len(summary.types) or 'none given'}"
    width = max(map(len, summary.types), default=0)
    types = sorted(summary.types.items(), key=lambda item: natural_order(item[0]))
    yield from _capped([f"  {name:<{width}}  {count:>9,}" for name, count in types])
    yield f"Tracks: {len(summary.values['tracks']) or 'none given'}"
    yield f"Individuals: {len(summary.values['individuals']) or 'none given'}"
    yield f"Aspect: {describe_aspects(np.array(list(summary.values['aspect_deg'])))}"
    angles = summary.values["elevation_deg"]
    ends = sorted({min(angles), max(angles)}) if angles else []
    yield "Elevation: " + (
        f"{' to '.join(f'{e:g}' for e in ends)} degrees" if ends else "none given"
    )
    yield from _facts(summary)
    examples = "; ".join(f"row {row} repeats row {first}" for row, first in summary.duplicates[:3])
    yield f"Duplicates: {len(summary.duplicates):,}" + (f" ({examples})" if examples else "")
    yield f"Bad rows: {sum(map(len, summary.bad_rows.values())):,}"
    for (path, cause), rows in summary.bad_rows.items():
        yield f"  {path}: row {spans(rows)} (from 0) {cause}"
    if summary.example:
        row, profile = summary.example
        yield ""
        cell_m, profile = summary.facts.get("cell_m"), np.atleast_2d(profile).max(axis=0)
        metres = f" ({profile.argmax() * cell_m:.4g} m)" if cell_m else ""
        yield f"Row {row}, peak {profile.max():.4g} at cell {profile.argmax()}{metres}:"
        yield from _sketch(profile, cell_m)


def _facts(summary: Summary) -> Iterator[str]:
    facts = summary.facts
    if cell_m := facts.get("cell_m"):
        yield f"Cell size: {cell_m:.4g} m, a window of {cell_m * summary.cells:.4g} m"
    else:
        yield "Cell size: none given"
    if "channels" in facts:
        yield f"Channels: {', '.join(facts['channels'])}"
    if "pulses" in facts:
        ways = {True: "integrated coherently", False: "integrated in power", None: "not integrated"}
        yield f"Pulses: {facts['pulses']} in each burst, {ways[facts.get('coherent')]}"


def _capped(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"  and {rest:,} more"] * (rest > 0)


def _sketch(profile: Array, cell_m: float | None) -> Iterator[str]:
    """Bars of plain characters, which any terminal shows; each is the peak of its cells."""
    groups = np.array_split(profile / profile.max(), min(_SKETCH_WIDTH, len(profile)))
    heights = np.array([group.max() for group in groups]) * _SKETCH_HEIGHT
    for level in reversed(range(_SKETCH_HEIGHT)):
        fills = np.rint(3 * np.clip(heights - level, 0, 1)).astype(int)
        yield ("  |" + "".join(" .:#"[fill] for fill in fills)).rstrip()
    yield "  +" + "-" * len(heights)
    end = f"{(len(profile) - 1) * cell_m:.4g} m" if cell_m else len(profile) - 1
    yield f"   0{end:>{len(heights) - 1}}"

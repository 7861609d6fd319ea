"""Commands that look at data and rewrite it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from rangeguard.cli.arguments import Data, check_output
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options

if TYPE_CHECKING:
    from rangeguard.core.profiles import Array
    from rangeguard.io.options import ReadOptions
    from rangeguard.io.summary import Summary

_SKETCH_WIDTH, _SKETCH_HEIGHT = 64, 6
_MOST_LINES = 40


@with_read_options
def inspect(data: Data, reading: dict[str, Any]) -> None:
    """Say how the data was read, and what is wrong with it."""
    from rangeguard.io.dataset import DataSet
    from rangeguard.io.summary import summarise

    files = DataSet(data, cast("ReadOptions", reading))
    summary = summarise(files)
    count = f"{summary.profiles:,} profile{'s' * (summary.profiles != 1)}"
    where = f" in {len(files.files):,} files" if len(files.files) > 1 else ""
    say(f"{files.source}: {count} of {summary.cells} cells{where}")
    for line in _report(summary):
        say(line)


@with_read_options
def convert(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    reading: dict[str, Any],
) -> None:
    """Write what was read in the native layout."""
    from rangeguard.core.errors import RangeguardError
    from rangeguard.io import read, write_native

    if output.suffix.lower() != ".npz":
        raise RangeguardError(f"{output}: the native layout is an .npz file; use that extension")
    check_output(output, data, reading)
    profiles = read(data, **reading)
    write_native(profiles, output)
    say(f"Wrote {len(profiles):,} profiles of {profiles.cells} cells to {output}")
    if bad := len(profiles.bad_rows()):
        note(f"bad rows kept in place: {bad:,}; `rangeguard inspect` lists them")


def _report(summary: "Summary") -> Iterator[str]:
    import numpy as np

    from rangeguard.core.aspects import describe_aspects
    from rangeguard.io.names import natural_order
    from rangeguard.io.summary import spans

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


def _facts(summary: "Summary") -> Iterator[str]:
    facts = summary.facts
    if cell_m := facts.get("cell_m"):
        yield f"Cell size: {cell_m:.4g} m, a window of {cell_m * summary.cells:.4g} m"
    else:
        yield "Cell size: none given"
    if "channels" in facts:
        yield f"Channels: {', '.join(facts['channels'])}"
    if "pulses" in facts:
        way = "coherently" if facts["coherent"] else "in power"
        yield f"Pulses: {facts['pulses']} in each profile, integrated {way}"


def _capped(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"  and {rest:,} more"] * (rest > 0)


def _sketch(profile: "Array", cell_m: float | None) -> Iterator[str]:
    """Bars of plain characters, which any terminal shows; each is the peak of its cells."""
    import numpy as np

    groups = np.array_split(profile / profile.max(), min(_SKETCH_WIDTH, len(profile)))
    heights = np.array([group.max() for group in groups]) * _SKETCH_HEIGHT
    for level in reversed(range(_SKETCH_HEIGHT)):
        fills = np.rint(3 * np.clip(heights - level, 0, 1)).astype(int)
        yield ("  |" + "".join(" .:#"[fill] for fill in fills)).rstrip()
    yield "  +" + "-" * len(heights)
    end = f"{(len(profile) - 1) * cell_m:.4g} m" if cell_m else len(profile) - 1
    yield f"   0{end:>{len(heights) - 1}}"

"""Commands that look at data and rewrite it."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from rangeguard.cli.arguments import Data, check_output
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options


@with_read_options
def inspect(data: Data, reading: dict[str, Any]) -> None:
    """Say how the data was read, and what is wrong with it."""
    from rangeguard.cli.summary import describe, summarise
    from rangeguard.io import ReadOptions
    from rangeguard.io.dataset import DataSet

    files = DataSet(data, cast(ReadOptions, reading))
    summary = summarise(files)
    count = f"{summary.profiles:,} profile{'s' * (summary.profiles != 1)}"
    where = f" in {len(files.files):,} files" if len(files.files) > 1 else ""
    say(f"{files.source}: {count} of {summary.cells} cells{where}")
    for line in describe(summary):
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

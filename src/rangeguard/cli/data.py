"""Commands that look at data and rewrite it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rangeguard.cli.reading import with_read_options

Data = Annotated[list[Path], typer.Argument(help="Files or folders, read as one data set.")]


@with_read_options
def inspect(data: Data, reading: dict[str, Any]) -> None:
    """Say how the data was read, and what is wrong with it."""
    from rangeguard.io import read

    found = read(data, **reading)
    typer.echo(f"{len(found)} profiles of {found.cells} cells")


@with_read_options
def convert(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    reading: dict[str, Any],
) -> None:
    """Write what was read in the native layout."""
    from rangeguard.files import refuse_overwrite
    from rangeguard.io import read, write_native

    refuse_overwrite(output, data)
    write_native(read(data, **reading), output)

"""The command that writes simulated recordings."""

from pathlib import Path
from typing import Annotated

import typer

from rangeguard.cli.arguments import Seed
from rangeguard.cli.printing import say
from rangeguard.core.files import own_files
from rangeguard.core.progress import show_progress

Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write in.")]


def simulate(
    fleet: Annotated[str, typer.Argument(help="aircraft or ships.")],
    output: Folder,
    per_type: Annotated[
        int | None, typer.Option(help="Profiles of each type; by default as in the papers.")
    ] = None,
    track_length: Annotated[int, typer.Option(help="Profiles in each track.")] = 10,
    seed: Seed = 0,
) -> None:
    """Write a simulated train.npz and test.npz."""
    from rangeguard import simulate as simulator
    from rangeguard.io import write_native

    names = ["train.npz", "test.npz"]
    with own_files(output, names):
        with show_progress():
            sets = simulator.simulate(
                fleet.lower(), per_type=per_type, seed=seed, track_length=track_length
            )
        for data, name in zip(sets, names, strict=True):
            path = output / name
            write_native(data, path)
            say(f"Wrote {len(data):,} simulated profiles of {data.cells} cells to {path}")

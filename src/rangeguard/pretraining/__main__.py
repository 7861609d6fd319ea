"""The command that trains the comparator."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import safetensors.numpy
import typer

from rangeguard.core.errors import import_extra
from rangeguard.core.files import atomic_write
from rangeguard.graph.runtime import thread_count


def main(
    output: Annotated[Path, typer.Argument(help="The weights file to write.")],
    start: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Weights to go on from.")
    ] = None,
    seed: int = 0,
    worlds: Annotated[int, typer.Option(min=5, help="Each takes 0.7 MB of memory.")] = 15_000,
    steps: Annotated[int, typer.Option(min=1)] = 18_000,
) -> None:
    """Train the comparator of `match` on random simulated worlds."""
    import_extra("torch", "deep")
    from rangeguard.pretraining.training import Recipe, make_worlds, train

    recipe = Recipe(seed, worlds, steps)
    earlier = safetensors.numpy.load_file(start) if start else None
    made = make_worlds(recipe, thread_count())
    weights = train(recipe, made, earlier, lambda line: typer.echo(line, err=True))
    with atomic_write(output) as file:
        file.write(safetensors.numpy.save(weights, {k: str(v) for k, v in asdict(recipe).items()}))
    typer.echo(f"Wrote {output}")


if __name__ == "__main__":
    typer.run(main)

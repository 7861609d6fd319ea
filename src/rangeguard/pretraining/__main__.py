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
    seed: int = 0,
    worlds: Annotated[int, typer.Option(min=5, help="Each takes 2 MB of memory.")] = 12_000,
    steps: Annotated[int, typer.Option(min=1)] = 40_000,
) -> None:
    """Train the comparator of `match` on random simulated worlds."""
    import_extra("torch", "deep")
    from rangeguard.pretraining.training import Recipe, train

    recipe = Recipe(seed, worlds, steps)
    weights = train(recipe, thread_count(), lambda line: typer.echo(line, err=True))
    with atomic_write(output) as file:
        file.write(safetensors.numpy.save(weights, {k: str(v) for k, v in asdict(recipe).items()}))
    typer.echo(f"Wrote {output}")


if __name__ == "__main__":
    typer.run(main)

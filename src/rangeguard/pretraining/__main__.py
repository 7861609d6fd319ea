"""The command that trains the comparator. Run it again after an interruption, and it resumes."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import safetensors.numpy
import typer

from rangeguard.core.errors import import_extra
from rangeguard.core.files import atomic_write
from rangeguard.detectors.match.comparator import WEIGHTS_FILE


def main(
    folder: Annotated[Path, typer.Argument(help="For the worlds (11 GB), checkpoint and weights.")],
    seed: int = 0,
    shards: Annotated[int, typer.Option(min=1, help="Sets of 64 worlds.")] = 99,
    rounds: Annotated[int, typer.Option(min=1, help="Passes over 11 shards each.")] = 36,
) -> None:
    """Train the comparator of `match` on random simulated worlds. The defaults made its weights."""
    # The network is too small to gain from a second thread, which would also change its rounding.
    import_extra("torch", "deep").set_num_threads(1)
    from rangeguard.pretraining.training import Recipe, train

    recipe = Recipe(seed, shards, rounds)
    weights = train(folder, recipe, lambda line: typer.echo(line, err=True))
    with atomic_write(folder / WEIGHTS_FILE) as file:
        file.write(safetensors.numpy.save(weights, {k: str(v) for k, v in asdict(recipe).items()}))
    typer.echo(f"Wrote {folder / WEIGHTS_FILE}")


if __name__ == "__main__":
    typer.run(main)

"""Training examples: field profiles of random worlds, each beside what `match` finds for it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from rangeguard.core.files import atomic_write
from rangeguard.core.profiles import Array
from rangeguard.detectors.match.comparator import inputs
from rangeguard.detectors.match.front import FrontEnd
from rangeguard.detectors.match.templates import Bank
from rangeguard.graph import Value, compile_rule
from rangeguard.simulate.worlds import random_world

# One shard has one window, so that its worlds can share a batch.
WINDOWS = (128, 64, 128, 96, 128, 192, 64, 128, 160, 128, 256)
WORLDS_PER_SHARD = 64
PROFILES_PER_WORLD = 512
UNLABELLED = 0.06


def shard(folder: Path, seed: int, number: int) -> dict[str, Array]:
    """Arrays of worlds x profiles x ..., made once and then read from the folder."""
    path = folder / f"worlds-{seed}-{number}.safetensors"
    if not path.exists():
        rng, cells = np.random.default_rng([seed, number]), WINDOWS[number % len(WINDOWS)]
        worlds = [_episodes(rng, cells) for _ in range(WORLDS_PER_SHARD)]
        arrays = {name: np.stack([world[name] for world in worlds]) for name in worlds[0]}
        with atomic_write(path) as file:
            file.write(safetensors.numpy.save(arrays))
    return safetensors.numpy.load_file(path)


def _episodes(rng: np.random.Generator, cells: int) -> dict[str, Array]:
    world = random_world(rng, cells, PROFILES_PER_WORLD)
    is_known = world.field_types <= world.library_types.max()
    is_labelled = rng.random() > UNLABELLED
    front = replace(FrontEnd.suited_to(world.library), window=cells, oversampling=1)
    bank = Bank(front, world.library, world.library_types * is_labelled)

    def found(x: Value) -> dict[str, Value]:
        candidates = bank.search(front.echo(x))
        given = inputs(candidates, 1, cells)
        return {"types": candidates.types} | {
            k: v[:, 0].astype(np.float16) for k, v in given.items()
        }

    names = "types", "levels", "noise", "context"
    types, *given = compile_rule(found, cells).run(world.field, *names)
    is_own = is_known[:, None] & (types == world.field_types[:, None] * is_labelled)
    return dict(zip(names[1:], given, strict=True)) | {"is_known": is_known, "is_own": is_own}

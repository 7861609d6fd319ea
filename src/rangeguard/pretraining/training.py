"""The comparator's training loop, which resumes from its folder."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from rangeguard.core.files import atomic_write
from rangeguard.core.profiles import Array
from rangeguard.detectors.match.comparator import planes
from rangeguard.detectors.match.templates import KEPT
from rangeguard.graph import compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.pretraining.episodes import PROFILES_PER_WORLD, WORLDS_PER_SHARD, shard
from rangeguard.pretraining.network import Comparator, loss

# A batch takes this many profiles from each of this many worlds.
BATCH_PROFILES, BATCH_WORLDS = 16, 16
SHARDS_PER_ROUND = 11
MATRIX_RATE, OTHER_RATE, WEIGHT_DECAY = 0.01, 0.002, 0.02


@dataclass(frozen=True)
class Recipe:
    """A round trains once on SHARDS_PER_ROUND of the shards, taken in turn."""

    seed: int
    shards: int
    rounds: int


def train(folder: Path, recipe: Recipe, report: Callable[[str], object]) -> dict[str, Array]:
    """The trained weights. The folder keeps the worlds, and a checkpoint after every round."""
    torch.manual_seed(recipe.seed)
    network = Comparator().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    matrices = [p for p in network.parameters() if p.ndim > 1 and len(p) > 1]
    others = [p for p in network.parameters() if p.ndim == 1 or len(p) == 1]
    # Muon takes matrices only, so it is given flat views of the filters.
    flat = [_flat(matrix.detach()) for matrix in matrices]
    optimisers = [
        torch.optim.Muon(flat, MATRIX_RATE, weight_decay=WEIGHT_DECAY),
        torch.optim.Adam(others, OTHER_RATE),
    ]
    checkpoint = folder / f"{recipe.seed}-{recipe.shards}-{recipe.rounds}.checkpoint"
    done, seconds = 0, 0.0
    if checkpoint.exists():
        done, seconds, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip([network, *optimisers], states, strict=True):
            part.load_state_dict(state)

    for number in range(done, recipe.rounds):
        started, losses = time.process_time(), []
        for share, batch in _batches(folder, recipe, number):
            progress = (number + share) / recipe.rounds
            for optimiser, rate in zip(optimisers, (MATRIX_RATE, OTHER_RATE), strict=True):
                optimiser.param_groups[0]["lr"] = rate * min(100 * progress, 1 - progress)
            network.zero_grad()
            with torch.autocast("cpu", torch.bfloat16):
                odds = network(batch["planes"], batch["context"].flatten(0, 2).bfloat16())
            error = loss(odds.float().view_as(batch["is_own"]), batch["is_known"], batch["is_own"])
            error.backward()
            for view, matrix in zip(flat, matrices, strict=True):
                view.grad = _flat(matrix.grad)
            for optimiser in optimisers:
                optimiser.step()
            losses.append(error.item())
        seconds += time.process_time() - started
        saved = io.BytesIO()
        torch.save([number + 1, seconds, *(p.state_dict() for p in [network, *optimisers])], saved)
        with atomic_write(checkpoint) as file:
            file.write(saved.getvalue())
        report(
            f"round {number + 1} of {recipe.rounds}: loss {np.mean(losses):.4f}, {seconds:.0f} s"
        )
    return {name: value.contiguous().numpy() for name, value in network.state_dict().items()}


def _batches(
    folder: Path, recipe: Recipe, number: int
) -> Iterator[tuple[float, dict[str, torch.Tensor]]]:
    """The batches of one round, each with the share of the round that it completes."""
    rng = np.random.default_rng([recipe.seed, number, 1])
    numbers = (number * SHARDS_PER_ROUND + np.arange(SHARDS_PER_ROUND)) % recipe.shards
    batches = []
    for each in numbers.tolist():
        arrays = shard(folder, recipe.seed, each)
        for rows in rng.permutation(PROFILES_PER_WORLD).reshape(-1, BATCH_PROFILES):
            groups = rng.permutation(WORLDS_PER_SHARD).reshape(-1, BATCH_WORLDS, 1)
            batches += [(arrays, worlds, rows) for worlds in groups]
    for step, index in enumerate(rng.permutation(len(batches)), start=1):
        arrays, worlds, rows = batches[index]
        batch = {name: torch.from_numpy(values[worlds, rows]) for name, values in arrays.items()}
        levels, noise = (batch[name].flatten(0, 1).float().numpy() for name in ("levels", "noise"))
        seen = _planes(levels.shape[-1]).run(levels, "planes", noise=noise)[0]
        batch["planes"] = torch.from_numpy(seen).to(
            torch.bfloat16, memory_format=torch.channels_last
        )
        yield step / len(batches), batch


@cache
def _planes(cells: int) -> Program:
    return compile_rule(
        lambda levels, noise: {"planes": planes(levels, noise, cells)},
        (1 + 2 * KEPT, cells),
        noise=np.empty((0, 2)),
    )


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.movedim(1, -1).reshape(len(tensor), -1)

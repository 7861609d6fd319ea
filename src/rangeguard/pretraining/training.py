"""The comparator's training: on a GPU if there is one, with the worlds made on every core."""

import multiprocessing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.comparator import compare
from rangeguard.graph import Value, trace
from rangeguard.pretraining.episodes import PROFILES_PER_WORLD, WINDOWS, episodes
from rangeguard.pretraining.interpreter import Interpreter
from rangeguard.pretraining.weights import Widths, narrowed, random_weights

MATRIX_RATE, OTHER_RATE, WEIGHT_DECAY, MOMENTUM = 0.01, 0.002, 0.02, 0.95
# Earlier weights have less far to go, and take this share of those rates.
LATER_PACE = 0.3
# An earlier network's odds are far less noisy than the answers: their weight and temperature.
IMITATION, SOFTENING = 8.0, 2.0
WORLDS_AT_ONCE = 16
INPUTS = ("levels", "noise", "is_alone")

Worlds = Mapping[int, Mapping[str, Tensor]]
"""For each window, the arrays of `episodes`, as worlds x profiles x 2 x ..."""


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    worlds: int = 15_000
    steps: int = 18_000
    batch: tuple[int, int] = (24, 8)
    """So many worlds, and so many profiles of each."""
    widths: Widths = Widths()  # noqa: RUF009


def train(
    recipe: Recipe,
    worlds: Worlds,
    earlier: Mapping[str, Array] | None,
    report: Callable[[str], object],
) -> dict[str, Array]:
    """The trained weights. They start from the `earlier` ones, and learn from their odds too."""
    trainer = Trainer(recipe, worlds, earlier)
    for step in range(recipe.steps):
        error = trainer.step(step)
        if (step + 1) % max(1, recipe.steps // 20) == 0:
            report(f"step {step + 1} of {recipe.steps}: loss {error.item():.3f}")
    return {name: each.detach().cpu().numpy() for name, each in trainer.weights.items()}


def make_worlds(recipe: Recipe, jobs: int) -> Worlds:
    made: dict[int, list[dict[str, Array]]] = {cells: [] for cells in WINDOWS}
    with multiprocessing.Pool(jobs) as pool:
        for world in pool.imap(partial(episodes, recipe.seed), range(recipe.worlds), 4):
            made[world["levels"].shape[-1]].append(world)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return {
        cells: {
            name: torch.stack([torch.from_numpy(world.pop(name)).to(device) for world in worlds])
            for name in list(worlds[0])
        }
        for cells, worlds in made.items()
    }


def loss(odds: Tensor, is_known: Tensor, is_own: Tensor) -> Tensor:
    """Of worlds x profiles x 2 log odds: name the type or none; rank a world's strangers last.

    A library sets its own threshold, so the ranking within a world matters most.
    """
    known = odds.logsumexp(2)
    is_pair = is_known[:, :, None] & ~is_known[:, None, :]
    ranking = (F.softplus(known[:, None, :] - known[:, :, None]) * is_pair).sum()
    # With no candidate of its own, a profile belongs with the strangers here.
    own = torch.where(is_own.any(2), (odds - 1e4 * ~is_own).logsumexp(2), 0)
    return ranking / is_pair.sum().clamp(min=1) + 0.5 * (F.softplus(known) - own).mean()


def imitation(odds: Tensor, earlier: Tensor) -> Tensor:
    """The divergence between two networks' softened chances of either candidate, and of neither."""
    own, wanted = (F.pad(each / SOFTENING, (1, 0)).log_softmax(-1) for each in (odds, earlier))
    return (wanted.exp() * (wanted - own)).sum(-1).mean()


class Trainer:
    """Muon for the matrices and Adam for the rest. A GPU replays each window's step as a graph."""

    def __init__(self, recipe: Recipe, worlds: Worlds, earlier: Mapping[str, Array] | None) -> None:
        if earlier is None:
            first = random_weights(recipe.widths, np.random.default_rng(recipe.seed))
        else:
            first = narrowed(earlier, recipe.widths)
            worlds = {c: {**each, "odds": _odds(each, earlier)} for c, each in worlds.items()}
        self.recipe, self.worlds, self.pace = recipe, worlds, 1 if earlier is None else LATER_PACE
        self.device = device = worlds[WINDOWS[0]]["levels"].device
        self.generator = torch.Generator(device).manual_seed(recipe.seed)
        self.weights = {
            name: torch.tensor(each, device=device, requires_grad=True)
            for name, each in first.items()
        }
        self.networks = {cells: Interpreter(_traced(cells, first), device) for cells in worlds}
        weights = self.weights.values()
        self.momenta = {each: torch.zeros_like(each) for each in weights if each.squeeze().ndim > 1}
        self.rate, self.other_rate = torch.zeros((), device=device), torch.zeros((), device=device)
        others = [each for each in weights if each not in self.momenta]
        on_gpu = device.type == "cuda"
        self.adam = torch.optim.Adam(others, self.other_rate, capturable=on_gpu, fused=True)
        self.draws = torch.zeros(recipe.batch[0], 1 + recipe.batch[1], device=device)
        steps = {cells: partial(self._learn, cells) for cells in worlds}
        self.steps = {cells: _recorded(each) for cells, each in steps.items()} if on_gpu else steps

    def step(self, number: int) -> Tensor:
        """Learn from one random batch, and give its loss."""
        progress = (number + 0.5) / self.recipe.steps
        share = self.pace * min(50 * progress, 1 - progress)
        self.rate.fill_(MATRIX_RATE * share)
        self.other_rate.fill_(OTHER_RATE * share)
        self.draws.uniform_(0, 1 - 1e-6, generator=self.generator)
        return self.steps[WINDOWS[number % len(WINDOWS)]]()

    def _learn(self, cells: int) -> Tensor:
        arrays = self.worlds[cells]
        worlds = (self.draws[:, :1] * len(arrays["levels"])).long()
        rows = (
            worlds * PROFILES_PER_WORLD + (self.draws[:, 1:] * PROFILES_PER_WORLD).long()
        ).ravel()
        batch = {name: each.flatten(0, 1).index_select(0, rows) for name, each in arrays.items()}
        given = {name: batch[name].float() for name in INPUTS}
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            odds = self.networks[cells](given | self.weights)["odds"].float()
        shape = len(worlds), -1
        answers = batch["is_known"].view(shape), batch["is_own"].view(*shape, 2)
        error = loss(odds.view(*shape, 2), *answers)
        if "odds" in batch:
            error = error + IMITATION * imitation(odds, batch["odds"].view(-1, 2))
        for each in self.weights.values():
            each.grad = None
        error.backward()
        self.adam.step()
        with torch.no_grad():
            for matrix, momentum in self.momenta.items():
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                update = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).flatten(1))
                matrix.sub_(self.rate * (update.view(matrix.shape) + WEIGHT_DECAY * matrix))
        return error.detach()


@torch.no_grad()
def _odds(arrays: Mapping[str, Tensor], weights: Mapping[str, Array]) -> Tensor:
    """The log odds that a network with these weights gives to each episode."""
    device, cells = arrays["levels"].device, arrays["levels"].shape[-1]
    network = Interpreter(_traced(cells, weights), device)
    given = {name: torch.tensor(each, device=device) for name, each in weights.items()}
    odds = []
    for chunk in zip(*(arrays[name].split(WORLDS_AT_ONCE) for name in INPUTS), strict=True):
        given |= {name: x.flatten(0, 2).float() for name, x in zip(INPUTS, chunk, strict=True)}
        odds.append(network(given)["odds"])
    return torch.cat(odds).view(arrays["is_own"].shape)


def _traced(cells: int, weights: Mapping[str, Array]) -> onnx.ModelProto:
    def rule(_: Value, **named: Value) -> dict[str, Value]:
        return compare(named, cells, named)

    return trace(rule, cells, **dict.fromkeys(INPUTS, np.empty(0)), **weights)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Muon's Newton-Schulz steps. PyTorch's own Muon cannot be recorded with a changing rate."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        mixture = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, mixture, matrix, beta=3.4445)
    return matrix


def _recorded(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """As a CUDA graph: launching so many small kernels would take longer than running them."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        result = step()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay

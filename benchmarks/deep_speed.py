"""Times DMMSVDD and Deep SVDD beside the same networks in plain eager PyTorch.

The peers use the same data, batch size, epochs and number of components. They also borrow
Rangeguard's k-means and mixture, so the training ratios come from the networks and the loop alone.
Our training time includes building the scoring graph, and `decide` also names the closest type
and screens each window.

    python benchmarks/deep_speed.py

times the training on a GPU. speed.py runs the rest.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import torch
from timing import Race, seconds
from torch import Tensor, nn

from rangeguard import Profiles, Rejector
from rangeguard.core.profiles import Array
from rangeguard.detectors import make_detector
from rangeguard.detectors.base import Library
from rangeguard.detectors.deep.networks import training as loop
from rangeguard.detectors.deep.networks.mixture import Mixture, cluster
from rangeguard.experiments.export import markdown_table
from rangeguard.graph import compile_rule
from rangeguard.simulate import simulate

PEER = "plain eager PyTorch"
BATCH = 128
SCORING_BATCH = 256
# Few epochs, shared between the two stages roughly as each method's defaults share them.
EPOCHS = {
    "dmmsvdd": {"pretrain_epochs": 3, "epochs": 1},
    "deep-svdd": {"pretrain_epochs": 1, "epochs": 2},
}
# Both sides are linear in the rows, and on more than these the peer would take minutes.
MOST_TRAINING_ROWS = 9_000
SINGLE_PROFILES = 300
GPU_ROWS = (1_600, 6_000, 18_000)


def block(inputs: int, outputs: int, kind: type[nn.Module] = nn.Conv1d) -> list[nn.Module]:
    convolution = kind(inputs, outputs, 5, padding=2, bias=False)
    return [convolution, nn.BatchNorm1d(outputs, eps=1e-4, affine=False), nn.LeakyReLU()]


class PlainAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.b, self.c, self.d = (nn.Conv1d(16, 16, 1, bias=False) for _ in range(3))
        self.alpha, self.beta = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, a: Tensor) -> Tensor:
        channels = torch.bmm(torch.bmm(a, a.mT).softmax(2), a)
        positions = torch.bmm(self.d(a), torch.bmm(self.b(a).mT, self.c(a)).softmax(1))
        return self.alpha * channels + self.beta * positions + 2 * a


def plain_encoder(cells: int, attends: bool) -> nn.Sequential:
    return nn.Sequential(
        nn.Unflatten(1, (1, cells)),
        *[*block(1, 8), nn.MaxPool1d(2), *block(8, 16), nn.MaxPool1d(2)],
        PlainAttention() if attends else nn.Identity(),
        *[*block(16, 8), nn.MaxPool1d(2), nn.Flatten(), nn.Linear(cells, 32, bias=False)],
    )


def plain_decoder(cells: int, attends: bool) -> nn.Sequential:
    up, deconvolution = nn.Upsample(scale_factor=2), nn.ConvTranspose1d
    return nn.Sequential(
        nn.Identity() if cells == 256 else nn.Linear(32, cells // 8, bias=False),
        nn.Unflatten(1, (2, cells // 16)),
        *[up, *block(2, 8, deconvolution), up, *block(8, 16, deconvolution), up],
        PlainAttention() if attends else nn.Identity(),
        *[*block(16, 8, deconvolution), up, deconvolution(8, 1, 5, padding=2, bias=False)],
        nn.Flatten(),
    )


@cache
def unit_circle(cells: int) -> Array:
    phase = 2 * np.pi * np.arange(cells) / cells
    return np.array([np.sin(phase), np.cos(phase)], dtype=np.float32)


def plain_preprocessing(profiles: Array) -> Array:
    cells = profiles.shape[1]
    x = profiles / np.linalg.norm(profiles, axis=1, keepdims=True)
    centre = np.arctan2(*unit_circle(cells) @ (x * x).T) * cells / (2 * np.pi)
    columns = (np.arange(cells) + np.round(centre).astype(int)[:, None] - cells // 2) % cells
    x = np.take_along_axis(x, columns, axis=1) ** 0.3
    return np.asarray(x / np.linalg.norm(x, axis=1, keepdims=True))


def plain_fit(method: str, profiles: Array) -> Callable[[Tensor], Tensor]:
    """Pretrain and train as the method does, and return its novelty function."""
    settings, is_mixture = make_detector(method), method == "dmmsvdd"
    mean, deviation = torch.tensor(profiles.mean(0)), float(profiles.var(0).mean() ** 0.5)
    x = (torch.tensor(profiles) - mean) / deviation
    encoder, decoder = plain_encoder(x.shape[1], is_mixture), plain_decoder(x.shape[1], is_mixture)

    def run_epoch(optimiser: torch.optim.Optimizer, loss: Callable[[Tensor], Tensor]) -> None:
        for rows in torch.randperm(len(x)).split(BATCH):
            optimiser.zero_grad()
            loss(x[rows]).mean().backward()
            optimiser.step()

    @torch.no_grad()
    def features() -> Tensor:
        return torch.cat([encoder.eval()(chunk) for chunk in x.split(SCORING_BATCH)])

    autoencoder = nn.Sequential(encoder, decoder)
    optimiser = torch.optim.Adam(autoencoder.parameters(), settings.pretrain_learning_rate)
    for _ in range(EPOCHS[method]["pretrain_epochs"]):
        run_epoch(optimiser, lambda batch: (autoencoder(batch) - batch).square().sum(1))

    optimiser = torch.optim.Adam(encoder.parameters(), settings.learning_rate)
    first = features()
    if not is_mixture:
        centre = first.mean(0)
        encoder.train()
        for _ in range(EPOCHS[method]["epochs"]):
            run_epoch(optimiser, lambda batch: (encoder(batch) - centre).square().sum(1))
        return lambda batch: (encoder((batch - mean) / deviation) - centre).square().sum(1)

    mixture = Mixture(first, cluster(first, settings.components, 0), settings.ridge, settings.prune)
    for _ in range(EPOCHS[method]["epochs"]):
        mixture.refit(features())
        run_epoch(optimiser, lambda batch: mixture.nearest_distance(encoder(batch)))
    mixture.refit(features())
    mixture.drop_dead()
    weights = mixture.whiteners.flatten(0, 1)
    offsets = -(mixture.whiteners @ mixture.means[:, :, None]).flatten()

    def novelty(batch: Tensor) -> Tensor:
        whitened = torch.addmm(offsets, encoder((batch - mean) / deviation), weights.T)
        return whitened.view(-1, *mixture.means.shape).square().sum(2).amin(1)

    return novelty


def our_fit(method: str, profiles: Array, device: str) -> None:
    detector = make_detector(method, device=device, batch_size=BATCH, **EPOCHS[method])
    compile_rule(detector.fit_library(Library(Profiles(profiles))).rule, profiles.shape[1])


def their_fit(method: str, profiles: Array, device: str) -> None:
    with torch.device(device):
        # Reading a score back waits for a GPU to finish.
        plain_fit(method, profiles)(torch.tensor(profiles[:2])).sum().item()


def training(train: Profiles, device: str = "cpu") -> Iterator[Race]:
    """The cell count must be a multiple of 16."""
    known = plain_preprocessing(train.profiles)
    for method, name in (("dmmsvdd", "DMMSVDD"), ("deep-svdd", "Deep SVDD")):
        # Both sides import modules on first use.
        their_fit(method, known[:BATCH], device)
        our_fit(method, known[:BATCH], device)
        theirs, ours = (
            seconds(partial(fit, method, known, device)) for fit in (their_fit, our_fit)
        )
        yield Race(f"{name} training", PEER, theirs, ours)


def scoring(train: Profiles, test: Profiles) -> Iterator[Race]:
    """The cost of scoring depends on neither the library's size nor the epochs."""
    library, queries = train[:: max(1, len(train) // 1600)], test.profiles
    novelty = plain_fit("dmmsvdd", plain_preprocessing(library.profiles))
    rejector = Rejector("dmmsvdd", options=EPOCHS["dmmsvdd"], device="cpu")
    threshold = rejector.fit(library, self_test=False).threshold

    @torch.inference_mode()
    def plain_decide(profiles: Array) -> list[Tensor]:
        chunks = (profiles[i : i + SCORING_BATCH] for i in range(0, len(profiles), SCORING_BATCH))
        return [novelty(torch.from_numpy(plain_preprocessing(c))) > threshold for c in chunks]

    def batch(decide: Callable[[Array], object]) -> float:
        return seconds(lambda: decide(queries))

    def single(decide: Callable[[Array], object]) -> float:
        rows = queries[:SINGLE_PROFILES, None]
        return seconds(lambda: [decide(row) for row in rows]) / len(rows)

    def our_decide(profiles: Array) -> Array:
        return rejector.model_.scorer.stages["method"].run(profiles, "novelty")[0] > threshold

    theirs = batch(plain_decide)
    yield Race("DMMSVDD scoring, the same work", PEER, theirs, batch(our_decide))
    yield Race("DMMSVDD, whole `decide`", PEER, theirs, batch(rejector.decide))
    yield Race("the same on one profile", PEER, single(plain_decide), single(rejector.decide))


def on_cuda() -> str:
    """The seconds of the peer, and of our loop without and with its replay."""
    rows = [["Training", "Profiles", "Plain PyTorch", "Step by step", "Replayed", "Gain"]]
    library = simulate("aircraft", per_type=GPU_ROWS[0] // 10)[0]
    for count in GPU_ROWS:
        known = np.resize(library.profiles, (count, library.cells))
        for method, race in zip(EPOCHS, training(Profiles(known), "cuda"), strict=True):
            with patch.object(loop, "can_replay", return_value=False):
                stepwise = seconds(partial(our_fit, method, plain_preprocessing(known), "cuda"))
            times = (f"{each:.2f}" for each in (race.theirs, stepwise, race.ours))
            rows.append([method, f"{count:,}", *times, f"{race.theirs / race.ours:.1f}"])
            print(*rows[-1], file=sys.stderr)
    return markdown_table(rows)


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(on_cuda())

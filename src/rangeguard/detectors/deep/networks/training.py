"""The one training loop. A method supplies an `Objective`; the loop does the rest."""

import hashlib
import json
import math
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from rangeguard.core.checkpoints import checkpoint_path
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import atomic_write
from rangeguard.core.progress import track
from rangeguard.detectors.deep.networks.replay import ReplayedStep, can_replay

Curves = dict[str, list[float]]

CHECKPOINT_SECONDS = 15.0
# A stage that is quicker than this is cheaper to repeat than to keep.
LONG_STAGE_SECONDS = 2.0
WARM_UP_SHARE = 0.1
SHAPES = ("constant", "step", "cosine", "one-cycle")
OPTIMISERS: dict[str, tuple[Any, dict[str, float]]] = {
    "adam": (torch.optim.Adam, {}),
    "adamw": (torch.optim.AdamW, {}),
    "sgd": (torch.optim.SGD, {"momentum": 0.9}),
}

_seeding = threading.RLock()


class Objective(nn.Module):
    """A loss over the rows of some data. Whatever training changes must be in its `state_dict`."""

    def hold(self, **data: ArrayLike | Tensor) -> None:
        """Keep data as attributes that follow the module to its device but are never saved."""
        for name, values in data.items():
            tensor = values if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        """The mean loss of these rows. All randomness comes from `generator`, on their device.

        A GPU replays one call, so it must read no tensor's value in Python, and must change its
        state in place.
        """
        raise NotImplementedError

    def start_epoch(self, epoch: int) -> Mapping[str, float]:
        """Called without gradients, in evaluation mode. What it returns joins the curves."""
        return {}


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    optimiser: str = "adam"
    """One of `OPTIMISERS`."""
    shape: str = "constant"
    """Of the rate: "step" divides it by 10 half-way; "one-cycle" is "cosine" after a warm-up."""
    max_gradient_norm: float | None = None

    def __post_init__(self) -> None:
        for name, valid, rule in (
            ("epochs", self.epochs >= 0, "at least 0"),
            ("batch_size", self.batch_size >= 1, "at least 1"),
            ("learning_rate", 0 < self.learning_rate < math.inf, "positive"),
            ("weight_decay", 0 <= self.weight_decay < math.inf, "at least 0"),
            ("optimiser", self.optimiser in OPTIMISERS, f"one of {', '.join(OPTIMISERS)}"),
            ("shape", self.shape in SHAPES, f"one of {', '.join(SHAPES)}"),
        ):
            if not valid:
                raise RangeguardError(f"{name} must be {rule}, not {getattr(self, name)!r}")

    def rate(self, done: float) -> float:
        """The learning rate once this share of the training is done."""
        if self.shape == "constant":
            return self.learning_rate
        if self.shape == "step":
            return self.learning_rate * (1.0 if done < 0.5 else 0.1)
        warm_up = min(1.0, done / WARM_UP_SHARE) if self.shape == "one-cycle" else 1.0
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * done)) / 2


def train(
    objective: Objective, rows: int, schedule: Schedule, *, seed: int, device: str, description: str
) -> Curves:
    """Minimise the objective over `rows` rows, and leave it on the CPU in evaluation mode.

    Returns one value per epoch for "loss" and for all that `start_epoch` reports.
    """
    place = choose_device(device)
    path = _checkpoint_for(objective, rows, schedule, seed, place)
    objective.to(place)
    parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    on_cuda = place.type == "cuda"
    # A replayed step reads the rate from the device, where the loop can change it.
    rate = torch.zeros((), dtype=torch.float32 if on_cuda else torch.float64, device=place)
    kind, extras = OPTIMISERS[schedule.optimiser]
    if on_cuda and schedule.optimiser != "sgd":
        extras = extras | {"capturable": True}
    optimiser = kind(parameters, rate, weight_decay=schedule.weight_decay, fused=True, **extras)
    curves = _resume(path, objective, optimiser)
    # A remainder of under half a batch joins the last batch, or it would upset batch normalisation.
    size = max(2, schedule.batch_size)
    cuts = list(range(size, rows - size // 2, size))
    steps = len(cuts) + 1
    generator = torch.Generator(place)
    total = torch.zeros((), device=place)

    def learn(batch: Tensor) -> None:
        optimiser.zero_grad()
        with torch.enable_grad():
            loss = objective(batch, generator)
            loss.backward(inputs=parameters)
        if schedule.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(parameters, schedule.max_gradient_norm, foreach=True)
        optimiser.step()
        total.add_(loss.detach())

    started = saved = time.monotonic()
    for epoch in track(range(len(curves["loss"]), schedule.epochs), description):
        # Seeding each epoch spares checkpoints the generator's state.
        generator.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))
        with torch.no_grad():
            report = objective.eval().start_epoch(epoch)
        objective.train()
        total.zero_()
        # Captured anew each epoch, since `start_epoch` may replace tensors or change the loss.
        take_step = ReplayedStep(learn, size, generator) if can_replay(place, steps) else learn
        order = torch.randperm(rows, generator=generator, device=place)
        for step, batch in enumerate(order.tensor_split(cuts), start=epoch * steps):
            rate.fill_(schedule.rate((step + 0.5) / steps / schedule.epochs))
            take_step(batch)

        for name, value in {"loss": total.item() / steps, **report}.items():
            curves.setdefault(name, []).append(float(value))
        if not math.isfinite(curves["loss"][-1]):
            raise RangeguardError(
                f"{description}: the loss is not finite in epoch {epoch + 1}; "
                "normalise the profiles (--preprocess paper-a) or lower the learning rate"
            )
        now = time.monotonic()
        ends_long_stage = epoch == schedule.epochs - 1 and now - started >= LONG_STAGE_SECONDS
        if path is not None and (ends_long_stage or now - saved >= CHECKPOINT_SECONDS):
            _save(path, objective, optimiser, curves)
            saved = now

    optimiser.zero_grad()
    objective.cpu().eval()
    return curves


def choose_device(name: str) -> torch.device:
    """The named device; "auto" is CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", str(name)):
        raise RangeguardError(f"{name!r} is not a device; choose auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise RangeguardError(
            f"there is no device {name}: PyTorch finds {torch.cuda.device_count()} CUDA devices; "
            "use --device cpu"
        )
    return device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build networks inside this block: PyTorch draws initial weights from its global generator."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**64)
        yield


def _checkpoint_for(objective: Objective, *settings: object) -> Path | None:
    if checkpoint_path("") is None:
        return None
    options = [
        (type(module).__name__, name, value)
        for module in objective.modules()
        for name, value in vars(module).items()
        if isinstance(value, int | float | str | tuple) and name != "training"
    ]
    tensors = dict([*objective.named_parameters(), *objective.named_buffers()])
    return checkpoint_path(_digest(tensors, repr((settings, options))))


def _digest(tensors: Mapping[str, Tensor], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        digest.update(f"{name}{tensors[name].shape}".encode())
        digest.update(tensors[name].detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _save(
    path: Path, objective: Objective, optimiser: torch.optim.Optimizer, curves: Curves
) -> None:
    tensors = {f"objective/{name}": value for name, value in objective.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    tensors = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
    text = json.dumps(curves)
    with atomic_write(path) as file:
        file.write(
            safetensors.torch.save(tensors, {"curves": text, "digest": _digest(tensors, text)})
        )


def _resume(path: Path | None, objective: Objective, optimiser: torch.optim.Optimizer) -> Curves:
    """Load the checkpoint, if there is a whole one, and return the curves so far."""
    if path is None:
        return {"loss": []}
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            notes = file.metadata() or {}
        if notes["digest"] != _digest(tensors, notes["curves"]):
            return {"loss": []}
    except OSError, KeyError, TypeError, safetensors.SafetensorError:
        return {"loss": []}
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = value
    objective.load_state_dict(groups.pop("objective"))
    parameters = optimiser.param_groups[0]["params"]
    for index, moments in groups.items():
        # The fused step needs each moment laid out in memory as its parameter is.
        parameter = parameters[int(index)]
        optimiser.state[parameter] = {
            name: value.to(parameter.device)
            if name == "step"
            else torch.empty_like(parameter).copy_(value)
            for name, value in moments.items()
        }
    curves: Curves = json.loads(notes["curves"])
    return curves

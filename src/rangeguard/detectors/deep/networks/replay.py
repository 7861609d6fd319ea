"""Replays a training step as a CUDA graph.

These networks are so small that a GPU spends nearly all of a step waiting for kernel launches.
A graph launches all of them at once.
"""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

# The optimiser makes its state, and CUDA's libraries their workspaces, in the first steps.
WARM_UP_STEPS = 2
# A shorter epoch would not repay its capture.
FEWEST_STEPS = 8

# PyTorch allows one capture at a time in a process.
_capturing = threading.Lock()


class ReplayedStep:
    """Does what `learn` does to a batch of row numbers; by a graph, if the batch has this size."""

    def __init__(
        self, learn: Callable[[Tensor], None], size: int, generator: torch.Generator
    ) -> None:
        self.learn, self.generator = learn, generator
        self.rows = torch.empty(size, dtype=torch.int64, device=generator.device)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.calls = 0

    def __call__(self, batch: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS or len(batch) != len(self.rows):
            self.learn(batch)
            return
        self.rows.copy_(batch)
        if self.graph is None:
            self.graph = self._captured()
        self.graph.replay()

    def _captured(self) -> torch.cuda.CUDAGraph:
        with _capturing:
            # A graph advances the device's default generator, which therefore takes on our state.
            default = torch.cuda.default_generators[torch.cuda.current_device()]
            graph, own_state = torch.cuda.CUDAGraph(), default.graphsafe_get_state()
            default.graphsafe_set_state(self.generator)
            try:
                # Other threads may go on using the GPU.
                with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                    self.learn(self.rows)
            finally:
                default.graphsafe_set_state(own_state)
        return graph


def can_replay(device: torch.device, steps: int) -> bool:
    """Whether an epoch of this many steps gains by a graph, which is the current device's."""
    is_current = device.type == "cuda" and device.index in (None, torch.cuda.current_device())
    return is_current and steps >= FEWEST_STEPS

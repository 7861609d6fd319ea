"""The front end, through which every profile passes before any method sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value
from rangeguard.signal.clutter import empty_windows
from rangeguard.signal.screen import Screen


@dataclass(frozen=True)
class Front:
    shape: tuple[int, ...]
    """Of one raw profile: (cells,) or (channels, cells)."""
    screen: Screen

    @classmethod
    def fit(cls, profiles: Array) -> Self:
        """Learn from a library's raw amplitudes."""
        return cls(profiles.shape[1:], Screen.fit(profiles))

    def rule(self, x: Value) -> dict[str, Value]:
        """`amplitude`, which the methods take; `reason`, a code of `core.decisions`; `clarity`."""
        return {"amplitude": x, **self.screen.rule(x)}

    def empty_windows(self, count: int, rng: np.random.Generator) -> Array:
        """About so many raw windows without a target, as this receiver would give them."""
        channels = int(np.prod(self.shape[:-1]))
        kinds = empty_windows(count // 3 * channels, self.shape[-1], rng)
        return np.concatenate(kinds).reshape(-1, *self.shape).astype(np.float32)

"""What was asked for."""

# `inspect.signature`, and so `help`, would look up the names that only type checkers import.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rangeguard.preprocess import Step


@dataclass(frozen=True)
class Settings:
    """The arguments of `Rejector`, and whether its `fit` left the self-test on."""

    method: str
    false_alarm: float
    preset: str | None
    options: Mapping[str, Any] | None
    preprocess: str | Sequence[Step] | None
    seed: int
    device: str = "auto"
    self_test: bool = True

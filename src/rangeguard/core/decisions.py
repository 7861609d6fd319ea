"""What a rejector answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from rangeguard.core.profiles import Array

# Why a window or a track got no verdict; 0 means that it was judged.
SET_ASIDE = ("", "no-target", "too-faint", "corrupt", "unseen-aspect", "undecided")
JUDGED, NO_TARGET, TOO_FAINT, CORRUPT, UNSEEN_ASPECT, UNDECIDED = range(len(SET_ASIDE))
NOVEL = "novel"
DEFAULT_COVERAGE = 0.99

# An array or a graph's value: the rules that decide are written once, for both.
Tensor = Any
Verdict = Mapping[str, Tensor]
"""`novelty`, `p_value`, `unknown`, `set_aside`, `type`, `category`, and the `Decisions` fields
`shortlist`, `chances`, `least_chance` and `weight`. The type and category are numbers, or -1."""


@dataclass(eq=False)
class Decisions:
    """One entry per profile, or per track, in the order of the input."""

    novelty: Array
    """Higher is more likely unknown; infinite for a bad profile."""
    p_value: Array
    """The share of known targets that look at least this novel."""
    unknown: Array
    """True where the target is rejected."""
    label: Array
    """The closest known type; empty if the library has no labels or the profile is bad."""
    tracks: Array | None = None
    """The track of each entry, when deciding by track."""
    set_aside: Array | int = JUDGED
    """For each entry, its place in `SET_ASIDE`."""
    category: Array = field(default_factory=lambda: np.array(""))
    """The likeliest category; empty where there is none, or it cannot be trusted."""
    types: Array = field(default_factory=lambda: np.array([""]))
    """The library's types, which are the columns of `probabilities`."""
    shortlist: Array = field(default_factory=lambda: np.zeros((1, 1), np.int64))
    chances: Array = field(default_factory=lambda: np.ones((1, 1), np.float32))
    """Of each shortlisted type. A large library's others share the rest, and take no memory."""
    least_chance: Array | float = 0.0
    """That of a candidate."""
    weight: Array | float = 1.0
    """How much evidence the entry holds, in judged windows."""
    clarity: Array | float = np.nan
    """A profile's height above its noise, in dB. A track has none."""

    @classmethod
    def of(
        cls, verdict: Verdict, types: Array, categories: Array, tracks: Array | None = None
    ) -> Self:
        """With the verdict's numbers as names."""
        same = (
            "novelty",
            "p_value",
            "unknown",
            "set_aside",
            "shortlist",
            "chances",
            "least_chance",
            "weight",
        )
        return cls(
            **{name: verdict[name] for name in same},
            label=np.append(types, "")[verdict["type"]],
            category=np.append(categories, "")[verdict["category"]],
            clarity=verdict.get("clarity", np.nan),
            types=types,
            tracks=tracks,
        )

    def __len__(self) -> int:
        return len(self.novelty)

    @property
    def decision(self) -> Array:
        return np.where(self.unknown, "unknown", "known")

    @property
    def reason(self) -> Array:
        """Empty for a known target; otherwise `novel`, or why it could not be judged."""
        return np.where(self.unknown, np.array([NOVEL, *SET_ASIDE[1:]])[self.set_aside], "")

    @property
    def confidence(self) -> Array:
        """The chance that `label` is right; NaN for a rejected target, of which none is claimed."""
        return np.asarray(confidence(self.chances, self.unknown))

    @cached_property
    def probabilities(self) -> Array:
        """(n, types): the chance of each type, if the target is of one of them."""
        found = probabilities(self.shortlist, self.chances, len(self.types))
        return np.broadcast_to(found, (len(self), len(self.types)))

    @property
    def candidates(self) -> Array:
        """Tuples of types that hold a known target's own as often as asked."""
        lists, numbers = self.distinct_candidates()
        return np.asarray(np.fromiter(lists, object)[numbers])

    def distinct_candidates(self) -> tuple[list[tuple[str, ...]], Array]:
        """The short lists that occur, and which of them each entry has."""
        is_listed = are_candidates(
            self.probabilities, np.broadcast_to(self.least_chance, len(self))
        )
        keys = np.packbits(is_listed & (self.label != "")[:, None], axis=1)
        distinct, numbers = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)
        masks = np.unpackbits(distinct[:, None].view(np.uint8), axis=1, count=len(self.types))
        return [tuple(self.types[mask > 0].tolist()) for mask in masks], numbers


def confidence(chances: Tensor, unknown: Tensor) -> Tensor:
    return np.where(unknown, np.nan, chances.max(-1))


def probabilities(shortlist: Tensor, chances: Tensor, types: int) -> Tensor:
    """Types that are not on the shortlist share evenly what chance is left."""
    is_listed = np.equal(shortlist[..., None], np.arange(types)).astype(np.float32)
    is_other = 1.0 - is_listed.max(-2)
    left = np.maximum(1.0 - chances.sum(-1, keepdims=True), 0.0)
    each = left / np.maximum(is_other.sum(-1, keepdims=True), 1.0)
    return (is_listed * chances[..., None]).sum(-2) + is_other * each


def are_candidates(probabilities: Tensor, least_chance: Tensor) -> Tensor:
    """The likeliest type always is one."""
    return probabilities >= np.minimum(least_chance, probabilities.max(-1))[:, None]

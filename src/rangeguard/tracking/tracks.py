"""Keeps the state of each track by its name."""

from collections.abc import Sequence

import numpy as np

from rangeguard.core.decisions import Decisions, probabilities
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import numbered, rows_by_type
from rangeguard.tracking.persistence import normal_scores
from rangeguard.tracking.step import VOTES, TrackTest, along_first_axis

# Of the states that one step holds at once.
CHUNK_VALUES = 2**20


class Tracks:
    """`states` holds each track's numbers, in order of first appearance. Drop one to end it."""

    def __init__(self, test: TrackTest, types: int) -> None:
        self.test, self.types = test, types
        self.states: dict[str, Array] = {}
        self._new = np.zeros(VOTES + types)

    def add(self, names: Sequence[str] | Array, decisions: Decisions) -> None:
        """Take the decisions on some profiles, each under its track's name."""
        size = max(1, CHUNK_VALUES // len(self._new))
        for start in range(0, len(names), size):
            self.follow(names[start : start + size], decisions, slice(start, start + size))

    def follow(
        self, names: Sequence[str] | Array, decisions: Decisions, rows: slice | Array = slice(None)
    ) -> Array:
        """As `add`, for these rows of the decisions. Gives its track's state after each."""
        count, names = len(decisions), np.asarray(names)
        shortlist, chances = (
            np.broadcast_to(each, (count, each.shape[1]))[rows]
            for each in (decisions.shortlist, decisions.chances)
        )
        windows = (
            normal_scores(decisions.p_value[rows]),
            *(
                np.broadcast_to(each, count)[rows]
                for each in (decisions.weight, decisions.set_aside)
            ),
            probabilities(shortlist, chances, self.types),
        )
        numbers = numbered(names)
        order, lengths = np.argsort(numbers, kind="stable"), np.bincount(numbers)
        starts = np.cumsum(lengths) - lengths
        distinct = names[order[starts]].tolist()
        states = np.array([self.states.get(name, self._new) for name in distinct])
        after = np.empty((len(names), len(self._new)))
        # Tracks with as many windows each take them all in one step.
        for alike in rows_by_type(lengths):
            own = order[starts[alike] + np.arange(lengths[alike[0]])[:, None]]
            evidence, weight, set_aside, chances = (each[own] for each in windows)
            after[own] = self.test.step(
                states[alike], evidence, weight, set_aside, chances, along_first_axis
            )
        self.states.update(
            zip(distinct, map(np.copy, after[order[starts + lengths - 1]]), strict=True)
        )
        return after

    @property
    def all(self) -> tuple[Array, Array]:
        """Every track's state, and its name."""
        return np.array(list(self.states.values())), np.array(list(self.states))


class TrackNames:
    """Gives the track of each row, a batch at a time, and refuses one that holds two targets."""

    def __init__(self) -> None:
        self._identities: dict[tuple[str, str], str] = {}

    def of(self, data: Profiles) -> Array:
        names = require_tracks(data)
        for kind, column in (("label", data.labels), ("individual", data.individuals)):
            pairs = () if column is None else zip(names.tolist(), column.tolist(), strict=True)
            for row, (name, identity) in enumerate(pairs, data.first_row):
                # An empty one is not known, and contradicts nothing.
                if identity and self._identities.setdefault((kind, name), identity) != identity:
                    raise RangeguardError(
                        f"{data.source}: row {row} (from 0) gives track {name!r} a second "
                        f"{kind}; a track must be one target, so give each its own name"
                    )
        return names


def require_tracks(data: Profiles, otherwise: str = "or decide by profile") -> Array:
    if data.tracks is None:
        raise RangeguardError(
            f"{data.source}: has no tracks; add a `tracks` column or variable, {otherwise}"
        )
    return data.tracks

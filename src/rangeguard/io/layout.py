"""An array of samples with the decisions about it, which then reads it as profiles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.io.blame import blame
from rangeguard.io.options import ROLES
from rangeguard.io.patterns import is_missing
from rangeguard.io.units import to_range_cells
from rangeguard.io.variable import Variable
from rangeguard.signal.bursts import integrate


@dataclass(eq=False)
class Layout:
    """Once decided, `samples` is rows x [pulses] x [channels] x positions."""

    path: Path
    samples: Variable
    beside: list[Variable]
    # The positions that hold cells, nearest first, and those of the wanted channels.
    positions: Array = field(init=False)
    channels: list[int] | None = None
    units: str = ""
    # The pulses of a burst that is yet to be integrated, and how many rows they take.
    pulses: int | None = None
    rows_per_profile: int = 1
    metadata: dict[str, Array] = field(default_factory=dict)
    # The roles in which an empty name is allowed, and means not known.
    may_be_empty: set[str] = field(default_factory=set)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Keeps track 1 of this file apart from track 1 of another.
    track_prefix: str = ""

    @property
    def count(self) -> int:
        return self.samples.shape[0] // self.rows_per_profile

    def batches(self) -> Iterator[Profiles]:
        start, first, last = 0, self.positions[0], self.positions[-1]
        cells = slice(first, last + 1) if (np.diff(self.positions) == 1).all() else self.positions
        # The axis of a single channel would pass for one of pulses.
        channels = self.channels[0] if self.channels and len(self.channels) == 1 else self.channels
        with blame(self.path):
            for block in self.samples.blocks(self.rows_per_profile):
                wanted = block if channels is None else block[..., channels, :]
                yield self._record(to_range_cells(wanted[..., cells], self.units), start)
                start += len(block)

    def _record(self, cells: Array, start: int) -> Profiles:
        known = {role: each[start : start + len(cells)] for role, each in self.metadata.items()}
        for role, values in known.items():
            for row in [] if role in self.may_be_empty else np.flatnonzero(is_missing(values)):
                if np.isfinite(cells[row]).all() and cells[row].any():
                    remedy = f"fill it in, or give --{role} none"
                    raise RangeguardError(f"row {start + row} (from 0) has no {role}; {remedy}")
        if self.track_prefix:
            known["tracks"] = np.strings.add(self.track_prefix, known["tracks"].astype(str))
        said: dict[str, Any] = {ROLES[role]: each for role, each in known.items()} | self.facts
        if self.pulses:
            return integrate(cells, pulses=self.pulses, source=f"from row {start}", **said)
        return Profiles(cells, **said)

"""An array of samples with every decision about it made, ready to be read as profiles."""

from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass
class Layout:
    """`samples` is rows x [pulses] x [channels] x positions, and `notes` explain the reading."""

    path: Path
    samples: Variable
    # The positions that hold cells, nearest first, and those of the channels that are wanted.
    positions: Array
    channels: list[int] | None
    units: str
    # How many pulses are yet to be integrated: an axis of `samples`, or consecutive rows.
    pulses: int | None
    metadata: dict[str, Array]
    facts: dict[str, Any]
    notes: list[str]
    # Keeps track 1 of this file apart from track 1 of another.
    track_prefix: str = ""

    @property
    def rows_per_profile(self) -> int:
        is_flat = len(self.samples.shape) == 2 + (self.channels is not None)
        return self.pulses if self.pulses and is_flat else 1

    @property
    def count(self) -> int:
        return self.samples.shape[0] // self.rows_per_profile

    def batches(self) -> Iterator[Profiles]:
        start, first, last = 0, self.positions[0], self.positions[-1]
        cells = slice(first, last + 1) if (np.diff(self.positions) == 1).all() else self.positions
        with blame(self.path):
            for block in self.samples.blocks(self.rows_per_profile):
                wanted = block if self.channels is None else block[..., self.channels, :]
                yield self._record(to_range_cells(wanted[..., cells], self.units), start)
                start += len(block)

    def _record(self, cells: Array, start: int) -> Profiles:
        known = {role: each[start : start + len(cells)] for role, each in self.metadata.items()}
        for role, values in known.items():
            rows = cells[missing := np.flatnonzero(is_missing(values))].reshape(-1, cells[0].size)
            for row in missing[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]:
                raise RangeguardError(
                    f"row {start + row} (from 0) has no value for the {role}; "
                    f"fill it in, or give --{role} none"
                )
        if self.track_prefix:
            known["tracks"] = np.strings.add(self.track_prefix, known["tracks"].astype(str))
        said = {ROLES[role]: values for role, values in known.items()} | self.facts
        if self.pulses:
            return integrate(cells, pulses=self.pulses, source=f"from row {start}", **said)
        return Profiles(cells, **said)

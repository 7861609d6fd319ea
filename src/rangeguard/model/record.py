"""Everything that a fitted rejector knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from rangeguard.core.decisions import CORRUPT, NO_TARGET
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import Coverage
from rangeguard.model.selftest import SelfTest
from rangeguard.signal.geometry import Geometry
from rangeguard.thresholds.calibration import Calibration
from rangeguard.thresholds.holdout import HoldOut

if TYPE_CHECKING:
    from rangeguard.preprocess import Step

# What every graph gives. Its other outputs explain these.
DECIDING_OUTPUTS = ("novelty", "type", "reason")


@dataclass(frozen=True)
class Settings:
    """What was asked for: the arguments of `Rejector`."""

    method: str
    false_alarm: float
    preset: str | None
    options: Mapping[str, Any] | None
    preprocess: "str | Sequence[Step] | None"
    seed: int
    device: str = "auto"


@dataclass(frozen=True)
class Memory:
    """What `enroll` continues from, so that it needs none of the original files."""

    known: Profiles
    unknown: Array | None
    hold_out: HoldOut
    state: dict[str, Array]


@dataclass(frozen=True)
class Model:
    program: Program
    """From raw profiles to the `DECIDING_OUTPUTS`, and to the views that explain them."""
    geometry: Geometry
    """The profiles that the program takes."""
    elevation_deg: float | None
    """The library's median elevation."""
    types: Array
    """The sorted type names; a single empty name if the library had no labels."""
    coverage: list[Coverage]
    """What the library holds of each type; empty if a file of format 1 kept no library."""
    calibration: Calibration
    self_test: SelfTest | None
    """None with a single type, and in a file of format 1."""
    levels: Array
    """The library's amplitude and noise levels, from `signal.levels.describe_levels`."""
    steps: list[tuple[str, dict[str, Any]]]
    """The name and arguments of each preprocessing step in the program."""
    parameters: dict[str, Any]
    """The method's options as fitted, so that `enroll` outlives a change of defaults."""
    depends_on_gain: bool
    history: dict[str, list[float]]
    """The training curves."""
    provenance: list[dict[str, Any]]
    """One entry for the fit, and one for each later `calibrate`, `enroll` or `remove`."""
    memory: Memory | None

    @property
    def cells(self) -> int:
        return self.geometry.cells

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that the program takes beside the profiles."""
        return self.program.inputs

    def run(self, data: Profiles, *outputs: str) -> list[Array]:
        """Some of the program's outputs, for profiles of the model's geometry."""
        columns = data.columns
        for name in set(self.inputs) - columns.keys():
            raise RangeguardError(
                f"{data.source}: has no {name}, which this model needs; give it for each profile"
            )
        inputs = {name: columns[name] for name in self.inputs}
        return self.program.run(data.profiles, *outputs, **inputs)

    def score(self, data: Profiles) -> tuple[Array, Array, Array]:
        """Each profile's novelty, closest type's name and place in `SET_ASIDE`."""
        novelty, closest, set_aside = self.run(data, *DECIDING_OUTPUTS)
        label = self.types[closest]
        # A score that overflowed belongs to a profile unlike any in the library.
        novelty[~np.isfinite(novelty)] = np.inf
        if bad := list(data.bad_rows()):
            is_empty = ~data.profiles[bad].reshape(len(bad), -1).any(axis=1)
            novelty[bad], label[bad] = np.inf, ""
            set_aside[bad] = np.where(is_empty, NO_TARGET, CORRUPT)
        return novelty, label, set_aside

    def learnt_rows(self, data: Profiles) -> list[int]:
        """The rows that are in the library. Without a memory, only its whole file is recognised."""
        if self.memory is None:
            return list(range(len(data))) if self.provenance[0]["sha256"] == data.digest() else []
        library = {hash(profile.tobytes()) for profile in self.memory.known.profiles}
        return [row for row, each in enumerate(data.profiles) if hash(each.tobytes()) in library]


def provenance_entry(action: str, data: Profiles) -> dict[str, Any]:
    from importlib.metadata import version

    return {
        "action": action,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "rangeguard": version("rangeguard"),
        "source": PurePath(data.source).name,
        "profiles": len(data),
        "sha256": data.digest(),
    }

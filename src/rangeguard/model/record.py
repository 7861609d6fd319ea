"""Everything that a fitted rejector knows."""

from dataclasses import dataclass
from typing import Any

from rangeguard.core.profiles import Array, Profiles
from rangeguard.graph.runtime import Program
from rangeguard.thresholds.calibration import Calibration
from rangeguard.thresholds.holdout import HoldOut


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
    """From raw profiles to `novelty` and `type`, and to the views that explain them."""
    cells: int
    types: Array
    """The sorted type names; a single empty name if the library had no labels."""
    calibration: Calibration
    levels: Array
    """The library's amplitude and noise levels, from `conditions.describe_levels`."""
    steps: list[tuple[str, dict[str, Any]]]
    """The name and arguments of each preprocessing step in the program."""
    parameters: dict[str, Any]
    """The method's options as fitted, so that `enroll` outlives a change of defaults."""
    depends_on_gain: bool
    history: dict[str, list[float]]
    provenance: list[dict[str, Any]]
    """One entry for the fit, and one for each later `calibrate` or `enroll`."""
    memory: Memory | None

    def learnt_rows(self, data: Profiles) -> list[int]:
        """The rows that are in the library. Without a memory, only its whole file is recognised."""
        if self.memory is None:
            return list(range(len(data))) if self.provenance[0]["sha256"] == data.digest() else []
        library = {hash(profile.tobytes()) for profile in self.memory.known.profiles}
        return [row for row, each in enumerate(data.profiles) if hash(each.tobytes()) in library]

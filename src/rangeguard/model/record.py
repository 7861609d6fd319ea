"""Everything that a fitted rejector knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from rangeguard.calibration.conformal import Calibration
from rangeguard.core.decisions import CORRUPT, NO_TARGET
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.wording import percent
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import Coverage
from rangeguard.model.selftest import SelfTest
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.levels import LEAST_ROWS, other_units
from rangeguard.validation.blocks import HoldOut
from rangeguard.validation.copies import matching, originals

if TYPE_CHECKING:
    from rangeguard.preprocess import Step

# What every graph gives. Its other outputs explain these.
DECIDING_OUTPUTS = ("novelty", "type", "reason")
UNITS_SAMPLE_ROWS = 200
LEAST_CATCH = 0.025
USUAL_RATES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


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
    too_thin: Calibration | None
    """The held-out scores of the types that are too thin to have a say in the threshold."""
    self_test: SelfTest | None
    """None with a single type, for a network, and in a file of format 1."""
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
    fingerprints: Array | None
    """Without a memory, these tell copies of the library's profiles."""

    @property
    def cells(self) -> int:
        return self.geometry.cells

    @property
    def is_self_tested(self) -> bool:
        """Whether the fit left the self-test on, as its later changes then do."""
        return bool(self.provenance[0].get("self_test", True))

    @cached_property
    def adapted(self) -> dict[tuple[Geometry, float], "Model"]:
        """The models made from this one so far, by field geometry and false-alarm rate."""
        return {}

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

    def score(self, data: Profiles, *, is_valid: bool = False) -> tuple[Array, Array, Array]:
        """Each profile's novelty, closest type's name and place in `SET_ASIDE`.

        `is_valid` says that the caller has already found no bad row.
        """
        novelty, closest, set_aside = self.run(data, *DECIDING_OUTPUTS)
        label = self.types[closest]
        # A score that overflowed belongs to a profile unlike any in the library.
        novelty[~np.isfinite(novelty)] = np.inf
        if not is_valid and (bad := list(data.bad_rows())):
            is_empty = ~data.profiles[bad].reshape(len(bad), -1).any(axis=1)
            novelty[bad], label[bad] = np.inf, ""
            set_aside[bad] = np.where(is_empty, NO_TARGET, CORRUPT)
        return novelty, label, set_aside

    def learnt_rows(self, data: Profiles) -> list[int]:
        """The rows that copy one of the library's, up to gain, shift and rounding."""
        rows = np.delete(np.arange(len(data)), list(data.bad_rows()))
        is_copy = np.full(len(rows), self.provenance[0]["sha256"] == data.digest())
        if self.memory is not None and self.memory.known.shape == data.shape:
            library = self.memory.known.profiles
            firsts = originals(np.concatenate([library, data.profiles[rows]]))
            is_copy = firsts[len(library) :] < len(library)
        elif self.fingerprints is not None and len(rows):
            is_copy |= matching(data.profiles[rows], self.fingerprints)
        found: list[int] = rows[is_copy].tolist()
        return found

    def require_units(self, data: Profiles) -> None:
        """Refuse data that is past doubt in other units than the library."""
        if len(data) < LEAST_ROWS:
            return
        sample = data[:: len(data) // UNITS_SAMPLE_ROWS + 1]
        good = np.delete(sample.profiles, list(sample.bad_rows()), axis=0)
        if cause := other_units(self.levels, good):
            raise RangeguardError(f"{data.source}: {cause}")

    def require_catch(self, false_alarm: float, source: str) -> None:
        """Refuse a threshold at which the self-test catches next to nothing."""
        test, calibration = self.self_test, self.calibration
        if test is None or (catch := test.catch(calibration.threshold(false_alarm))) >= LEAST_CATCH:
            return
        rates = (rate for rate in USUAL_RATES if rate > false_alarm)
        catches = ((rate, test.catch(calibration.threshold(rate))) for rate in rates)
        remedies = [
            f"a rate of {rate:g} would catch {percent(share)}"
            for rate, share in catches
            if share > max(0.25, 2 * rate)
        ]
        remedy = remedies[0] if remedies else "check that the types differ with `rangeguard audit`"
        raise RangeguardError(
            f"{source}: at a false-alarm rate of {false_alarm:g} the model would catch only "
            f"{percent(catch)} of targets as unlike its types as they are unlike each other; "
            f"{remedy} (`fit --no-self-test` fits regardless)"
        )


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

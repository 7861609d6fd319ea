"""Everything that a fitted rejector knows."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from rangeguard.calibration.calibrator import LARGEST, Calibrator
from rangeguard.calibration.forecast import Forecast, TypeRate
from rangeguard.core.decisions import (
    CORRUPT,
    DEFAULT_COVERAGE,
    JUDGED,
    NO_TARGET,
    Decisions,
    Tensor,
    Verdict,
)
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly
from rangeguard.model.coverage import Coverage
from rangeguard.model.holdings import DRAWN, Holdings
from rangeguard.model.scorer import Scorer
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.traits import LEAST_ROWS, other_units
from rangeguard.tracking.step import TrackTest
from rangeguard.tracking.tracks import Tracks
from rangeguard.validation.copies import matching, originals
from rangeguard.validation.table import SCORES

UNITS_SAMPLE_ROWS = 200


@dataclass(frozen=True, eq=False)
class Model:
    """It never changes: each operation makes another."""

    settings: Settings
    scorer: Scorer
    calibrator: Calibrator
    library: Holdings | None
    """None for a method that cannot be fitted again from where it is."""
    types: Array
    """The sorted type names; a single empty name if the library had no labels."""
    categories: Array
    """The sorted category names."""
    coverage: list[Coverage]
    """What the library holds of each type; empty if that was not stored."""
    traits: Array
    """The library's contrast, roughness and the like, from `signal.traits.describe_traits`."""
    depends_on_gain: bool
    fingerprints: Array | None
    """Without a library, these and the `digest` tell copies of its profiles."""
    digest: str
    history: dict[str, list[float]]
    """The training curves."""
    provenance: list[dict[str, Any]]
    """A log for people, of the fit and each later change. Nothing acts on it."""

    def __deepcopy__(self, _: object) -> Self:
        return self

    @cached_property
    def id(self) -> str:
        """Models with one id decide alike."""
        calibrator = self.calibrator
        digest = hashlib.sha256(f"{self.geometry} {self.false_alarm} {calibrator.limits}".encode())
        for name in sorted(self.scorer.stages):
            digest.update(self.scorer.stages[name].graph)
        numbers = *vars(calibrator.allowances).values(), *vars(calibrator.naming).values()
        held = calibrator.conformal
        for values in (held.novelty, held.passes, calibrator.reprieves, *numbers):
            digest.update(np.asarray(values, "<f4").tobytes())
        digest.update(repr([self.types.tolist(), self.categories.tolist()]).encode())
        return digest.hexdigest()[:12]

    @property
    def geometry(self) -> Geometry:
        return self.scorer.geometry

    @property
    def false_alarm(self) -> float:
        return self.settings.false_alarm

    @property
    def threshold(self) -> float:
        return self.calibrator.conformal.threshold(self.false_alarm)

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.calibrator, self.false_alarm)

    @property
    def expected_catch(self) -> float | None:
        return self.forecast.catch if self.settings.self_test and not self.is_drawn else None

    @property
    def is_drawn(self) -> bool:
        """Whether a solver made the whole library, whose self-test then says nothing of a field."""
        return bool(self.coverage) and all(each.is_drawn for each in self.coverage)

    @property
    def unpromised(self) -> list[str]:
        """The drawn types, as long as no real profile has shown how far it is from a drawing."""
        is_shown = self.calibrator.conformal.is_from_field
        if self.library is not None and "labels" in (columns := self.library.rows.columns):
            drawn = columns["labels"][self.library.ranks == DRAWN]
            is_shown |= not all(each.is_drawn for each in self.coverage if each.label in drawn)
        return [] if is_shown else [each.label for each in self.coverage if each.is_drawn]

    @property
    def false_alarm_interval(self) -> tuple[float, float]:
        if self.is_drawn and self.unpromised:
            return 0.0, 1.0
        return self.calibrator.conformal.interval(self.false_alarm)

    @property
    def type_rates(self) -> list[TypeRate]:
        sizes = [each.profiles for each in self.coverage]
        return self.forecast.type_rates(self.types.tolist(), sizes) if sizes else []

    def at_rate(self, false_alarm: float) -> Self:
        return replace(self, settings=replace(self.settings, false_alarm=float(false_alarm)))

    def logged(self, action: str, data: Profiles, source: str | None = None) -> Self:
        from importlib.metadata import version

        entry = {
            "action": action,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "rangeguard": version("rangeguard"),
            "source": source or PurePath(data.source).name,
            "profiles": len(data),
            "sha256": data.digest(),
        }
        return replace(self, provenance=[*self.provenance, entry])

    def decide(
        self, data: Profiles, coverage: float = DEFAULT_COVERAGE, *, is_valid: bool = False
    ) -> Decisions:
        """On profiles of the model's geometry. `is_valid` says that no row is bad."""
        inputs = self.scorer.columns_of(data)
        verdict = self.verdict(data.profiles, inputs, coverage, is_valid=is_valid)
        return Decisions.of(verdict, self.types, self.categories)

    def verdict(
        self,
        x: Tensor,
        inputs: Mapping[str, Tensor],
        coverage: float,
        score: Callable[[Tensor, Sequence[str], Mapping[str, Tensor]], dict[str, Tensor]]
        | None = None,
        *,
        is_valid: bool = False,
    ) -> Verdict:
        """From raw profiles, as arrays or as a graph's values. The scorer never meets a bad row."""
        self.calibrator.conformal.require_enough_for(self.false_alarm)
        score = score or self.scorer.on_arrays
        if is_valid:
            scores = score(x, SCORES, inputs)
            return self.calibrator.verdict(scores, self.false_alarm, coverage)
        shape = self.geometry.shape
        is_empty = all_within(x, shape, 0.0, 0.0)
        is_good = all_within(x, shape, 0.0, LARGEST) & ~is_empty
        x = np.where(is_good.reshape(-1, *[1] * len(shape)), x, np.float32(1))
        scores = score(x, SCORES, inputs)
        scores["novelty"] = np.where(is_good, scores["novelty"], np.inf)
        scores["reason"] = np.where(
            is_good, scores["reason"], np.where(is_empty, NO_TARGET, CORRUPT)
        )
        verdict = self.calibrator.verdict(scores, self.false_alarm, coverage)
        return {
            **verdict,
            "type": np.where(is_good, verdict["type"], -1),
            "chances": np.where(is_good[:, None], verdict["chances"], 1 / len(self.types)),
        }

    @cached_property
    def track_test(self) -> TrackTest:
        return TrackTest.of(self.calibrator.conformal, self.false_alarm)

    def new_tracks(self) -> Tracks:
        return Tracks(self.track_test, len(self.types))

    def decide_tracks(
        self, states: Array, names: Array | None = None, coverage: float = DEFAULT_COVERAGE
    ) -> Decisions:
        """One decision for each state, as `Tracks` keeps them."""
        return Decisions.of(
            self.track_verdict(states, coverage), self.types, self.categories, names
        )

    def track_verdict(self, states: Tensor, coverage: float) -> Verdict:
        verdict, naming = self.track_test.verdict(states), self.calibrator.naming
        every_type, is_judged = (
            np.arange(len(self.types))[None],
            np.equal(verdict["set_aside"], JUDGED),
        )
        return {
            **verdict,
            "shortlist": every_type,
            "least_chance": naming.least_chance(np.array([np.inf]), coverage),
            "category": naming.category(
                every_type, verdict["chances"], verdict["unknown"], is_judged
            ),
        }

    def learnt_rows(self, data: Profiles) -> list[int]:
        """The rows that copy one of the library's, up to gain, shift and rounding."""
        rows = np.delete(np.arange(len(data)), list(data.bad_rows()))
        is_copy = np.full(len(rows), self.digest == data.digest())
        if self.library is not None and self.library.known.shape == data.shape:
            library = self.library.known.profiles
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
        sample = data[evenly(len(data), UNITS_SAMPLE_ROWS)]
        good = np.delete(sample.profiles, list(sample.bad_rows()), axis=0)
        if cause := other_units(self.traits, good):
            raise RangeguardError(f"{data.source}: {cause}")


def all_within(values: Tensor, shape: tuple[int, ...], lowest: float, highest: float) -> Tensor:
    """For each row. NaN fails both comparisons, which no runtime's optimiser can remove."""
    values = values.reshape(-1, int(np.prod(shape)))
    return ((values >= lowest) & (values <= highest)).astype(np.float32).min(-1) > 0.5

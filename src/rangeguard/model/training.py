"""Fits the front end, the preprocessing and the method to a library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from rangeguard.calibration.conformal import needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.detectors import make_detector
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.method_graph import method_graph
from rangeguard.model.scorer import Scorer, run_stage
from rangeguard.model.settings import Settings
from rangeguard.preprocess import STEPS, Step, make_steps
from rangeguard.signal.front import Front
from rangeguard.validation.blocks import FOLDS, HoldOut
from rangeguard.validation.table import Scores


@dataclass(frozen=True)
class Prepared:
    """A library, split and preprocessed."""

    library: Library
    rows: Array
    """The rows of the raw library that it holds."""
    held_out: Array
    """For each raw row, whether it is kept back to set the threshold."""


@dataclass(frozen=True)
class Learnt:
    """A fitted method. Rows are numbered as in the raw library."""

    front: Program
    steps: Sequence[Step]
    detector: Detector
    program: Program
    """From the front end's amplitudes to the method's scores and views."""
    rows: Array
    """The rows that it learnt from."""
    held_rows: Array
    """The rows that `score` judges as if they were new."""

    def score(
        self, profiles: Array, rows: Array, as_strangers: bool = False, as_absent: bool = False
    ) -> Scores:
        """Of raw copies of held-out rows."""
        found = run_stage(self.front, profiles, ("amplitude", "reason", "clarity"), {})
        x = found.pop("amplitude")
        if not self.detector.cross_validates:
            return found | run_stage(self.program, x, ("novelty", "shortlist", "affinity"), {})
        for step in self.steps:
            x = step.transform(x)
        return found | self.detector.held_out(
            x, self.rows.searchsorted(rows), as_strangers=as_strangers, as_absent=as_absent
        )

    @property
    def described_steps(self) -> list[tuple[str, dict[str, Any]]]:
        names = {cls: name for name, cls in STEPS.items()}
        return [(names.get(type(s), type(s).__name__), s.get_params()) for s in self.steps]


@dataclass(frozen=True)
class Learner:
    """A library's front end, and an unfitted method that suits the library."""

    front: Front
    steps: Sequence[Step]
    detector: Detector
    examples: Profiles | None
    state: Mapping[str, Array] | None
    aspect_error: float | None

    @classmethod
    def of(
        cls,
        settings: Settings,
        earlier: Scorer | None,
        known: Profiles,
        examples: Profiles | None,
        aspect_error: float | None,
    ) -> Self:
        detector, steps = _unfitted(settings, earlier)
        _require_suited(settings.method, detector, steps, known, examples, aspect_error)
        if detector.cross_validates:
            require_enough(known, len(known), len(known), settings.false_alarm)
        state = earlier.state if earlier and earlier.state else None
        return cls(Front.fit(known.profiles), steps, detector, examples, state, aspect_error)

    @cached_property
    def front_stage(self) -> Program:
        return compile_rule(self.front.rule, self.front.shape)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of a profile as the method takes it."""
        return self._amplitudes(np.ones((1, *self.front.shape))).shape[1:]

    def learn(
        self, known: Profiles, blocks: HoldOut, false_alarm: float, is_field: Array | None = None
    ) -> Learnt:
        """`false_alarm` is the rate for which enough must be held out."""
        detector, steps = clone(self.detector), [clone(step) for step in self.steps]
        known = known.replace(profiles=self._amplitudes(known.profiles))
        examples = self._amplitudes(self.examples.profiles) if self.examples else None
        keeps_back = not detector.cross_validates
        prepared = prepare(steps, known, examples, blocks, false_alarm, keeps_back=keeps_back)
        from_field = None if is_field is None else is_field[prepared.rows]
        try:
            detector.fit_library(
                replace(
                    prepared.library,
                    previous=self.state,
                    from_field=from_field,
                    aspect_error=self.aspect_error,
                )
            )
        # Only the method knows which arrays its state should have, and loading does not import it.
        except (KeyError, IndexError, RuntimeError) as error:
            if self.state is None or not (
                isinstance(error, LookupError) or "state_dict" in str(error)
            ):
                raise
            raise RangeguardError(
                "the model's stored weights are damaged; restore it or fit again"
            ) from error
        program = method_graph(steps, detector, known, prepared.rows, self.aspect_error is not None)
        held_rows = np.flatnonzero(prepared.held_out) if keeps_back else prepared.rows
        return Learnt(self.front_stage, steps, detector, program, prepared.rows, held_rows)

    def _amplitudes(self, profiles: Array) -> Array:
        return self.front_stage.run(profiles, "amplitude")[0]


def prepare(
    steps: Sequence[Step],
    known: Profiles,
    unknown: Array | None,
    hold_out: HoldOut,
    false_alarm: float,
    *,
    keeps_back: bool = True,
) -> Prepared:
    """Keep a fifth of the blocks back if asked, then fit the steps to the rest and apply them."""
    held_out = hold_out.fifth & keeps_back
    rows = np.flatnonzero(~held_out)
    if keeps_back:
        require_enough(known, int(held_out.sum()), len(rows), false_alarm)
    prepared = known[rows]
    for step in steps:
        selected = step.fit(prepared.profiles).selects(prepared.profiles)
        rows, prepared = rows[selected], prepared[selected]
        prepared = prepared.replace(profiles=step.transform(prepared.profiles))
        if unknown is not None:
            unknown = step.transform(unknown)
    if np.ptp(prepared.profiles, axis=0).max() <= 1e-6 * np.abs(prepared.profiles).max():
        raise RangeguardError(
            f"{known.source}: every profile is the same, so nothing can be learnt"
        )
    return Prepared(Library(prepared, unknown, hold_out[rows]), rows, held_out)


def _unfitted(settings: Settings, earlier: Scorer | None) -> tuple[Detector, list[Step]]:
    options = {"seed": settings.seed, "device": settings.device, **(settings.options or {})}
    options |= earlier.parameters if earlier else {}
    detector = make_detector(settings.method, settings.preset, **options)
    if settings.preprocess is not None:
        return detector, make_steps(settings.preprocess)
    if earlier is None:
        return detector, make_steps(settings.preset or detector.preprocessing)
    for name in {name for name, _ in earlier.steps} - STEPS.keys():
        raise RangeguardError(f"a file cannot hold your own step {name}; set `preprocess` again")
    return detector, [STEPS[name](**arguments) for name, arguments in earlier.steps]


def _require_suited(
    method: str,
    detector: Detector,
    steps: Sequence[Step],
    known: Profiles,
    unknown: Profiles | None,
    aspect_error: float | None,
) -> None:
    if unknown is not None and not detector.learns_from_unknown:
        raise RangeguardError(
            f"the method {method} cannot learn from unknown examples; "
            "leave them out, or use match, dmmsad or deep-sad"
        )
    if known.channels and len(known.shape) > 1 and (steps or not detector.takes_channels):
        taker = "preprocessing" if detector.takes_channels else f"the method {method}"
        raise RangeguardError(
            f"{known.source}: has the channels {', '.join(known.channels)} and {taker} takes one; "
            f"choose it, as with --channels {known.channels[0]}, or use match as it comes"
        )
    if aspect_error is not None and not detector.takes_aspect:
        raise RangeguardError(
            f"the method {method} cannot use the tracker's aspect; "
            "leave out --aspect-error, or use match"
        )
    if aspect_error is not None and known.aspect_deg is None:
        raise RangeguardError(
            "the library has no aspects, so the tracker's cannot be used; "
            "fit it with --aspect, or leave out --aspect-error"
        )


def require_enough(known: Profiles, held_out: int, training: int, false_alarm: float) -> None:
    needed = needed_for(false_alarm)
    if held_out < needed or training < FOLDS:
        total = math.ceil(needed * len(known) / held_out) if held_out else needed * FOLDS
        raise RangeguardError(
            f"{known.source}: a false-alarm rate of {false_alarm:g} needs {needed} held-out "
            f"profiles and these {len(known)} give {held_out}; bring about "
            f"{max(total, 2 * FOLDS)} profiles, or ask for a higher rate"
        )

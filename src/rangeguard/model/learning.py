"""Fits the preprocessing and the method to a library, and scores what was held out."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.calibration.conformal import needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array, Profiles
from rangeguard.core.sampling import evenly_per_type, type_numbers
from rangeguard.detectors import make_detector
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.record import Model, Settings
from rangeguard.preprocess import STEPS, Step, make_steps
from rangeguard.signal.screen import Screen
from rangeguard.validation.blocks import FOLDS, HoldOut

# Feature values kept for naming the closest type: few enough to add little to scoring time.
EXEMPLAR_VALUES = 2**15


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

    detector: Detector
    steps: Sequence[Step]
    program: Program
    """From raw profiles to `novelty`, `type` and the views."""
    rows: Array
    """The rows that it learnt from."""
    held_rows: Array
    held_scores: tuple[Array, Array]
    """The novelty and closest type of each of those, scored without its block."""

    def score(self, profiles: Array, rows: Array, as_strangers: bool = False) -> Sequence[Array]:
        """The novelty and closest type of copies of held-out rows."""
        if not self.detector.cross_validates:
            return self.program.run(profiles, "novelty", "type")
        for step in self.steps:
            profiles = step.transform(profiles)
        places = self.rows.searchsorted(rows)
        return self.detector.held_out(profiles, places, as_strangers=as_strangers)


def learn_library(
    settings: Settings,
    earlier: Model | None,
    aspect_error: float | None,
    screen: Callable[[], Screen],
    known: Profiles,
    unknown: Array | None,
    hold_out: HoldOut,
    false_alarm: float | None = None,
) -> Learnt:
    """`false_alarm` is the rate for which enough must be held out, if not that of the settings."""
    rate = false_alarm or settings.false_alarm
    detector, steps = _unfitted(settings, earlier)
    _require_suited(settings.method, detector, steps, known, unknown, aspect_error)
    keeps_back = not detector.cross_validates
    if not keeps_back:
        require_enough(known, len(known), len(known), rate)
    prepared = prepare(steps, known, unknown, hold_out, rate, keeps_back=keeps_back)
    state = earlier.memory.state if keeps_back and earlier and earlier.memory else None
    library = replace(prepared.library, previous=state, aspect_error=aspect_error)
    library = replace(library, clutter_leak=screen().presence.leak)
    try:
        detector.fit_library(library)
    # Only the method knows which arrays its state should have, and loading does not import it.
    except (KeyError, IndexError, RuntimeError) as error:
        if state is None or not (isinstance(error, LookupError) or "state_dict" in str(error)):
            raise
        raise RangeguardError(
            "the model's stored weights are damaged; restore it or fit again"
        ) from error
    rows = prepared.rows
    inputs = {} if aspect_error is None else {"aspect_deg": np.zeros(1)}
    program = _assemble(steps, detector, known[rows], type_numbers(known)[rows], inputs)

    if keeps_back:
        held_rows = np.flatnonzero(prepared.held_out)
        novelty, closest = program.run(known.profiles[held_rows], "novelty", "type")
    else:
        is_held = ~np.isnan(detector.held_out_novelty_)
        held_rows, novelty = rows[is_held], detector.held_out_novelty_[is_held]
        closest = detector.held_out_type_[is_held]
    _require_spread(novelty, known.source)
    return Learnt(detector, steps, program, rows, held_rows, (novelty, closest))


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


def _unfitted(settings: Settings, earlier: Model | None) -> tuple[Detector, list[Step]]:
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


def _assemble(
    steps: Sequence[Step],
    detector: Detector,
    library: Profiles,
    types: Array,
    inputs: Mapping[str, Array],
) -> Program:
    """Join the steps and the detector, and fill in the outputs that the detector leaves out."""

    def pipeline(x: Value, **named: Value) -> dict[str, Value]:
        views = {"seen": x}
        for number, step in enumerate(steps):
            x = views[f"step{number}"] = step.apply(x)
            if step.keeps_cells:
                views["seen"] = x
        outputs = {**views, "features": x, **detector.rule(x, **named)}
        if detector.n_features_in_ != library.cells:
            outputs.pop("expected", None)
        return outputs

    program = compile_rule(pipeline, library.shape, **inputs)
    if {"type", "expected"} <= set(program.outputs):
        return program
    width = program.run(library.profiles[:1], "features")[0].shape[1]
    each = math.ceil(max(128, EXEMPLAR_VALUES // max(width, 32)) / len(np.unique(types)))
    exemplars = evenly_per_type(types, lambda _: each)
    features, seen = program.run(library.profiles[exemplars], "features", "seen")
    centre = features.mean(axis=0)
    features = features - centre

    def with_closest_exemplar(x: Value) -> dict[str, Value]:
        outputs = x.graph.inline(program.graph, x)
        nearness = (outputs["features"] - centre).affine(features.T, (features**2).sum(1) / -2)
        closest = nearness.argmax(1)
        return {
            "type": closest.lookup(types[exemplars]),
            "expected": closest.lookup(seen),
        } | outputs

    return compile_rule(with_closest_exemplar, library.shape)


def _require_suited(
    method: str,
    detector: Detector,
    steps: Sequence[Step],
    known: Profiles,
    unknown: Array | None,
    aspect_error: float | None,
) -> None:
    if not MIN_CELLS <= known.cells <= MAX_CELLS:
        raise RangeguardError(
            f"{known.source}: has {known.cells} cells per profile and {MIN_CELLS} to {MAX_CELLS} "
            "are supported; check the orientation with `rangeguard inspect`"
        )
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


def require_enough(known: Profiles, held_out: int, training: int, false_alarm: float) -> None:
    needed = needed_for(false_alarm)
    if held_out < needed or training < FOLDS:
        total = math.ceil(needed * len(known) / held_out) if held_out else needed * FOLDS
        raise RangeguardError(
            f"{known.source}: a false-alarm rate of {false_alarm:g} needs {needed} held-out "
            f"profiles and these {len(known)} give {held_out}; bring about "
            f"{max(total, 2 * FOLDS)} profiles, or ask for a higher rate"
        )


def _require_spread(novelty: Array, source: str) -> None:
    if not np.isfinite(novelty).all():
        raise RangeguardError(
            f"{source}: the fit gives non-finite scores; normalise the profiles "
            "(--preprocess paper-a) or lower the learning rate"
        )
    if len(novelty) > 1 and np.ptp(novelty) <= 1e-7 * np.abs(novelty).max():
        raise RangeguardError(
            f"{source}: the model collapsed and scores every profile alike; "
            "train for fewer epochs or choose another method"
        )

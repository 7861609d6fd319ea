"""From a library to a model: preprocess, fit, join the rules into one graph, and calibrate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array, Profiles
from rangeguard.detectors import make_detector
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import describe_coverage
from rangeguard.model.record import Memory, Model, Settings
from rangeguard.preprocess import STEPS, Step, make_steps
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.levels import describe_levels
from rangeguard.thresholds.calibration import Calibration, needed_for
from rangeguard.thresholds.holdout import FOLDS, HoldOut, evenly_per_type, type_numbers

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


def fit_model(
    settings: Settings,
    known: Profiles,
    unknown: Array | None,
    hold_out: HoldOut,
    aspect_error: float | None = None,
    *,
    earlier: Model | None = None,
    self_test: bool = True,
) -> Model:
    """With an `earlier` model, its options, steps and state are carried on."""
    detector, steps = _unfitted(settings, earlier)
    _require_suited(settings.method, detector, steps, known, unknown, aspect_error)
    keeps_back = not detector.cross_validates
    if not keeps_back:
        _require_enough(known, len(known), len(known), settings.false_alarm)
    prepared = prepare(steps, known, unknown, hold_out, settings.false_alarm, keeps_back=keeps_back)
    state = earlier.memory.state if earlier and earlier.memory else None
    detector.fit_library(replace(prepared.library, previous=state, aspect_error=aspect_error))
    training = known[prepared.rows]
    inputs = {} if aspect_error is None else {"aspect_deg": training.columns["aspect_deg"]}
    types = type_numbers(known)
    program = _assemble(steps, detector, training, types[prepared.rows], inputs)

    novelty = np.full(len(known), np.nan, dtype=np.float32)
    if keeps_back:
        held_out = prepared.held_out
        novelty[held_out] = program.run(known.profiles[held_out], "novelty")[0]
    else:
        novelty[prepared.rows] = detector.held_out_novelty_
        held_out = ~np.isnan(novelty)
        _require_enough(known, int(held_out.sum()), len(training), settings.false_alarm)
    _require_spread(novelty[held_out], known.source)

    names = {cls: name for name, cls in STEPS.items()}
    elevations = known.columns.get("elevation_deg", np.empty(0))
    elevations = elevations[np.isfinite(elevations)]
    return Model(
        program=program,
        geometry=replace(Geometry.of(known, aspect_error), elevation=False),
        elevation_deg=float(np.median(elevations)) if len(elevations) else None,
        types=np.array([""]) if known.labels is None else np.unique(known.labels),
        coverage=describe_coverage(known, hold_out),
        calibration=Calibration.of(novelty[held_out], hold_out[held_out], types[held_out]),
        self_test=None,
        levels=describe_levels(known.profiles.reshape(-1, known.cells)),
        steps=[(names.get(type(step), type(step).__name__), step.get_params()) for step in steps],
        parameters={k: v for k, v in detector.get_params().items() if k != "device"},
        depends_on_gain=_depends_on_gain(program, training[:16]),
        history=detector.history_,
        provenance=[],
        memory=Memory(known, unknown, hold_out, detector.state()) if detector.can_enroll else None,
    )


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
        _require_enough(known, int(held_out.sum()), len(rows), false_alarm)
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
        return outputs | {"reason": (outputs["novelty"] > np.inf).astype(np.int64)}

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


def _depends_on_gain(program: Program, sample: Profiles) -> bool:
    inputs = {name: sample.columns[name] for name in program.inputs}
    plain, halved = (program.run(sample.profiles * g, "novelty", **inputs)[0] for g in (1.0, 0.5))
    return not np.allclose(plain, halved, rtol=1e-3, atol=1e-3 * np.ptp(plain))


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


def _require_enough(known: Profiles, held_out: int, training: int, false_alarm: float) -> None:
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

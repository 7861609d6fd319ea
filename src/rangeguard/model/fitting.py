"""From a library to a model: preprocess, fit, join the rules into one graph, and calibrate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array, Profiles
from rangeguard.detectors.base import Detector, Library
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.record import Memory, Model
from rangeguard.preprocess import STEPS, Step
from rangeguard.signal.levels import describe_levels
from rangeguard.thresholds.calibration import Calibration, needed_for
from rangeguard.thresholds.holdout import FOLDS, HoldOut, type_numbers

# Feature values kept for naming the closest type: few enough to add little to scoring time.
EXEMPLAR_VALUES = 2**15


def fit_model(
    detector: Detector,
    steps: Sequence[Step],
    known: Profiles,
    unknown: Array | None,
    hold_out: HoldOut,
    false_alarm: float,
    previous: Mapping[str, Array] | None = None,
) -> Model:
    if not MIN_CELLS <= known.cells <= MAX_CELLS:
        raise RangeguardError(
            f"{known.source}: has {known.cells} cells per profile and {MIN_CELLS} to {MAX_CELLS} "
            "are supported; check the orientation with `rangeguard inspect`"
        )
    everything = np.ones(len(known), dtype=bool)
    held_out = everything if detector.cross_validates else hold_out.fifth
    training = np.flatnonzero(everything if detector.cross_validates else ~held_out)
    _require_enough(known, int(held_out.sum()), len(training), false_alarm)

    prepared, prepared_unknown = known[training], unknown
    for step in steps:
        selected = step.fit(prepared.profiles).selects(prepared.profiles)
        training, prepared = training[selected], prepared[selected]
        prepared.profiles = step.transform(prepared.profiles)
        if prepared_unknown is not None:
            prepared_unknown = step.transform(prepared_unknown)
    if np.ptp(prepared.profiles, axis=0).max() <= 1e-6 * np.abs(prepared.profiles).max():
        raise RangeguardError(
            f"{known.source}: every profile is the same, so nothing can be learnt"
        )
    detector.fit_library(Library(prepared, prepared_unknown, hold_out[training], previous))
    program = _assemble(steps, detector, known.profiles[training], type_numbers(known)[training])

    novelty = np.full(len(known), np.nan, dtype=np.float32)
    if detector.cross_validates:
        novelty[training] = detector.held_out_novelty_
        held_out = ~np.isnan(novelty)
        _require_enough(known, int(held_out.sum()), len(training), false_alarm)
    else:
        novelty[held_out] = program.run(known.profiles[held_out], "novelty")[0]
    rows = hold_out.order[held_out[hold_out.order]]
    _require_spread(novelty[rows], known.source)

    names = {cls: name for name, cls in STEPS.items()}
    return Model(
        program=program,
        cells=known.cells,
        types=np.array([""]) if known.labels is None else np.unique(known.labels),
        calibration=Calibration(novelty[rows], hold_out.blocks[rows], hold_out.kind),
        levels=describe_levels(known.profiles),
        steps=[(names.get(type(step), type(step).__name__), step.get_params()) for step in steps],
        parameters={k: v for k, v in detector.get_params().items() if k != "device"},
        depends_on_gain=_depends_on_gain(program, known.profiles[training[:16]]),
        history=detector.history_,
        provenance=[],
        memory=Memory(known, unknown, hold_out, detector.state()) if detector.can_enroll else None,
    )


def _assemble(steps: Sequence[Step], detector: Detector, library: Array, types: Array) -> Program:
    """Join the steps and the detector, and fill in the outputs that the detector leaves out."""

    def pipeline(x: Value) -> dict[str, Value]:
        views = {"seen": x}
        for number, step in enumerate(steps):
            x = views[f"step{number}"] = step.apply(x)
            if step.keeps_cells:
                views["seen"] = x
        outputs = {**views, "features": x, **detector.rule(x)}
        if detector.n_features_in_ != library.shape[1]:
            outputs.pop("expected", None)
        return outputs

    program = compile_rule(pipeline, library.shape[1])
    if {"type", "expected"} <= set(program.outputs):
        return program
    width = program.run(library[:1], "features")[0].shape[1]
    exemplars = _spread_over_types(types, max(128, EXEMPLAR_VALUES // max(width, 32)))
    features, seen = program.run(library[exemplars], "features", "seen")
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

    return compile_rule(with_closest_exemplar, library.shape[1])


def _spread_over_types(types: Array, count: int) -> Array:
    groups = [np.flatnonzero(types == number) for number in np.unique(types)]
    each = math.ceil(count / len(groups))
    return np.concatenate([rows[:: math.ceil(len(rows) / each)] for rows in groups])


def _depends_on_gain(program: Program, profiles: Array) -> bool:
    plain, halved = (program.run(profiles * gain, "novelty")[0] for gain in (1.0, 0.5))
    return not np.allclose(plain, halved, rtol=1e-3, atol=1e-3 * np.ptp(plain))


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

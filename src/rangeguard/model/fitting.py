"""From a library to a model: learn it, set the threshold, test it, and join one graph."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from rangeguard.calibration.conformal import Calibration
from rangeguard.calibration.levelling import few_passes, level, too_thin
from rangeguard.core.decisions import JUDGED, TOO_FAINT
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.progress import track
from rangeguard.core.sampling import evenly_per_type, type_numbers
from rangeguard.detectors.base import Detector
from rangeguard.graph import Value, compile_rule, where
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import describe_coverage
from rangeguard.model.learning import Learnt, learn_library, require_enough
from rangeguard.model.record import Memory, Model, Settings
from rangeguard.model.trials import Scorer, Trials
from rangeguard.preprocess import STEPS
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.levels import describe_levels
from rangeguard.signal.screen import Screen
from rangeguard.validation.blocks import HoldOut, independent_units
from rangeguard.validation.copies import kept_fingerprints

# To test a method that cannot leave a type out by itself: how many refits, on how many rows.
REFITS, REFITTED_ROWS = 6, 4000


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
    # Fitted on first use, once the library has passed its checks.
    screen_of = cache(partial(Screen.fit, known.profiles))
    learn = partial(learn_library, settings, earlier, aspect_error, screen_of)
    learnt, types, rate = learn(known, unknown, hold_out), type_numbers(known), settings.false_alarm
    detector, screen = learnt.detector, screen_of()
    reasons = screen.reasons(known.profiles[learnt.held_rows])
    offsets, calibration, apart = _calibrated(learnt, known, hold_out, reasons != JUDGED)
    require_enough(known, len(calibration.novelty), len(learnt.rows), rate)

    is_thin = few_passes(types, hold_out.passes)
    if is_thin.any() and detector.cross_validates:
        trials = Trials(known, types, learnt.held_rows, *_scorers(learnt, offsets, types))
        offsets = offsets + np.float32(trials.spare_room(calibration, rate)) * is_thin

    test, faintest = None, -np.inf
    if self_test:
        trials = Trials(known, types, learnt.held_rows, *_scorers(learnt, offsets, types))
        right_type = float(np.mean(calibration.closest == calibration.types))
        arguments = screen, calibration.threshold(rate), rate, right_type
        if trials.as_strangers is None and types.any() and _refits_quickly(detector):
            by_refits = _by_refits(partial(learn, unknown=unknown), known, hold_out, calibration)
            # A small library may be too small to fit without one of its types.
            with suppress(RangeguardError):
                test, faintest = replace(trials, as_strangers=by_refits).run(*arguments)
        if test is None:
            test, faintest = trials.run(*arguments)
    program = _judging(learnt.program, known, screen, offsets, faintest)

    names = {cls: name for name, cls in STEPS.items()}
    elevations = known.columns.get("elevation_deg", np.empty(0))
    elevations = elevations[np.isfinite(elevations)]
    model = Model(
        program=program,
        geometry=replace(Geometry.of(known, aspect_error), elevation=False),
        elevation_deg=float(np.median(elevations)) if len(elevations) else None,
        types=np.array([""]) if known.labels is None else np.unique(known.labels),
        coverage=describe_coverage(known, hold_out),
        calibration=calibration,
        too_thin=apart,
        self_test=test,
        levels=describe_levels(known.profiles),
        steps=[(names.get(type(s), type(s).__name__), s.get_params()) for s in learnt.steps],
        parameters={k: v for k, v in detector.get_params().items() if k != "device"},
        depends_on_gain=_depends_on_gain(learnt.program, known[learnt.rows[:16]]),
        history=detector.history_,
        provenance=[],
        memory=Memory(known, unknown, hold_out, detector.state()) if detector.can_enroll else None,
        fingerprints=None if detector.can_enroll else kept_fingerprints(known.profiles),
    )
    model.require_catch(rate, known.source)
    return model


def _calibrated(
    learnt: Learnt, known: Profiles, hold_out: HoldOut, is_set_aside: Array
) -> tuple[Array, Calibration, Calibration | None]:
    """Each type's offset, the scores that set the threshold, and those of types too thin to."""
    # If the screen doubts most of the library, the threshold must still rest on something.
    is_judged = ~is_set_aside if is_set_aside.mean() < 0.5 else np.ones_like(is_set_aside)
    rows, novelty, closest = (each[is_judged] for each in (learnt.held_rows, *learnt.held_scores))
    types, units = type_numbers(known), independent_units(known, hold_out)[rows]
    own, blocks = types[rows], hold_out.blocks[rows]
    is_thin = few_passes(types, hold_out.passes)
    is_too_thin = too_thin(own, closest, blocks, is_thin)
    # A fifth of the library measures only a thin type's offset well enough to be worth its noise.
    is_levelled = ~is_too_thin & (learnt.detector.cross_validates | is_thin)
    offsets, novelty = level(novelty, own, closest, blocks, is_levelled, is_thin)

    def of(chosen: Array) -> Calibration:
        held, share = hold_out[rows[chosen]], float(is_set_aside.mean())
        return Calibration.of(
            novelty[chosen], held, own[chosen], closest[chosen], share, units[chosen]
        )

    is_apart = is_too_thin[own]
    return offsets, of(~is_apart), of(is_apart) if is_apart.any() else None


def _scorers(learnt: Learnt, offsets: Array, types: Array) -> tuple[Scorer, Scorer | None]:
    """For library rows as known targets and, if the method can do so unaided, as strangers."""

    def score(profiles: Array, rows: Array, as_strangers: bool = False) -> Array:
        novelty, closest = learnt.score(profiles, rows, as_strangers)
        return np.asarray(novelty - offsets[closest])

    is_able = learnt.detector.cross_validates and types.any()
    return score, partial(score, as_strangers=True) if is_able else None


def _refits_quickly(detector: Detector) -> bool:
    """A network, which is what takes a device, would have to be trained again for each type."""
    return "device" not in detector.get_params()


def _by_refits(
    learn: Callable[..., Learnt], known: Profiles, hold_out: HoldOut, calibration: Calibration
) -> Scorer:
    """Scores strangers with a few refits, each without some of the types.

    A refit has a scale of its own, so its scores become the model's by their rank among its
    held-out ones.
    """
    types, ranked = type_numbers(known), np.sort(calibration.novelty)
    stride = -(-len(known) // REFITTED_ROWS)
    sample = evenly_per_type(types, lambda size: -(-size // stride))

    def score(profiles: Array, rows: Array) -> Array:
        novelty, groups = np.empty(len(rows), dtype=np.float32), types % REFITS
        for group in track(np.unique(groups[rows]), "Self-test"):
            kept, chosen = sample[groups[sample] != group], groups[rows] == group
            refit = learn(known=known[kept], hold_out=hold_out[kept], false_alarm=0.5)
            own, theirs = np.sort(refit.held_scores[0]), refit.score(profiles[chosen], rows)[0]
            shares = own.searchsorted(theirs) / len(own)
            places = (shares * len(ranked)).astype(int)
            novelty[chosen] = np.r_[ranked, np.nextafter(ranked[-1], np.inf, dtype="f4")][places]
        return novelty

    return score


def _judging(
    scoring: Program, known: Profiles, screen: Screen, offsets: Array, faintest: float
) -> Program:
    """The scoring graph with the types levelled, and with the `reason` to set a window aside."""

    def rule(x: Value, **named: Value) -> dict[str, Value]:
        outputs, window = x.graph.inline(scoring.graph, x, named), screen.rule(x)
        is_faint = window["reason"].equals(JUDGED) & (window["clarity"] < faintest)
        return outputs | {
            "novelty": outputs["novelty"] - outputs["type"].lookup(offsets),
            "reason": where(is_faint, TOO_FAINT, window["reason"]),
            "clarity": window["clarity"],
        }

    return compile_rule(rule, known.shape, **{name: np.zeros(1) for name in scoring.inputs})


def _depends_on_gain(program: Program, sample: Profiles) -> bool:
    inputs = {name: sample.columns[name] for name in program.inputs}
    plain, halved = (program.run(sample.profiles * g, "novelty", **inputs)[0] for g in (1.0, 0.5))
    return not np.allclose(plain, halved, rtol=1e-3, atol=1e-3 * np.ptp(plain))

"""From a library to a model: learn it, fill the table of trials, and calibrate."""

from dataclasses import replace

import numpy as np

from rangeguard.calibration.allowances import thin_types
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import type_numbers
from rangeguard.core.wording import percent
from rangeguard.model.conversion import (
    at_library_elevations,
    common_ground,
    elevation_stage,
    with_unseen_aspects,
)
from rangeguard.model.coverage import describe_coverage
from rangeguard.model.fielding import Fit
from rangeguard.model.holdings import DRAWN, EXAMPLE, LEARNT, PROBE, Holdings
from rangeguard.model.record import Model
from rangeguard.model.scorer import Scorer
from rangeguard.model.self_test import borrowed_gaps, table_of_trials
from rangeguard.model.settings import Settings
from rangeguard.model.training import Learner, Learnt, require_enough
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.traits import describe_traits
from rangeguard.validation.blocks import NARROW_SECTOR_DEG, HoldOut, for_one_fit, hold_out
from rangeguard.validation.copies import kept_fingerprints

LEAST_CATCH = 0.025
USUAL_RATES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


def fit_model(
    settings: Settings,
    library: Holdings,
    geometry: Geometry | None = None,
    earlier: Model | None = None,
) -> Model:
    """The model of this library for profiles of this geometry, by default the library's own.

    An `earlier` model hands on its method's options, steps and weights, and its log.
    """
    return checked(fit_method(settings, library, geometry, earlier).model(library), library)


def checked(model: Model, library: Holdings) -> Model:
    """Refuse a model whose threshold rests on too little, or catches nothing."""
    known, held = library.known, model.calibrator.conformal
    require_enough(known, len(held.novelty), len(known), model.false_alarm)
    require_catch(model, known.source)
    return model


def fit_method(
    settings: Settings, library: Holdings, geometry: Geometry | None, earlier: Model | None
) -> Fit:
    """All of `fit_model` that takes time."""
    own = replace(Geometry.of(library.rows), elevation=False)
    geometry = geometry or own
    to_common, conversion = common_ground(own, geometry, library.rows.source)
    seen = replace(library, rows=to_common.of_library(library.rows, geometry))
    seen = at_library_elevations(seen, seen.is_field & (seen.roles != PROBE))
    known, examples = seen.known, seen.with_role(EXAMPLE)
    ranks = library.ranks[library.roles == LEARNT]
    learner = Learner.of(
        settings, earlier.scorer if earlier else None, known, examples, geometry.aspect_error
    )
    blocks = _blocks(library, settings.seed, learner.detector.cross_validates)
    learnt = learner.learn(known, blocks, settings.false_alarm, ranks == ranks.max())

    stages = {
        "front": learner.front_stage,
        "elevation": elevation_stage(learner.shape, known.elevation_deg),
        "method": with_unseen_aspects(learnt.program, learner.shape, known, geometry.aspect_error),
    }
    inner = replace(Geometry.of(known, geometry.aspect_error), elevation=False)
    scorer = Scorer(
        {name: stage for name, stage in stages.items() if stage},
        replace(inner, elevation=geometry.elevation),
        inner,
        learnt.described_steps,
        {k: v for k, v in learnt.detector.get_params().items() if k != "device"},
        learnt.detector.state(),
    )

    types = np.array([""]) if known.labels is None else np.unique(known.labels)
    categories, type_categories = _categories(known)
    calibrator = Calibrator.fit(
        table_of_trials(learner, learnt, known, blocks, ranks, settings),
        blocks.kind,
        thin_types(type_numbers(known), blocks.passes),
        borrowed_gaps(learnt, known, ranks == ranks.max()),
        type_categories,
        settings.false_alarm,
        # A held-out fifth measures allowances too roughly to be worth their noise.
        makes_allowances=learnt.detector.cross_validates,
    )

    can_enroll = learnt.detector.can_enroll
    model = Model(
        settings=settings,
        scorer=conversion.in_front_of(scorer, geometry),
        calibrator=calibrator,
        library=replace(library, blocks=blocks) if can_enroll else None,
        types=types,
        categories=categories,
        coverage=describe_coverage(known, blocks, ranks == DRAWN),
        traits=describe_traits(known.profiles),
        depends_on_gain=_depends_on_gain(learnt, known),
        fingerprints=None if can_enroll else kept_fingerprints(known.profiles),
        digest=known.digest(),
        history=learnt.detector.history_,
        provenance=earlier.provenance if earlier else [],
    )
    return Fit(model, learnt, scorer, to_common)


def require_catch(model: Model, source: str) -> None:
    """Refuse a rate so low that the self-test catches next to nothing.

    At a usual rate, a catch under chance comes from twins among the types. Strangers that are no
    such twins may still be caught, so that model is kept, and `fit` prints its expected catch.
    """
    if (catch := model.expected_catch) is None or max(catch, model.false_alarm) >= LEAST_CATCH:
        return
    rates = (rate for rate in USUAL_RATES if rate > model.false_alarm)
    catches = ((rate, model.at_rate(rate).expected_catch or 0.0) for rate in rates)
    remedies = [
        f"a rate of {rate:g} would catch {percent(share)}"
        for rate, share in catches
        if share > max(0.25, 2 * rate)
    ]
    remedy = remedies[0] if remedies else "check that the types differ with `rangeguard audit`"
    raise RangeguardError(
        f"{source}: at a false-alarm rate of {model.false_alarm:g} the model would catch only "
        f"{percent(catch)} of targets as unlike its types as they are unlike each other; "
        f"{remedy} (`fit --no-self-test` fits regardless)"
    )


def _blocks(library: Holdings, seed: int, cross_validates: bool) -> HoldOut:
    known, kept = library.known, library.blocks
    if cross_validates:
        return hold_out(known, seed, NARROW_SECTOR_DEG, library.ranks[library.roles == LEARNT])
    if kept is None:
        return for_one_fit(known, seed)
    count = len(kept.order)
    return kept if count == len(known) else kept.followed_by(for_one_fit(known[count:], seed))


def _categories(known: Profiles) -> tuple[Array, Array]:
    """The sorted names, and each type's index into them or -1."""
    types, given = type_numbers(known), known.columns.get("categories", np.full(len(known), ""))
    names, numbers = np.unique(given[given != ""], return_inverse=True)
    of_types = np.full(types.max() + 1, -1)
    of_types[types[given != ""]] = numbers
    for row in np.flatnonzero(given != "")[of_types[types[given != ""]] != numbers][:1]:
        label = "" if known.labels is None else str(known.labels[row])
        raise RangeguardError(
            f"{known.source}: the type {label!r} is in the categories {str(given[row])!r} and "
            f"{str(names[of_types[types[row]]])!r}; give each type one"
        )
    return names, of_types


def _depends_on_gain(learnt: Learnt, known: Profiles) -> bool:
    rows = learnt.held_rows[:16]
    plain, halved = (learnt.score(known.profiles[rows] * g, rows)["novelty"] for g in (1.0, 0.5))
    return not np.allclose(plain, halved, rtol=1e-3, atol=1e-3 * np.ptp(plain))

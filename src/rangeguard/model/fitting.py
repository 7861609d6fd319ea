"""From a library to a model: learn it, fill the table of trials, and calibrate."""

from dataclasses import replace
from functools import partial

import numpy as np

from rangeguard.calibration.allowances import thin_types
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.calibration.conformal import needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.progress import track
from rangeguard.core.sampling import evenly_per_type, type_numbers
from rangeguard.core.wording import percent
from rangeguard.model.conversion import (
    at_library_elevations,
    common_ground,
    elevation_stage,
    with_unseen_aspects,
)
from rangeguard.model.coverage import describe_coverage
from rangeguard.model.fielding import Fit, borrowed_gaps, most_real
from rangeguard.model.holdings import EXAMPLE, LEARNT, PROBE, SYNTHETIC, Holdings
from rangeguard.model.learning import Learner, Learnt, require_enough
from rangeguard.model.record import Model
from rangeguard.model.scorer import Scorer
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry
from rangeguard.signal.traits import describe_traits
from rangeguard.validation.blocks import NARROW_SECTOR_DEG, HoldOut, for_one_fit, hold_out
from rangeguard.validation.copies import kept_fingerprints
from rangeguard.validation.table import Scores, Table
from rangeguard.validation.trials import Trials

# Enough for a few to pass, if a share of `faintness.RARE` do.
EMPTY_WINDOWS = 1500
# To test a method that cannot leave a type out by itself: how many refits, on how many rows.
REFITS, REFITTED_ROWS = 6, 4000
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
    known, examples, is_real = seen.known, seen.with_role(EXAMPLE), most_real(library)
    learner = Learner.of(
        settings, earlier.scorer if earlier else None, known, examples, geometry.aspect_error
    )
    blocks = _blocks(library, settings.seed, learner.detector.cross_validates)
    learnt = learner.learn(known, blocks, settings.false_alarm, is_real)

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
    is_field = library.is_field[library.roles == LEARNT]
    is_drawn = library.origins[library.roles == LEARNT] == SYNTHETIC
    tried = _without_drawings(learnt, blocks, is_drawn, is_field, settings.false_alarm)
    calibrator = Calibrator.fit(
        _trials(learner, tried, known, blocks, is_field, settings.self_test),
        blocks.kind,
        thin_types(type_numbers(known), blocks.passes),
        borrowed_gaps(learnt, known, is_real),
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
        coverage=describe_coverage(known, blocks, is_drawn),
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


def _without_drawings(
    learnt: Learnt, blocks: HoldOut, is_drawn: Array, is_field: Array, false_alarm: float
) -> Learnt:
    """Drawings are far too like each other to be tried, if there are recordings enough."""
    rows = learnt.held_rows[~is_drawn[learnt.held_rows]]
    recorded = np.unique(blocks.passes[rows[~is_field[rows]]])
    return replace(learnt, held_rows=rows) if len(recorded) >= needed_for(false_alarm) else learnt


def _trials(
    learner: Learner,
    learnt: Learnt,
    known: Profiles,
    blocks: HoldOut,
    is_field: Array,
    self_test: bool,
) -> Table:
    detector = learnt.detector
    trials = Trials(known, type_numbers(known), blocks, is_field, learnt.held_rows, learnt.score)
    tables = [trials.as_recorded()]
    _require_spread(ranked := np.sort(tables[0].novelty), known.source)
    # A method that cross-validates has these trials for next to nothing, and needs its allowances.
    if detector.cross_validates:
        tables += trials.self_test(partial(learnt.score, as_strangers=True))
    elif self_test:
        by_refits = partial(_by_refits, learner, learnt, known, blocks, ranked)
        tables += trials.self_test(None if detector.trains_slowly else by_refits)
    if self_test:
        rng = np.random.default_rng(0)
        tables.append(trials.of_empty(learner.front.empty_windows(EMPTY_WINDOWS, rng)))
    return Table.joined(tables)


def _by_refits(
    learner: Learner,
    learnt: Learnt,
    known: Profiles,
    blocks: HoldOut,
    ranked: Array,
    profiles: Array,
    rows: Array,
) -> Scores:
    """Scores strangers with a few refits, each without some of the types.

    A refit has a scale of its own, so its scores become the model's by their rank among its
    held-out ones.
    """
    types, stride = type_numbers(known), -(-len(known) // REFITTED_ROWS)
    sample, groups = evenly_per_type(types, lambda size: -(-size // stride)), types % REFITS
    scores = dict(learnt.score(profiles, rows))
    ranked = np.r_[ranked, np.nextafter(ranked[-1], np.inf, dtype="f4")]
    for group in track(np.unique(groups[rows]), "Self-test"):
        kept, chosen = sample[groups[sample] != group], groups[rows] == group
        refit = learner.learn(known[kept], blocks[kept], false_alarm=0.5)
        own = np.sort(refit.score(known.profiles[kept[refit.held_rows]], rows)["novelty"])
        theirs = refit.score(profiles[chosen], rows)
        shares = own.searchsorted(theirs["novelty"]) / len(own)
        scores["novelty"][chosen] = ranked[(shares * (len(ranked) - 1)).astype(int)]
        # It lists fewer types, so its likeliest fills the shortlist.
        scores["shortlist"][chosen] = np.unique(types[kept])[theirs["shortlist"][:, :1]]
    return scores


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

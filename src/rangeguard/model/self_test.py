"""Tries a fitted method on its own library, which fills the table of trials."""

from functools import partial

import numpy as np

from rangeguard.calibration.allowances import tail_height
from rangeguard.calibration.conformal import needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.progress import track
from rangeguard.core.sampling import evenly, evenly_per_type, type_numbers
from rangeguard.model.holdings import DRAWN, FROM_FIELD, MEASURED
from rangeguard.model.settings import Settings
from rangeguard.model.training import Learner, Learnt
from rangeguard.validation.blocks import HoldOut
from rangeguard.validation.table import Scores, Table
from rangeguard.validation.trials import Trials

# Enough for a few to pass, if a share of `faintness.RARE` do.
EMPTY_WINDOWS = 1500
# To test a method that cannot leave a type out by itself: how many refits, on how many rows.
REFITS, REFITTED_ROWS = 6, 4000
GAP_ROWS = 1000


def table_of_trials(
    learner: Learner,
    learnt: Learnt,
    known: Profiles,
    blocks: HoldOut,
    ranks: Array,
    asked: Settings,
) -> Table:
    """`ranks` say how real each row of `known` is."""
    detector, rows = learnt.detector, learnt.held_rows
    # Drawings are far too like each other to be tried, if there are recordings enough.
    if len(np.unique(blocks.passes[rows[ranks[rows] == MEASURED]])) >= needed_for(
        asked.false_alarm
    ):
        rows = rows[ranks[rows] > DRAWN]
    trials = Trials(known, type_numbers(known), blocks, ranks == FROM_FIELD, rows, learnt.score)
    tables = [trials.as_recorded()]
    _require_spread(ranked := np.sort(tables[0].novelty), known.source)
    # A method that cross-validates has these trials for next to nothing, and needs its allowances.
    if detector.cross_validates:
        tables += trials.self_test(partial(learnt.score, as_strangers=True))
    elif asked.self_test:
        by_refits = partial(_by_refits, learner, learnt, known, blocks, ranked)
        tables += trials.self_test(None if detector.trains_slowly else by_refits)
    if asked.self_test:
        rng = np.random.default_rng(0)
        tables.append(trials.of_empty(learner.front.empty_windows(EMPTY_WINDOWS, rng)))
    return Table.joined(tables)


def borrowed_gaps(learnt: Learnt, known: Profiles, is_real: Array) -> Array:
    """For each type without real rows: how much more novel the others are without theirs."""
    types = type_numbers(known)
    none = np.zeros(types.max() + 1)
    if not learnt.detector.cross_validates:
        return none
    rows = learnt.held_rows[(is_real & np.isin(types, types[~is_real]))[learnt.held_rows]]
    if not len(rows := rows[evenly(len(rows), GAP_ROWS)]):
        return none
    usual, absent = (
        Table.of(learnt.score(known.profiles[rows], rows, as_absent=each)) for each in (False, True)
    )
    if not (is_fair := usual.is_judged & (absent.closest == types[rows])).any():
        return none
    gap = tail_height(absent.novelty[is_fair]) - tail_height(usual.novelty[is_fair])
    return np.where(np.bincount(types, is_real) == 0, gap, 0)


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

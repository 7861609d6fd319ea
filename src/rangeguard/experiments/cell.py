"""One cell of the grid: a method and a library, scored under every condition that they give."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles, concatenate
from rangeguard.core.sampling import numbered, type_numbers
from rangeguard.experiments.conditions import FITS, SIGNAL_TO_NOISE_DB, noisy, subsets
from rangeguard.experiments.methods import Method
from rangeguard.experiments.peers import Peer, front_end, undecided
from rangeguard.experiments.split import Split, labels_of, thinned, track_names
from rangeguard.rejector import Rejector
from rangeguard.tracking.persistence import normal_scores
from rangeguard.tracking.step import TrackTest
from rangeguard.tracking.tracks import Tracks
from rangeguard.validation.blocks import hold_out

Scores = dict[str, Array]
"""`fit_seconds`, `library_size`, and `<condition>_novelty`, `_rejected`, `_type` and `_block`."""


class Anomalies(NamedTuple):
    """Training profiles of one unknown type, as a share of all that the method is given."""

    type: str
    share: float
    labelled: bool


@dataclass(frozen=True)
class Cell:
    method: Method
    known: tuple[str, ...]
    seed: int
    false_alarm: float
    device: str
    anomalies: Anomalies | None = None
    fraction: float = 1.0
    fit: str = "plain"
    """One of `conditions.FITS`."""
    noises: tuple[str, ...] = ()
    """The noisy conditions to score as well. They do not change the fit."""


def run_cell(cell: Cell, data: Split) -> Scores | str:
    """The cell's scores, or one line on why it failed."""
    try:
        models = [fit.build(cell.false_alarm, cell.seed, cell.device) for fit in cell.method.fits()]
        # One thread, so that a cell's result and cost do not depend on the machine's core count.
        with threadpool_limits(1):
            scores = [_fit_and_score(model, cell, data) for model in models]
        return scores[0] | {k: v for k, v in scores[-1].items() if k.endswith("_rejected")}
    except Exception as error:  # A user's detector may raise anything.
        return one_line(error)


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, RangeguardError) else f"{type(error).__name__}: {text}"


def training_data(cell: Cell, train: Profiles) -> tuple[Profiles, Profiles | None]:
    """The library, with any pollution under known labels, and the labelled examples."""
    labels = labels_of(train)
    library = thinned(train[np.isin(labels, cell.known)], cell.fraction)
    if cell.anomalies is None:
        return library, None
    name, share, labelled = cell.anomalies
    rows, count = np.flatnonzero(labels == name), max(1, round(len(library) * share / (1 - share)))
    if count > len(rows):
        raise RangeguardError(
            f"a share of {share:g} needs {count} training profiles of {name!r}, which has "
            f"{len(rows)}; ask for smaller shares, or balance the types with --per-type"
        )
    rng = np.random.default_rng(cell.seed)
    chosen = np.sort(rng.permutation(len(rows))[:count])
    strangers = train[rows[chosen]]
    if labelled:
        return library, strangers
    # A target is mistaken for one known type for as long as it is tracked.
    blocks = hold_out(train[rows]).blocks
    mistaken = rng.choice(cell.known, blocks.max() + 1)[blocks[chosen]]
    return concatenate([library, strangers.replace(labels=mistaken)], train.source), None


def _fit_and_score(model: Rejector | Peer, cell: Cell, data: Split) -> Scores:
    data = FITS[cell.fit](data)
    library, examples = training_data(cell, data.train)
    if isinstance(model, Peer):
        front_end(library)  # Before the clock starts, or the first method would pay for all.
    started = time.process_time()
    if isinstance(model, Rejector):
        # The self-test would refit, and refuse the weak methods that a benchmark must still rank.
        model.fit(library, examples, self_test=False)
    else:
        model.fit(library, examples)
    seconds = time.process_time() - started

    # Every method sees the profiles alone, since no peer can use an aspect or an elevation.
    test = data.test.replace(**dict.fromkeys(data.test.columns))
    truth, plain = {"type": type_numbers(data.test), "block": data.test_blocks}, model.decide(test)
    scores = {"fit_seconds": np.array(seconds), "library_size": np.array(len(library))}
    scores |= _entries(cell.fit, plain, truth)
    if cell.fit != "plain":
        return scores
    for name in cell.noises:
        degraded = noisy(test, SIGNAL_TO_NOISE_DB[name], cell.seed)
        scores |= _entries(name, model.decide(degraded), truth)
    for name, rows in subsets(data, cell.known).items():
        scores |= {key: values[rows] for key, values in _entries(name, plain, truth).items()}
    if data.test.tracks is not None:
        names = track_names(data.test)
        first_rows = np.sort(np.unique(names, return_index=True)[1])
        tracks = _by_track(model, test.replace(tracks=names), plain)
        scores |= _entries("track", tracks, {k: v[first_rows] for k, v in truth.items()})
    return scores


def _by_track(model: Rejector | Peer, test: Profiles, decisions: Decisions) -> Decisions:
    held = model.conformal_ if isinstance(model, Peer) else model.model_.calibrator.conformal
    names, evidence = test.columns["tracks"], decisions.novelty
    if held is not None:
        evidence = normal_scores(decisions.p_value)
        # With too few held-out blocks for a threshold on tracks, they can still be ranked.
        with suppress(RangeguardError):
            tracks = Tracks(TrackTest.of(held, model.false_alarm), len(decisions.types))
            tracks.add(names, decisions)
            found = tracks.test.verdict(tracks.all[0])
            return Decisions(found["novelty"], found["p_value"], found["unknown"], np.array(""))
    numbers = numbered(names)
    return undecided(np.bincount(numbers, evidence) / np.bincount(numbers))


def _entries(condition: str, decisions: Decisions, truth: Scores) -> Scores:
    rejected = np.where(np.isnan(decisions.p_value), np.nan, decisions.unknown)
    entries = {"novelty": decisions.novelty, "rejected": rejected.astype(np.float32), **truth}
    return {f"{condition}_{name}": values for name, values in entries.items()}

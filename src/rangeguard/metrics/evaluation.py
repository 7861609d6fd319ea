"""Every figure of an acceptance test, in one record."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rangeguard.core.decisions import DEFAULT_COVERAGE, NOVEL, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.intervals import Rate, areas
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import rows_by_type
from rangeguard.metrics.breakdowns import MEASURED, Slice, breakdowns
from rangeguard.metrics.curves import misnamed_last, oscr_curve, roc_curve
from rangeguard.metrics.identification import Identification, identification
from rangeguard.metrics.trials import Trials
from rangeguard.model.record import Model
from rangeguard.rejector import Rejector

REASONS = (NOVEL, *SET_ASIDE[1:])


class Figure(NamedTuple):
    title: str
    meaning: str
    needs: str
    """The targets that it is measured on."""


_KNOWN, _BOTH = "known targets", "known and unknown targets"
FIGURES = {
    "false_alarms": Figure("False alarms", "Pfa: known targets rejected", _KNOWN),
    "unknowns_caught": Figure("Unknowns caught", "Pd: unknown targets rejected", "unknown targets"),
    "declared": Figure("Declared", "Pdec: known targets given a type", _KNOWN),
    "right_type": Figure("Right type", "Pcc: of those declared", "accepted known targets"),
    "identified": Figure("Identified", "known targets declared, and rightly", _KNOWN),
    "listed": Figure("On the short list", "of judged known targets", "judged known targets"),
    "right_category": Figure(
        "Right category", "of those declared", "accepted known targets with a category"
    ),
    "judged": Figure("Judged", "all targets found known or novel", "targets"),
    "auc": Figure("AUC", "an unknown is more novel than a known", _BOTH),
    "oscr": Figure("OSCR", "AUC with wrong types as errors", _BOTH),
}


@dataclass(frozen=True)
class TypeResult:
    label: str
    known: bool
    count: int
    rejected: float
    right_type: float | None
    """For a known type, the share of its accepted profiles that got its name."""
    auc: float | None
    """For an unknown type, its AUC against all known profiles."""
    rates: dict[str, Rate]
    """Those three with their intervals."""
    reasons: dict[str, int]
    """How many were rejected for each reason that occurs."""
    accepted_as: dict[str, int]


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    """The library's types, and then "unknown"."""
    counts: list[list[int]]
    """A row for each truth and a column for each answer."""


@dataclass(frozen=True)
class Evaluation:
    """Rates lie in [0, 1], and are None where the data has nothing to measure them on."""

    unit: str
    """What was decided on: "profile" or "track"."""
    count: int
    unlabelled: int
    """How many more had an empty label, and count in nothing."""
    rates: dict[str, Rate]
    """Those of `FIGURES` that the data can show, each with its interval."""
    grouped_by: str
    """What the intervals take as independent, such as "tracks"."""
    asked_false_alarms: float
    false_alarms: float | None
    false_alarms_interval: tuple[float, float] | None
    unknowns_caught: float | None
    expected_catch: float | None
    """What the library's self-test led one to expect of `unknowns_caught`, by profile."""
    right_type: float | None
    auc: float | None
    oscr: float | None
    roc_curve: list[tuple[float, float]]
    """(false alarms, unknowns caught) as the threshold falls."""
    oscr_curve: list[tuple[float, float]]
    """(unknowns accepted, known profiles accepted with the right type) as the threshold rises."""
    per_type: list[TypeResult]
    confusion: Confusion
    reasons: dict[str, dict[str, int]]
    """For each reason, how many "known" and "unknown" targets it rejected. All count above."""
    identification: Identification
    breakdowns: dict[str, list[Slice]]


def evaluate(
    rejector: Rejector,
    data: Profiles,
    by_track: bool = False,
    *,
    allow_bad: bool = False,
    aspect_error: float | None = None,
    coverage: float = DEFAULT_COVERAGE,
) -> Evaluation:
    """Measure a rejector on labelled profiles.

    A label outside the library is unknown, and a profile with an empty one is left out. The other
    arguments are those of `Rejector.decide`.
    """
    data = rejector.respelled(data)
    if not has_labels(data):
        raise RangeguardError(f"{data.source}: has no labels; name them with --labels, or `score`")
    if not rejector.types:
        raise RangeguardError(
            "the model's library had no labels, so known and unknown cannot be told apart here; "
            "fit it on labelled data, or `score`"
        )
    decisions = rejector.decide(
        data, allow_bad=allow_bad, aspect_error=aspect_error, coverage=coverage
    )
    model = rejector.model_for(data, aspect_error)
    return measure(model, Trials.of(model, data, decisions, by_track, coverage), coverage)


def has_labels(data: Profiles) -> bool:
    return data.labels is not None and bool((data.labels != "").any())


def measure(model: Model, trials: Trials, coverage: float = DEFAULT_COVERAGE) -> Evaluation:
    """`evaluate` for decisions already made."""
    novelty, rejected = trials.decisions.novelty, trials.decisions.unknown
    is_known, is_stranger, is_labelled = trials.is_known, trials.is_stranger, trials.is_labelled
    is_right, reasons = trials.is_right, trials.decisions.reason
    identities, naming_rates = identification(model, trials, coverage)

    def area(scores: Array, among: Array) -> Rate | None:
        return areas(scores, trials.groups, among, np.where(is_stranger, 0, -1)).get(0)

    measures = {
        "false_alarms": (rejected, is_known),
        "unknowns_caught": (rejected, is_stranger),
        "declared": (~rejected, is_known),
        "right_type": (is_right, trials.is_declared),
        "identified": (is_right & ~rejected, trials.is_typed),
        "judged": (trials.is_judged, is_labelled),
    }
    measured = {name: trials.rate(*each) for name, each in measures.items()} | naming_rates
    measured["auc"] = area(novelty, is_known)
    measured["oscr"] = area(misnamed_last(novelty, is_right | is_stranger), trials.is_typed)
    rates = {name: found for name in FIGURES if (found := measured[name])}
    values = {name: each.value for name, each in rates.items()}
    alarms, named = rates.get("false_alarms"), trials.is_typed | is_stranger
    ranked = novelty[named], is_stranger[named], is_right[named]
    return Evaluation(
        unit="profile" if trials.decisions.tracks is None else "track",
        count=int(is_labelled.sum()),
        unlabelled=int(np.sum(~is_labelled)),
        rates=rates,
        grouped_by=trials.grouped_by,
        asked_false_alarms=model.false_alarm,
        false_alarms=values.get("false_alarms"),
        false_alarms_interval=(alarms.low, alarms.high) if alarms else None,
        unknowns_caught=values.get("unknowns_caught"),
        expected_catch=model.expected_catch,
        right_type=values.get("right_type"),
        auc=values.get("auc"),
        oscr=values.get("oscr"),
        roc_curve=roc_curve(novelty[is_labelled], is_stranger[is_labelled])
        if "auc" in rates
        else [],
        oscr_curve=oscr_curve(*ranked) if "oscr" in rates else [],
        per_type=_per_type(trials, reasons),
        confusion=_confusion(trials),
        reasons={
            reason: {"known": int(is_known[rows].sum()), "unknown": int(is_stranger[rows].sum())}
            for reason in REASONS
            for rows in [reasons == reason]
        },
        identification=identities,
        breakdowns=breakdowns(trials, {name: measures[name] for name in MEASURED}),
    )


def _per_type(trials: Trials, reasons: Array) -> list[TypeResult]:
    """The library's types first."""
    (labels, cells), decisions = trials.truths, trials.decisions
    strangers = np.where(trials.is_stranger, cells, -1)
    by_figure = {
        "rejected": trials.rates(decisions.unknown, trials.is_labelled, cells),
        "right_type": trials.rates(trials.is_right, trials.is_declared, cells),
        "auc": areas(decisions.novelty, trials.groups, trials.is_known, strangers),
    }

    def of_type(cell: int, rows: Array) -> TypeResult:
        rates = {name: found[cell] for name, found in by_figure.items() if cell in found}
        values, rejected = {name: each.value for name, each in rates.items()}, decisions.unknown
        return TypeResult(
            str(labels[cell]),
            bool(trials.is_known[rows[0]]),
            len(rows),
            values["rejected"],
            values.get("right_type"),
            values.get("auc"),
            rates,
            dict(Counter(reasons[rows[rejected[rows]]].tolist())),
            dict(Counter(decisions.label[rows[~rejected[rows]]].tolist()).most_common()),
        )

    found = [of_type(cell, rows) for cell, rows in enumerate(rows_by_type(cells)) if labels[cell]]
    return sorted(found, key=lambda each: not each.known)


def _confusion(trials: Trials) -> Confusion:
    labels = [*trials.decisions.types.tolist(), "unknown"]
    cells = (trials.true_types * len(labels) + trials.answers)[trials.is_typed | trials.is_stranger]
    counts = np.bincount(cells, minlength=len(labels) ** 2).reshape(len(labels), -1)
    return Confusion(labels, counts.tolist())

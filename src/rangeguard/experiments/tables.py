"""Tables of means and spreads, with one row per method."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rangeguard.experiments.measures import Run

HEADINGS = {
    "auc": "AUC",
    "auc_seen": "AUC, seen type",
    "auc_unseen": "AUC, unseen types",
    "oracle_f1": "F1 (oracle threshold)",
    "false_alarms": "False alarms",
    "caught": "Unknowns caught",
    "fit_seconds": "Fit, CPU seconds",
}


@dataclass(frozen=True)
class Entry:
    """The mean and sample standard deviation of `count` runs; NaN where they are too few."""

    mean: float
    spread: float
    count: int
    failed: int

    def __str__(self) -> str:
        if not self.count:
            return "failed" if self.failed else "-"
        spread = f" ± {self.spread:.1f}" if self.count > 1 else ""
        return f"{self.mean:.1f}{spread}" + (f" ({self.failed} failed)" if self.failed else "")


@dataclass(frozen=True)
class Column:
    heading: str
    figure: str
    where: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ResultTable:
    title: str
    headings: list[str]
    rows: dict[str, list[Entry]]

    def text(self) -> list[list[str]]:
        """The headings and then each row, as they are printed."""
        body = ([name, *map(str, entries)] for name, entries in self.rows.items())
        return [["Method", *self.headings], *body]


def select(runs: Iterable[Run], **where: Any) -> list[Run]:
    return [run for run in runs if all(getattr(run, name) == where[name] for name in where)]


def distinct(runs: Iterable[Run], name: str) -> list[Any]:
    """The values of a field, in the order in which they first appear."""
    return list(dict.fromkeys(getattr(run, name) for run in runs))


def summarise(runs: Iterable[Run], figure: str, **where: Any) -> Entry:
    """The mean and spread of a figure over the runs whose fields equal `where`."""
    chosen = select(runs, **where)
    if figure not in ("auc_seen", "auc_unseen", "caught_seen", "caught_unseen"):
        # A clean fit is read once per anomaly type, but it is one observation of these figures.
        chosen = list({fit_of(run): run for run in chosen}.values())
    values = [value for run in chosen if not math.isnan(value := getattr(run, figure))]
    return Entry(
        statistics.fmean(values) if values else math.nan,
        statistics.stdev(values) if len(values) > 1 else math.nan,
        len(values),
        sum(bool(run.error) for run in chosen),
    )


def tabulate(title: str, runs: Sequence[Run], columns: Sequence[Column]) -> ResultTable:
    rows = {}
    for method in distinct(runs, "method"):
        own = select(runs, method=method)
        rows[method] = [summarise(own, column.figure, **column.where) for column in columns]
    return ResultTable(title, [column.heading for column in columns], rows)


def figures(*names: str) -> list[Column]:
    return [Column(HEADINGS[name], name) for name in names]


def across(
    runs: Sequence[Run], name: str, figure: str, heading: Callable[[Any], str] = str
) -> list[Column]:
    """One column of a figure for each value of a field."""
    return [Column(heading(value), figure, {name: value}) for value in distinct(runs, name)]


def fit_of(run: Run) -> tuple[object, ...]:
    """What the runs that read one fit under one condition have in common."""
    shown = run.seen if run.share else None
    return run.method, run.setting, run.seed, run.condition, run.fraction, run.share, shown

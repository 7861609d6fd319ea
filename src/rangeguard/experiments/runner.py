"""Runs the cells that are not yet stored, and measures every trial."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.progress import track
from rangeguard.experiments.cell import Cell
from rangeguard.experiments.conditions import SIGNAL_TO_NOISE_DB
from rangeguard.experiments.measures import Run, measure
from rangeguard.experiments.methods import GIVEN
from rangeguard.experiments.pairs import Difference, differences
from rangeguard.experiments.plan import Plan
from rangeguard.experiments.protocols import Protocol, protocols_named
from rangeguard.experiments.split import Split
from rangeguard.experiments.store import Store
from rangeguard.experiments.tables import ResultTable, distinct, select
from rangeguard.experiments.trials import Trial
from rangeguard.experiments.workers import on_cluster, on_cores
from rangeguard.graph.runtime import thread_count

Log = Callable[[str], object]

GONE = "its stored cell was removed during the run"


@dataclass(frozen=True)
class Experiment:
    protocol: Protocol
    settings: dict[str, tuple[str, ...]]
    runs: list[Run]
    given: list[list[str]]
    """Headings, and then a row on what each method learnt from."""
    against: str | None = None

    @cached_property
    def differences(self) -> dict[str, list[Difference]]:
        """For each condition, size or share that the protocol varies."""
        if (name := self.protocol.varies) is None:
            return {"": differences(self.runs, self.against)}
        return {
            f"{name} {value}": differences(select(self.runs, **{name: value}), self.against)
            for value in distinct(self.runs, name)
        }

    @cached_property
    def tables(self) -> list[ResultTable]:
        return self.protocol.tables(self.runs)

    @property
    def repeats(self) -> int:
        return len(distinct(self.runs, "seed"))


@dataclass(frozen=True)
class Results:
    name: str
    data: str
    """A sentence on the profiles."""
    plan: Plan
    experiments: dict[str, Experiment]
    fitted: int
    reused: int
    failures: list[str]
    """One line per failed cell. A failure is not stored, so the next run tries it again."""


def benchmark(
    protocol: str,
    data: Split,
    folder: StrPath,
    plan: Plan | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    redo: Collection[str] = (),
    log: Log = lambda line: None,
) -> Results:
    """Run a protocol, or a group of them, keeping each finished cell under `folder`.

    `redo` names methods whose stored cells are to be fitted again. `log` is told how many cells
    there are, and of each failure as it happens.
    """
    if jobs is not None and jobs < 1:
        raise RangeguardError(f"the number of jobs must be at least 1, not {jobs}")
    plan, store = plan or Plan(), Store(Path(folder, "cells"), data)
    grids = {
        each: [(store.key(trial.cell), trial) for trial in plan.trials(each, data)]
        for each in protocols_named(protocol)
    }
    trials = [pair for grid in grids.values() for pair in grid]
    for verb, names in (("redo", redo), ("test against", filter(None, [plan.against]))):
        for name in set(names) - {trial.cell.method.name for _, trial in trials}:
            raise RangeguardError(f"cannot {verb} {name!r}; name a method as its table row does")
    store.discard(key for key, trial in trials if trial.cell.method.name in redo)
    cells = {key: trial.cell for key, trial in trials}
    for key, trial in trials:
        if trial.condition in SIGNAL_TO_NOISE_DB and trial.condition not in cells[key].noises:
            cells[key] = replace(cells[key], noises=(*cells[key].noises, trial.condition))
    missing = {key: cell for key, cell in cells.items() if not store.holds(key, cell)}
    log(f"{len(cells):,} cells, of which {len(missing):,} are still to fit")
    errors = _fill(store, missing, data, jobs or thread_count(), scheduler, log) if missing else {}

    experiments = {
        each.name: Experiment(
            each,
            {trial.setting: trial.cell.known for _, trial in grid},
            [
                measure(trial, errors.get(key) or store.load(key) or GONE, data.types)
                for key, trial in grid
            ],
            _given([trial for _, trial in grid]),
            plan.against,
        )
        for each, grid in grids.items()
    }
    failures = [_failure(cell, errors[key]) for key, cell in cells.items() if key in errors]
    fitted, reused = len(missing) - len(errors), len(cells) - len(missing)
    return Results(protocol, data.describe(), plan, experiments, fitted, reused, failures)


def _given(trials: Sequence[Trial]) -> list[list[str]]:
    cells = [trial.cell for trial in trials]
    methods = {cell.method.name: cell.method for cell in cells}
    shown = {cell.method.name for cell in cells if cell.anomalies and cell.anomalies.labelled}
    rows = ([name, *method.given(name in shown)] for name, method in methods.items())
    return [["Method", *GIVEN], *rows]


def _fill(
    store: Store, cells: Mapping[str, Cell], data: Split, jobs: int, scheduler: str | None, log: Log
) -> dict[str, str]:
    """Store each cell as it finishes, and return the errors of those that failed, by key."""
    store.prepare()
    finished = on_cluster(cells, data, scheduler) if scheduler else on_cores(cells, data, jobs)
    errors = {}
    for key, outcome in track(finished, "Fitting", len(cells)):
        if isinstance(outcome, str):
            errors[key] = outcome
            log(f"failed: {_failure(cells[key], outcome)}")
        else:
            store.save(key, outcome)
    return errors


def _failure(cell: Cell, error: str) -> str:
    facts = [
        f"knowing {', '.join(cell.known)}",
        f"seed {cell.seed}",
        *([f"{cell.anomalies.share:g} of {cell.anomalies.type}"] if cell.anomalies else []),
        *([f"{cell.fraction:g} of the library"] if cell.fraction < 1 else []),
        *([cell.fit] if cell.fit != "plain" else []),
    ]
    return f"{cell.method.name} ({'; '.join(facts)}): {error}"

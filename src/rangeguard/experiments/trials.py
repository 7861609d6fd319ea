"""The grids of the protocols. A trial is one reading of one cell; several may share a cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from rangeguard.experiments.cell import Anomalies, Cell
from rangeguard.experiments.conditions import FITS
from rangeguard.experiments.methods import Method
from rangeguard.experiments.settings import Settings


@dataclass(frozen=True)
class Trial:
    cell: Cell
    setting: str
    seen: str
    """The unknown type that training may show. It is measured apart even where it is not shown."""
    condition: str = "plain"


@dataclass(frozen=True)
class Grid:
    methods: Sequence[Method]
    settings: Settings
    types: Sequence[str]
    seeds: Sequence[int]
    shares: Sequence[float]
    fractions: Sequence[float]
    conditions: Mapping[str, Sequence[str]]
    """For each setting."""
    anomaly_types: int | None
    false_alarm: float
    device: str

    def clean(self) -> Iterator[Trial]:
        """Each method once per setting and seed. Unknown types take turns as the seen one."""
        for cell, setting, unknown in self._cells():
            seen = unknown[cell.seed % len(unknown)]
            yield Trial(_shown(cell, seen, cell.method.example_share, True), setting, seen)

    def by_size(self) -> Iterator[Trial]:
        for trial, fraction in product(self.clean(), self.fractions):
            yield replace(trial, cell=replace(trial.cell, fraction=float(fraction)))

    def by_condition(self) -> Iterator[Trial]:
        for trial in self.clean():
            for condition in self.conditions[trial.setting]:
                cell = replace(trial.cell, fit=condition if condition in FITS else "plain")
                yield replace(trial, cell=cell, condition=condition)

    def polluted(self) -> Iterator[Trial]:
        return self._with_anomalies(labelled=False)

    def with_examples(self) -> Iterator[Trial]:
        return self._with_anomalies(labelled=True)

    def _with_anomalies(self, labelled: bool) -> Iterator[Trial]:
        for cell, setting, unknown in self._cells():
            for seen, share in product(unknown[: self.anomaly_types], self.shares):
                if not (labelled and share) or cell.method.learns_from_unknown:
                    yield Trial(_shown(cell, seen, share, labelled), setting, seen)

    def _cells(self) -> Iterator[tuple[Cell, str, list[str]]]:
        for seed, (turn, setting), method in product(
            self.seeds, enumerate(self.settings), self.methods
        ):
            known = self.settings[setting]
            unknown = [name for name in self.types if name not in known]
            # Each setting starts elsewhere, so that a reduced grid still shows several types.
            turn %= len(unknown)
            cell = Cell(method, known, seed, self.false_alarm, self.device)
            yield cell, setting, unknown[turn:] + unknown[:turn]


def _shown(cell: Cell, name: str, share: float, labelled: bool) -> Cell:
    return replace(cell, anomalies=Anomalies(name, float(share), labelled)) if share else cell

"""From a protocol and the user's choices to its trials, with every mistake found before any fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rangeguard.calibration.conformal import needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.detectors import detector_class, installed_methods
from rangeguard.experiments.conditions import CONDITIONS, possible
from rangeguard.experiments.methods import Method, as_methods
from rangeguard.experiments.protocols import Protocol
from rangeguard.experiments.settings import Settings, checked
from rangeguard.experiments.split import Split
from rangeguard.experiments.trials import Grid, Trial

PRESETS = ("paper-a", "paper-b")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to change from a protocol's full size. docs/benchmark.md describes each field."""

    methods: Sequence[Any] | None = None
    add: Sequence[Any] = ()
    with_match: bool = True
    preset: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Sequence[str]] | None = None
    repeats: int | None = None
    shares: Sequence[float] = (0.0, 0.01, 0.05, 0.1)
    fractions: Sequence[float] = (0.125, 0.25, 0.5, 1.0)
    conditions: Sequence[str] | None = None
    anomaly_types: int | None = None
    false_alarm: float = 0.05
    calibrate: bool = True
    against: str | None = None
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        needed_for(self.false_alarm)
        for name, values, allows, rule in (
            ("repeats", [self.repeats], lambda n: n is None or n > 0, "at least 1"),
            ("anomaly types", [self.anomaly_types], lambda n: n is None or n > 0, "at least 1"),
            ("seed", [self.seed], lambda n: n >= 0, "at least 0"),
            ("shares", self.shares, lambda n: 0 <= n < 1, "from 0 to under 1 (0.05 is 5%)"),
            ("fractions", self.fractions, lambda n: 0 < n <= 1, "above 0 and at most 1"),
            ("preset", [self.preset], lambda n: n in (None, *PRESETS), " or ".join(PRESETS)),
        ):
            if not values or not all(map(allows, values)):
                given = ", ".join(map(str, values)) or "empty"
                raise RangeguardError(f"the {name} must be {rule}, not {given}")
        for name in self.conditions or ():
            if name not in CONDITIONS:
                raise RangeguardError(
                    f"{name!r} is not a condition; choose from {', '.join(CONDITIONS)}"
                )
        for name in self.options:
            if not any(name in detector_class(each)().get_params() for each in installed_methods()):
                raise RangeguardError(
                    f"no method has the option {name!r} here; check its spelling, and that the "
                    "extra `deep` is installed if it is a network's"
                )

    def trials(self, protocol: Protocol, data: Split) -> list[Trial]:
        settings = protocol.settings(data.types) if self.settings is None else self.settings
        settings = checked(settings, data.types)
        grid = Grid(
            methods=self._methods(protocol),
            settings=settings,
            types=data.types,
            seeds=range(self.seed, self.seed + (self.repeats or protocol.repeats)),
            shares=sorted(set(self.shares)),
            fractions=sorted(set(self.fractions)),
            conditions=self._conditions(data, settings),
            anomaly_types=self.anomaly_types,
            false_alarm=self.false_alarm,
            device=self.device,
        )
        return list(protocol.trials(grid))

    def _conditions(self, data: Split, settings: Settings) -> dict[str, list[str]]:
        found = {setting: possible(data, known) for setting, known in settings.items()}
        for name in self.conditions or ():
            if not any(name in names for names in found.values()):
                raise RangeguardError(
                    f"{data.train.source}: cannot give the condition {name}, which needs "
                    f"{CONDITIONS[name]}; leave it out of --conditions"
                )
        wanted = self.conditions or CONDITIONS
        return {key: [name for name in names if name in wanted] for key, names in found.items()}

    def _methods(self, protocol: Protocol) -> list[Method]:
        given = [*(protocol.methods if self.methods is None else self.methods), *self.add]
        methods = [method for each in given for method in as_methods(each)]
        if self.with_match and all(method.name != "match" for method in methods):
            methods += as_methods("match")
        for name, count in Counter(method.name for method in methods).items():
            if count > 1:
                raise RangeguardError(f"two methods are called {name!r}; write NAME=... for one")
        return [method.adjusted(self.preset, self.options, self.calibrate) for method in methods]

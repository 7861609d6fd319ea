"""Tests the difference between two methods on the runs that they share.

The choice of known types moves every method's AUC by far more than separates them, so their
spreads say little. The differences within pairs of runs do.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from scipy.special import stdtr, stdtrit

from rangeguard.core.profiles import Array
from rangeguard.experiments.measures import Run
from rangeguard.experiments.tables import distinct, fit_of, select, summarise

LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """The AUC of `method` minus that of `against`, in points, with its 95% interval."""

    method: str
    against: str
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    pairs: int = 0
    ahead: int = 0
    """The pairs in which `method` has the higher AUC."""

    def __str__(self) -> str:
        if math.isnan(self.low):
            return f"{self.mean:+.1f}" if self.pairs else "-"
        return f"{self.mean:+.1f} ({self.low:+.1f} to {self.high:+.1f})"


def difference(runs: Sequence[Run], method: str, against: str) -> Difference:
    """A paired t test that counts both the choice of known types and the test set's sampling.

    Seeds share their data, so each setting counts once. With one setting each seed does, and the
    result holds for that library alone.
    """
    if not (pairs := _pairs(_measured(runs, method), _measured(runs, against))):
        return Difference(method, against)
    unit = "setting" if len({run.setting for run, _ in pairs}) > 1 else "seed"
    grouped = defaultdict(list)
    for ours, other in pairs:
        grouped[getattr(ours, unit)].append(ours.auc - other.auc)
    means = np.array([np.mean(group) for group in grouped.values()])
    mean, ahead = float(means.mean()), sum(ours.auc > other.auc for ours, other in pairs)
    found = Difference(method, against, mean, pairs=len(pairs), ahead=ahead)

    # Each part of the variance, with its degrees of freedom.
    parts = [(float(means.var(ddof=1)) / len(means), len(means) - 1)] if len(means) > 1 else []
    if len(blocks := _influences(pairs)) > 2:
        parts.append((float(blocks @ blocks) * len(blocks) / (len(blocks) - 2), len(blocks) - 2))
    if not (variance := sum(part for part, _ in parts)):
        return found
    freedom = variance**2 / sum(part**2 / count for part, count in parts)
    reach = float(stdtrit(freedom, 1 - LEVEL / 2)) * math.sqrt(variance)
    p_value = 2 * float(stdtr(freedom, -abs(mean) / math.sqrt(variance)))
    return replace(found, low=mean - reach, high=mean + reach, p_value=p_value)


def differences(runs: Sequence[Run], against: str | None = None) -> list[Difference]:
    """Every other method against this one, or the best. Holm's rule allows for their number."""
    methods = [method for method in distinct(runs, "method") if _measured(runs, method)]
    if against not in methods:
        against = max(methods, key=lambda m: summarise(runs, "auc", method=m).mean, default="")
    found = {m: difference(runs, m, str(against)) for m in methods if m != against}
    tested = [each for each in found.values() if not math.isnan(each.p_value)]
    least = 0.0
    for rank, each in enumerate(sorted(tested, key=lambda each: each.p_value)):
        least = max(least, min(1.0, each.p_value * (len(tested) - rank)))
        found[each.method] = replace(each, p_value=least)
    return list(found.values())


def _measured(runs: Iterable[Run], method: str) -> list[Run]:
    return [run for run in select(runs, method=method) if not math.isnan(run.auc)]


def _pairs(ours: Sequence[Run], theirs: Sequence[Run]) -> list[tuple[Run, Run]]:
    """A share need not match where it is the method's own, as its examples are."""
    names = ["setting", "seed", "condition", "fraction", "seen"]
    if any(len(distinct(runs, "share")) > 1 for runs in (ours, theirs)):
        names.append("share")
    key = attrgetter(*names)
    twins = {key(run): run for run in theirs}
    pairs = ((run, twins[key(run)]) for run in ours if key(run) in twins)
    return list({tuple(map(fit_of, pair)): pair for pair in pairs}.values())


def _influences(pairs: Sequence[tuple[Run, Run]]) -> Array:
    """Of each test block on the mean difference."""
    each = [np.subtract(ours.influences, other.influences) for ours, other in pairs]
    size = max(map(len, each))
    mean = np.mean([np.pad(own, (0, size - len(own))) for own in each], axis=0)
    return np.asarray(mean[mean != 0])

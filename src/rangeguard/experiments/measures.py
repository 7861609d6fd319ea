"""What a trial measured. Unknown is the positive class, and rates are percentages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.ranking import share_above
from rangeguard.experiments.cell import Scores
from rangeguard.experiments.trials import Trial
from rangeguard.metrics import auc, roc

ROC_FALSE_ALARMS = np.linspace(0, 100, 101)


@dataclass(frozen=True)
class Run:
    """A figure is NaN where there was nothing to measure it on, or where the cell failed."""

    method: str
    setting: str
    seed: int
    condition: str
    fraction: float
    """Of the training profiles of the known types."""
    share: float
    """Of the seen type in the training data: pollution or labelled examples."""
    seen: str
    library_size: float = math.nan
    auc: float = math.nan
    auc_seen: float = math.nan
    auc_unseen: float = math.nan
    oracle_f1: float = math.nan
    false_alarms: float = math.nan
    caught: float = math.nan
    caught_seen: float = math.nan
    caught_unseen: float = math.nan
    fit_seconds: float = math.nan
    error: str = ""
    roc: tuple[float, ...] = ()
    """Unknowns caught at each of `ROC_FALSE_ALARMS`."""
    influences: tuple[float, ...] = ()
    """How far each block of the test set moves the AUC."""


def measure(trial: Trial, outcome: Scores | str, types: Sequence[str]) -> Run:
    cell, condition = trial.cell, trial.condition
    share = cell.anomalies.share if cell.anomalies else 0.0
    run = Run(
        cell.method.name, trial.setting, cell.seed, condition, cell.fraction, share, trial.seen
    )
    if isinstance(outcome, str):
        return replace(run, error=outcome)
    novelty, rejected = outcome[f"{condition}_novelty"], outcome[f"{condition}_rejected"]
    labels = np.array(types)[outcome[f"{condition}_type"]]
    known, seen = np.isin(labels, cell.known), labels == trial.seen
    unseen = ~known & ~seen

    def auc_of(rows: Array) -> float:
        return 100 * auc(novelty[known | rows], rows[known | rows]) if rows.any() else math.nan

    def rejected_of(rows: Array) -> float:
        return 100 * float(rejected[rows].mean(dtype=np.float64)) if rows.any() else math.nan

    return replace(
        run,
        library_size=int(outcome["library_size"]),
        auc=auc_of(~known),
        auc_seen=auc_of(seen),
        auc_unseen=auc_of(unseen),
        oracle_f1=100 * oracle_f1(novelty, ~known),
        false_alarms=rejected_of(known),
        caught=rejected_of(~known),
        caught_seen=rejected_of(seen),
        caught_unseen=rejected_of(unseen),
        fit_seconds=float(outcome["fit_seconds"]),
        roc=tuple((100 * np.interp(ROC_FALSE_ALARMS / 100, *roc(novelty, ~known))).tolist()),
        influences=tuple(100 * influences(novelty, ~known, outcome[f"{condition}_block"])),
    )


def influences(novelty: Array, is_unknown: Array, blocks: Array) -> Array:
    """Their squares sum to the AUC's variance: DeLong's, for profiles that come in blocks."""
    strangers, known, own = novelty[is_unknown], novelty[~is_unknown], np.empty(len(novelty))
    for rows, wins in (
        (is_unknown, 1 - share_above(known, strangers)),
        (~is_unknown, share_above(strangers, known)),
    ):
        own[rows] = (wins - wins.mean()) / len(wins)
    return np.bincount(blocks, own)


def oracle_f1(novelty: Array, is_unknown: Array) -> float:
    """Paper A's F1: flag as many profiles as are truly unknown, a number no rejector can know.

    Precision and recall are then equal. Ties at the cut count in proportion.
    """
    count = int(is_unknown.sum())
    cut = np.sort(novelty)[-count]
    above, tied = novelty > cut, novelty == cut
    return float(is_unknown[above].sum() + (count - above.sum()) * is_unknown[tied].mean()) / count

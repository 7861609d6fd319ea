"""How well a rejector does on labelled data. Unknown is the positive class throughout."""

from rangeguard.core.intervals import Rate
from rangeguard.metrics.curves import auc, oscr, oscr_curve, roc
from rangeguard.metrics.evaluation import Evaluation, evaluate
from rangeguard.metrics.requirements import Requirement, parse_requirements

__all__ = [
    "Evaluation",
    "Rate",
    "Requirement",
    "auc",
    "evaluate",
    "oscr",
    "oscr_curve",
    "parse_requirements",
    "roc",
]

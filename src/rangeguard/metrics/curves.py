"""What every threshold would give, and the areas under those curves."""

import numpy as np

from rangeguard.core import ranking
from rangeguard.core.profiles import Array

CURVE_POINTS = 101


def auc(novelty: Array, is_unknown: Array) -> float:
    """The chance that an unknown profile scores above a known one; ties count half."""
    return ranking.auc(novelty[is_unknown], novelty[~is_unknown])


def roc(novelty: Array, is_unknown: Array) -> tuple[Array, Array]:
    """The shares of false alarms and of unknowns caught, from 0 to 1 as the threshold falls."""
    _, rank = np.unique(-novelty, return_inverse=True)
    false_alarms, caught = (
        np.r_[0, np.bincount(rank, rows).cumsum()] / rows.sum()
        for rows in (~is_unknown, is_unknown)
    )
    return false_alarms, caught


def roc_curve(novelty: Array, is_unknown: Array) -> list[tuple[float, float]]:
    """Points of the ROC, about evenly spaced on a logarithmic axis of false alarms."""
    false_alarms, caught = roc(novelty, is_unknown)
    wanted = np.r_[0, np.geomspace(1 / np.sum(~is_unknown), 1, CURVE_POINTS - 1)]
    kept = np.unique(false_alarms.searchsorted(wanted * (1 + 1e-9), "right") - 1)
    return list(zip(false_alarms[kept].tolist(), caught[kept].tolist(), strict=True))


def oscr(novelty: Array, is_unknown: Array, is_right: Array) -> float:
    """The area under the open-set classification rate curve: AUC with wrong types as errors."""
    return auc(misnamed_last(novelty, is_unknown | is_right), is_unknown)


def misnamed_last(novelty: Array, is_right: Array) -> Array:
    """No threshold serves a misnamed target. NaN ranks above even an infinite novelty."""
    return np.where(is_right, novelty, np.nan)


def oscr_curve(novelty: Array, is_unknown: Array, is_right: Array) -> list[tuple[float, float]]:
    unknown = np.r_[np.sort(novelty[is_unknown]), np.inf]
    accepted = np.unique(np.linspace(0, len(unknown) - 1, CURVE_POINTS).round().astype(int))
    right = np.sort(novelty[is_right & ~is_unknown]).searchsorted(unknown[accepted])
    points = zip(accepted / is_unknown.sum(), right / (~is_unknown).sum(), strict=True)
    return [(float(x), float(y)) for x, y in points]

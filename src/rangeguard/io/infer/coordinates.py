"""Refusing a table of settings and readings, whose few columns would pass for profiles."""

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.infer.orientation import Arrangement
from rangeguard.io.names import words
from rangeguard.io.patterns import is_axis

_MOST_COLUMNS = 16
_ANGLES = words("theta phi deg degrees")


def require_profiles(view: Arrangement) -> None:
    """Whatever the options say: a cut of cross-section against angle has no range in it."""
    if view.orientation != "columns" or view.count > _MOST_COLUMNS or len(view.table.shape) > 2:
        return
    table = view.layout.samples
    names = table.columns.names if table.columns else [""] * table.shape[1]
    columns = table.load().T
    is_coordinate = list(map(_is_coordinate, columns))
    found = []
    if not view.axis("frequency"):
        found += [each.name for each in view.attached if each.role == "frequency"]
    if is_coordinate[0] and words(names[0]) & _ANGLES:
        found.append(names[0])
    # What is left of the table must not be all alike, as a test pattern is.
    if any(kinds := list(map(_is_coordinate, view.table.load()))) and not all(kinds):
        at = len(is_coordinate) - 1 - is_coordinate[::-1].index(True)
        found.append(names[at] or f"column {at}")
    if found:
        raise RangeguardError(
            f"has {found[0]!r}, which holds a setting such as an angle or a fixed frequency, so "
            "its columns are not range profiles; give a table of profiles alone, or complex sweeps "
            "with headings such as Freq, Phi, Re and Im"
        )


def _is_coordinate(values: Array) -> bool:
    """Whether it is constant, or goes through evenly spaced values, each as often as the rest."""
    distinct, counts = np.unique(values, return_counts=True)
    if values.imag.any() or not values.any() or not np.isfinite(values).all() or np.ptp(counts):
        return False
    if len(distinct) == len(values):
        return is_axis(values)
    steps = np.diff(distinct.real.astype(float))
    return not len(steps) or bool(np.ptp(steps) <= 0.15 * steps.mean())

"""Figures of single profiles and groups of them, beside what the library expects."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from rangeguard.core.profiles import Array, as_profiles
from rangeguard.rejector import Data, Rejector
from rangeguard.report.findings import sample
from rangeguard.report.style import KNOWN, MARKED, UNKNOWN

GROUP_SAMPLE = 200


def plot_match(ax: Axes, rejector: Rejector, profile: ArrayLike) -> None:
    """One profile over its closest library match or reconstruction, their differences marked."""
    views = rejector.explain(profile)
    seen, expected = views["seen"][0], views["expected"][0]
    cells = _range_axis(ax, rejector, len(seen))
    marks = np.diff(responsible_cells(seen, expected), prepend=False, append=False)
    width = rejector.cells / len(seen)
    for start, end in (np.flatnonzero(marks).reshape(-1, 2) - 0.5) * width:
        ax.axvspan(start, end, color=MARKED, linewidth=0)
    ax.plot(cells, expected, color=KNOWN, linewidth=1, label="library")
    ax.plot(cells, seen, color=UNKNOWN, linewidth=1.3, label="this profile")


def responsible_cells(seen: Array, expected: Array) -> Array:
    """True for the fewest cells that hold half of the squared difference.

    The difference is smoothed first, so that stretches of the target are marked and not speckle.
    """
    squares = np.nan_to_num(seen.astype(float) - expected, posinf=1e38, neginf=1e38) ** 2
    squares = gaussian_filter1d(squares, len(seen) / 128, mode="wrap")
    largest_first = np.sort(squares)[::-1]
    least = largest_first[np.searchsorted(largest_first.cumsum(), squares.sum() / 2)]
    return np.asarray((squares >= least) & (squares > 0))


def plot_group(ax: Axes, rejector: Rejector, group: Data) -> None:
    """The median of a group and a band of 80% of it, over the median of its library matches."""
    group = as_profiles(group)
    views = rejector.explain(group[sample(len(group), GROUP_SAMPLE)])
    low, middle, high = np.quantile(views["seen"], [0.1, 0.5, 0.9], axis=0)
    cells = _range_axis(ax, rejector, len(middle))
    # A filled outline is never simplified, so a long one is stored as pixels.
    ax.fill_between(cells, low, high, color=UNKNOWN, alpha=0.18, lw=0, rasterized=len(cells) > 512)
    ax.plot(cells, np.median(views["expected"], axis=0), color=KNOWN, lw=1, label="library")
    ax.plot(cells, middle, color=UNKNOWN, linewidth=1.3, label="this group")


def _range_axis(ax: Axes, rejector: Rejector, length: int) -> Array:
    """A method may compare fewer cells than it is given; the axis counts the given ones."""
    ax.set(xlim=(0, rejector.cells - 1), xlabel="Range cell")
    ax.locator_params(nbins=5)
    return np.arange(length) * (rejector.cells / length)

"""Figures of single profiles and groups of them, beside what the library expects."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from rangeguard.core.profiles import Array, Profiles, as_profiles
from rangeguard.rejector import Data, Rejector
from rangeguard.report.findings import sample
from rangeguard.report.style import KNOWN, LINES, MARKED, UNKNOWN, plain

GROUP_SAMPLE = 200


def plot_match(ax: Axes, rejector: Rejector, profile: Data) -> None:
    """One profile over its closest library match or reconstruction, their differences marked."""
    profile = rejector.respelled(profile)
    views = rejector.explain(profile)
    seen, expected = (_by_channel(views[name])[0] for name in ("seen", "expected"))
    places = range_axis(ax, rejector, profile, views)[0]
    is_marked = responsible_cells(seen, expected).any(axis=0)
    edges = np.r_[places, 2 * places[-1] - places[-2]] - (places[1] - places[0]) / 2
    for start, end in edges[np.diff(is_marked, prepend=False, append=False)].reshape(-1, 2):
        ax.axvspan(start, end, color=MARKED, linewidth=0)
    drops = _drops(ax, np.stack([seen, expected]), profile)
    ax.plot(places, (expected - drops).T, color=KNOWN, linewidth=1, label="library")
    ax.plot(places, (seen - drops).T, color=UNKNOWN, linewidth=1.3, label="this profile")


def plot_window(ax: Axes, profiles: Data) -> None:
    """Profiles as they were read."""
    profiles = as_profiles(profiles)
    places = np.arange(profiles.cells) * (profiles.cell_m or 1)
    ax.set_prop_cycle(color=LINES)
    ax.plot(places, profiles.profiles.reshape(-1, profiles.cells).T, linewidth=0.9)
    ax.set(xlim=places[[0, -1]], ylim=(0, None), xlabel=_heading(profiles.cell_m))
    ax.locator_params(nbins=4)


def responsible_cells(seen: Array, expected: Array) -> Array:
    """True for the fewest cells that hold half of the squared difference.

    The difference is smoothed first, so that stretches of the target are marked and not speckle.
    """
    squares = np.nan_to_num(seen.astype(float) - expected, posinf=1e38, neginf=1e38) ** 2
    squares = gaussian_filter1d(squares, seen.shape[-1] / 128, mode="wrap")
    largest_first = np.sort(squares, axis=None)[::-1]
    least = largest_first[np.searchsorted(largest_first.cumsum(), squares.sum() / 2)]
    return np.asarray((squares >= least) & (squares > 0))


def plot_group(ax: Axes, rejector: Rejector, group: Data) -> None:
    """The median of a group and a band of 80% of it, over the median of its library matches."""
    group = rejector.respelled(group)
    views = rejector.explain(group[sample(len(group), GROUP_SAMPLE)])
    low, middle, high = np.quantile(_by_channel(views["seen"]), [0.1, 0.5, 0.9], axis=0)
    expected = np.median(_by_channel(views["expected"]), axis=0)
    places = range_axis(ax, rejector, group, views, is_centred=True)[0]
    drops = _drops(ax, np.stack([low, high, expected]), group)
    for bottom, top in zip(low - drops, high - drops, strict=True):
        # A filled outline is never simplified, so a long one is stored as pixels.
        ax.fill_between(
            places, bottom, top, color=UNKNOWN, alpha=0.18, lw=0, rasterized=len(places) > 512
        )
    ax.plot(places, (expected - drops).T, color=KNOWN, lw=1, label="library")
    ax.plot(places, (middle - drops).T, color=UNKNOWN, linewidth=1.3, label="this group")


def range_axis(
    ax: Axes, rejector: Rejector, data: Profiles, views: dict[str, Array], is_centred: bool = False
) -> Array:
    """Label the axis for `views["seen"]`, and give (n, compared cells): where each one lies."""
    count, cells = len(views["seen"]), views["seen"].shape[-1]
    cell_m = rejector.model_.scorer.inner.cell_m or data.cell_m or 0
    places = views.get("places", np.tile(np.arange(cells), (count, 1))) * (cell_m or 1.0)
    heading = _heading(cell_m)
    if is_centred:
        places, heading = places - places[:, cells // 2, None], f"{heading} from the centre"
    ax.set(xlim=(places.min(), places.max()), xlabel=heading)
    ax.locator_params(axis="x", nbins=5)
    return np.asarray(places)


def _heading(cell_m: float | None) -> str:
    return "Range (m)" if cell_m else "Range cell"


def _by_channel(view: Array) -> Array:
    return view.reshape(len(view), -1, view.shape[-1])


def _drops(ax: Axes, curves: Array, data: Profiles) -> Array:
    """(channels, 1): how far to lower each channel of (curves, channels, cells) to part them."""
    count = curves.shape[1]
    drops = np.arange(count)[:, None] * np.ptp(np.nan_to_num(curves, posinf=0, neginf=0))
    if count > 1:
        # The model may compare fewer channels than the data has.
        names = data.channels if data.channels and len(data.channels) == count else [""] * count
        ax.set_yticks(np.median(curves - drops, axis=(0, 2)), map(plain, names))
    else:
        ax.locator_params(axis="y", nbins=5)
    return np.asarray(drops)

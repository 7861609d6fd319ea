"""Figures of how the method works: preprocessing, features, attention and training."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.rejector import Data, Rejector
from rangeguard.report.findings import Findings
from rangeguard.report.profile_figures import plot_window, range_axis
from rangeguard.report.style import COOL, KNOWN, LINES, MUTED, UNKNOWN, WARM, plain

_STEP_TITLES = {
    "normalise": "Normalised",
    "align": "Aligned",
    "compress": "Compressed",
    "minmax": "Scaled to 0-1",
    "pca": "Principal components",
    "energy": "Selected by energy",
}


def preprocessing_stages(rejector: Rejector, data: Data) -> list[tuple[str, Array]]:
    """The title of each stage from the raw profiles to the compared ones, and its values."""
    views = rejector.explain(data)
    stages = [("As read", rejector.respelled(data).profiles)]
    for number, (step, _) in enumerate(rejector.model_.scorer.steps):
        stages.append((_STEP_TITLES.get(step, step), views[f"step{number}"]))
    if not any(np.array_equal(values, views["seen"]) for _, values in stages):
        stages.append(("As compared", views["seen"]))
    return stages


def plot_preprocessing(axes: Sequence[Axes], rejector: Rejector, data: Data) -> None:
    """A few profiles at each stage (paper A's Figure 2), on one axes per `preprocessing_stages`."""
    stages = preprocessing_stages(rejector, data)
    if len(axes) != len(stages):
        raise RangeguardError(f"this model has {len(stages)} stages; give one axes for each")
    data = rejector.respelled(data)
    views = rejector.explain(data)
    plot_window(axes[0], data)
    axes[0].set_title(stages[0][0])
    for ax, (title, values) in zip(axes[1:], stages[1:], strict=True):
        if title == _STEP_TITLES["pca"]:
            places = np.tile(np.arange(values.shape[-1]), (len(values), 1))
            ax.set(xlabel="Component", xmargin=0)
        else:
            places = range_axis(ax, rejector, data, views | {"seen": values})
        ax.set_prop_cycle(color=LINES)
        for row, channels in zip(places, values, strict=True):
            ax.plot(row, channels.T, linewidth=0.9)
        ax.set_title(title)
        ax.locator_params(nbins=4)


def plot_feature_map(ax: Axes, findings: Findings) -> None:
    """A sample of the method's features by t-SNE (paper A's Figure 8); crosses were rejected."""
    chosen, places = findings.feature_map
    rejected = findings.decisions.unknown[chosen]
    entries = [(name, members[chosen], colour) for name, members, colour in _colouring(findings)]
    entries = [entry for entry in entries if entry[1].any()]
    for _, members, colour in entries:
        ax.plot(*places[members & ~rejected].T, "o", color=colour, ms=4, mew=0, alpha=0.75)
        ax.plot(*places[members & rejected].T, "x", color=colour, ms=4, mew=1)
    keys = [(name, "s", colour) for name, _, colour in entries]
    keys += [("accepted", "o", MUTED), ("rejected", "x", MUTED)]
    handles = [ax.plot([], [], marker, color=colour, ms=6)[0] for _, marker, colour in keys]
    names = [plain(name, 28) for name, _, _ in keys]
    ax.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set_axis_off()


def _colouring(findings: Findings) -> list[tuple[str, Array, str]]:
    """Cool colours for the library's types and warm ones for others, while the colours last."""
    labels, decisions = findings.data.labels, findings.decisions
    is_known, is_unknown = findings.is_known, findings.is_unknown
    if labels is not None and is_known is not None and is_unknown is not None:
        sides = [("known types", is_known, COOL), ("unknown types", is_unknown, WARM)]
        sides.append(("no label", labels == "", [MUTED]))
    elif labels is not None:
        sides = [("all types", np.ones(len(labels), bool), COOL + WARM)]
    else:
        is_named = ~decisions.unknown & bool(findings.rejector.types)
        labels = np.where(
            is_named, decisions.label, np.where(decisions.unknown, "unknown", "known")
        )
        sides = [("known", ~decisions.unknown, COOL), ("unknown", decisions.unknown, WARM)]
    entries = []
    for side, members, colours in sides:
        names = np.unique(labels[members]).tolist()
        if len(names) > len(colours):
            entries.append((f"{len(names):,} {side}", members, colours[0]))
        else:
            pairs = zip(names, colours, strict=False)
            entries += [(n or "no label", members & (labels == n), colour) for n, colour in pairs]
    return entries


def plot_attention(profile_ax: Axes, map_ax: Axes, rejector: Rejector, profile: Data) -> None:
    """One profile as the network gets it, and its position attention (paper A's Figure 9)."""
    views = rejector.explain(profile)
    if "attention" not in views:
        raise RangeguardError(
            f"this {rejector.method} model has no position attention; use dmmsvdd"
        )
    (given,) = preprocessing_stages(rejector, profile)[len(rejector.model_.scorer.steps)][1]
    unit = "component" if "pca" in dict(rejector.model_.scorer.steps) else "cell"
    profile_ax.plot(given, color=KNOWN, linewidth=0.9)
    profile_ax.set(xlim=(0, len(given)), yticks=[])
    # Most weights are nearly equal; a few large ones would take the whole scale.
    top = np.quantile(views["attention"], 0.995)
    extent = (0, len(given), len(given), 0)
    map_ax.imshow(
        views["attention"][0], "Blues", vmax=top, extent=extent, aspect="auto", interpolation="none"
    )
    map_ax.set(xlabel=f"{unit.capitalize()} attended to", ylabel=f"Attending {unit}")
    for ax in (profile_ax, map_ax):
        ax.locator_params(nbins=4)


def plot_training(ax: Axes, rejector: Rejector, curve: str = "loss") -> None:
    """One curve of `model_.history`, such as "loss" or the mixture's "components", by epoch."""
    history = rejector.model_.history
    if curve not in history:
        choices = ", ".join(history) or "none, as it is not trained in epochs"
        raise RangeguardError(f"this model has no training curve {curve!r}; its curves: {choices}")
    values = np.array(history[curve])
    is_count = curve.endswith("components")
    ax.plot(
        np.arange(1, len(values) + 1),
        values,
        color=UNKNOWN if is_count else KNOWN,
        marker="o" if len(values) <= 12 else "",
        markersize=4,
        drawstyle="steps-mid" if is_count else "default",
    )
    ax.set(title=plain(curve.replace("components", "mixture components").capitalize(), 40))
    ax.set(xlabel="Epoch")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=is_count))
    if is_count:
        ax.set_ylim(0, values.max() * 1.1)
    ax.grid(axis="y")

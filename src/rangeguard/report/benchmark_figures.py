"""The papers' figures, each drawn from a benchmark's runs on given axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rangeguard.core.wording import percent
from rangeguard.experiments.measures import ROC_FALSE_ALARMS, Run
from rangeguard.experiments.tables import HEADINGS, distinct, select, summarise
from rangeguard.report.style import COOL, INK, KNOWN, MUTED, WARM, plain

NAME_WIDTH = 34
_COLOURS = [colour for pair in zip(COOL[:5], WARM, strict=False) for colour in pair]
_DASHES, _MARKERS = ("-", "--", ":", "-."), "osD^vP"


def plot_roc_curves(ax: Axes, runs: Sequence[Run]) -> None:
    """Each method's ROC curve, averaged over its runs (paper A's Figure 7)."""
    for method, style in _line_styles(runs).items():
        if curves := [run.roc for run in select(runs, method=method, error="")]:
            ax.plot(np.r_[0, ROC_FALSE_ALARMS], np.r_[0, np.mean(curves, axis=0)], **style)
    ax.plot([0, 100], [0, 100], color=MUTED, linewidth=0.5)
    ax.set(xlim=(-1, 100), ylim=(0, 101), xlabel="False alarms, %", ylabel="Unknowns caught, %")


def plot_sizes(ax: Axes, runs: Sequence[Run], figure: str = "auc") -> None:
    """A figure against the size of the library (paper A's Table 3)."""
    fractions = distinct(select(runs, error=""), "fraction")
    sizes = [summarise(runs, "library_size", fraction=each).mean for each in fractions]
    for method, style in _line_styles(runs).items():
        means = [summarise(runs, figure, method=method, fraction=each).mean for each in fractions]
        ax.plot(sizes, means, marker="o", markersize=3, **style)
    ax.set(xscale="log", xlabel="Profiles in the library", ylabel=HEADINGS[figure])
    ax.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    ax.minorticks_off()


def plot_spreads(ax: Axes, runs: Sequence[Run], by: str | None = None, figure: str = "auc") -> None:
    """A row per method, with a mean and a bar of one deviation for each value of the field `by`.

    `by="share"` gives paper B's Figures 3 and 4, and `by="condition"` the four conditions.
    """
    methods = distinct(runs, "method")
    groups = [{by: value} for value in distinct(runs, by)] if by else [{}]
    for number, group in enumerate(groups):
        entries = [summarise(runs, figure, method=method, **group) for method in methods]
        ax.errorbar(
            [entry.mean for entry in entries],
            np.arange(len(methods)) + 0.7 * ((number + 0.5) / len(groups) - 0.5),
            xerr=[entry.spread if entry.count > 1 else 0 for entry in entries],
            fmt=_MARKERS[number % len(_MARKERS)],
            color=_COLOURS[number % len(_COLOURS)],
            markersize=3.5,
            linewidth=0.9,
            label="".join(
                percent(v, exact=True) if by == "share" else plain(str(v)) for v in group.values()
            ),
        )
    for row in range(0, len(methods), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=KNOWN, alpha=0.05, linewidth=0)
    _name_rows(ax, methods, HEADINGS[figure])


def plot_training_times(ax: Axes, runs: Sequence[Run]) -> None:
    """The CPU time of one fit, on a logarithmic axis (paper B's section 4.2)."""
    plot_spreads(ax, runs, figure="fit_seconds")
    if select(runs, error=""):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")


def _name_rows(ax: Axes, methods: Sequence[str], label: str) -> None:
    ax.set_yticks(range(len(methods)), [plain(method, NAME_WIDTH) for method in methods])
    ax.set(ylim=(len(methods) - 0.5, -0.5), xlabel=label)
    ax.grid(axis="x")


def _line_styles(runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    styles: dict[str, dict[str, Any]] = {}
    for number, method in enumerate(distinct(runs, "method")):
        dashes, colour = divmod(number, len(_COLOURS))
        style = {"color": _COLOURS[colour], "linestyle": _DASHES[dashes % 4], "linewidth": 1.1}
        if method == "match":
            style = {"color": INK, "linewidth": 2.2, "zorder": 3}
        styles[method] = {**style, "label": plain(method, NAME_WIDTH)}
    return styles

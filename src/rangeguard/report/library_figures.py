"""Figures of the library: the views that it holds, and what it expects to catch."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rangeguard.core.aspects import covered_arcs
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.rejector import Rejector
from rangeguard.report.findings import Findings, sample
from rangeguard.report.style import COOL, FAINT, KNOWN, MUTED, UNKNOWN, legend_above, plain

MOST_NAMED_TYPES = 35
MOST_MARKS = 1000


def plot_coverage(ax: Axes, findings: Findings) -> None:
    """The aspects that the library holds of each type, and where the data's false alarms fell."""
    coverage = findings.rejector.model_.coverage
    arcs = np.array([(at, *arc) for at, each in enumerate(coverage) for arc in each.aspect_deg])
    if not len(arcs):
        raise RangeguardError("the library has no aspects; fit it with --aspect to map them")
    rows, starts, ends = arcs.T
    marked_rows, aspects = _false_alarms(findings)
    low, high = _limits(
        np.r_[np.concatenate([np.arange(*arc) for arc in arcs[:, 1:]]), ends, aspects]
    )
    ax.barh(range(len(coverage)), high - low, 0.7, low, color=FAINT, alpha=0.5, label="lacking")
    # An arc may run across either end of the axis.
    for turn in (-360, 0, 360):
        shown = (ends + turn >= low) & (starts + turn <= high)
        widths = np.maximum(ends - starts, (high - low) / 300)[shown]
        label = None if turn else "in the library"
        ax.barh(rows[shown], widths, 0.7, starts[shown] + turn, color=COOL[3], label=label)
    if len(aspects):
        places = (aspects - low) % 360 + low
        ax.plot(places, marked_rows, "|", color=UNKNOWN, markersize=7, label="false alarms here")
    named = range(0, len(coverage), -(-len(coverage) // MOST_NAMED_TYPES))
    ax.set_yticks(named, [plain(coverage[at].label) for at in named])
    ax.set(xlim=(low, high), ylim=(len(coverage) - 0.5, -0.5), xlabel="Aspect (degrees)")
    if high - low == 360:
        ax.set_xticks(range(0, 361, 45))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    legend_above(ax)


def plot_expected_catch(ax: Axes, rejector: Rejector) -> None:
    """The self-test's shares caught, falsely rejected and too faint, as noise is added."""
    levels = rejector.catch_by_noise
    if not levels:
        raise RangeguardError("this model has no self-test; `rangeguard inspect` says why")
    snr_db = [each.snr_db for each in levels]
    curves = {"caught": UNKNOWN, "false_alarms": KNOWN, "set_aside": MUTED}
    names = ("unknowns caught", "false alarms", "not judged")
    for (field, colour), name in zip(curves.items(), names, strict=True):
        shares = [getattr(each, field) for each in levels]
        ax.plot(snr_db, shares, "o-", color=colour, markersize=4, clip_on=False, label=name)
    ax.set(xticks=snr_db, ylim=(0, 1), xlabel="A profile's mean power over the added noise (dB)")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    legend_above(ax)


def _false_alarms(findings: Findings) -> tuple[Array, Array]:
    """Each one's type, as an index, and its aspect."""
    data = findings.data
    if data.labels is None or data.aspect_deg is None or not findings.has_truth:
        return np.empty(0), np.empty(0)
    is_typed = np.isin(data.labels, findings.rejector.types)
    rows = np.flatnonzero(findings.decisions.unknown & is_typed & np.isfinite(data.aspect_deg))
    rows = rows[sample(len(rows), MOST_MARKS)]
    return np.searchsorted(findings.rejector.types, data.labels[rows]), data.aspect_deg[rows]


def _limits(aspects: Array) -> tuple[float, float]:
    """The one sector that holds these aspects with room to spare, or else the whole circle."""
    arcs = covered_arcs(aspects)
    low, high = arcs[0][0] - 5, arcs[-1][1] + 5
    return (low, high) if high - low < 240 else (0, 360)

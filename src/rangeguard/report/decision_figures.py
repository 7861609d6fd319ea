"""Figures of what was decided, and how often it was right."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import PercentFormatter

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.metrics import roc
from rangeguard.report.findings import Findings
from rangeguard.report.style import INK, KNOWN, MUTED, UNKNOWN, legend_above, plain

MOST_UNKNOWN_ROWS = 12
MOST_NAMED_TYPES, MOST_NUMBERED_TYPES = 50, 16
FEWEST_PER_SECTOR = 5


def plot_roc(ax: Axes, findings: Findings) -> None:
    """Unknowns caught against false alarms over all thresholds, with the model's own marked."""
    result, is_unknown = findings.evaluation, findings.is_unknown
    if result is None or result.auc is None or is_unknown is None:
        raise _lacks(findings, "an ROC curve needs labelled known and unknown targets")
    curve = np.array(roc(findings.decisions.novelty, is_unknown))
    false_alarms, caught = curve[:, np.linspace(0, curve.shape[1] - 1, 1000).astype(int)]
    ax.fill_between(false_alarms, caught, color=KNOWN, alpha=0.08, linewidth=0)
    ax.plot(false_alarms, caught, color=KNOWN, linewidth=2, clip_on=False, label="this model")
    ax.plot([0, 1], [0, 1], ":", color=MUTED, linewidth=1, label="guessing")
    point = np.array([[result.false_alarms], [result.unknowns_caught]])
    ax.plot(*point, "o", color=UNKNOWN, markersize=8, mec="w", clip_on=False, label="threshold")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="False alarms", ylabel="Unknowns caught")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(ax)


def plot_novelty(ax: Axes, findings: Findings) -> None:
    """Histograms of novelty, with the threshold and the held-out profiles that set it."""
    novelty, is_unknown = findings.decisions.novelty, findings.is_unknown
    held_out, threshold = (
        findings.rejector.model_.calibrator.conformal.novelty,
        findings.rejector.threshold,
    )
    sets = [("this data", novelty, MUTED)]
    if is_unknown is not None:
        sets = [("known", novelty[~is_unknown], KNOWN), ("unknown", novelty[is_unknown], UNKNOWN)]
    finite = np.r_[novelty[np.isfinite(novelty)], threshold].astype(float)
    low, high = np.quantile(np.r_[finite, held_out], [0.002, 0.995])
    high = max(high, threshold + (threshold - low) / 10)
    # Distances and reconstruction errors can span decades.
    is_logarithmic = low > 0 and high > 30 * low
    edges = (np.geomspace if is_logarithmic else np.linspace)(low, high, 51)

    def shares(scores: Array) -> Array:
        counts = np.histogram(np.clip(scores.astype(float), low, high), edges)[0]
        return np.asarray(counts / len(scores))

    for name, scores, colour in sets:
        if len(scores):
            ax.stairs(shares(scores), edges, fill=True, color=colour, alpha=0.55, lw=0, label=name)
    ax.stairs(shares(held_out), edges, color=INK, linewidth=0.8, label="held out")
    ax.axvline(threshold, color=INK, linestyle="--", linewidth=1.2, label="threshold")
    ax.set(xlabel="Novelty", ylabel="Share of profiles", xlim=(low, high))
    if is_logarithmic:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(ax)


def confusion(findings: Findings) -> tuple[list[str], Array]:
    """The true types, the library's first, and how many of each got each answer.

    The columns are the library's types, then "unknown". The rarest of many unknown types share
    the last row.
    """
    labels, types = findings.data.labels, findings.rejector.types
    if labels is None or not types:
        raise _lacks(findings, "a confusion matrix needs labels in the data and in the library")
    decisions = findings.decisions
    answers = np.where(decisions.unknown, len(types), np.searchsorted(types, decisions.label))
    names, truths = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(names), len(types) + 1), int)
    np.add.at(counts, (truths, answers), 1)
    is_known = np.isin(names, types)
    unknown = np.flatnonzero(~is_known)
    unknown = unknown[np.argsort(-counts[unknown].sum(axis=1), kind="stable")]
    pooled = unknown[MOST_UNKNOWN_ROWS - 1 :] if len(unknown) > MOST_UNKNOWN_ROWS else unknown[:0]
    shown = np.r_[np.flatnonzero(is_known), np.setdiff1d(unknown, pooled)]
    if not len(pooled):
        return names[shown].tolist(), counts[shown]
    rest = f"{len(pooled):,} more types"
    return [*names[shown].tolist(), rest], np.vstack([counts[shown], counts[pooled].sum(axis=0)])


def plot_confusion(ax: Axes, findings: Findings) -> None:
    """Each true type against the answers it got: blue where they are right, orange where not."""
    names, counts = confusion(findings)
    types = findings.rejector.types
    right = [types.index(name) if name in types else len(types) for name in names]
    is_right = np.equal.outer(right, np.arange(len(types) + 1))
    shares = counts / counts.sum(axis=1, keepdims=True)
    # The root keeps a rare error visible.
    strength = np.sqrt(shares)[..., None]
    colours = np.where(is_right[..., None], to_rgb(KNOWN), to_rgb(UNKNOWN))
    ax.imshow(1 - strength * (1 - colours), aspect="auto", interpolation="none")
    if len(types) <= MOST_NUMBERED_TYPES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.45 else INK
            ax.text(column, row, f"{counts[row, column]:,}", color=colour, ha="center", va="center")
    step = -(-len(types) // MOST_NAMED_TYPES)
    answers = [*map(plain, types), "unknown"]
    columns = range(len(types), -1, -step)[::-1]
    is_crowded = len(columns) * max(map(len, answers)) > 80
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(columns, [answers[column] for column in columns], fontdict=slant)
    ax.get_xticklabels()[-1].set_fontweight("bold")
    ax.set_yticks(range(len(names))[::step], map(plain, names[::step]))
    ax.axvline(len(types) - 0.5, color=MUTED, linewidth=0.8)
    ax.axhline(sum(name in types for name in names) - 0.5, color=MUTED, linewidth=0.8)
    ax.set(xlabel="Answer", ylabel="True type")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def plot_aspect_errors(ax: Axes, findings: Findings) -> None:
    """False alarms and missed unknowns by sector of aspect; without labels, the share rejected."""
    aspects, is_unknown = findings.data.aspect_deg, findings.is_unknown
    if aspects is None or not has_aspects(findings):
        raise _lacks(findings, "errors against aspect need aspect angles that vary")
    rejected, has_angle = findings.decisions.unknown, np.isfinite(aspects)
    curves = [("rejected", has_angle, rejected, UNKNOWN)]
    if is_unknown is not None:
        curves = [
            ("false alarms", has_angle & ~is_unknown, rejected, KNOWN),
            ("unknowns missed", has_angle & is_unknown, ~rejected, UNKNOWN),
        ]
    edges = np.histogram_bin_edges(aspects[has_angle], int(np.clip(has_angle.sum() // 60, 2, 18)))
    for name, members, events, colour in curves:
        if members.any():
            totals = np.histogram(aspects[members], edges)[0]
            counts = np.histogram(aspects[members & events], edges)[0]
            rates = counts / np.where(totals < FEWEST_PER_SECTOR, np.nan, totals)
            middles = (edges[1:] + edges[:-1]) / 2
            ax.plot(middles, rates, "o-", color=colour, markersize=4, clip_on=False, label=name)
    asked = findings.rejector.false_alarm
    ax.axhline(asked, color=KNOWN, linestyle=":", linewidth=1, label="false alarms asked")
    ax.set(xlabel="Aspect (degrees)", xlim=edges[[0, -1]], ylim=(0, min(1, ax.get_ylim()[1])))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    legend_above(ax)


def has_aspects(findings: Findings) -> bool:
    aspects = findings.data.aspect_deg
    return aspects is not None and len(np.unique(aspects[np.isfinite(aspects)])) > 1


def _lacks(findings: Findings, need: str) -> RangeguardError:
    return RangeguardError(f"{findings.data.source}: {need}; add them, or draw another figure")

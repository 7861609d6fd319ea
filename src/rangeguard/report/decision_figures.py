"""Figures of what was decided, and how often it was right."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import NullFormatter, PercentFormatter

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.metrics import Rate
from rangeguard.metrics.breakdowns import CONDITIONS
from rangeguard.report.findings import Findings
from rangeguard.report.style import INK, KNOWN, MISNAMED, MUTED, UNKNOWN, legend_above, plain

MOST_UNKNOWN_ROWS = 12
FEWEST_PER_MARK = 5
MOST_NAMED_TYPES, MOST_NUMBERED_TYPES = 50, 16
# Each rate is drawn as its errors, so that low is good for all: its name, whether the errors are
# its complement, its colour, and a marker that tells it apart without colour.
_ERRORS = {
    "false_alarms": ("false alarms", False, KNOWN, "o"),
    "unknowns_caught": ("unknowns missed", True, UNKNOWN, "s"),
    "right_type": ("wrong type", True, MISNAMED, "^"),
    "rejected": ("rejected", False, UNKNOWN, "o"),
}
_NEEDS = {
    "snr_db": "noise levels that vary",
    "aspect_deg": "aspect angles that vary",
    "elevation_deg": "elevations that vary",
}


def plot_roc(ax: Axes, findings: Findings) -> None:
    """Unknowns caught against false alarms, on a log axis, and the model's own with intervals."""
    result = findings.evaluation
    if result is None or result.auc is None:
        raise _lacks(findings, "an ROC curve needs labelled known and unknown targets")
    alarms, catch = result.rates["false_alarms"], result.rates["unknowns_caught"]
    # A rate of zero has no place on the axis, and is drawn at its end.
    least = min(0.5 / alarms.count, 0.01)
    false_alarms, caught = np.array(result.roc_curve).T
    curve = false_alarms.clip(least), caught
    ax.fill_between(*curve, step="post", color=KNOWN, alpha=0.08, linewidth=0)
    ax.step(*curve, where="post", color=KNOWN, linewidth=2, clip_on=False, label="any threshold")
    ax.plot(*[np.geomspace(least, 1)] * 2, ":", color=MUTED, linewidth=1, label="guessing")
    across = max(alarms.value, least)
    ax.hlines(catch.value, max(alarms.low, least), alarms.high, UNKNOWN, linewidth=1.2, zorder=3)
    ax.vlines(across, catch.low, catch.high, UNKNOWN, linewidth=1.2, zorder=3)
    ax.plot(across, catch.value, "o", color=UNKNOWN, mec="w", clip_on=False, zorder=4, label="here")
    ax.set(xscale="log", xlim=(least, 1), ylim=(0, 1))
    ax.set(xlabel="False alarms (Pfa)", ylabel="Unknowns caught (Pd)")
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid()
    legend_above(ax)


def plot_novelty(ax: Axes, findings: Findings) -> None:
    """Histograms of novelty, with the threshold and the held-out profiles that set it."""
    novelty, is_known = findings.decisions.novelty, findings.is_known
    held_out, threshold = (
        findings.rejector.model_.calibrator.conformal.novelty,
        findings.rejector.threshold,
    )
    sets = [("this data", novelty, MUTED)]
    if is_known is not None:
        strangers = novelty[findings.is_unknown]
        sets = [("known", novelty[is_known], KNOWN), ("unknown", strangers, UNKNOWN)]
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

    The columns are the library's types, then "unknown". The rarest of many unknown types share a
    row, and if there are several, the last row is their sum.
    """
    if (result := findings.evaluation) is None or not np.any(result.confusion.counts):
        raise _lacks(findings, "a confusion matrix needs labels that name types, on both sides")
    types, counts = findings.rejector.types, np.array(result.confusion.counts)
    rows = [(name, row) for name, row in zip(types, counts, strict=False) if row.any()]
    strangers = [each for each in result.per_type if not each.known]
    commonest = sorted(strangers, key=lambda each: -each.count)
    shown = commonest[: MOST_UNKNOWN_ROWS - 1] if len(strangers) > MOST_UNKNOWN_ROWS else commonest
    rest = counts[-1]
    for each in sorted(shown, key=lambda each: each.label):
        row = np.array([*(each.accepted_as.get(n, 0) for n in types), sum(each.reasons.values())])
        rows, rest = [*rows, (each.label, row)], rest - row
    if rest.any():
        rows.append((f"{len(strangers) - len(shown):,} more types", rest))
    if len(strangers) > 1:
        rows.append(("all unknown", counts[-1]))
    return [name for name, _ in rows], np.array([row for _, row in rows])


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
    named = range(len(names) - 1, -1, -step)[::-1]
    ax.set_yticks(named, [plain(names[row]) for row in named])
    if sum(name not in types for name in names) > 1:
        ax.get_yticklabels()[-1].set_fontweight("bold")
        ax.axhline(len(names) - 1.5, color="white", linewidth=2)
    ax.axvline(len(types) - 0.5, color=MUTED, linewidth=0.8)
    ax.axhline(sum(name in types for name in names) - 0.5, color=MUTED, linewidth=0.8)
    ax.set(xlabel="Answer", ylabel="True type")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def plot_confidence(ax: Axes, findings: Findings) -> None:
    """How often accepted known targets were named rightly, against the confidence claimed."""
    if not (findings.evaluation and (bands := findings.evaluation.identification.confidence)):
        raise _lacks(findings, "confidence against truth needs accepted known targets with labels")
    claimed, right = [each.claimed for each in bands], [each.right_type for each in bands]
    ax.plot([0, 1], [0, 1], ":", color=MUTED, linewidth=1, label="as claimed")
    _with_intervals(ax, np.array(claimed), _limits(right), KNOWN, "o", "measured")
    ax.set(xlim=(min(0.45, *claimed) - 0.05, 1.01), ylim=(0, 1))
    ax.set(xlabel="Confidence claimed", ylabel="Right type")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    legend_above(ax)


def plot_breakdown(ax: Axes, findings: Findings, condition: str) -> None:
    """Errors by "snr_db", "aspect_deg" or "elevation_deg"; without labels, the share rejected."""
    slices = findings.breakdowns.get(condition, [])
    if not slices or condition == "individual":
        raise _lacks(findings, f"this figure needs {_NEEDS.get(condition, 'a numeric condition')}")
    step = np.diff(np.mean([each.limits for each in slices if each.limits], axis=1)).min()
    slices = [each for each in slices if each.count >= FEWEST_PER_MARK] or slices
    limits = np.array([each.limits for each in slices])
    middles = limits.mean(axis=1)
    drawn = [name for name in _ERRORS if any(name in each.rates for each in slices)]
    for number, name in enumerate(drawn):
        label, is_complement, colour, marker = _ERRORS[name]
        held = [at for at, each in enumerate(slices) if name in each.rates]
        shares = _limits([slices[at].rates[name] for at in held])
        places = middles[held] + (number - (len(drawn) - 1) / 2) * step / 5
        _with_intervals(ax, places, 1 - shares if is_complement else shares, colour, marker, label)
    ax.axhline(findings.rejector.false_alarm, color=KNOWN, linestyle=":", linewidth=1)
    ax.set(xlabel=CONDITIONS[condition], xticks=np.unique(limits))
    ax.set(xlim=(middles[0] - step / 2, middles[-1] + step / 2), ylim=(0, min(1, ax.get_ylim()[1])))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid()
    legend_above(ax)


def plot_aspect_errors(ax: Axes, findings: Findings) -> None:
    """`plot_breakdown` by sector of aspect."""
    plot_breakdown(ax, findings, "aspect_deg")


def _limits(rates: list[Rate]) -> Array:
    return np.array([(each.value, each.low, each.high) for each in rates]).T


def _with_intervals(
    ax: Axes, places: Array, shares: Array, colour: str, marker: str, label: str
) -> None:
    ax.vlines(places, shares[1], shares[2], colour, linewidth=1.4, alpha=0.45)
    ax.plot(places, shares[0], marker, color=colour, markersize=4.5, clip_on=False, label=label)


def _lacks(findings: Findings, need: str) -> RangeguardError:
    return RangeguardError(f"{findings.data.source}: {need}; add them, or draw another figure")

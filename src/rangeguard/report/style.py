"""The look that all figures share."""

from typing import Any

from matplotlib.axes import Axes

from rangeguard.core.text import printable

INK, MUTED, FAINT = "#1b2733", "#5f6c79", "#dfe4ea"
# Blue and orange stay apart for colour-blind readers.
KNOWN, UNKNOWN = "#1f6aa5", "#d9541e"
MISNAMED = "#5a4a9c"
MARKED = "#fdeab8"
COOL = ["#1f6aa5", "#2a9d8f", "#7b68c4", "#5bb4e5", "#6a994e", "#24385b", "#8d99ae", "#8fd0b4"]
WARM = ["#d9541e", "#e9a820", "#b5174b", "#f28fb1", "#8a5a2b", "#c45ec4", "#f4a582", "#6b1d1d"]
LINES = [KNOWN, WARM[1], *COOL[1:3]]

PAGE_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#b4bdc7",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    # The browser sets the text, so labels in any script show and can be searched.
    "svg.fonttype": "none",
    "svg.hashsalt": "rangeguard",
}


def plain(label: str, width: int = 24) -> str:
    """A label that Matplotlib draws as it is spelt, cut in the middle if it is too long."""
    text = printable(label)
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"
    return text.replace("$", r"\$")


def legend_above(ax: Axes) -> None:
    """One row over the axes, where it hides no data."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.03),
        ncols=4,
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.1,
    )

"""Lays out each experiment's figure, and writes a benchmark's page, figures and tables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.experiments import Experiment, Results
from rangeguard.experiments.export import (
    describe,
    markdown,
    notes,
    pairs_csv,
    runs_csv,
    tables_csv,
    text_tables,
)
from rangeguard.experiments.measures import Run
from rangeguard.experiments.protocols import protocols_named
from rangeguard.experiments.tables import distinct, select
from rangeguard.report.benchmark_figures import (
    plot_roc_curves,
    plot_sizes,
    plot_spreads,
    plot_training_times,
)
from rangeguard.report.page import FULL_WIDTH, embed, write_page
from rangeguard.report.style import PAGE_STYLE, plain


@dataclass(frozen=True)
class _Layout:
    plot: Callable[[Axes, Sequence[Run]], None]
    caption: str
    per_setting: bool = False
    row_height: float = 0.0
    """Inches per method, where each has a row of its own."""


_BARS = "Bars reach one standard deviation over the runs."
_ROC = _Layout(plot_roc_curves, "ROC curves of each setting, averaged over the repeats.", True)
_BY_SHARE = partial(plot_spreads, by="share")
_LAYOUTS = {
    "rejection": _ROC,
    "several-normal": _ROC,
    "sizes": _Layout(plot_sizes, "Mean AUC against the size of the library."),
    "ablation": _Layout(plot_spreads, f"AUC of each variant. {_BARS}", False, 0.3),
    "pollution": _Layout(_BY_SHARE, f"AUC by the share of pollution. {_BARS}", True, 0.3),
    "labelled": _Layout(_BY_SHARE, f"AUC by the share of labelled anomalies. {_BARS}", True, 0.45),
    "timing": _Layout(plot_training_times, f"One fit on one core. {_BARS}", False, 0.25),
    "conditions": _Layout(
        partial(plot_spreads, by="condition"), f"AUC by condition. {_BARS}", False, 0.4
    ),
}


def benchmark_files(name: str, folder: StrPath) -> dict[str, Path]:
    """The files that `write_benchmark` writes for a protocol or a group, by what they hold."""
    names = {
        "page": f"{name}.html",
        "markdown": f"{name}.md",
        "tables": f"{name}-tables.csv",
        "runs": f"{name}-runs.csv",
        "pairs": f"{name}-pairs.csv",
        **{each.name: f"{each.name}.png" for each in protocols_named(name)},
    }
    return {role: Path(folder, file) for role, file in names.items()}


def write_benchmark(results: Results, folder: StrPath) -> dict[str, Path]:
    """Write the tables as Markdown and CSV, each experiment's figure, and one page with both."""
    paths = benchmark_files(results.name, folder)
    texts = {"markdown": markdown, "tables": tables_csv, "runs": runs_csv, "pairs": pairs_csv}
    for role, text in texts.items():
        with atomic_write(paths[role]) as file:
            file.write(text(results).encode(errors="replace"))
    sections = []
    for name, experiment in results.experiments.items():
        draw, size = partial(_draw, experiment), (FULL_WIDTH, _height(experiment))
        with matplotlib.style.context(PAGE_STYLE, after_reset=True):
            figure = Figure(size, layout="constrained")
            draw(figure)
            with atomic_write(paths[name]) as file:
                figure.savefig(file, format="png", dpi=150)
        sections.append(
            {
                "experiment": experiment,
                "description": describe(experiment),
                "tables": text_tables(experiment),
                "figure": embed(draw, *size),
                "caption": _LAYOUTS[name].caption,
            }
        )
    write_page(
        "benchmark.html", paths["page"], results=results, notes=notes(results), sections=sections
    )
    return paths


def _panels(experiment: Experiment) -> dict[str, list[Run]]:
    if not _LAYOUTS[experiment.protocol.name].per_setting:
        return {"": experiment.runs}
    return {name: select(experiment.runs, setting=name) for name in experiment.settings}


def _height(experiment: Experiment) -> float:
    methods = len(distinct(experiment.runs, "method"))
    rows = _LAYOUTS[experiment.protocol.name].row_height * methods
    panel_rows = math.ceil(len(_panels(experiment)) / 2)
    return (rows + 0.9) * panel_rows if rows else max(3.3 * panel_rows, 0.2 * methods + 0.4)


def _draw(experiment: Experiment, figure: Figure) -> None:
    panels = _panels(experiment)
    for number, (setting, runs) in enumerate(panels.items()):
        ax = figure.add_subplot(math.ceil(len(panels) / 2), min(2, len(panels)), number + 1)
        _LAYOUTS[experiment.protocol.name].plot(ax, runs)
        ax.set_title(setting and f"Known: {plain(setting, 36)}")
        if number % 2:
            ax.tick_params(labelleft=False)
            ax.set_ylabel("")
    # A method that failed in one setting has no line there, so the legend reads every panel.
    legend = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if legend:
        figure.legend(list(legend.values()), list(legend), loc="outside right upper")

"""The experiments of both papers: who takes part, on which grid, and how it is tabulated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rangeguard.core.errors import RangeguardError
from rangeguard.core.wording import percent
from rangeguard.experiments import settings
from rangeguard.experiments.measures import Run
from rangeguard.experiments.tables import (
    HEADINGS,
    Column,
    ResultTable,
    across,
    figures,
    summarise,
    tabulate,
)
from rangeguard.experiments.trials import Grid, Trial


@dataclass(frozen=True)
class Protocol:
    name: str
    title: str
    fleet: str
    """The simulated fleet that stands in for its paper's data."""
    methods: tuple[str, ...]
    settings: Callable[[Sequence[str]], settings.Settings]
    repeats: int
    trials: Callable[[Grid], Iterator[Trial]]
    tables: Callable[[Sequence[Run]], list[ResultTable]]
    varies: str | None = None
    """The field of a run for each value of which the methods are compared apart."""


def _by_setting(runs: Sequence[Run], figure: str) -> ResultTable:
    columns = [*across(runs, "setting", figure), Column("All", figure)]
    return tabulate(f"{HEADINGS[figure]} by setting", runs, columns)


def _overall(runs: Sequence[Run]) -> ResultTable:
    apart = ["auc_seen", "auc_unseen"] if summarise(runs, "auc_unseen").count else []
    columns = figures("auc", *apart, "oracle_f1", "false_alarms", "caught")
    return tabulate("Over all settings", runs, columns)


def _rejection_tables(runs: Sequence[Run]) -> list[ResultTable]:
    return [_by_setting(runs, "auc"), _by_setting(runs, "oracle_f1"), _overall(runs)]


def _short_tables(runs: Sequence[Run]) -> list[ResultTable]:
    return [_by_setting(runs, "auc"), _overall(runs)]


def _size_tables(runs: Sequence[Run]) -> list[ResultTable]:
    def size(fraction: float) -> str:
        entry = summarise(runs, "library_size", fraction=fraction)
        return f"{entry.mean:,.0f}" if entry.count else percent(fraction, exact=True)

    return [
        tabulate(f"{HEADINGS[name]} by library size", runs, across(runs, "fraction", name, size))
        for name in ("auc", "oracle_f1", "false_alarms", "caught")
    ]


def _share_tables(what: str, runs: Sequence[Run]) -> list[ResultTable]:
    heading = partial(percent, exact=True)
    return [
        tabulate(f"{HEADINGS[name]}, by {what}", runs, across(runs, "share", name, heading))
        for name in ("auc", "auc_seen", "auc_unseen", "false_alarms", "caught")
    ]


def _condition_tables(runs: Sequence[Run]) -> list[ResultTable]:
    return [
        tabulate(f"{HEADINGS[name]} by condition", runs, across(runs, "condition", name))
        for name in ("auc", "false_alarms", "caught")
    ]


def _timing_tables(runs: Sequence[Run]) -> list[ResultTable]:
    return [tabulate("Training time", runs, figures("fit_seconds", "auc"))]


_PAPER_A = ("ocsvm", "iforest", "kde", "ae", "vae", "mpn", "hrn", "neutral", "deep-svdd", "dmsvdd")
_PAPER_B = (
    *(
        variant
        for name in ("ocsvm", "iforest", "lof", "rpd")
        for variant in (name, f"{name} + PCA={name}(preprocess='minmax,pca')")
    ),
    "cae",
    "deep-svdd, not pretrained=deep-svdd(pretrain_epochs=0)",
    "deep-svdd",
)
_ABLATION = (
    "dmsvdd",
    "mixture=dmmsvdd(channel_attention=False, position_attention=False)",
    "mixture + channel attention=dmmsvdd(position_attention=False)",
    "dmmsvdd",
    "dmmsad",
)

_six_in_ten = partial(settings.drawn, share=0.6, count=4)
_as_paper_a = partial(Protocol, fleet="aircraft", settings=_six_in_ten, repeats=10)
_as_paper_b = partial(Protocol, fleet="ships", settings=settings.each_alone, repeats=3)

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _as_paper_a(
            "rejection",
            "Rejecting unknown types (paper A, Table 2 and Figure 7)",
            methods=(*_PAPER_A, "dmmsvdd", "dmmsad"),
            trials=Grid.clean,
            tables=_rejection_tables,
        ),
        _as_paper_a(
            "sizes",
            "Training sizes (paper A, Table 3)",
            methods=(*_PAPER_A, "dmmsvdd"),
            settings=partial(settings.drawn, share=0.5, count=1),
            trials=Grid.by_size,
            tables=_size_tables,
            varies="fraction",
        ),
        _as_paper_a(
            "ablation",
            "Mixture, attention and exposed unknowns (paper A, Table 4)",
            methods=_ABLATION,
            trials=Grid.clean,
            tables=_short_tables,
        ),
        _as_paper_b(
            "pollution",
            "Unlabelled anomalies in the library (paper B, Figure 3)",
            methods=_PAPER_B,
            trials=Grid.polluted,
            tables=partial(_share_tables, "pollution"),
            varies="share",
        ),
        _as_paper_b(
            "labelled",
            "Labelled anomalies (paper B, Figure 4)",
            methods=("deep-sad", "dmmsad"),
            trials=Grid.with_examples,
            tables=partial(_share_tables, "share of labelled anomalies"),
            varies="share",
        ),
        _as_paper_b(
            "several-normal",
            "Several classes normal at once (paper B, section 3.1)",
            methods=_PAPER_B,
            settings=settings.all_but_one,
            trials=Grid.clean,
            tables=_short_tables,
        ),
        _as_paper_b(
            "timing",
            "Training time (paper B, section 4.2)",
            methods=_PAPER_B,
            trials=Grid.clean,
            tables=_timing_tables,
        ),
        _as_paper_a(
            "conditions",
            "Harder conditions: noise, other individuals, another elevation",
            methods=("ocsvm", "iforest", "lof", "deep-svdd", "dmmsvdd"),
            repeats=3,
            trials=Grid.by_condition,
            tables=_condition_tables,
            varies="condition",
        ),
    )
}
GROUPS = {
    "paper-a": ("rejection", "sizes", "ablation"),
    "paper-b": ("pollution", "labelled", "several-normal", "timing"),
    "all": tuple(PROTOCOLS),
}


def protocols_named(name: str) -> list[Protocol]:
    if name not in PROTOCOLS and name not in GROUPS:
        choices = ", ".join([*PROTOCOLS, *GROUPS])
        raise RangeguardError(f"{name!r} is not a protocol; choose from {choices}")
    return [PROTOCOLS[each] for each in GROUPS.get(name, [name])]

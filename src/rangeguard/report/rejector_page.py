"""The page that shows what a rejector makes of a data set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rangeguard.core.decisions import DEFAULT_COVERAGE, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Array
from rangeguard.core.text import spans
from rangeguard.field.shift import shifted
from rangeguard.library import audit
from rangeguard.metrics.evaluation import FIGURES, Evaluation
from rangeguard.metrics.requirements import Outcome, Requirement
from rangeguard.metrics.trials import learnt_share
from rangeguard.model.summary import summary
from rangeguard.rejector import Data, Rejector
from rangeguard.report import decision_figures, library_figures, method_figures, profile_figures
from rangeguard.report.candidates import candidate_groups
from rangeguard.report.findings import Findings, examine, sample
from rangeguard.report.page import FULL_WIDTH, HALF_WIDTH, embed, write_page
from rangeguard.report.style import plain

NOVEL_PROFILES = 6
DRAWN_GROUPS = 6
ATTENTION_MAPS = 3
PANELS_PER_ROW = 4


@dataclass(frozen=True)
class Group:
    count: int
    rows: str
    tracks: int | None
    closest: tuple[str, float]
    """The commonest closest type, and its share."""
    label: tuple[str, float] | None
    figure: Markup | None


@dataclass(frozen=True)
class NovelProfile:
    row: int
    label: str | None
    closest: str
    novelty: float
    is_rejected: bool
    figure: Markup


@dataclass(frozen=True)
class SetAside:
    """A window that was set aside for one reason."""

    reason: str
    row: int
    figure: Markup


def write_report(
    rejector: Rejector,
    data: Data,
    path: StrPath,
    *,
    by_track: bool = False,
    aspect_error: float | None = None,
    coverage: float = DEFAULT_COVERAGE,
    require: Sequence[Requirement] = (),
) -> None:
    """Write one self-contained HTML page on how the rejector does on the data.

    `require` comes from `metrics.parse_requirements`. The rest is as in `Rejector.decide`.
    """
    findings = examine(
        rejector, data, by_track=by_track, aspect_error=aspect_error, coverage=coverage
    )
    write_findings(findings, path, findings.outcomes(require))


def write_findings(findings: Findings, path: StrPath, outcomes: Sequence[Outcome] = ()) -> None:
    rejector, data, decisions = findings.rejector, findings.data, findings.decisions
    bad_rows = defaultdict(list)
    for row, cause in findings.bad_rows.items():
        bad_rows[cause].append(row)
    answers = findings.trials.decisions
    groups = candidate_groups(findings)
    write_page(
        "report.html",
        path,
        rejector=rejector,
        model=rejector.model_,
        source=PurePath(data.source).name if ", " not in data.source else data.source,
        count=len(data),
        rejected=int(decisions.unknown.sum()),
        unit=findings.unit,
        answered=len(answers),
        answer_reasons=Counter(answers.reason[answers.unknown].tolist()),
        result=findings.evaluation,
        by_unit=_by_unit(findings),
        outcomes=outcomes,
        breakdowns=findings.breakdowns,
        FIGURES=FIGURES,
        is_labelled=data.labels is not None,
        has_tracks=data.tracks is not None,
        learnt_share=learnt_share(rejector.model_, data),
        mismatches=rejector.check(data, aspect_error=rejector.model_.geometry.aspect_error)
        # With labels, the page says this from the false alarms.
        + ([] if findings.has_truth else shifted(rejector.model_, data)),
        bad_count=len(findings.bad_rows),
        bad_rows={cause: spans(rows) for cause, rows in bad_rows.items()},
        tally=_tally(findings),
        figures=_decision_figures(findings)
        | _method_figures(findings)
        | _library_figures(findings),
        reasons=Counter(decisions.reason[decisions.unknown].tolist()),
        set_aside=_set_aside(findings),
        summary=list(summary(rejector.model_)),
        audit=audit(rejector) if rejector.model_.library else None,
        spans=spans,
        mapped=len(findings.feature_map[0]),
        novel=[_novel_profile(findings, index) for index in findings.most_novel(NOVEL_PROFILES)],
        groups=[_group(findings, each, at < DRAWN_GROUPS) for at, each in enumerate(groups)],
    )


def _by_unit(findings: Findings) -> list[Evaluation]:
    """The evaluation by profile, and that by track if the data and the model allow it."""
    found = []
    for by_track in (False, True):
        own = findings if by_track == findings.by_track else replace(findings, by_track=by_track)
        with suppress(RangeguardError):
            found.append(own.evaluation)
    return [each for each in found if each]


def _tally(findings: Findings) -> list[tuple[str, int, int]]:
    """Decisions and rejections for each label or, without labels, for each closest type."""
    decisions = findings.trials.decisions
    labels = decisions.label if findings.data.labels is None else findings.trials.labels
    names, numbers = np.unique(labels, return_inverse=True)
    rejected = np.bincount(numbers, decisions.unknown).astype(int)
    return list(zip(names.tolist(), np.bincount(numbers).tolist(), rejected.tolist(), strict=True))


def _decision_figures(findings: Findings) -> dict[str, Markup]:
    result = findings.evaluation
    has_roc = result is not None and result.auc is not None
    width = HALF_WIDTH if has_roc else FULL_WIDTH
    figures = {"novelty": _single(decision_figures.plot_novelty, width, 3.0, findings)}
    if has_roc:
        figures["roc"] = _single(decision_figures.plot_roc, width, 3.0, findings)
    if result is not None and np.any(result.confusion.counts):
        height = min(9.0, 1.6 + 0.26 * len(decision_figures.confusion(findings)[0]))
        figures["confusion"] = _single(
            decision_figures.plot_confusion, FULL_WIDTH, height, findings
        )
    if result and result.identification.confidence:
        figures["confidence"] = _single(decision_figures.plot_confidence, HALF_WIDTH, 2.8, findings)
    for condition in findings.breakdowns.keys() - {"individual"}:
        figures[condition] = _single(
            decision_figures.plot_breakdown, HALF_WIDTH, 2.5, findings, condition
        )
    return figures


def _library_figures(findings: Findings) -> dict[str, Markup]:
    rejector, figures = findings.rejector, {}
    if rejector.catch_by_noise:
        figures["catch"] = _single(library_figures.plot_expected_catch, FULL_WIDTH, 2.4, rejector)
    if any(each.aspect_deg for each in rejector.model_.coverage):
        height = min(9.0, 1.0 + 0.24 * len(rejector.model_.coverage))
        figures["coverage"] = _single(library_figures.plot_coverage, FULL_WIDTH, height, findings)
    return figures


def _set_aside(findings: Findings) -> list[SetAside]:
    reasons = findings.decisions.reason
    groups = (np.flatnonzero(reasons == reason) for reason in SET_ASIDE[1:])
    return [
        SetAside(
            str(reasons[at]),
            int(findings.rows[at]),
            _single(profile_figures.plot_window, HALF_WIDTH, 1.5, findings.data[at : at + 1]),
        )
        for at in (group[len(group) // 2] for group in groups if len(group))
    ]


def _method_figures(findings: Findings) -> dict[str, Markup]:
    rejector, history = findings.rejector, findings.rejector.model_.history
    pair = findings.data[sample(len(findings.data), 3 - len(findings.data.shape))]
    stages = len(method_figures.preprocessing_stages(rejector, pair))

    def preprocessing(figure: Figure) -> None:
        method_figures.plot_preprocessing(_panels(figure, stages), rejector, pair)

    def training(figure: Figure) -> None:
        for ax, curve in zip(_panels(figure, len(history)), history, strict=True):
            method_figures.plot_training(ax, rejector, curve)

    figures = {
        "features": _single(method_figures.plot_feature_map, FULL_WIDTH, 4.2, findings),
        "preprocessing": embed(preprocessing, FULL_WIDTH, 2.0 * _rows(stages)),
    }
    if history:
        figures["training"] = embed(training, FULL_WIDTH, 2.0 * _rows(len(history)))
    if "attention" in rejector.model_.scorer.outputs:
        figures["attention"] = embed(partial(_attention, findings), FULL_WIDTH, 3.6)
    return figures


def _attention(findings: Findings, figure: Figure) -> None:
    """The least novel profile of each of a few types."""
    labels = findings.decisions.label if findings.data.labels is None else findings.data.labels
    order = np.argsort(findings.decisions.novelty)
    firsts = np.sort(np.unique(labels[order], return_index=True)[1])
    chosen = order[firsts if len(firsts) > 1 else slice(None)][:ATTENTION_MAPS]
    axes = figure.subplots(2, len(chosen), sharex=True, squeeze=False, height_ratios=[1, 3])
    for (above, below), index in zip(axes.T, chosen, strict=True):
        method_figures.plot_attention(
            above, below, findings.rejector, findings.data[index : index + 1]
        )
        above.set_title(f"Row {findings.rows[index]}  {plain(str(labels[index]), 20)}")


def _novel_profile(findings: Findings, index: int) -> NovelProfile:
    data, decisions = findings.data, findings.decisions
    return NovelProfile(
        int(findings.rows[index]),
        None if data.labels is None else str(data.labels[index]) or None,
        str(decisions.label[index]),
        float(decisions.novelty[index]),
        bool(decisions.unknown[index]),
        _single(
            profile_figures.plot_match, HALF_WIDTH, 1.7, findings.rejector, data[index : index + 1]
        ),
    )


def _group(findings: Findings, indices: Array, is_drawn: bool) -> Group:
    members, plot = findings.data[indices], profile_figures.plot_group
    return Group(
        len(members),
        spans(findings.rows[indices].tolist()),
        None if members.tracks is None else len(np.unique(members.tracks)),
        _commonest(findings.decisions.label[indices]),
        None if members.labels is None else _commonest(members.labels),
        _single(plot, HALF_WIDTH, 1.7, findings.rejector, members) if is_drawn else None,
    )


def _commonest(names: Array) -> tuple[str, float]:
    ((name, count),) = Counter(names.tolist()).most_common(1)
    return name, count / len(names)


def _single(plot: Callable[..., None], width: float, height: float, *arguments: object) -> Markup:
    return embed(lambda figure: plot(figure.subplots(), *arguments), width, height)


def _panels(figure: Figure, count: int) -> list[Axes]:
    columns = -(-count // _rows(count))
    return [figure.add_subplot(_rows(count), columns, at + 1) for at in range(count)]


def _rows(panels: int) -> int:
    return -(-panels // PANELS_PER_ROW)

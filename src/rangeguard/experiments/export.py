"""Results as plain text, Markdown and CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, fields

from rangeguard.core.files import spreadsheet_text
from rangeguard.core.text import printable
from rangeguard.experiments.measures import Run
from rangeguard.experiments.pairs import LEVEL, Difference
from rangeguard.experiments.runner import Experiment, Results


def notes(results: Results) -> list[str]:
    """What a reader must know to read the tables."""
    plan = results.plan
    changes = [f"{name}={value}" for name, value in plan.options.items()]
    if plan.preset:
        changes.insert(0, f"the preset {plan.preset}")
    return [
        f"{results.data}.",
        "Methods run with their defaults"
        + (f", except for {', '.join(changes)} where they apply." if changes else "."),
        "Each entry is the mean and standard deviation of the runs behind it. "
        "All but times are percentages, with unknown as the positive class.",
        "False alarms and catches are at the threshold calibrated on held-out training profiles "
        f"for {100 * plan.false_alarm:g}% false alarms. F1 uses an oracle threshold, set from the "
        "test labels, that no fielded rejector has.",
        "A method that cannot cross-validate is fitted twice: on the whole library for AUC and F1, "
        "and without a held-out fifth for its threshold.",
        "Differences are between runs with the same known types and seed. Their 95% intervals "
        "allow for the choice of known types and for the test set's tracks, and their p-values "
        "for the number of methods.",
        "The seen type is the unknown type that pollution or labelled examples come from; it is "
        "the same for every method, also for those that are shown none of it.",
    ]


def describe(experiment: Experiment) -> str:
    settings = [
        name if known == (name,) else f"{name} ({', '.join(known)})"
        for name, known in experiment.settings.items()
    ]
    return f"Known types: {'; '.join(settings)}. Repeats: {experiment.repeats}."


def text_tables(experiment: Experiment) -> dict[str, list[list[str]]]:
    """Every table of an experiment by its title, headings first."""
    tables = {"What each method was given": experiment.given}
    tables |= {table.title: table.text() for table in experiment.tables}
    headings = ["Method", "Difference (95% interval)", "Ahead in", "p", "Verdict"]
    for case, found in experiment.differences.items():
        if found:
            title = f"AUC against {found[0].against}, in pairs{case and f': {case}'}"
            tables[title] = [headings, *map(_tested, found)]
    return tables


def _tested(found: Difference) -> list[str]:
    p_value = "-" if math.isnan(found.p_value) else f"{found.p_value:.2g}"
    verdict = "not shown"
    if found.p_value <= LEVEL:
        verdict = "better" if found.mean > 0 else "worse"
    return [found.method, str(found), f"{found.ahead} of {found.pairs}", p_value, verdict]


def plain_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines that are never wrapped or cut, whatever the terminal's width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, entries, widths[1:], strict=True)])
        for name, *entries in rows
    ]


def markdown(results: Results) -> str:
    blocks = [f"# Benchmark: {results.name}", "\n".join(f"- {_text(n)}" for n in notes(results))]
    for experiment in results.experiments.values():
        blocks += [f"## {experiment.protocol.title}", _text(describe(experiment))]
        for title, rows in text_tables(experiment).items():
            blocks += [f"### {_text(title)}", markdown_table(rows)]
    if results.failures:
        blocks += ["## Failed cells", "\n".join(f"- {_text(line)}" for line in results.failures)]
    return "\n\n".join(blocks) + "\n"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    headings, *body = ([_text(entry) for entry in row] for row in rows)
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *body))


def runs_csv(results: Results) -> str:
    """One line per run, without its curves."""
    names = [field.name for field in fields(Run) if field.name not in ("roc", "influences")]
    rows = (
        [protocol, *(getattr(run, name) for name in names)]
        for protocol, experiment in results.experiments.items()
        for run in experiment.runs
    )
    return _csv(["protocol", *names], rows)


def tables_csv(results: Results) -> str:
    """One line per table entry."""

    def rows() -> Iterator[list[object]]:
        for protocol, experiment in results.experiments.items():
            for table in experiment.tables:
                for method, entries in table.rows.items():
                    for heading, entry in zip(table.headings, entries, strict=True):
                        yield [protocol, table.title, method, heading, *astuple(entry)]

    return _csv(["protocol", "table", "method", "column", "mean", "sd", "runs", "failed"], rows())


def pairs_csv(results: Results) -> str:
    """One line per paired difference."""
    rows = (
        [protocol, case, *astuple(each)]
        for protocol, experiment in results.experiments.items()
        for case, found in experiment.differences.items()
        for each in found
    )
    return _csv(["protocol", "case", *(field.name for field in fields(Difference))], rows)


def _csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def field(value: object) -> object:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.6g}"
        return spreadsheet_text(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text).writerows([headings, *(map(field, row) for row in rows)])
    return text.getvalue()


def _text(words: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]&~$]", r"\\\g<0>", printable(words))

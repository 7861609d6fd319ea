"""The command that measures a model on labelled data."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rangeguard.cli.arguments import AspectError, ByTrack, Data, ModelFile
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.tables import AsJson, print_json, table
from rangeguard.core.progress import show_progress
from rangeguard.core.wording import percent

if TYPE_CHECKING:
    from rangeguard.metrics import Evaluation

AllowBad = Annotated[
    bool, typer.Option("--allow-bad", help="Call bad profiles unknown instead of stopping.")
]


@with_read_options
def evaluate(
    model: ModelFile,
    data: Data,
    reading: dict[str, Any],
    as_json: AsJson = False,
    by_track: ByTrack = False,
    allow_bad: AllowBad = False,
    aspect_error: AspectError = None,
) -> None:
    """Measure a model on labelled data.

    A label outside the library is unknown.
    """
    from rangeguard import metrics
    from rangeguard.field.shift import shifted
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    rejector = Rejector.load(model)
    with show_progress():
        labelled = read(data, cells=rejector.cells, **reading)
        result = metrics.evaluate(
            rejector, labelled, by_track, allow_bad=allow_bad, aspect_error=aspect_error
        )
    shift = shifted(rejector.model_for(labelled, aspect_error), rejector.respelled(labelled))
    for mismatch in rejector.check(labelled, aspect_error=aspect_error) + shift:
        note(f"{labelled.source}: {mismatch}")
    if result.false_alarms is None:
        note(f"{labelled.source}: no label names a library type, so all count as unknown")
    if as_json:
        print_json(asdict(result))
    else:
        describe_evaluation(result, "tracks" if by_track else "profiles")


def describe_evaluation(result: "Evaluation", unit: str = "profiles") -> None:
    for line in _evaluation_lines(result, unit):
        say(line.rstrip())


def _evaluation_lines(result: "Evaluation", unit: str) -> Iterator[str]:
    interval = ""
    if result.false_alarms_interval:
        interval = "; 95% interval {} to {}".format(*map(percent, result.false_alarms_interval))
    asked = f"({percent(result.asked_false_alarms)} asked{interval})"
    yield f"{unit.capitalize():<16}{result.count:>8,}"
    yield f"AUC             {percent(result.auc):>8}"
    yield f"False alarms    {percent(result.false_alarms):>8}  {asked}"
    expected = ""
    if result.expected_catch is not None:
        expected = f"({percent(result.expected_catch)} of profiles expected)"
    yield f"Unknowns caught {percent(result.unknowns_caught):>8}  {expected}"
    yield f"Right type      {percent(result.right_type):>8}  (of accepted known {unit})"
    yield f"OSCR            {percent(result.oscr):>8}  (AUC with wrong types counted as errors)"
    yield ""
    rejections = [
        (reason, f"{counts['known']:,}", f"{counts['unknown']:,}")
        for reason, counts in result.reasons.items()
        if reason != "unseen-aspect" or any(counts.values())
    ]
    yield from table([("Rejected as", "Known", "Unknown"), *rejections], "<>>")
    yield ""
    types = [
        (
            each.label,
            "known" if each.known else "unknown",
            f"{each.count:,}",
            *map(percent, (each.rejected, each.right_type, each.auc)),
        )
        for each in result.per_type
    ]
    headings = ("Type", "Is", unit.capitalize(), "Rejected", "Right type", "AUC")
    yield from table([headings, *types], "<<>>>>")

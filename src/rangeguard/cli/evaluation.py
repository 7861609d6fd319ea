"""The command that measures a model on labelled data."""

from typing import Annotated, Any

import typer

from rangeguard.cli.acceptance import Require, exit_unless_met, outcome_lines
from rangeguard.cli.arguments import AspectError, ByTrack, Coverage, Data, ModelFile
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.tables import AsJson, print_json, public_fields
from rangeguard.core.progress import show_progress
from rangeguard.core.wording import counted, percent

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
    coverage: Coverage = 0.99,
    require: Require = None,
) -> None:
    """Measure a model on labelled data.

    A label outside the library is unknown, and a profile with an empty label is left out.
    """
    from rangeguard import metrics
    from rangeguard.cli.evaluation_text import evaluation_lines
    from rangeguard.field.shift import shifted
    from rangeguard.io import read
    from rangeguard.metrics.trials import learnt_share
    from rangeguard.rejector import Rejector

    requirements = metrics.parse_requirements(*require or [])
    rejector = Rejector.load(model)
    with show_progress():
        labelled = read(data, cells=rejector.cells, **reading)
        result = metrics.evaluate(
            rejector,
            labelled,
            by_track,
            allow_bad=allow_bad,
            aspect_error=aspect_error,
            coverage=coverage,
        )
    shift = shifted(rejector.model_for(labelled, aspect_error), rejector.respelled(labelled))
    for mismatch in rejector.check(labelled, aspect_error=aspect_error) + shift:
        note(f"{labelled.source}: {mismatch}")
    note_unlabelled(labelled.source, result.unlabelled, result.unit)
    if result.false_alarms is None:
        note(f"{labelled.source}: no label names a library type, so all count as unknown")
    if share := learnt_share(rejector.model_, labelled):
        note(f"{labelled.source}: the model has seen {percent(share)} of it, which flatters it")
    outcomes = [each.judge(result) for each in requirements]
    if as_json:
        print_json(public_fields(result) | {"requirements": outcomes})
    else:
        for line in (*evaluation_lines(result), *[""] * bool(outcomes), *outcome_lines(outcomes)):
            say(line)
    exit_unless_met(outcomes)


def note_unlabelled(source: str, count: int, unit: str) -> None:
    if count:
        note(f"{source}: the rates leave out {counted(count, unit)} with an empty label")

"""The command that learns a site."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rangeguard.cli.arguments import Data, ModelFile, NewModel, check_output
from rangeguard.cli.printing import model_title, say
from rangeguard.cli.reading import with_read_options
from rangeguard.core.errors import RangeguardError
from rangeguard.core.progress import show_progress
from rangeguard.core.wording import counted

if TYPE_CHECKING:
    from rangeguard.core.profiles import Profiles
    from rangeguard.field.adaptation import Adaptation


@with_read_options
def adapt(
    model: ModelFile,
    data: Data,
    output: NewModel,
    reading: dict[str, Any],
    ask: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the tracks most worth labelling to this .csv."),
    ] = None,
    answers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv or .xlsx with the columns track and label."),
    ] = None,
    questions: Annotated[int, typer.Option(min=1, help="How many tracks --ask adds.")] = 20,
    candidates: Annotated[
        bool, typer.Option("--candidates", help="Save each candidate type beside the new model.")
    ] = False,
) -> None:
    """Learn a site from a day of its tracks, with few labels or none."""
    from rangeguard.field.answers import with_answers, write_questions
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    check_output(output, data, reading, model, *filter(None, [answers]))
    if ask:
        _check_questions(ask, answers, output)
        check_output(ask, data, reading, model)
    rejector = Rejector.load(model)
    with show_progress():
        field = read(data, cells=rejector.cells, **reading)
        field = with_answers(field, answers, rejector.types) if answers else field
        asked = rejector.questions(field, questions) if ask else []
        adaptation = rejector.adapt(field).adaptation
    assert adaptation is not None
    saved = _candidate_files(adaptation, output) if candidates else {}
    for path in saved:
        check_output(path, data, reading, model)

    rejector.save(output)
    say(f"Wrote {output}: {model_title(rejector)}")
    for line in adaptation.lines():
        say(line)
    if adaptation.false_alarms and (catch := rejector.expected_catch) is not None:
        say(f"Expected catch: {catch:.0%} of profiles, by the self-test")
    if adaptation.name:
        say(f"To undo this, `rangeguard remove` {adaptation.name}")
    if ask:
        write_questions(ask, field, asked)
        say(
            f"Wrote {ask}: {counted(len(asked), 'track')} to label, each with its type, or "
            "`known`, or `unknown`; then give it as --answers"
        )
    for path, (label, tracks) in saved.items():
        _save_candidate(field, tracks, label, path)


def _check_questions(ask: Path, answers: Path | None, output: Path) -> None:
    """Nobody's answers may be lost, so a table is replaced only if it is blank or was given."""
    from rangeguard.field.answers import is_blank

    if ask.suffix.lower() != ".csv" or ask.resolve() == output.resolve():
        raise RangeguardError(f"{ask}: --ask writes a CSV table; give it a .csv name of its own")
    is_given = answers is not None and answers.resolve() == ask.resolve()
    if ask.is_file() and not is_given and not is_blank(ask):
        raise RangeguardError(
            f"{ask}: may hold answers, so it is kept; give it as --answers too, or --ask for "
            "another file"
        )


def _candidate_files(adaptation: Adaptation, output: Path) -> dict[Path, tuple[str, list[str]]]:
    return {
        output.with_name(f"{output.stem}-candidate-{number}.npz"): (each.label, each.tracks)
        for number, each in enumerate(adaptation.candidates, 1)
    }


def _save_candidate(field: Profiles, tracks: list[str], label: str, path: Path) -> None:
    import numpy as np

    from rangeguard.io import write_native

    new = field[np.isin(field.columns["tracks"], tracks)]
    write_native(new.replace(labels=[label] * len(new) if label else None), path)
    command = "enroll" if label else "enroll --label NAME"
    say(f"Wrote {path}: {counted(len(tracks), 'track')}, for `{command}`")

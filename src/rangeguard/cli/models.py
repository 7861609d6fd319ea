"""Commands that write a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rangeguard.cli.arguments import (
    AspectError,
    Data,
    Device,
    ModelFile,
    NewModel,
    Seed,
    check_output,
    parse_options,
)
from rangeguard.cli.printing import describe_model, note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.synthetic import Synthetic, parted
from rangeguard.core.files import refuse_overwrite
from rangeguard.core.progress import show_progress
from rangeguard.detectors import METHODS


@with_read_options
def fit(
    context: typer.Context,
    data: Data,
    output: NewModel,
    reading: dict[str, Any],
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "match",
    false_alarm: Annotated[
        float, typer.Option(help="The share of known targets that may be rejected.")
    ] = 0.05,
    unknown: Annotated[
        list[Path] | None, typer.Option(help="Examples of targets outside the library.")
    ] = None,
    synthetic: Synthetic = False,
    preset: Annotated[
        str | None, typer.Option(help="paper-a or paper-b: that paper's settings.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="One setting of the method.")
    ] = None,
    preprocess: Annotated[
        str | None, typer.Option(help="Steps such as paper-a,compress:0.5,minmax,pca.")
    ] = None,
    self_test: Annotated[
        bool, typer.Option(help="Let each type play the stranger, to learn what will be caught.")
    ] = True,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Learn a library of known targets.

    After an interruption, the same command resumes the training.
    """
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    check_output(output, data, reading)
    # A file of labels belongs to the known targets alone.
    unknown_reading = {name: value for name, value in reading.items() if not Path(value).is_file()}
    if unknown:
        check_output(output, unknown, unknown_reading)
    rejector = Rejector(
        method.lower(),
        false_alarm,
        preset=preset and preset.lower(),
        options=parse_options(option or []),
        preprocess=preprocess,
        seed=seed,
        device=device,
    )
    with show_progress():
        measured, drawn = parted(data, synthetic, context)
        known = read(measured or drawn, **reading)
        drawings = read(drawn, **reading) if measured and drawn else synthetic
        examples = read(unknown, cells=known.cells, **unknown_reading) if unknown else None
        checkpoints = output.with_name(f".{output.name}.training")
        rejector.fit(
            known, examples, synthetic=drawings, self_test=self_test, checkpoints=checkpoints
        )
    rejector.save(output)
    describe_model(rejector, output)


@with_read_options
def calibrate(
    model: ModelFile,
    data: Data,
    output: NewModel,
    reading: dict[str, Any],
    false_alarm: Annotated[
        float | None, typer.Option(help="A new rate; by default the model's own.")
    ] = None,
    aspect_error: AspectError = None,
    label: Annotated[
        str | None,
        typer.Option(help="The type of all these profiles, or `known` to vouch for them."),
    ] = None,
) -> None:
    """Reset the threshold from field profiles of known targets."""
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    check_output(output, data, reading, model)
    rejector = Rejector.load(model)
    with show_progress():
        field = read(data, cells=rejector.cells, **reading)
        if label:
            field = field.replace(labels=[label] * len(field))
        rejector.calibrate(field, false_alarm, aspect_error=aspect_error)
    for mismatch in rejector.check(field):
        note(f"{field.source}: {mismatch}")
    rejector.save(output)
    describe_model(rejector, output)


@with_read_options
def enroll(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    output: NewModel,
    reading: dict[str, Any],
    label: Annotated[str | None, typer.Option(help="The type of all these profiles.")] = None,
    synthetic: Synthetic = False,
) -> None:
    """Add types or profiles to the library."""
    from rangeguard.io import read
    from rangeguard.model.summary import catch_change
    from rangeguard.rejector import Rejector
    from rangeguard.signal.traits import mismatches

    check_output(output, data, reading, model)
    rejector = Rejector.load(model)
    before = rejector.model_
    with show_progress():
        for paths, is_drawn in zip(parted(data, synthetic, context), (False, True), strict=True):
            if paths:
                new = read(paths, cells=rejector.cells, **reading)
                if label:
                    new = new.replace(labels=[label] * len(new))
                rejector.enroll(new, synthetic=is_drawn)
    for mismatch in mismatches(before.traits, new.profiles, before.depends_on_gain):
        note(f"{new.source}: {mismatch}")
    rejector.save(output)
    if changed := catch_change(before, rejector.model_):
        say(changed)
    describe_model(rejector, output)


def remove(
    model: ModelFile,
    types: Annotated[
        list[str], typer.Argument(metavar="TYPE...", help="The types or adaptations to take out.")
    ],
    output: NewModel,
) -> None:
    """Take types, or what an adaptation brought, out of the library."""
    from rangeguard.rejector import Rejector

    refuse_overwrite(output, [model])
    rejector = Rejector.load(model)
    with show_progress():
        rejector.remove(types)
    rejector.save(output)
    describe_model(rejector, output)

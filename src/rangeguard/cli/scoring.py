"""Commands that apply a model."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, cast

import typer

from rangeguard.cli.arguments import ByTrack, Data, ModelFile, check_output
from rangeguard.cli.printing import describe_evaluation, note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.core.files import atomic_write
from rangeguard.core.progress import show_progress


@with_read_options
def score(
    model: ModelFile,
    data: Data,
    reading: dict[str, Any],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file; else standard output.")
    ] = None,
    by_track: ByTrack = False,
    allow_bad: Annotated[
        bool, typer.Option("--allow-bad", help="Call bad profiles unknown instead of stopping.")
    ] = False,
) -> None:
    """Decide on each profile, or on each track."""
    from rangeguard.io import read_batches
    from rangeguard.rejector import Rejector
    from rangeguard.scores import write_scores

    if output:
        check_output(output, data, reading, model)
    rejector = Rejector.load(model)
    with atomic_write(output) if output else _whole_to_stdout() as file, show_progress():
        batches = read_batches(data, cells=rejector.cells, **reading)
        tally = write_scores(rejector, batches, file, by_track=by_track, allow_bad=allow_bad)
    if tally.bad_profiles:
        note(f"bad profiles: {tally.bad_profiles:,}; `rangeguard inspect` lists them")
    if output:
        unit = "tracks" if by_track else "profiles"
        say(f"Wrote {output}: {tally.rejected:,} of {tally.decisions:,} {unit} are unknown")


@with_read_options
def evaluate(
    model: ModelFile,
    data: Data,
    reading: dict[str, Any],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the curve.")] = False,
    by_track: ByTrack = False,
) -> None:
    """Measure a model on labelled data.

    A label outside the library is unknown.
    """
    from rangeguard import metrics
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    rejector = Rejector.load(model)
    with show_progress():
        labelled = read(data, cells=rejector.cells, **reading)
        result = metrics.evaluate(rejector, labelled, by_track)
    for mismatch in rejector.check(labelled):
        note(f"{labelled.source}: {mismatch}")
    if result.false_alarms is None:
        note(f"{labelled.source}: no label names a library type, so all count as unknown")
    if as_json:
        typer.echo(json.dumps(asdict(result)))
    else:
        describe_evaluation(result, "tracks" if by_track else "profiles")


def watch(
    model: ModelFile,
    units: Annotated[str, typer.Option(help="amplitude, power or db.")] = "amplitude",
) -> None:
    """Decide on JSON Lines from standard input.

    Each line is a list of numbers, or {"profile": [...], "track": NAME, "id": ANY}.
    """
    from rangeguard.rejector import Rejector
    from rangeguard.watch import Watcher

    source, sink = (cast(BufferedIOBase, stream.buffer) for stream in (sys.stdin, sys.stdout))
    Watcher(Rejector.load(model), units).run(source, sink)


@contextmanager
def _whole_to_stdout() -> Iterator[IO[bytes]]:
    """Print nothing unless all of it could be written."""
    with TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)

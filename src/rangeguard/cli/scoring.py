"""Commands that apply a model."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

import typer

from rangeguard.cli.arguments import (
    AspectError,
    ByTrack,
    Coverage,
    Data,
    ModelFile,
    check_output,
)
from rangeguard.cli.evaluation import AllowBad
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.core.files import atomic_write
from rangeguard.core.progress import show_progress


@with_read_options
def score(
    model: ModelFile,
    data: Data,
    reading: dict[str, Any],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .mat or .parquet file; else standard output."),
    ] = None,
    by_track: ByTrack = False,
    allow_bad: AllowBad = False,
    aspect_error: AspectError = None,
    coverage: Coverage = 0.99,
) -> None:
    """Decide on each profile, or on each track."""
    from rangeguard.core.decisions import NOVEL
    from rangeguard.io import read_batches
    from rangeguard.rejector import Rejector
    from rangeguard.scores import write_scores

    if output:
        check_output(output, data, reading, model)
    rejector = Rejector.load(model)
    with atomic_write(output) if output else _whole_to_stdout() as file, show_progress():
        batches = read_batches(data, cells=rejector.cells, **reading)
        tally = write_scores(
            rejector,
            batches,
            file,
            suffix=output.suffix if output else ".csv",
            by_track=by_track,
            allow_bad=allow_bad,
            aspect_error=aspect_error,
            coverage=coverage,
        )
    if tally.bad_profiles:
        note(f"bad profiles: {tally.bad_profiles:,}; `rangeguard inspect` lists them")
    if output:
        unit = "tracks" if by_track else "profiles"
        reasons = f" ({_listed(tally.reasons)})" if tally.reasons.keys() - {NOVEL} else ""
        say(
            f"Wrote {output}: {tally.rejected:,} of {tally.decisions:,} {unit} are unknown{reasons}"
        )


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())


@contextmanager
def _whole_to_stdout() -> Iterator[IO[bytes]]:
    """Print nothing unless all of it could be written."""
    with TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)

"""Arguments that several commands take."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import refuse_overwrite, require_writable

Data = Annotated[list[Path], typer.Argument(help="Files or folders, read as one data set.")]
ModelFile = Annotated[Path, typer.Argument(help="A model written by fit, calibrate or enroll.")]
NewModel = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
Seed = Annotated[int, typer.Option(help="Draws everything random.")]
Device = Annotated[str, typer.Option(help="Where networks train: auto, cpu, cuda or cuda:N.")]
ByTrack = Annotated[bool, typer.Option("--by-track", help="Decide on whole tracks.")]
Coverage = Annotated[
    float, typer.Option(help="How often the short list must hold a known target's own type.")
]
AspectError = Annotated[
    float | None,
    typer.Option(metavar="DEG", help="Use the tracker's aspect, which has this RMS error."),
]


def _field_option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{text}; by default the library's.")


# The field's geometry, for the commands that have no file to read it from.
Cells = Annotated[int | None, _field_option("--cells", "N", "Range cells per profile")]
CellSize = Annotated[float | None, _field_option("--cell-size", "METRES", "Their spacing")]
Channels = Annotated[str | None, _field_option("--channels", "HH,VH", "The channels, in order")]
Pulses = Annotated[
    int | None, typer.Option(metavar="N", help="Integrate bursts of this many pulses.")
]


def channel_names(option: str | None) -> tuple[str, ...] | None:
    return None if option is None else tuple(name.strip() for name in option.split(","))


def check_output(
    output: Path, data: Sequence[Path], reading: dict[str, Any], *others: Path
) -> None:
    """Refuse, before any work, an output that cannot be written or that is an input."""
    from rangeguard.io import input_files

    require_writable(output)
    refuse_overwrite(output, [*others, *data, *input_files(data, **reading)])


def parse_options(settings: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON, or else text."""
    options = {}
    for setting in settings:
        name, separator, text = (part.strip() for part in setting.partition("="))
        if not separator:
            raise RangeguardError(f"--option {setting!r} has no value; write NAME=VALUE")
        try:
            options[name.replace("-", "_")] = json.loads(text.lower())
        except ValueError:
            options[name.replace("-", "_")] = text
    return options

"""The command that writes a model as one ONNX graph."""

from pathlib import Path
from typing import Annotated

import typer

from rangeguard.cli.arguments import (
    AspectError,
    Cells,
    CellSize,
    Channels,
    Coverage,
    ModelFile,
    Pulses,
    channel_names,
)
from rangeguard.cli.printing import say
from rangeguard.core.files import refuse_overwrite, require_writable


def export(
    model: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    by_track: Annotated[
        bool, typer.Option("--by-track", help="Also decide on tracks, with a state in and out.")
    ] = False,
    cells: Cells = None,
    cell_size: CellSize = None,
    channels: Channels = None,
    pulses: Pulses = None,
    iq: Annotated[bool, typer.Option("--iq", help="The pulses come as I and Q.")] = False,
    elevation: Annotated[
        bool, typer.Option("--elevation", help="Take each profile's elevation_deg.")
    ] = False,
    aspect_error: AspectError = None,
    coverage: Coverage = 0.99,
) -> None:
    """Write one ONNX graph from raw profile to decision."""
    from rangeguard.model.export import describe_export
    from rangeguard.rejector import Rejector

    require_writable(output)
    refuse_overwrite(output, [model])
    field = Rejector.load(model).for_field(
        cells, cell_size, channel_names(channels), elevation=elevation, aspect_error=aspect_error
    )
    field.export(output, by_track=by_track, pulses=pulses, iq=iq, coverage=coverage)
    say(f"Wrote {output}: {describe_export(output)}")

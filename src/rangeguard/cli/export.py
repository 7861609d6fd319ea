"""The command that writes a model as one ONNX graph."""

from pathlib import Path
from typing import Annotated

import typer

from rangeguard.cli.arguments import ModelFile
from rangeguard.cli.printing import say
from rangeguard.core.files import refuse_overwrite


def export(
    model: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
) -> None:
    """Write one ONNX graph from raw profile to decision."""
    from rangeguard.rejector import Rejector

    refuse_overwrite(output, [model])
    rejector = Rejector.load(model)
    rejector.export(output)
    say(f"Wrote {output}: profiles (n x {rejector.cells}) to novelty, p_value, unknown and type")

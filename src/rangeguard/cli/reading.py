"""The options that say how to read data, shared by every command that takes some."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_OPTIONS = {
    "variable": ("NAME", "The variable, dataset or sheet of profiles; a,b or a* reads several."),
    "orientation": ("rows|columns", "Whether each row or each column is one profile."),
    "units": ("UNITS", "amplitude, power, db, complex, sweep (over frequency) or fmcw."),
    "columns": ("A:B", "The positions that hold range cells, from 0, B excluded: 0:291."),
    "labels": ("WHERE", "A name, a position from 0, a file, or: folder, filename, prefix, none."),
    "tracks": ("WHERE", "As --labels; filename makes each file one track."),
    "aspect": ("WHERE", "The aspect angles in degrees: a name, a position, a file, or none."),
    "individuals": ("WHERE", "The hull, tail or serial numbers; as --labels."),
    "categories": ("WHERE", "The category of each type, such as tank; as --labels."),
    "elevation": ("WHERE", "As --aspect, or one angle in degrees for all profiles."),
    "track_ids": ("shared|per-file", "Whether an id that comes in several files is one track."),
    "cell_size": ("METRES", "The spacing of the range cells, if the file does not give it."),
    "channels": ("A,B", "Names for an axis of channels, or the channels or variables to read."),
    "pulses": ("N", "Integrate bursts of N pulses: an axis of that length, or consecutive rows."),
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` parameter by the options that `read` takes."""

    @functools.wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        given = {name: kwargs.pop(name, None) for name in _OPTIONS}
        reading = {name: value for name, value in given.items() if value is not None}
        command(*args, **kwargs, reading=reading)

    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    for name, (metavar, text) in _OPTIONS.items():
        option = typer.Option(
            f"--{name.replace('_', '-')}",
            metavar=metavar,
            help=text,
            rich_help_panel="Reading data",
        )
        annotation = Annotated[str | None, option]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper

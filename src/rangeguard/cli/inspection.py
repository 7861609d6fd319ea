"""The command that describes data or a model."""

from collections.abc import Iterator, Sequence
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rangeguard.cli import data as data_commands
from rangeguard.cli.printing import model_title, say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.tables import table
from rangeguard.core.wording import percent

if TYPE_CHECKING:
    from rangeguard.rejector import Rejector


@with_read_options
def inspect(
    data: Annotated[list[Path], typer.Argument(help="Files or folders of data, or one model.")],
    reading: dict[str, Any],
) -> None:
    """Say how data was read, or describe a model."""
    if rejector := sole_model(data):
        for line in _lines(rejector, data[0]):
            say(line)
    else:
        data_commands.inspect(data, **reading)


def sole_model(paths: Sequence[Path]) -> Rejector | None:
    """The model, if the arguments are one model file, whatever its name."""
    if len(paths) > 1 or not paths[0].is_file():
        return None
    with paths[0].open("rb") as file:
        # A safetensors file starts with the length of its header, and then that JSON object.
        if file.read(10)[4:] != b'\0\0\0\0{"' and paths[0].suffix.lower() != ".rg":
            return None
    from rangeguard.rejector import Rejector

    return Rejector.load(paths[0])


def _lines(rejector: Rejector, path: Path) -> Iterator[str]:
    from rangeguard.model.summary import summary

    yield from (f"{path}: {model_title(rejector)}", *summary(rejector.model_))
    yield f"Threshold: a novelty above {rejector.threshold:.4g} is unknown"
    yield f"Id: {rejector.model_.id}"
    if settings := _settings(rejector):
        yield f"Settings: {settings}"
    for section in (_types, _history):
        yield ""
        yield from section(rejector)


def _settings(rejector: Rejector) -> str:
    chosen = {"preset": rejector.preset, "seed": rejector.seed or None, **(rejector.options or {})}
    steps = ",".join(name for name, _ in rejector.model_.scorer.steps)
    chosen["preprocessing"] = steps or None
    return ", ".join(f"{name} {value}" for name, value in chosen.items() if value is not None)


def _types(rejector: Rejector) -> Iterator[str]:
    from rangeguard.core.aspects import describe_arcs

    model = rejector.model_
    if not model.coverage:
        yield f"Types: {', '.join(rejector.types) or 'none named'}"
        return
    rates, caught = rejector.type_rates, model.forecast.catch_by_type.tolist()
    columns = {
        "<Type": [each.label or "(no name)" for each in model.coverage],
        ">Profiles": [f"{each.profiles:,}" for each in model.coverage],
        ">Blocks": [f"{each.blocks:,}" for each in model.coverage],
        ">False alarms": [percent(each.false_alarms) for each in rates],
        ">Caught as stranger": [percent(None if isnan(share) else share) for share in caught],
        ">Individuals": [str(len(each.individuals) or "-") for each in model.coverage],
        "<Elevation": [_span(each.elevation_deg) for each in model.coverage],
        "<Aspect": [
            describe_arcs(each.aspect_deg) if each.aspect_deg else "-" for each in model.coverage
        ],
    }
    columns = {heading: cells for heading, cells in columns.items() if set(cells) != {"-"}}
    rows = [[heading[1:] for heading in columns], *zip(*columns.values(), strict=True)]
    yield from table(rows, "".join(heading[0] for heading in columns))


def _span(angles: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{angle:.3g}" for angle in angles)) or "-"


def _history(rejector: Rejector) -> Iterator[str]:
    rows = [
        (
            entry["time"].replace("T", " ").removesuffix("+00:00"),
            entry["action"],
            f"{entry['profiles']:,}",
            entry["source"],
            entry["rangeguard"],
        )
        for entry in rejector.model_.provenance
    ]
    yield from table([("History (UTC)", "Action", "Profiles", "From", "Release"), *rows], "<<><<")

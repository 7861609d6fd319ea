"""What the commands say. Results go to standard output and notes to standard error."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rangeguard.rejector import Rejector


def say(line: str, err: bool = False) -> None:
    from rangeguard.core.text import printable

    typer.echo(printable(line), err=err)


def note(message: str, kind: str = "note") -> None:
    say(f"{kind}: {message}", err=True)


def describe_model(rejector: "Rejector", path: Path) -> None:
    first, *rest = model_lines(rejector)
    for line in (f"Wrote {path}: {first}", *rest):
        say(line)


def model_lines(rejector: "Rejector") -> Iterator[str]:
    """What a model is, and what to expect of it."""
    from rangeguard.core.text import listing
    from rangeguard.model.summary import summary

    types = f"types {listing(rejector.types, most=12)}" if rejector.types else "no type names"
    yield f"{rejector.method}, {rejector.model_.geometry.describe_window()}, {types}"
    yield from summary(rejector.model_)

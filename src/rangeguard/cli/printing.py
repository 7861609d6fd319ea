"""What the commands say. Results go to standard output and notes to standard error."""

import shlex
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


def describe_model(rejector: Rejector, path: Path) -> None:
    """What was written, what to expect of it, and the next step."""
    from rangeguard.model.summary import headline

    for line in (f"Wrote {path}: {model_title(rejector)}", *headline(rejector.model_)):
        say(line)
    name = shlex.quote(str(path))
    if rejector.model_.calibrator.conformal.is_from_field:
        say(f"Next: `rangeguard evaluate {name} TRIAL` tests it.")
    else:
        say(f"Next: `rangeguard adapt {name} TRACKS -o SITE.rg` learns the site.")


def model_title(rejector: Rejector) -> str:
    from rangeguard.core.text import listing

    types = f"types {listing(rejector.types, most=12)}" if rejector.types else "no type names"
    return f"{rejector.method}, {rejector.model_.geometry.describe_window()}, {types}"

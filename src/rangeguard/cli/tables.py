"""Results as the commands print them: aligned columns, or JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with nothing left out.")]


def table(rows: Sequence[Sequence[str]], alignment: str) -> Iterator[str]:
    """Lines of columns; `alignment` has "<" or ">" for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignment, widths, strict=True)
        yield "  ".join(f"{text:{side}{width}}" for text, side, width in cells).rstrip()


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, default=public_fields))


def public_fields(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record) if each.name[0] != "_"}

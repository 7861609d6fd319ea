"""`--synthetic`, which marks the files that follow it, or all if none does."""

from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rangeguard.cli.paths import expanded

FLAG = "--synthetic"

Synthetic = Annotated[
    bool, typer.Option(FLAG, help="A solver made the files that follow this, or all if none does.")
]


class NotingOrder(TyperCommand):
    """Parsing forgets which arguments came after a flag, so this notes them first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        tails = (args[at + 1 :] for at, word in enumerate(args) if word == FLAG)
        words = (word for tail in tails for word in takewhile(lambda w: w[:1] != "-", tail))
        ctx.meta[FLAG] = list(map(Path, words))
        return super().parse_args(ctx, args)


def parted(
    data: list[Path], is_given: bool, context: typer.Context
) -> tuple[list[Path], list[Path]]:
    """The measured files, and the synthetic ones."""
    following: Any = expanded(context.meta.get(FLAG, []))
    drawn = ([path for path in data if path in following] or data) if is_given else []
    return [path for path in data if path not in drawn], drawn

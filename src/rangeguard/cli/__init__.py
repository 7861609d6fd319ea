"""The `rangeguard` command. Each command imports what it needs when it runs."""

import os
import sys

import typer

from rangeguard.errors import RangeguardError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Tell whether a radar range profile comes from a known target type or an unknown one.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Plain help text, since loading Rich would double the time to answer.
        rich_markup_mode=None,
    )
    return app


def main() -> None:
    try:
        build_app()()
    except RangeguardError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)

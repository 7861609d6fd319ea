"""The `--require` option of `evaluate` and `report`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from rangeguard.core.wording import percent

if TYPE_CHECKING:
    from rangeguard.metrics.requirements import Outcome

Require = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LIMITS",
        help="Exit with status 1 unless the 95% intervals show these limits, "
        "such as 'false_alarms<=0.05,caught>=0.9'.",
    ),
]


def outcome_lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for each in outcomes:
        measured = f"{percent(each.rate.value)} ({each.rate.span}); " if each.rate else ""
        yield f"{each.status.upper():<10} {each.requirement}: {measured}{each.explanation}"


def exit_unless_met(outcomes: Sequence[Outcome]) -> None:
    if not all(each.is_met for each in outcomes):
        raise typer.Exit(1)

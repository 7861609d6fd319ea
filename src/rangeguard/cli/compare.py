"""The command that shows what changes between two models."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rangeguard.cli.arguments import AspectError, ByTrack, Data
from rangeguard.cli.evaluation import AllowBad, note_unlabelled
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.tables import AsJson, print_json, public_fields, table
from rangeguard.core.progress import show_progress
from rangeguard.core.wording import counted, percent

if TYPE_CHECKING:
    from rangeguard.library import Comparison

_FIGURES = ("false_alarms", "unknowns_caught", "right_type", "auc")
_STANDINGS = {
    (True, True): "known",
    (False, False): "unknown",
    (False, True): "added",
    (True, False): "removed",
}


@with_read_options
def compare(
    model: Annotated[Path, typer.Argument(help="The model that is fielded.")],
    model2: Annotated[Path, typer.Argument(help="The model that may replace it.")],
    data: Data,
    reading: dict[str, Any],
    as_json: AsJson = False,
    by_track: ByTrack = False,
    allow_bad: AllowBad = False,
    aspect_error: AspectError = None,
) -> None:
    """Show what changes if the second model is fielded."""
    from rangeguard import library
    from rangeguard.io import read
    from rangeguard.rejector import Rejector

    first, second = Rejector.load(model), Rejector.load(model2)
    with show_progress():
        profiles = read(data, cells=first.cells, **reading)
        result = library.compare(
            first,
            second,
            profiles,
            by_track=by_track,
            allow_bad=allow_bad,
            aspect_error=aspect_error,
        )
    for path, rejector in ((model, first), (model2, second)):
        if learnt := len(rejector.model_.learnt_rows(profiles)):
            note(f"{path} has learnt {learnt:,} of these profiles, which flatters it")
    unit = "track" if by_track else "profile"
    note_unlabelled(profiles.source, result.unlabelled, unit)
    if as_json:
        print_json({"changed": result.changed, **public_fields(result)})
    else:
        for line in _lines(result, unit):
            say(line)


def _lines(result: Comparison, unit: str) -> Iterator[str]:
    from rangeguard.cli.evaluation_text import rate_cells
    from rangeguard.core.text import listing
    from rangeguard.metrics.evaluation import FIGURES

    for heading, types in (("added", result.types_added), ("removed", result.types_removed)):
        if types:
            yield f"Types {heading}: {listing(types)}"
    yield f"The answer changes for {result.changed:,} of {counted(result.count, unit)}."
    if result.changed:
        changes = {
            "  known to unknown": result.newly_rejected,
            "  unknown to known": result.newly_accepted,
            "  to another type": result.renamed,
        }
        lines = [(change, f"{len(names):,}", _listed(names)) for change, names in changes.items()]
        yield from table(lines, "<><")
    if result.before and result.after:
        yield ""
        both = result.before.rates, result.after.rates
        figures = [
            (FIGURES[name].title, *rate_cells(both[0], name), *rate_cells(both[1], name))
            for name in _FIGURES
        ]
        yield from table([("", "Before", "", "After", ""), *figures], "<><><")
    yield ""
    yield from _type_lines(result, unit)


def _type_lines(result: Comparison, unit: str) -> Iterator[str]:
    first = "Type" if result.is_labelled else "Closest before"
    headings = (first, "Is", f"{unit.capitalize()}s", "Rejected before", "After", "")
    rows = [
        (
            each.label or "-",
            _STANDINGS[each.known],
            f"{each.count:,}",
            *map(percent, each.rejected),
            "*" * each.is_clear,
        )
        for each in sorted(result.per_type, key=lambda each: not any(each.known))
    ]
    yield from table([headings, *rows], "<<>>><")
    if any(each.is_clear for each in result.per_type):
        yield "* The change is larger than chance."


def _listed(names: list[Any]) -> str:
    from rangeguard.core.text import listing, spans

    if names and isinstance(names[0], int):
        return shorten(f"rows {spans(names)}", 70, placeholder=" ...")
    return f"tracks {listing(names)}" if names else ""

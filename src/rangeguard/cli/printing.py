"""What the commands say. Results go to standard output and notes to standard error."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rangeguard.core.wording import percent

if TYPE_CHECKING:
    from rangeguard.metrics import Evaluation
    from rangeguard.rejector import Rejector


def say(line: str, err: bool = False) -> None:
    """Print one line. What the stream's code page lacks is spelt as an escape."""
    from rangeguard.io.blame import printable

    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    typer.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding), err=err)


def note(message: str, kind: str = "note") -> None:
    say(f"{kind}: {message}", err=True)


def describe_model(rejector: "Rejector", path: Path) -> None:
    first, *rest = model_lines(rejector)
    for line in (f"Wrote {path}: {first}", *rest):
        say(line)


def model_lines(rejector: "Rejector") -> Iterator[str]:
    """What a model is, and what to expect of it."""
    from rangeguard.io.names import listing
    from rangeguard.model.outlook import outlook

    types = f"types {listing(rejector.types, most=12)}" if rejector.types else "no type names"
    yield f"{rejector.method}, {rejector.model_.geometry.describe_window()}, {types}"
    yield from outlook(rejector.model_, rejector.false_alarm)


def describe_evaluation(result: "Evaluation", unit: str = "profiles") -> None:
    for line in _evaluation_lines(result, unit):
        say(line.rstrip())


def _evaluation_lines(result: "Evaluation", unit: str) -> Iterator[str]:
    interval = ""
    if result.false_alarms_interval:
        interval = "; 95% interval {} to {}".format(*map(percent, result.false_alarms_interval))
    asked = f"({percent(result.asked_false_alarms)} asked{interval})"
    yield f"{unit.capitalize():<16}{result.count:>8,}"
    yield f"AUC             {percent(result.auc):>8}"
    yield f"False alarms    {percent(result.false_alarms):>8}  {asked}"
    yield f"Unknowns caught {percent(result.unknowns_caught):>8}"
    yield f"Right type      {percent(result.right_type):>8}  (of accepted known {unit})"
    yield f"OSCR            {percent(result.oscr):>8}  (AUC with wrong types counted as errors)"
    yield ""
    width = max(4, *(len(each.label) for each in result.per_type))
    row = f"{{:<{width}}}  {{:<7}}  {{:>8}}  {{:>8}}  {{:>10}}  {{:>6}}".format
    yield row("Type", "Is", unit.capitalize(), "Rejected", "Right type", "AUC")
    for each in result.per_type:
        rates = map(percent, (each.rejected, each.right_type, each.auc))
        yield row(each.label, "known" if each.known else "unknown", f"{each.count:,}", *rates)

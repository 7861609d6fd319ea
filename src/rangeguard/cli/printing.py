"""What the commands say. Results go to standard output and notes to standard error."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rangeguard.metrics import Evaluation
    from rangeguard.rejector import Rejector


def say(line: str, err: bool = False) -> None:
    from rangeguard.io.blame import printable

    typer.echo(printable(line), err=err)


def note(message: str, kind: str = "note") -> None:
    say(f"{kind}: {message}", err=True)


def describe_model(rejector: "Rejector", path: Path) -> None:
    first, *rest = model_lines(rejector)
    for line in (f"Wrote {path}: {first}", *rest):
        say(line)


def model_lines(rejector: "Rejector") -> Iterator[str]:
    """What a model is, and what to expect of it."""
    from rangeguard.io.names import listing

    calibration, (low, high) = rejector.model_.calibration, rejector.false_alarm_interval
    types = f"types {listing(rejector.types, most=12)}" if rejector.types else "no type names"
    yield f"{rejector.method}, {rejector.cells} cells, {types}"
    yield (
        f"False alarms: {_percent(rejector.false_alarm)} asked, 95% interval {_percent(low)} to "
        f"{_percent(high)}, from {len(calibration.novelty):,} held-out profiles in "
        f"{calibration.block_count:,} blocks ({calibration.kind})"
    )


def describe_evaluation(result: "Evaluation", unit: str = "profiles") -> None:
    for line in _evaluation_lines(result, unit):
        say(line.rstrip())


def _evaluation_lines(result: "Evaluation", unit: str) -> Iterator[str]:
    interval = ""
    if result.false_alarms_interval:
        interval = "; 95% interval {} to {}".format(*map(_percent, result.false_alarms_interval))
    asked = f"({_percent(result.asked_false_alarms)} asked{interval})"
    yield f"{unit.capitalize():<16}{result.count:>8,}"
    yield f"AUC             {_percent(result.auc):>8}"
    yield f"False alarms    {_percent(result.false_alarms):>8}  {asked}"
    yield f"Unknowns caught {_percent(result.unknowns_caught):>8}"
    yield f"Right type      {_percent(result.right_type):>8}  (of accepted known {unit})"
    yield f"OSCR            {_percent(result.oscr):>8}  (AUC with wrong types counted as errors)"
    yield ""
    width = max(4, *(len(each.label) for each in result.per_type))
    row = f"{{:<{width}}}  {{:<7}}  {{:>8}}  {{:>8}}  {{:>10}}  {{:>6}}".format
    yield row("Type", "Is", unit.capitalize(), "Rejected", "Right type", "AUC")
    for each in result.per_type:
        rates = map(_percent, (each.rejected, each.right_type, each.auc))
        yield row(each.label, "known" if each.known else "unknown", f"{each.count:,}", *rates)


def _percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"

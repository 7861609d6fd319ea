"""The command that finds what is wrong with a library."""

from collections.abc import Iterator
from dataclasses import asdict
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import typer

from rangeguard.cli.arguments import Data
from rangeguard.cli.inspection import sole_model
from rangeguard.cli.printing import say
from rangeguard.cli.reading import with_read_options
from rangeguard.cli.tables import AsJson, print_json
from rangeguard.core.wording import counted

if TYPE_CHECKING:
    from rangeguard.library import Audit

MOST_FINDINGS = 40


@with_read_options
def audit(data: Data, reading: dict[str, Any], as_json: AsJson = False) -> None:
    """Find what is wrong with a library, or with the one in a model.

    The exit status is 1 if there is a fault.
    """
    from rangeguard import library
    from rangeguard.io import read

    result = library.audit(sole_model(data) or read(data, **reading))
    if as_json:
        print_json({"is_sound": result.is_sound, **asdict(result)})
    else:
        for line in _lines(result):
            say(line)
    if not result.is_sound:
        raise typer.Exit(1)


def _lines(result: Audit) -> Iterator[str]:
    from rangeguard.core.text import spans

    types = f" of {counted(len(result.types), 'type')}" if result.types else ""
    yield f"{result.source}: {counted(result.profiles, 'profile')}{types}"
    for each in result.findings[:MOST_FINDINGS]:
        yield ""
        yield f"{'FAULT' if each.is_fault else 'Note'} {each.kind}: {each.message}"
        rows = shorten(spans(each.rows), 240, placeholder=" ... (--json lists them all)")
        yield f"  Rows (from 0): {rows}"
        yield f"  Remedy: {each.remedy}"
    yield ""
    if (rest := len(result.findings) - MOST_FINDINGS) > 0:
        yield f"And {rest:,} more; --json lists them all."
    for check in result.unchecked:
        yield f"Not checked: {check}."
    faults, notes = len(result.faults), len(result.findings) - len(result.faults)
    verdict = counted(faults, "fault") if faults else "Sound: no fault"
    yield f"{verdict}, {counted(notes, 'note')}." if notes else f"{verdict}."

"""The command that writes the report page."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from rangeguard.cli.acceptance import Require, exit_unless_met, outcome_lines
from rangeguard.cli.arguments import AspectError, ByTrack, Coverage, Data, ModelFile, check_output
from rangeguard.cli.evaluation import note_unlabelled
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.core.errors import RangeguardError
from rangeguard.core.progress import show_progress


@with_read_options
def report(
    model: ModelFile,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    reading: dict[str, Any],
    save_group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBERS=NAME",
            help="Save candidate groups of the page as a new type for `enroll`, beside the page: "
            "1=Su-57, or 1,3=Su-57 to join two. Repeat it for each type.",
        ),
    ] = None,
    by_track: ByTrack = False,
    aspect_error: AspectError = None,
    coverage: Coverage = 0.99,
    require: Require = None,
) -> None:
    """Write one self-contained HTML page of results."""
    wanted = _parse_groups(save_group or [])
    paths = [
        output.parent / f"{output.stem}-group-{'-'.join(map(str, numbers))}.npz"
        for numbers, _ in wanted
    ]

    from rangeguard.io import read, write_native
    from rangeguard.metrics import parse_requirements
    from rangeguard.rejector import Rejector

    requirements = parse_requirements(*require or [])
    for path in (output, *paths):
        check_output(path, data, reading, model)
    rejector = Rejector.load(model)
    with show_progress():
        profiles = read(data, cells=rejector.cells, **reading)

    # Imported last, so that a wrong argument is reported before Matplotlib loads.
    from rangeguard.report import examine, new_type
    from rangeguard.report.rejector_page import write_findings

    findings = examine(
        rejector, profiles, by_track=by_track, aspect_error=aspect_error, coverage=coverage
    )
    outcomes = findings.outcomes(requirements)
    new_types = [new_type(findings, numbers, name) for numbers, name in wanted]
    write_findings(findings, output, outcomes)
    if findings.bad_rows:
        note(f"bad profiles: {len(findings.bad_rows):,}; the page lists them")
    if findings.evaluation:
        note_unlabelled(profiles.source, findings.evaluation.unlabelled, findings.unit)
    rejected = findings.trials.decisions.unknown
    say(f"Wrote {output}: {rejected.sum():,} of {len(rejected):,} {findings.unit}s are unknown")
    for path, new in zip(paths, new_types, strict=True):
        write_native(new, path)
        say(f"Wrote {path}: {len(new):,} profiles")
    if paths and rejector.model_.library is not None:
        # Several files without labels would otherwise take their file names as types.
        options = [] if rejector.types else ["--labels", "none"]
        arguments = shlex.join(map(str, [model, *paths, *options]))
        say(f"To add them: rangeguard enroll {arguments} -o NEW_MODEL")
    for line in outcome_lines(outcomes):
        say(line)
    exit_unless_met(outcomes)


def _parse_groups(requests: list[str]) -> list[tuple[list[int], str]]:
    """Each new type's group numbers and name."""
    wanted = []
    for request in requests:
        if not (match := re.fullmatch(r"(\d{1,6}(?:,\d{1,6})*)=\s*(\S.*)", request.strip())):
            raise RangeguardError(
                f"--save-group {request!r} is not group numbers and a name; "
                "write it as 1=Su-57 or 1,3=Su-57"
            )
        wanted.append((sorted({int(number) for number in match[1].split(",")}), match[2]))
    numbers = [number for group, _ in wanted for number in group]
    if len(set(numbers)) < len(numbers):
        raise RangeguardError("--save-group names a group twice; give each group one name")
    return wanted

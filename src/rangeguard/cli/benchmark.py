"""The command that runs the papers' experiments."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rangeguard.cli.arguments import Device, check_output, parse_options
from rangeguard.cli.printing import note, say
from rangeguard.cli.reading import with_read_options
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import refuse_overwrite
from rangeguard.core.progress import show_progress

if TYPE_CHECKING:
    from rangeguard.experiments import Results, Split


@with_read_options
def benchmark(
    protocol: Annotated[
        str,
        typer.Argument(
            help="rejection, sizes, ablation (together: paper-a); pollution, labelled, "
            "several-normal, timing (together: paper-b); conditions; or all."
        ),
    ],
    reading: dict[str, Any],
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled files or folders; by default a simulated fleet."),
    ] = None,
    test: Annotated[
        list[Path] | None, typer.Option(help="The test set; by default split from DATA.")
    ] = None,
    test_share: Annotated[
        float, typer.Option(help="The share of each type's tracks to split off.")
    ] = 0.2,
    fleet: Annotated[
        str | None, typer.Option(help="aircraft or ships; by default that of the paper.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for results and stored cells.")
    ] = Path("benchmark"),
    method: Annotated[
        list[str] | None,
        typer.Option(
            help='Replaces the protocol\'s methods: all, peers, lof, "lof(neighbours=20)", or '
            '"pyod.models.knn.KNN()". Repeat it for several.'
        ),
    ] = None,
    add: Annotated[
        list[str] | None, typer.Option(help="One more method, written as for --method.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="paper-a or paper-b, for each method that has it.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For each method that has it.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(help="A JSON file that lists the known types of each setting.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="Seeds per setting; by default the paper's.")
    ] = None,
    per_type: Annotated[int | None, typer.Option(help="Fewer profiles per type.")] = None,
    shares: Annotated[
        str, typer.Option(help="Of pollution or labelled anomalies.")
    ] = "0,0.01,0.05,0.1",
    fractions: Annotated[str, typer.Option(help="Of the library, for sizes.")] = "0.125,0.25,0.5,1",
    conditions: Annotated[
        str | None,
        typer.Option(
            help="Some of plain, cropped, noisy, faint, very-faint, track, serial, family, steep "
            "and sequence; by default all that the data can give."
        ),
    ] = None,
    anomaly_types: Annotated[
        int | None, typer.Option(help="How many unknown types to add in turn; by default all.")
    ] = None,
    false_alarm: Annotated[float, typer.Option(help="The rate to calibrate for.")] = 0.05,
    calibrate: Annotated[
        bool, typer.Option(help="Give every method a threshold, which costs most a second fit.")
    ] = True,
    against: Annotated[
        str | None,
        typer.Option(help="The method to test the others against; by default the best."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the first repeat.")] = 0,
    device: Device = "auto",
    jobs: Annotated[int | None, typer.Option(help="Fits at once; by default one a core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    redo: Annotated[
        list[str] | None, typer.Option(help="A method whose stored cells to fit again.")
    ] = None,
) -> None:
    """Run the papers' experiments on any labelled data.

    After an interruption, the same command resumes. The exit status is 1 if a cell failed.
    """
    from rangeguard import experiments
    from rangeguard.experiments.protocols import protocols_named
    from rangeguard.report.benchmark_page import benchmark_files, write_benchmark

    protocol = protocol.lower()
    for path in benchmark_files(protocol, output).values():
        refuse_overwrite(path, [settings])
        for files in filter(None, (data, test)):
            check_output(path, files, reading)
    # As `python -m` does, so that --add finds a detector in the current folder.
    if any("." in text.partition("(")[0] for text in [*(method or []), *(add or [])]):
        sys.path.append(str(Path.cwd()))
    plan = experiments.Plan(
        methods=method or None,
        add=add or (),
        preset=preset and preset.lower(),
        options=parse_options(option or []),
        settings=experiments.read_settings(settings) if settings else None,
        repeats=repeats,
        shares=_numbers("--shares", shares),
        fractions=_numbers("--fractions", fractions),
        conditions=conditions.lower().replace(",", " ").split() if conditions else None,
        anomaly_types=anomaly_types,
        false_alarm=false_alarm,
        calibrate=calibrate,
        against=against,
        seed=seed,
        device=device,
    )
    with show_progress():
        if data and not fleet:
            split = _read(data, test, test_share, reading)
            split = split if per_type is None else split.at_most(per_type)
        elif data or test:
            raise RangeguardError("give either DATA, with --test if it is split, or --fleet")
        else:
            split = experiments.Split.simulated(
                fleet or protocols_named(protocol)[0].fleet, per_type
            )
        results = experiments.benchmark(
            protocol, split, output, plan, jobs=jobs, scheduler=scheduler, redo=redo or (), log=note
        )
    _print(results)
    paths = write_benchmark(results, output)
    say(f"Cells: {results.fitted} fitted, {results.reused} reused, {len(results.failures)} failed")
    say(f"Wrote {paths['page']}, with Markdown, CSV and figures beside it")
    if results.failures:
        raise typer.Exit(1)


def _read(
    data: list[Path], test: list[Path] | None, test_share: float, reading: dict[str, Any]
) -> Split:
    from rangeguard.experiments import Split
    from rangeguard.io import read

    if not test:
        return Split.of(read(data, **reading), test_share)
    for name, value in reading.items():
        if Path(value).is_file():
            raise RangeguardError(
                f"{value}: one file of {name} cannot serve two data sets; `convert` each first"
            )
    if {path.resolve() for path in data} & {path.resolve() for path in test}:
        raise RangeguardError("the training and test sets share a file; leave out --test to split")
    train = read(data, **reading)
    return Split(train, read(test, cells=train.cells, **reading))


def _numbers(option: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise RangeguardError(f"{option} takes numbers such as 0.05,0.1, not {text!r}") from None


def _print(results: Results) -> None:
    from rangeguard.experiments.export import describe, notes, plain_table, text_tables

    for line in notes(results):
        say(line)
    for experiment in results.experiments.values():
        for line in ("", experiment.protocol.title, describe(experiment)):
            say(line)
        for title, rows in text_tables(experiment).items():
            for line in ("", title, *plain_table(rows)):
                say(line)
    say("")

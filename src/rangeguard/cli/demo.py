"""Commands that need no data."""

from pathlib import Path
from typing import Annotated

import typer

from rangeguard.cli.arguments import Seed
from rangeguard.cli.printing import describe_evaluation, describe_model, say
from rangeguard.core.files import atomic_write, own_files
from rangeguard.core.progress import show_progress

Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write in.")]

DEMO_PER_TYPE = 300
DEMO_KNOWN_TYPES = [0, 1, 3, 5, 7, 8]


def demo(output: Folder = Path("rangeguard-demo")) -> None:
    """Simulate, fit, score and report, with no input."""
    import numpy as np

    from rangeguard import simulate as simulator
    from rangeguard.io import write_native
    from rangeguard.metrics import evaluate
    from rangeguard.rejector import Rejector
    from rangeguard.report import write_report
    from rangeguard.scores import write_scores

    names = ["library.npz", "test.npz", "model.rg", "scores.csv", "report.html"]
    with own_files(output, names), show_progress():
        train, test = simulator.simulate("aircraft", per_type=DEMO_PER_TYPE)
        assert train.labels is not None
        library = train[np.isin(train.labels, np.unique(train.labels)[DEMO_KNOWN_TYPES])]
        rejector = Rejector().fit(library)
        write_native(library, output / "library.npz")
        write_native(test, output / "test.npz")
        rejector.save(output / "model.rg")
        with atomic_write(output / "scores.csv") as file:
            write_scores(rejector, [test], file)
        write_report(rejector, test, output / "report.html")
    say(f"Simulated aircraft: {len(rejector.types)} of 10 types are known.")
    describe_model(rejector, output / "model.rg")
    say("")
    describe_evaluation(evaluate(rejector, test))
    say("")
    say(f"Open {output / 'report.html'}")


def simulate(
    fleet: Annotated[str, typer.Argument(help="aircraft or ships.")],
    output: Folder,
    per_type: Annotated[
        int | None, typer.Option(help="Profiles of each type; by default as in the papers.")
    ] = None,
    track_length: Annotated[int, typer.Option(help="Profiles in each track.")] = 10,
    seed: Seed = 0,
) -> None:
    """Write a simulated train.npz and test.npz."""
    from rangeguard import simulate as simulator
    from rangeguard.io import write_native

    names = ["train.npz", "test.npz"]
    with own_files(output, names):
        with show_progress():
            sets = simulator.simulate(
                fleet.lower(), per_type=per_type, seed=seed, track_length=track_length
            )
        for data, name in zip(sets, names, strict=True):
            path = output / name
            write_native(data, path)
            say(f"Wrote {len(data):,} simulated profiles of {data.cells} cells to {path}")

"""The command that shows the product on simulated aircraft."""

from pathlib import Path

from rangeguard.cli.evaluation import describe_evaluation
from rangeguard.cli.printing import describe_model, say
from rangeguard.cli.simulate import Folder
from rangeguard.core.files import atomic_write, own_files
from rangeguard.core.progress import show_progress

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

"""The command that shows the product on simulated aircraft, hard cases included."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rangeguard.cli.evaluation import describe_evaluation
from rangeguard.cli.printing import describe_model, say
from rangeguard.cli.simulate import Folder
from rangeguard.cli.tables import table
from rangeguard.core.files import atomic_write, own_files
from rangeguard.core.progress import show_progress

if TYPE_CHECKING:
    from rangeguard.core.profiles import Profiles
    from rangeguard.rejector import Rejector

PER_TYPE = 200
KNOWN_TYPES = [
    "business-jet",
    "fighter",
    "light-jet",
    "long-airliner",
    "regional-jet",
    "regional-turboprop",
]
STRETCHED_TYPE, STRETCH = "regional-jet", 1.04
FAINT_TYPE, FAINT_SNR_DB, FAINT_PROFILES = "fighter", -3.0, 20
EMPTY_WINDOWS = 30


def demo(output: Folder = Path("rangeguard-demo")) -> None:
    """Simulate, fit, score and report, with no input."""
    from rangeguard.io import write_native
    from rangeguard.rejector import Rejector
    from rangeguard.report import examine
    from rangeguard.report.rejector_page import write_findings
    from rangeguard.scores import write_scores

    names = ["library.npz", "test.npz", "model.rg", "scores.csv", "report.html"]
    with own_files(output, names), show_progress():
        library, cases = _recordings()
        test = _joined(list(cases.values()))
        rejector = Rejector().fit(library)
        write_native(library, output / "library.npz")
        write_native(test, output / "test.npz")
        rejector.save(output / "model.rg")
        with atomic_write(output / "scores.csv") as file:
            write_scores(rejector, [test], file)
        findings = examine(rejector, test)
        write_findings(findings, output / "report.html")
        outcomes = list(_outcomes(rejector, cases))
    say(f"Simulated aircraft: {len(rejector.types)} types are known.")
    describe_model(rejector, output / "model.rg")
    say("")
    assert findings.evaluation is not None
    describe_evaluation(findings.evaluation)
    say("")
    for line in table(outcomes, "<><<"):
        say(line)
    say("")
    say(f"Open {output / 'report.html'}")


def _recordings() -> tuple["Profiles", dict[str, "Profiles"]]:
    """The library, and each thing that passes the radar."""
    import numpy as np

    from rangeguard.signal.clutter import empty_windows, with_noise
    from rangeguard.simulate import FLEETS, simulate

    def of(data: "Profiles", *types: str) -> "Profiles":
        return data[np.isin(data.columns["labels"], types)]

    rng = np.random.default_rng(0)
    train, test = simulate("aircraft", per_type=PER_TYPE)
    # Finer cells, passed off as the usual ones, show the same airframe a little longer.
    bandwidth_hz = STRETCH * FLEETS["aircraft"].radar.bandwidth_hz
    finer = simulate("aircraft", per_type=PER_TYPE // 2, seed=1, bandwidth_hz=bandwidth_hz)[1]
    finer = finer.replace(cell_m=test.cell_m)
    longer, faint = of(finer, STRETCHED_TYPE), of(test, FAINT_TYPE)[:FAINT_PROFILES]
    windows = np.concatenate(empty_windows(EMPTY_WINDOWS // 3, test.cells, rng))
    known = of(test, *KNOWN_TYPES)
    return of(train, *KNOWN_TYPES), {
        "Known types": known[~np.isin(known.columns["tracks"], faint.columns["tracks"])],
        "Other types": test[~np.isin(test.columns["labels"], KNOWN_TYPES)],
        f"A look-alike, {STRETCH - 1:.0%} longer": longer.replace(
            labels=[f"stretched-{STRETCHED_TYPE}"] * len(longer)
        ),
        f"A faint {FAINT_TYPE}, at {FAINT_SNR_DB:g} dB": faint.replace(
            profiles=with_noise(faint.profiles, (FAINT_SNR_DB, FAINT_SNR_DB), rng)
        ),
        "Empty windows": test[: len(windows)].replace(
            profiles=windows, labels=["nothing"] * len(windows)
        ),
    }


def _joined(parts: list["Profiles"]) -> "Profiles":
    """One data set, in which no two parts share a track."""
    import numpy as np

    from rangeguard.core.profiles import concatenate

    renamed = [
        part.replace(tracks=np.char.add(f"{number}-", part.columns["tracks"]), individuals=None)
        for number, part in enumerate(parts)
    ]
    return concatenate(renamed, "test.npz")


def _outcomes(rejector: "Rejector", cases: dict[str, "Profiles"]) -> Iterator[tuple[str, ...]]:
    def answers(case: "Profiles", by_track: bool) -> str:
        reasons = Counter(rejector.decide(case, by_track=by_track).reason.tolist())
        return ", ".join(f"{n:,} {reason or 'known'}" for reason, n in reasons.most_common())

    yield "What passed the radar", "Rows", "By profile", "By track"
    start = 0
    for name, case in cases.items():
        yield name, f"{start}-{start + len(case) - 1}", answers(case, False), answers(case, True)
        start += len(case)

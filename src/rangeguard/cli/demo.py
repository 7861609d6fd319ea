"""The command that shows the product on simulated aircraft, hard cases included."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rangeguard.cli.acceptance import outcome_lines
from rangeguard.cli.printing import describe_model, say
from rangeguard.cli.serving import PORT, Port, serve_demo
from rangeguard.cli.simulate import Folder
from rangeguard.cli.tables import table
from rangeguard.core.files import atomic_write, own_files
from rangeguard.core.progress import show_progress

if TYPE_CHECKING:
    from numpy.random import Generator

    from rangeguard.core.profiles import Profiles
    from rangeguard.rejector import Rejector

PER_TYPE, TRACK_LENGTH = 200, 10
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
EMPTY_WINDOWS_PER_KIND = 10
SISTER_TYPE, SISTER_PROFILES = "business-jet", 20
LIBRARY_PITCH_DEG, TRIAL_PITCH_DEG = (2, 4), (2, 6)
REQUIREMENTS = "false_alarms<=0.06,caught>=0.85,right_type>=0.9"
# Two known types that are hard to tell apart, so that some answers are unsure.
TWIN_TYPE, TWIN_STRETCH = "fighter", 1.05
CATEGORY_LENGTHS_M = {"light": 20, "medium": 30, "heavy": 50}


def demo(
    output: Folder = Path("rangeguard-demo"),
    live: Annotated[
        bool, typer.Option("--live", help="Serve the operator's page on simulated traffic instead.")
    ] = False,
    port: Port = PORT,
) -> None:
    """Simulate, fit, score and report, with no input."""
    if live:
        serve_demo(output, port)
    else:
        _write_demo(output)


def _write_demo(output: Path) -> None:
    from rangeguard.cli.evaluation_text import figure_lines
    from rangeguard.io import write_native
    from rangeguard.metrics import parse_requirements
    from rangeguard.rejector import Rejector
    from rangeguard.report import examine
    from rangeguard.report.rejector_page import write_findings
    from rangeguard.scores import write_scores

    names = ["library.npz", "test.npz", "model.rg", "scores.csv", "report.html"]
    with own_files(output, names), show_progress():
        library, cases = _recordings()
        test = _joined(list(cases.values()), "test.npz")
        rejector = Rejector().fit(library)
        write_native(library, output / "library.npz")
        write_native(test, output / "test.npz")
        rejector.save(output / "model.rg")
        with atomic_write(output / "scores.csv") as file:
            write_scores(rejector, [test], file)
        findings = examine(rejector, test)
        verdicts = findings.outcomes(parse_requirements(REQUIREMENTS))
        write_findings(findings, output / "report.html", verdicts)
        outcomes = list(_outcomes(rejector, cases))
    say(f"Simulated aircraft: {len(rejector.types)} types are known.")
    describe_model(rejector, output / "model.rg")
    say("")
    assert findings.evaluation is not None
    for line in (*figure_lines(findings.evaluation), "", *outcome_lines(verdicts)):
        say(line)
    say("")
    for line in table(outcomes, "<><<"):
        say(line)
    say("")
    say(f"Open {output / 'report.html'}")


def _recordings() -> tuple[Profiles, dict[str, Profiles]]:
    """The library, and each thing that passes the radar."""
    import numpy as np

    from rangeguard.signal.clutter import empty_windows, with_noise
    from rangeguard.simulate import FLEETS

    rng = np.random.default_rng(0)

    def known(pitch_deg: tuple[float, float]) -> Profiles:
        twin = _flown([TWIN_TYPE], PER_TYPE, rng, pitch_deg, stretch=TWIN_STRETCH)
        twin = twin.replace(labels=[f"{TWIN_TYPE}-mk2"] * len(twin))
        return _joined([_flown(KNOWN_TYPES, PER_TYPE, rng, pitch_deg), twin], "library.npz")

    library = known(LIBRARY_PITCH_DEG)
    others = sorted({*FLEETS["aircraft"].types} - {*KNOWN_TYPES})
    longer = _flown([STRETCHED_TYPE], PER_TYPE // 2, rng, stretch=STRETCH)
    windows = np.concatenate(empty_windows(EMPTY_WINDOWS_PER_KIND, library.cells, rng))
    faint, empty = (_flown([FAINT_TYPE], count, rng) for count in (FAINT_PROFILES, len(windows)))
    blank = [""] * len(empty)
    return library, {
        "Known types": known(TRIAL_PITCH_DEG),
        f"A second {SISTER_TYPE}": _flown([SISTER_TYPE], SISTER_PROFILES, rng, airframe=1),
        "Other types": _flown(others, PER_TYPE, rng),
        f"A look-alike, {STRETCH - 1:.0%} longer": longer.replace(
            labels=[f"stretched-{STRETCHED_TYPE}"] * len(longer)
        ),
        f"A faint {FAINT_TYPE}, at {FAINT_SNR_DB:g} dB": faint.replace(
            profiles=with_noise(faint.profiles, (FAINT_SNR_DB, FAINT_SNR_DB), rng)
        ),
        "Empty windows": empty.replace(
            profiles=windows, labels=["nothing"] * len(empty), individuals=blank, categories=blank
        ),
    }


def _flown(
    types: list[str],
    per_type: int,
    rng: Generator,
    pitch_deg: tuple[float, float] = TRIAL_PITCH_DEG,
    airframe: int = 0,
    stretch: float = 1.0,
) -> Profiles:
    """Passes of one airframe of each type, with its number and its category."""
    from rangeguard.core.profiles import Profiles
    from rangeguard.simulate.aircraft import AIRCRAFT, AIRFRAMES
    from rangeguard.simulate.fleet import Campaign
    from rangeguard.simulate.recording import record

    def category(label: str) -> str:
        return next(n for n, most in CATEGORY_LENGTHS_M.items() if AIRFRAMES[label].length_m < most)

    # Finer cells, passed off as the usual ones, show the same airframe a little longer.
    radar = replace(AIRCRAFT.radar, bandwidth_hz=stretch * AIRCRAFT.radar.bandwidth_hz)
    fleet = replace(AIRCRAFT, types=tuple(types), radar=radar)
    campaign = Campaign([airframe], pitch_deg, logs_elevation=True)
    seen = record(fleet, campaign, per_type, TRACK_LENGTH, 0, rng, "Simulating aircraft")
    return Profiles(seen.samples, **seen.known).replace(
        cell_m=AIRCRAFT.radar.cell_m,
        individuals=[f"no. {airframe + 1}"] * len(seen.samples),
        categories=list(map(category, seen.known["labels"])),
    )


def _joined(parts: list[Profiles], source: str) -> Profiles:
    """One data set, in which no two parts share a track."""
    import numpy as np

    from rangeguard.core.profiles import concatenate

    renamed = [
        part.replace(tracks=np.char.add(f"{number}-", part.columns["tracks"]))
        for number, part in enumerate(parts)
    ]
    return concatenate(renamed, source)


def _outcomes(rejector: Rejector, cases: dict[str, Profiles]) -> Iterator[tuple[str, ...]]:
    def answers(case: Profiles, by_track: bool) -> str:
        reasons = Counter(rejector.decide(case, by_track=by_track).reason.tolist())
        return ", ".join(f"{n:,} {reason or 'known'}" for reason, n in reasons.most_common())

    yield "What passed the radar", "Rows", "By profile", "By track"
    start = 0
    for name, case in cases.items():
        yield name, f"{start}-{start + len(case) - 1}", answers(case, False), answers(case, True)
        start += len(case)

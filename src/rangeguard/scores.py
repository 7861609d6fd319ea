"""Scores any amount of data into a CSV table, a batch at a time."""

import csv
import io
import warnings
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

from rangeguard.core.decisions import Decisions
from rangeguard.core.files import spreadsheet_text
from rangeguard.core.profiles import Profiles
from rangeguard.core.progress import track
from rangeguard.rejector import Rejector
from rangeguard.thresholds.tracks import Tracks, require_tracks


class Tally(NamedTuple):
    decisions: int
    rejected: int
    bad_profiles: int


def write_scores(
    rejector: Rejector,
    batches: Iterable[Profiles],
    file: IO[bytes],
    *,
    by_track: bool = False,
    allow_bad: bool = False,
) -> Tally:
    """Write a row for each profile, or each track, and warn of data unlike the library's."""
    _write(file, [["track" if by_track else "row", "novelty", "p_value", "decision", "label"]])
    tracks = Tracks()
    count = rejected = bad = 0
    is_warned = False
    for batch in track(batches, "Scoring"):
        names = require_tracks(batch) if by_track else None
        decisions = rejector.decide(batch, allow_bad=allow_bad)
        bad += len(batch.bad_rows()) if allow_bad else 0
        for mismatch in [] if is_warned else rejector.check(batch[:: len(batch) // 200 + 1]):
            warnings.warn(f"{batch.source}: {mismatch}", stacklevel=2)
            is_warned = True
        if names is not None:
            tracks.add(batch, decisions)
        else:
            _write_decisions(file, range(count, count + len(batch)), decisions)
            count, rejected = count + len(batch), rejected + int(decisions.unknown.sum())
    if by_track:
        decisions = tracks.decide(rejector.model_.calibration, rejector.false_alarm)
        _write_decisions(file, [spreadsheet_text(name) for name in decisions.tracks], decisions)
        count, rejected = len(decisions), int(decisions.unknown.sum())
    return Tally(count, rejected, bad)


def _write_decisions(file: IO[bytes], keys: Iterable[object], decisions: Decisions) -> None:
    labels = decisions.label.tolist()
    as_text = {label: spreadsheet_text(label) for label in set(labels)}
    columns = (
        keys,
        map("{:.9g}".format, decisions.novelty.tolist()),
        map("{:.8g}".format, decisions.p_value.tolist()),
        decisions.decision.tolist(),
        map(as_text.get, labels),
    )
    _write(file, zip(*columns, strict=True))


def _write(file: IO[bytes], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())

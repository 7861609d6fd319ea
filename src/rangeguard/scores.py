"""Scores any amount of data into a table, a batch at a time."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO

import numpy as np

from rangeguard.core.decisions import DEFAULT_COVERAGE, Decisions
from rangeguard.core.errors import import_extra
from rangeguard.core.files import spreadsheet_text
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.progress import track
from rangeguard.core.sampling import evenly
from rangeguard.field.shift import Shift
from rangeguard.io.matlab_output import write_matlab
from rangeguard.rejector import Rejector
from rangeguard.tracking.tracks import TrackNames

# What a terminal acts on: control characters, and those that reverse the text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DIGITS = {"novelty": "{:.9g}", "p_value": "{:.8g}", "confidence": "{:.4g}"}
CHECKED_ROWS = 200

Columns = dict[str, Array]


@dataclass
class Tally:
    decisions: int = 0
    bad_profiles: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """How many decisions were `unknown` for each reason."""

    @property
    def rejected(self) -> int:
        return self.reasons.total()


def write_scores(
    rejector: Rejector,
    batches: Iterable[Profiles],
    file: IO[bytes],
    *,
    suffix: str = ".csv",
    by_track: bool = False,
    allow_bad: bool = False,
    aspect_error: float | None = None,
    coverage: float = DEFAULT_COVERAGE,
) -> Tally:
    """Write a row for each profile, or each track, and warn of data unlike the library's.

    The `suffix` ".mat" or ".parquet" chooses that format, and any other gives CSV. The remaining
    keywords are those of `Rejector.decide`.
    """
    tally = Tally()

    def columns(decisions: Decisions) -> Columns:
        first, reason = tally.decisions, decisions.reason
        tally.decisions += len(decisions)
        tally.reasons.update(reason[decisions.unknown].tolist())
        names, (lists, numbers) = decisions.tracks, decisions.distinct_candidates()
        keys = {"row": np.arange(first, tally.decisions)} if names is None else {"track": names}
        return keys | {
            "novelty": decisions.novelty,
            "p_value": decisions.p_value,
            "decision": decisions.decision,
            "label": decisions.label,
            "reason": reason,
            "confidence": decisions.confidence,
            "candidates": np.array(["|".join(each) for each in lists])[numbers],
            "category": decisions.category,
        }

    def decided() -> Iterator[Decisions]:
        names, tracks, is_warned = TrackNames(), None, False
        shift = Shift(rejector.false_alarm)
        for batch in track(batches, "Scoring"):
            model = rejector.model_for(batch, aspect_error)
            if by_track:
                tracks, own = tracks or model.new_tracks(), names.of(batch)
            decisions = rejector.decide(
                batch, allow_bad=allow_bad, aspect_error=aspect_error, coverage=coverage
            )
            shift.add(decisions)
            tally.bad_profiles += len(batch.bad_rows()) if allow_bad else 0
            sample = batch[evenly(len(batch), CHECKED_ROWS)]
            for mismatch in [] if is_warned else rejector.check(sample, aspect_error=aspect_error):
                warnings.warn(f"{batch.source}: {mismatch}", stacklevel=2)
                is_warned = True
            if tracks:
                tracks.add(own, decisions)
            else:
                yield decisions
        for sentence in shift.sentences():
            warnings.warn(f"{batch.source}: {sentence}", stacklevel=2)
        if tracks:
            yield model.decide_tracks(*tracks.all, coverage)

    _WRITERS.get(suffix.lower(), _write_csv)(map(columns, decided()), file)
    return tally


def _write_csv(parts: Iterator[Columns], file: IO[bytes]) -> None:
    for number, part in enumerate(parts):
        text = io.StringIO()
        rows = zip(*(_as_text(name, values) for name, values in part.items()), strict=True)
        csv.writer(text, lineterminator="\n").writerows(rows if number else chain([part], rows))
        file.write(text.getvalue().encode())


def _as_text(name: str, values: Array) -> Iterable[object]:
    entries = values.tolist()
    if values.dtype.kind != "U":
        digits = _DIGITS.get(name, "{}").format
        return ("" if entry != entry else digits(entry) for entry in entries)
    harmless = {
        entry: _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], spreadsheet_text(entry))
        for entry in set(entries)
    }
    return map(harmless.get, entries)


def _write_parquet(parts: Iterator[Columns], file: IO[bytes]) -> None:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    tables = map(arrow.table, parts)
    for first in tables:
        with parquet.ParquetWriter(file, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)


_WRITERS: dict[str, Callable[[Iterator[Columns], IO[bytes]], None]] = {
    ".mat": write_matlab,
    ".parquet": _write_parquet,
}

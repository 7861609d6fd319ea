"""The table of questions that people fill in, and the labels that come back in it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write, spreadsheet_text
from rangeguard.core.profiles import Profiles
from rangeguard.core.text import listing
from rangeguard.core.wording import counted
from rangeguard.field.labels import labels_by_track
from rangeguard.tracking.tracks import require_tracks

TRACK_HEADINGS = ("track", "tracks", "trackid", "trackname", "tracknumber", "trackno")
LABEL_HEADINGS = ("label", "labels", "answer", "type", "class")
# What people and spreadsheets put in a cell to say that there is no answer.
NO_ANSWER = {"", "?", "??", "???", "-", "--", "n/a", "#n/a", "na", "nan", "null", "none", "tbd"}
NO_ANSWER |= {"unsure", "not sure", "don't know", "dont know", "not known"}
WORKBOOKS = (".xlsx", ".xlsm")
SEPARATORS = ",;\t|"

Row = list[str]


def write_questions(path: StrPath, field: Profiles, tracks: Iterable[str]) -> None:
    """A CSV table of these tracks, after those that already have a label.

    So the one table can be filled in and given back, round after round. It suggests no type, since
    an answer that only repeats the model's guess would pass for evidence.
    """
    names, first_rows, sizes = np.unique(
        require_tracks(field), return_index=True, return_counts=True
    )
    given = labels_by_track(field)
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["track", "label", "first_row", "profiles"])
    for name in [*given, *tracks]:
        at = names.searchsorted(name)
        cells = map(spreadsheet_text, (name, given.get(name, "")))
        table.writerow([*cells, first_rows[at], sizes[at]])
    with atomic_write(path) as file:
        # Without the mark, Excel takes UTF-8 for the local code page.
        file.write(text.getvalue().encode("utf-8-sig"))


def is_blank(path: Path) -> bool:
    """Whether it is a table of questions that nobody has answered."""
    with suppress(RangeguardError):
        return not any(_answers(path))
    return False


def with_answers(field: Profiles, path: StrPath, types: Sequence[str] = ()) -> Profiles:
    """The field with the labels of a table that has the columns `track` and `label`.

    A label that is one of the `types` but for its case, spaces and hyphens is spelt as that.
    """
    spellings = Counter(map(_bare, types))
    spelt = {_bare(name): name for name in types if spellings[_bare(name)] == 1}
    tracks = require_tracks(field)
    names = _Names(np.unique(tracks).tolist())
    answers: dict[str, tuple[str, int]] = {}
    strays = []
    for line, written, label in _answers(Path(path)):
        label = spelt.get(_bare(label), label)
        if (track := names.find(written)) is None:
            strays.append(f"{written!r} (line {line})")
        elif (first := answers.setdefault(track, (label, line)))[0].casefold() != label.casefold():
            raise RangeguardError(
                f"{path}: line {line} calls track {track!r} {label!r} and line {first[1]} calls "
                f"it {first[0]!r}; keep one"
            )
    if not answers:
        cause = f"names no track of {field.source}, such as {strays[0]}" if strays else "is blank"
        raise RangeguardError(
            f"{path}: {cause}; fill in the `label` column of the table that --ask wrote for "
            "this data"
        )
    if strays:
        warnings.warn(
            f"{path}: left out {counted(len(strays), 'answer')} on tracks that {field.source} "
            f"lacks: {listing(strays, most=3)}",
            stacklevel=2,
        )
    labels = labels_by_track(field) | {track: label for track, (label, _) in answers.items()}
    return field.replace(labels=np.array([labels.get(track, "") for track in tracks.tolist()]))


def _bare(label: str) -> str:
    return re.sub(r"[\s_-]|(?<=\d)\.0+$", "", label.casefold())


class _Names:
    """Finds a track by its name as a spreadsheet gives it back: 007 as 7, or =A as '=A."""

    def __init__(self, names: list[str]) -> None:
        self._exact = {written: n for n in names for written in (spreadsheet_text(n), n)}
        self._loose: dict[object, list[str]] = {}
        for name in names:
            self._loose.setdefault(self._key(name), []).append(name)

    def find(self, written: str) -> str | None:
        alike = self._loose.get(self._key(written), [])
        return self._exact.get(written) or (alike[0] if len(alike) == 1 else None)

    @staticmethod
    def _key(name: str) -> object:
        name = name.strip().removeprefix("'").casefold()
        with suppress(InvalidOperation):
            if (number := Decimal(name)).is_finite():
                return number
        return name


def _answers(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line, track and label of each answer."""
    for rows in _readings(path):
        for start, row in enumerate(rows):
            headings = ["".join(filter(str.isalnum, cell.casefold())) for cell in row]
            columns = [
                next((headings.index(name) for name in names if name in headings), None)
                for names in (TRACK_HEADINGS, LABEL_HEADINGS)
            ]
            if (at := columns[0]) is None or (label_at := columns[1]) is None:
                continue
            for line, cells in enumerate(rows[start + 1 :], start + 2):
                track, label = (" ".join(cells[n : n + 1]) for n in (at, label_at))
                label = " ".join(label.split()).removeprefix("'")
                if label.casefold() not in NO_ANSWER and cells != row:
                    yield line, track, label
            return
    raise RangeguardError(
        f"{path}: has no row with the headings `track` and `label`; fill in the table that --ask "
        "wrote, or give those two columns"
    )


def _readings(path: Path) -> Iterator[list[Row]]:
    """Each sheet of a workbook, or the text as each separator would cut it."""
    try:
        if path.suffix.lower() in WORKBOOKS:
            from rangeguard.io.formats.workbook import sheets_as_text

            yield from sheets_as_text(path)
            return
        text = path.read_text("utf-8-sig")
        for separator in SEPARATORS:
            yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except OSError as error:
        raise RangeguardError(f"{path}: cannot be read ({error.strerror or error})") from error
    except (UnicodeDecodeError, csv.Error, RangeguardError) as error:
        raise RangeguardError(
            f"{path}: is neither a table of UTF-8 text nor a workbook; save it as CSV UTF-8"
        ) from error

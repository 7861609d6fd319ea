"""Plays labelled recordings to a service as a tracker would send them, for the demo."""

from collections import deque
from collections.abc import Iterable
from itertools import cycle

import orjson

from rangeguard.core.profiles import Profiles
from rangeguard.core.sampling import numbered, rows_by_type

Traffic = Iterable[tuple[float, bytes]]
"""Batches of lines, each after a pause in seconds."""

TRACK_NUMBERS = range(101, 1000)
# At each look one more track comes into view.
SECONDS_PER_LOOK = 1.2


def played(earlier: Profiles, days: Iterable[Profiles]) -> Traffic:
    """The earlier tracks at once, to learn from, then those of the days in turn."""
    numbers = cycle(TRACK_NUMBERS)
    for track in _tracks(earlier):
        yield 0, b"\n".join(_lines(track, next(numbers)))
    in_view: list[deque[bytes]] = []
    for day in days:
        for track in _tracks(day):
            in_view = [*filter(None, in_view), deque(_lines(track, next(numbers)))]
            yield SECONDS_PER_LOOK, b"\n".join(lines.popleft() for lines in in_view)


def _tracks(data: Profiles) -> list[Profiles]:
    return [data[rows] for rows in rows_by_type(numbered(data.columns["tracks"]))]


def _lines(track: Profiles, number: int) -> list[bytes]:
    """The true type comes as a key of the sender's own, which only the operator reads."""
    told = {"track": number, "lookout": str(track.columns["labels"][0])}
    lines = [told | {"profile": profile} for profile in track.profiles]
    options = orjson.OPT_SERIALIZE_NUMPY
    return [orjson.dumps(line, option=options) for line in (*lines, {"track": number, "end": True})]

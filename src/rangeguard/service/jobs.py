"""The slow work, each piece of which runs in a worker and reads the log for itself."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.text import listing
from rangeguard.core.wording import counted, percent
from rangeguard.field.adaptation import Adaptation
from rangeguard.rejector import Rejector
from rangeguard.service.history import History
from rangeguard.service.log import PROFILES_PER_TRACK
from rangeguard.watch.judge import Judge

# The label by which `adapt` knows a friend of unstated type.
FRIEND = "known"
ADAPTED_TRACKS = 1000
# Fewer, since the operator is waiting.
QUESTIONED_TRACKS, QUESTIONED_PROFILES = 300, 20
TRIAL_LINES = 500
# A model is unfit if it rejects this share of the latest accepted profiles, given this many.
UNFIT_SHARE, LEAST_ACCEPTED = 0.9, 50


class Proposal(NamedTuple):
    judge: Judge
    headline: str
    summary: dict[str, Any]
    """As `schemas.Proposal`."""


def labels_of(rejector: Rejector) -> tuple[list[str], str]:
    """The labels of known targets, and one that marks a stranger."""
    stranger, taken = "stranger", {name.strip().casefold() for name in rejector.types}
    while stranger in taken:
        stranger += "*"
    return rejector.types or [FRIEND], stranger


def vet(path: Path, history: History, force: bool) -> Judge:
    """The file's model, made for the stream and tried on its latest profiles."""
    judge = Judge(Rejector.load(path), history.geometry)
    judge.warm_up()
    model = judge.rejector.model_
    if lines := history.latest(TRIAL_LINES):
        model = judge.rejector.model_for(data := history.profiles(lines))
    if force:
        return judge
    model.new_tracks()
    accepted = [line for line in lines if orjson.loads(line.answer)["decision"] == "known"]
    if len(accepted) >= LEAST_ACCEPTED:
        data = history.profiles(accepted)
        if (share := judge.rejector.decide(data).unknown.mean()) >= UNFIT_SHARE:
            raise RangeguardError(
                f"it rejects {percent(share)} of the latest {len(data)} accepted profiles; if "
                "that is meant, add ?force=true"
            )
    return judge


def questions(path: Path, history: History, count: int) -> list[int]:
    field = history.field(QUESTIONED_TRACKS, QUESTIONED_PROFILES)
    rejector = Judge(Rejector.load(path), history.geometry).rejector
    with warnings.catch_warnings(action="ignore"):
        return [int(name) for name in rejector.questions(field, count)]


def adapt(base: Path, fielded: Path, history: History, output: Path) -> Proposal:
    """Adapt the base model to the log, write the result, and compare it with the fielded one."""
    field = history.field(ADAPTED_TRACKS, PROFILES_PER_TRACK)
    start, before = (Judge(Rejector.load(path), history.geometry) for path in (base, fielded))
    with warnings.catch_warnings(record=True, action="default") as caught:
        adapted = start.rejector.adapt(field)
    adapted.save(output)
    after = Judge(Rejector.load(output), history.geometry)
    if after.rejector.model_.id == before.rejector.model_.id:
        raise RangeguardError("the model would stay as it is; label more tracks first")
    labels, was_accepted, is_accepted = _outcomes(before.rejector, after.rejector, field)
    is_friend = np.isin(labels, [*adapted.types, FRIEND])
    kinds = {
        "Labelled as known": is_friend,
        "Labelled as strangers": ~is_friend & (labels != ""),
        "Not labelled": labels == "",
    }
    groups = [
        {
            "name": name,
            "tracks": int(rows.sum()),
            "accepted_before": int(was_accepted[rows].sum()),
            "accepted_after": int(is_accepted[rows].sum()),
        }
        for name, rows in kinds.items()
        if rows.any()
    ]
    headline = (
        f"Of the {counted(len(labels), 'track')} that it learnt from, "
        f"{np.sum(is_accepted & ~was_accepted):,} would become known and "
        f"{np.sum(was_accepted & ~is_accepted):,} cease to be."
    )
    assert adapted.adaptation is not None
    notes = [*_notes(adapted.adaptation, history), *(str(each.message) for each in caught)]
    summary = {"model": after.id, "replaces": before.id, "groups": groups, "notes": notes}
    return Proposal(after, headline, summary)


def _notes(done: Adaptation, history: History) -> Iterator[str]:
    """In the operator's terms, and with the tracks' names for their ids."""
    if done.false_alarms is None:
        yield "No false-alarm rate can be promised until more known tracks are labelled."
    else:
        low, high = map(percent, done.false_alarms)
        yield f"On new tracks, expect {low} to {high} false alarms."
    adopted = counted(sum(map(len, done.adopted.values())), "track")
    left = len(done.undecided) + len(done.unjudged)
    yield f"It adopted {adopted}, took {len(done.strangers):,} for strangers and left {left:,}."
    if doubted := history.tracks([int(name) for name in done.doubted]):
        names = listing([str(track.name) for track in doubted])
        yield f"Check the labels of these tracks, since all else contradicts them: {names}."


def _outcomes(before: Rejector, after: Rejector, field: Profiles) -> tuple[Array, Array, Array]:
    """Each track's label, and whether each model accepts it."""
    old, new = (each.decide(field, by_track=True) for each in (before, after))
    labels = dict(
        zip(field.columns["tracks"], after.respelled(field).columns["labels"], strict=True)
    )
    return np.array([labels[name] for name in np.asarray(new.tracks)]), ~old.unknown, ~new.unknown

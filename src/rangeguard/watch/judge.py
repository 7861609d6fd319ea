"""One model's view of a stream: its decisions, its tracks' states and its alarms."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import numpy as np

from rangeguard.core.decisions import Decisions, are_candidates
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.model.record import Model
from rangeguard.rejector import Rejector
from rangeguard.signal.geometry import Geometry
from rangeguard.watch.conditions import ConditionAlarm
from rangeguard.watch.drift import DriftAlarm
from rangeguard.watch.events import Event
from rangeguard.watch.lines import Answer
from rangeguard.watch.tracks import LiveTrack

# So that a large library does not make every answer long.
LIKELIEST_TYPES = 5
_COLUMNS = ("novelty", "p_value", "label", "decision", "reason", "confidence", "category")


class Judge:
    """Making one may take seconds, and refuses a model that cannot meet the stream's geometry.

    Attributes
    ----------
    given : Rejector
    id : str
        That of the given rejector's model at the time. Answers carry it.
    rejector : Rejector
        A copy made for the stream's geometry, which no later change to the given one reaches.
    """

    def __init__(self, rejector: Rejector, geometry: Geometry) -> None:
        self.given, self.id, self.geometry = rejector, rejector.model_.id, geometry
        self.rejector = rejector.for_field(**asdict(replace(geometry, pulses=None)))
        self._states: dict[str, Array] = {}
        model = self.rejector.model_
        held, set_aside = model.calibrator.conformal, model.forecast.set_aside
        self._drift = DriftAlarm(held, model.false_alarm, set_aside)
        self._conditions = ConditionAlarm(self.rejector)

    def decide(
        self, data: Profiles, tracks: Sequence[LiveTrack | None]
    ) -> Iterator[tuple[Answer, Answer, list[Event]]]:
        """For each profile its own keys, its track's keys and the alerts that it completes."""
        model = self.rejector.model_for(data, self.geometry.aspect_error)
        # The condition alarm checks the units, so that no answer depends on what arrived with it.
        decisions = model.decide(data)
        running, unusual = self._follow(model, decisions, tracks), self._conditions.add(data)
        rows = zip(_keys(decisions), np.ravel(decisions.set_aside).tolist(), tracks, strict=True)
        for row, (own, set_aside, track) in enumerate(rows):
            alerts = self._drift.add(bool(own["reason"]), set_aside, track.drift if track else None)
            yield own, running.get(row, {}), alerts + unusual.get(row, [])

    def warm_up(self) -> None:
        """Do now what would delay the first lines."""
        geometry, model = self.rejector.model_.geometry, self.rejector.model_
        data = Profiles(
            np.ones((1, *geometry.shape)),
            aspect_deg=[0],
            elevation_deg=[0],
            channels=geometry.channels,
        )
        model.decide(data)
        with suppress(RangeguardError):
            model.new_tracks()

    def state_of(self, track: LiveTrack) -> Array | None:
        return self._states.get(str(track.id))

    def restore(self, track: LiveTrack, state: Array) -> None:
        self._states[str(track.id)] = state

    def forget(self, tracks: Iterable[LiveTrack]) -> None:
        for track in tracks:
            self._states.pop(str(track.id), None)

    def _follow(
        self, model: Model, decisions: Decisions, tracks: Sequence[LiveTrack | None]
    ) -> dict[int, Answer]:
        names = {row: str(track.id) for row, track in enumerate(tracks) if track}
        if not names:
            return {}
        try:
            running = model.new_tracks()
        except RangeguardError as error:
            return {row: {"track_error": str(error)} for row in names}
        running.states = self._states
        states = running.follow(list(names.values()), decisions, np.array(list(names)))
        verdicts = model.decide_tracks(states)
        found = _keys(verdicts, "track_", length=np.rint(verdicts.weight).astype(int).tolist())
        return dict(zip(names, found, strict=True))


def _keys(decisions: Decisions, prefix: str = "", **more: list[int]) -> list[Answer]:
    columns = {name: getattr(decisions, name).tolist() for name in _COLUMNS}
    columns |= _naming(decisions) | more
    keys = [prefix + name for name in columns]
    return [dict(zip(keys, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _naming(decisions: Decisions) -> dict[str, list[Any]]:
    """`Decisions.candidates` sorts out the distinct lists, which costs a small batch dearly."""
    chances, types = decisions.probabilities, decisions.types.tolist()
    is_listed = are_candidates(chances, np.atleast_1d(decisions.least_chance))
    is_listed &= (decisions.label != "")[:, None]
    order = np.argsort(-chances, axis=1, kind="stable")[:, :LIKELIEST_TYPES]
    highest = chances[np.arange(len(order))[:, None], order].astype(float).round(4)
    return {
        "candidates": [list(compress(types, row)) for row in is_listed.tolist()],
        "probabilities": [
            {name: chance for name, chance in zip(*row, strict=True) if name and chance}
            for row in zip(decisions.types[order].tolist(), highest.tolist(), strict=True)
        ],
    }

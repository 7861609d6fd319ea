"""Decisions beside the truth: what each was about, and which of them are independent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rangeguard.core.decisions import DEFAULT_COVERAGE, JUDGED, Decisions
from rangeguard.core.intervals import Rate, rate, rates
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly, numbered
from rangeguard.field.labels import answers_of
from rangeguard.model.record import Model
from rangeguard.tracking.tracks import TrackNames
from rangeguard.validation.blocks import MIN_BLOCKS, hold_out

SEARCHED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Trials:
    """Each array has an entry for each decision, on a profile or on a track."""

    decisions: Decisions
    labels: Array
    """Empty where the truth is not known. Such a trial is neither known nor a stranger."""
    individuals: Array
    categories: Array
    conditions: dict[str, Array]
    """`snr_db`, and the angles that the data have. A track's are its means."""
    passes: Array
    kinds_of_pass: list[str]

    @classmethod
    def of(
        cls,
        model: Model,
        data: Profiles,
        by_profile: Decisions,
        by_track: bool = False,
        coverage: float = DEFAULT_COVERAGE,
    ) -> Self:
        """From the model's decisions on the profiles, whose labels are spelt as the library's."""
        decisions, blank = by_profile, np.full(len(data), "")
        names = [data.columns.get(name, blank) for name in ("labels", "individuals", "categories")]
        # A bad row was scored on a stand-in, whose clarity means nothing.
        conditions = {"snr_db": np.where(np.isfinite(decisions.novelty), decisions.clarity, np.nan)}
        conditions |= {name: each for name, each in data.columns.items() if name.endswith("_deg")}
        if by_track:
            tracks = model.new_tracks()
            tracks.add(TrackNames().of(data), by_profile)
            decisions = model.decide_tracks(*tracks.all, coverage)
            numbers = numbered(data.columns["tracks"])
            names = [_name_by_track(each, numbers) for each in names]
            conditions = {
                name: _mean_by_track(values, numbers, is_circular=name == "aspect_deg")
                for name, values in conditions.items()
            }
        kinds, passes = (["tracks"], np.arange(len(decisions))) if by_track else _passes(data)
        labels, individuals, categories = names
        return cls(decisions, labels, individuals, categories, conditions, passes, kinds)

    @cached_property
    def targets(self) -> tuple[Array, Array]:
        """A number for each trial's individual, and how many its type has; 0 for a nameless one."""
        types, is_named = self.truths[1], self.individuals != ""
        numbers = _pairs(types, self.individuals) if is_named.any() else types
        firsts = np.unique(numbers, return_index=True)[1]
        return numbers, np.bincount(types[firsts], is_named[firsts])[types] * is_named

    @cached_property
    def groups(self) -> Array:
        """The independent ones: passes, or individuals where a type has several."""
        numbers, kin = self.targets
        return np.where(kin >= MIN_BLOCKS, self.passes.max() + 1 + numbers, self.passes)

    @property
    def grouped_by(self) -> str:
        is_individual = (self.groups != self.passes)[self.is_labelled]
        kinds = [] if is_individual.all() else self.kinds_of_pass
        return ", ".join(["individuals", *kinds] if is_individual.any() else kinds)

    @cached_property
    def truths(self) -> tuple[Array, Array]:
        """The labels that occur, sorted, and which of them each trial has."""
        names, numbers = np.unique(self.labels, return_inverse=True)
        return names, numbers

    @cached_property
    def true_types(self) -> Array:
        """Indices into the library's types, and one more than the last for any other label."""
        (names, numbers), types = self.truths, self.decisions.types
        return np.where(np.isin(names, types), types.searchsorted(names), len(types))[numbers]

    @cached_property
    def answers(self) -> Array:
        """As `true_types`, where the last is a rejection."""
        types, decisions = self.decisions.types, self.decisions
        return np.where(decisions.unknown, len(types), types.searchsorted(decisions.label))

    @cached_property
    def is_labelled(self) -> Array:
        return np.asarray(self.labels != "")

    @cached_property
    def is_known(self) -> Array:
        names, numbers = self.truths
        return np.asarray(are_known(names, self.decisions.types)[numbers])

    @cached_property
    def is_typed(self) -> Array:
        """The known targets whose label says of which type. Only they can be named rightly."""
        return np.asarray(self.is_known & (self.true_types < len(self.decisions.types)))

    @cached_property
    def is_stranger(self) -> Array:
        return np.asarray(self.is_labelled & ~self.is_known)

    @cached_property
    def is_declared(self) -> Array:
        """Those of `is_typed` that were given a type."""
        return np.asarray(self.is_typed & ~self.decisions.unknown)

    @cached_property
    def is_right(self) -> Array:
        """Whether the closest type is the true one, accepted or not."""
        return np.asarray(self.is_typed & (self.decisions.label == self.labels))

    @cached_property
    def is_judged(self) -> Array:
        return np.broadcast_to(self.decisions.set_aside == JUDGED, len(self.labels))

    def rate(self, events: Array, among: Array) -> Rate | None:
        return rate(events[among], self.groups[among])

    def rates(self, events: Array, among: Array, cells: Array) -> dict[int, Rate]:
        return rates(events[among], self.groups[among], cells[among])


def are_known(labels: Array, types: Array) -> Array:
    """A label may name a library type or, as for `adapt`, only say that it is one of them."""
    return np.asarray(answers_of(labels, types)[:, :-1].any(axis=1))


def learnt_share(model: Model, data: Profiles) -> float:
    """About how much of the data the model was fitted or calibrated on."""
    digest = data.digest()
    if any(entry.get("sha256") == digest for entry in model.provenance):
        return 1.0
    sample = data[evenly(len(data), SEARCHED_ROWS)]
    return len(model.learnt_rows(sample)) / len(sample)


def _pairs(first: Array, second: Array) -> Array:
    """A number from 0 for each pair of values that occurs, in sorted order."""
    major, minor = (np.unique(each, return_inverse=True)[1] for each in (first, second))
    return np.asarray(np.unique(major * len(minor) + minor, return_inverse=True)[1])


def _passes(data: Profiles) -> tuple[list[str], Array]:
    """The tracks. Rows without one are blocked as a library's would be."""
    blank = np.full(len(data), "")
    tracks = data.columns.get("tracks", blank)
    passes, is_loose = _pairs(data.columns.get("labels", blank), tracks), tracks == ""
    kinds = [] if is_loose.all() else ["tracks"]
    # A bad row cannot be compared with the others, so it goes with the row before it.
    is_good = is_loose.copy()
    is_good[list(data.bad_rows()) if is_loose.any() else []] = False
    if is_good.any():
        good = data if is_good.all() else data[is_good]
        held = hold_out(good.replace(tracks=None, individuals=None))
        passes[is_loose] = len(data) + held.passes[(is_good.cumsum() - 1).clip(0)[is_loose]]
        kinds.append(held.kind)
    return kinds or ["types"], passes


def _name_by_track(names: Array, tracks: Array) -> Array:
    """Any row that has a name gives it to its whole track."""
    found = np.full(tracks.max() + 1, "", names.dtype)
    found[tracks[names != ""]] = names[names != ""]
    return found


def _mean_by_track(values: Array, tracks: Array, is_circular: bool) -> Array:
    """Taken about one of the track's own values, so that a constant stays exactly as it is."""
    origins, is_given = np.full(tracks.max() + 1, np.nan), np.isfinite(values)
    tracks, values = tracks[is_given], values[is_given]
    origins[tracks] = values
    offsets = values - origins[tracks]
    if is_circular:
        offsets = (offsets + 180) % 360 - 180
    sums, counts = (np.bincount(tracks, each, len(origins)) for each in (offsets, None))
    return np.asarray(origins + sums / counts.clip(1))

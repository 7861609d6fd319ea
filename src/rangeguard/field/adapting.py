"""Learns a site: gives each of a day's tracks its part in the library, and fits again."""

import warnings
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.intervals import binomial_interval
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.wording import counted
from rangeguard.field.adaptation import Adaptation, Candidate
from rangeguard.field.beliefs import FOLLOWED, Beliefs, believe
from rangeguard.field.calibrating import calibrated
from rangeguard.field.candidates import alike_tracks
from rangeguard.field.labels import ANY_STRANGER, answers_of, labels_by_track
from rangeguard.field.questions import most_telling
from rangeguard.field.survey import Survey
from rangeguard.model.fitting import checked, fit_method
from rangeguard.model.holdings import ADAPTATION, ANSWERED, EXAMPLE, LEARNT, PROBE, Holdings
from rangeguard.model.record import Model

NO_ROLE = -1
# A track this unlikely to be a friend may belong to a candidate type.
CANDIDATE_BELIEF = 0.25
# A possible friend raises the threshold only if this share of strangers is more novel still, and
# its odds then count this many times. On random worlds, vehicles and airliners, each further point
# of false alarms cost two of the catch. The promised rate counts the friends that are then lost.
STILL_CAUGHT, BENEFIT_OF_DOUBT = 0.65, 8.0


def recalibrated(model: Model, field: Profiles) -> tuple[Model, Adaptation]:
    """For any other method: only the threshold, and only from labelled friends."""
    tracks, given = field.columns["tracks"], labels_by_track(field)
    names, labels = np.array(list(given), np.str_), np.array(list(given.values()), np.str_)
    is_friend = answers_of(labels, model.types)[:, :-1].any(axis=1)
    if not is_friend.any():
        raise RangeguardError(
            f"the method {model.settings.method} cannot tell a site's friends by itself, and "
            "adapts only its threshold; label 20 or more tracks of known types, or use match"
        )
    friends = field[np.isin(tracks, names[is_friend])]
    own = np.array([given[name] for name in friends.columns["tracks"].tolist()])
    changed = calibrated(model, friends.replace(labels=own))
    warnings.warn(
        f"the method {model.settings.method} adapts only its threshold, which "
        f"{counted(int(is_friend.sum()), 'labelled track')} of known types set; match learns more",
        stacklevel=3,
    )
    undecided = np.setdiff1d(tracks, names).tolist()
    promise = changed.calibrator.conformal.interval(model.false_alarm)
    return changed, Adaptation("", {}, names[~is_friend].tolist(), undecided, [], [], [], promise)


def random_questions(model: Model, field: Profiles, count: int) -> list[str]:
    """Tracks that only set a threshold must be a fair sample."""
    names = np.setdiff1d(field.columns["tracks"], list(labels_by_track(field)))
    return list(map(str, np.random.default_rng(model.settings.seed).permutation(names)[:count]))


def questions(model: Model, survey: Survey, field: Profiles, count: int) -> list[str]:
    labels = _labels(survey, field)
    beliefs = believe(survey.evidence, answers_of(labels, model.types))
    may_ask = (labels == "") & (np.arange(len(labels)) < len(survey.names))
    names: list[str] = survey.names[most_telling(survey.evidence, beliefs, may_ask, count)].tolist()
    return names


def adapted(model: Model, survey: Survey, field: Profiles) -> tuple[Model | None, Adaptation]:
    """The new model is None if the day holds nothing that can safely be learnt."""
    labels, count = _labels(survey, field), len(survey.names)
    beliefs = believe(survey.evidence, answers_of(labels, model.types))
    labels, friendly = labels[:count], beliefs.friendly[:count]
    is_adopted, is_stranger = beliefs.is_adopted[:count], beliefs.is_clear_stranger[:count]
    is_undecided = ~is_adopted & ~is_stranger
    is_followed = (labels != "") & (beliefs.trust[:count] > FOLLOWED)
    followed, types = np.where(is_followed, labels, ""), model.types[beliefs.types[:count]]

    changed, name, promise = None, "", None
    if not is_undecided.all():
        name = _next_name(survey.library)
        origins = np.where(is_followed & ~is_undecided, name + ANSWERED, name)
        own_labels = np.where(is_stranger, followed, types)
        roles = np.select([is_adopted, is_stranger], [LEARNT, EXAMPLE], NO_ROLE)
        library = _library(survey, roles, own_labels, origins)
        fit = fit_method(model.settings, library, model.geometry, model)
        changed = fit.model(library)
        if is_adopted.any() and is_undecided.any():
            roles[_stand_ins(changed, survey, friendly * is_undecided)] = PROBE
            changed = fit.model(_library(survey, roles, own_labels, origins))
        changed = checked(changed, library).logged("adapt", field)
        promise = _promise(changed, survey, is_undecided, int(is_adopted.sum()))

    def names(is_chosen: Array) -> list[str]:
        return list(map(str, survey.names[is_chosen]))

    return changed, Adaptation(
        name,
        {str(each): names(is_adopted & (types == each)) for each in np.unique(types[is_adopted])},
        names(is_stranger),
        names(is_undecided),
        survey.unjudged,
        names((labels != "") & ~is_followed),
        _candidates(survey, beliefs, followed),
        promise,
    )


def _stand_ins(model: Model, survey: Survey, chances: Array) -> Array:
    """The undecided tracks that join the adopted ones in setting the threshold.

    The adopted tracks are the easy friends, and alone would set it too low. So the undecided are
    taken from least to most novel, one whenever their `chances` add up to another friend. Together
    they then score as the day's friends do, even if some of them are strangers.
    """
    rows = np.flatnonzero(chances[survey.tracks] > 0)
    if not len(rows):
        return rows
    tracks, numbers = np.unique(survey.tracks[rows], return_inverse=True)
    novelty = model.decide(survey.day[rows], is_valid=True).novelty
    novelty = np.bincount(numbers, novelty) / np.bincount(numbers)
    strangers = model.calibrator.novelty[model.forecast.strangers]
    highest = np.quantile(strangers, 1 - STILL_CAUGHT) if len(strangers) else np.inf
    tracks = tracks[np.argsort(novelty)][: (novelty < highest).sum()]
    odds = BENEFIT_OF_DOUBT * chances[tracks]
    friends = np.round(np.cumsum(odds / (odds + 1 - chances[tracks])))
    return np.asarray(tracks[np.diff(friends, prepend=0) > 0])


def _labels(survey: Survey, field: Profiles) -> Array:
    given, earlier = labels_by_track(field), survey.earlier_labels.tolist()
    today = [given.get(name) or label for name, label in zip(survey.names, earlier, strict=False)]
    return np.array(today + earlier[len(today) :])


def _next_name(library: Holdings) -> str:
    numbers = [name.removeprefix(ADAPTATION) for name in np.unique(library.adaptations).tolist()]
    return f"{ADAPTATION}{max(int(number or 0) for number in numbers) + 1}"


def _library(survey: Survey, roles: Array, labels: Array, origins: Array) -> Holdings:
    """From each of the day's tracks' role, label and origin."""
    library, tracks = survey.library, survey.tracks
    earlier, rows = slice(len(library) - len(tracks)), library.rows
    all_labels = np.r_[rows.columns.get("labels", np.full(len(rows), ""))[earlier], labels[tracks]]
    library = replace(
        library,
        rows=rows.replace(labels=all_labels),
        roles=np.r_[library.roles[earlier], roles[tracks]],
        origins=np.r_[library.origins[earlier], origins[tracks]],
    )
    return library[library.roles != NO_ROLE]


def _promise(
    model: Model, survey: Survey, is_undecided: Array, adopted: int
) -> tuple[float, float] | None:
    held, rate = model.calibrator.conformal, model.false_alarm
    if not held.is_from_field:
        return None
    count = held.group_count
    low, high = binomial_interval(round(rate * count) / count, count)
    if is_undecided.any():
        data, tracks = survey.day[is_undecided[survey.tracks]], model.new_tracks()
        tracks.add(data.columns["tracks"], model.decide(data, is_valid=True))
        rejected = model.decide_tracks(*tracks.all).unknown.sum()
        total = adopted + int(is_undecided.sum())
        high = max(
            high, binomial_interval((round(rate * adopted) + int(rejected)) / total, total)[1]
        )
    return low, high


def _candidates(survey: Survey, beliefs: Beliefs, labels: Array) -> list[Candidate]:
    tracks = np.flatnonzero(beliefs.friendly[: len(labels)] < CANDIDATE_BELIEF)
    if not len(tracks):
        return []
    labels = np.where(np.isin(np.char.lower(labels), ANY_STRANGER), "", labels)[tracks]
    rows = np.isin(survey.tracks, tracks)
    groups = alike_tracks(survey.seen[rows], tracks.searchsorted(survey.tracks[rows]), labels)
    return [
        Candidate(max(labels[group].tolist()), survey.names[tracks[group]].tolist())
        for group in groups
    ]

"""Keeps strangers out of the unlabelled tracks that are to set a threshold.

A tenth of strangers would fill the whole tail above the threshold, and halve the catch.
"""

import warnings

import numpy as np
from scipy.special import ndtri

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles
from rangeguard.core.sampling import numbered
from rangeguard.core.text import listing
from rangeguard.core.wording import counted, percent
from rangeguard.field.beliefs import believe
from rangeguard.field.labels import labels_by_track
from rangeguard.field.survey import can_survey, surveyed
from rangeguard.model.record import Model

FEWEST_TRACKS = 10
# The spread of the friends is measured between these quantiles, which strangers hardly reach.
SOUND = np.array([0.1, 0.7])
# In those spreads. A little less left out 0 to 5% of friends on vehicles and airliners.
FENCE = 2.5
# Without strangers, the tracks of a field that suits its library left a doubt of 1%.
MOST_DOUBT = 0.05


def without_strangers(model: Model, field: Profiles) -> Profiles:
    """Leave out the tracks that stand apart, and refuse if strangers could hide among the rest."""
    if field.tracks is None or "" in field.tracks or len(np.unique(field.tracks)) < FEWEST_TRACKS:
        return field
    tracks = numbered(field.tracks)
    novelty = np.bincount(tracks, model.decide(field, is_valid=True).novelty) / np.bincount(tracks)
    spread = np.diff(np.quantile(novelty, SOUND)) / np.diff(ndtri(SOUND))
    is_apart = (novelty > np.median(novelty) + FENCE * spread)[tracks]
    is_vouched = np.isin(field.tracks, list(labelled := labels_by_track(field)))
    is_apart &= ~is_vouched
    kept = field[~is_apart]

    if can_survey(model) and len(model.types) > 1:
        evidence = (survey := surveyed(model, kept)).evidence
        nothing = np.zeros((len(evidence.oddness), len(model.types) + 1), dtype=bool)
        beliefs = believe(evidence, nothing, needs_witnesses=False)
        doubts = 1 - beliefs.friendly[: len(survey.names)]
        if (doubt := np.mean(doubts * ~np.isin(survey.names, list(labelled)))) > MOST_DOUBT:
            raise RangeguardError(
                f"{field.source}: about {percent(doubt)} of its tracks have no label and score as "
                "strangers do here, which would spoil the threshold; use `adapt`, or if all are "
                "friends give their labels or --label known"
            )
    if names := list(dict.fromkeys(field.tracks[is_apart].tolist())):
        warnings.warn(
            f"{field.source}: left out {counted(len(names), 'unlabelled track')} far more novel "
            f"than the rest ({listing(names)}); label any that are friends",
            stacklevel=4,
        )
    return kept

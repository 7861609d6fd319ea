"""A threshold from field profiles of known targets, unless they show the model to be broken."""

import warnings
from dataclasses import replace

import numpy as np

from rangeguard.calibration.conformal import needed_for
from rangeguard.calibration.forecast import BLIND, LEAST_LEAD
from rangeguard.core.decisions import JUDGED, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.wording import percent
from rangeguard.field.enrolling import refitted
from rangeguard.field.labels import answers_of
from rangeguard.field.mismatch import misread_axes
from rangeguard.field.radar import joined_library
from rangeguard.field.survey import STRAY_COPIES
from rangeguard.field.vetting import without_strangers
from rangeguard.model.fielding import field_trials
from rangeguard.model.fitting import require_catch
from rangeguard.model.holdings import CALIBRATION, PROBE, Holdings
from rangeguard.model.originals import are_originals
from rangeguard.model.record import Model
from rangeguard.validation.table import KNOWN, NO_TYPE, Table

# Labels overrule a blind look above this share of the library's lead in naming the right type.
STILL_NAMES = 0.7


def calibrated(model: Model, field: Profiles) -> Model:
    """The model is that for the field's geometry, at the wanted rate."""
    _require_enough(field, len(field), model.false_alarm)
    _require_new_profiles_of_known_types(model, field)
    model.require_units(field)
    known = field[are_originals(field)]
    _require_judged(model, known)
    if known.labels is None or not all(known.labels):
        known = without_strangers(model, known)

    trials, kind = field_trials(model.scorer, known, model.types, model.settings.seed)
    library = model.library
    if library is not None:
        # Kept, so that the threshold outlives any later change to the library.
        earlier = replace(model, library=library[library.origins != CALIBRATION])
        library = joined_library(earlier, Holdings.of(known, PROBE, CALIBRATION))
    changed = replace(model, calibrator=model.calibrator.in_field(trials, kind), library=library)
    if library is not None and any(library.adaptations):
        # Its offsets came from the adopted tracks, which no longer set the threshold.
        changed = refitted(model, library)
    _require_sound(model, changed, known)
    require_catch(changed, field.source)
    highest = changed.calibrator.conformal.interval(model.false_alarm)[1]
    if highest > max(0.5, 2 * model.false_alarm):
        warnings.warn(
            f"{field.source}: so few passes leave the rate anywhere up to {percent(highest)}; "
            "bring 20 or more, of several types, and give their tracks",
            stacklevel=3,
        )
    return changed.logged("calibrate", field)


def _require_judged(model: Model, known: Profiles) -> None:
    decisions = model.decide(known, is_valid=True)
    set_aside = np.asarray(decisions.set_aside)
    is_judged = set_aside == JUDGED
    if is_judged.mean() < 0.5:
        reason = SET_ASIDE[np.bincount(set_aside[~is_judged]).argmax()]
        raise RangeguardError(
            f"{known.source}: {percent(1 - is_judged.mean())} of the profiles cannot be judged, "
            f"mostly as {reason}, which no threshold changes; bring clearer ones"
        )
    if not np.isfinite(decisions.novelty).all():
        raise RangeguardError(
            f"{known.source}: is too far from the library to score; check its units"
        )
    _require_enough(known, int(is_judged.sum()), model.false_alarm)


def _require_enough(field: Profiles, count: int, false_alarm: float) -> None:
    if count < (needed := needed_for(false_alarm)):
        raise RangeguardError(
            f"{field.source}: a false-alarm rate of {false_alarm:g} needs {needed} profiles and "
            f"this has {count}; bring more, or ask for a higher rate"
        )


def _require_new_profiles_of_known_types(model: Model, field: Profiles) -> None:
    if model.types[-1] and field.labels is not None:
        labels = np.unique(field.labels)
        for stranger in labels[answers_of(labels, model.types)[:, -1]].tolist():
            raise RangeguardError(
                f"{field.source}: the type {stranger!r} is not in the library; "
                "calibrate on known targets only, or `enroll` it first"
            )
    if len(rows := model.learnt_rows(field)) > STRAY_COPIES * len(field):
        raise RangeguardError(
            f"{field.source}: row {rows[0]} (from 0) is in the library ({len(rows):,} in all, "
            "up to gain, shift and rounding), which would set the threshold far too low; "
            "calibrate on other recordings, or choose the rate in `fit`"
        )


def _require_sound(before: Model, after: Model, known: Profiles) -> None:
    """Refuse a model that is blind in this field, although any scores give the asked rate."""
    table, chance = after.calibrator.table, 1 / len(after.types)
    is_known = table.as_recorded(KNOWN) & after.calibrator.is_judged
    right, usual = (
        _right_type(table, is_known & side) for side in (table.is_field, ~table.is_field)
    )
    naming, is_blind = None, after.forecast.is_blind
    if right is not None and usual is not None and usual - chance > LEAST_LEAD:
        naming = (right - chance) / (usual - chance)

    symptom = None
    if naming is not None and naming < (STILL_NAMES if is_blind else BLIND):
        symptom = (
            f"only {percent(right)} of the profiles are closest to their own type, against "
            f"{percent(usual)} in the library"
        )
    elif is_blind and naming is None:
        symptom = "the profiles look as novel as unknown targets do"
    causes = misread_axes(before, known) if symptom or is_blind is None else []
    if symptom or causes:
        remedy = "check the labels, range axis, cell size and units, or `enroll` these profiles"
        raise RangeguardError(
            f"{known.source}: {symptom or 'the profiles do not suit the model'}, which a new "
            f"threshold would only hide; {causes[0] if causes else remedy}"
        )


def _right_type(table: Table, rows: Array) -> float | None:
    rows = rows & (table.types != NO_TYPE)
    return float(np.mean(table.types[rows] == table.closest[rows])) if rows.any() else None

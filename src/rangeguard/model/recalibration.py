"""A threshold from field profiles of known targets, unless they show the model to be broken."""

import warnings
from dataclasses import replace

import numpy as np

from rangeguard.calibration.conformal import Calibration, needed_for
from rangeguard.core.decisions import JUDGED, SET_ASIDE
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.wording import percent
from rangeguard.model.copies import are_originals
from rangeguard.model.misfit import misfit
from rangeguard.model.record import Model, provenance_entry
from rangeguard.validation.blocks import hold_out, independent_units

# Shares of the library's own lead over chance. The field's profiles pass for strangers below the
# first, of telling known from unknown. Their labels can overrule that above the second, of naming
# the right type, and condemn the model below the third.
BLIND, STILL_NAMES, NAMELESS = 0.25, 0.7, 0.25
# A library with a smaller lead than this, out of 1, proves nothing either way.
LEAST_LEAD = 0.3
# The first profile of a new recording may copy the last of the library's; more are no accident.
STRAY_COPIES = 0.005


def recalibrated(model: Model, field: Profiles, false_alarm: float, seed: int) -> Model:
    _require_enough(field, len(field), false_alarm)
    _require_new_profiles_of_known_types(model, field)
    model.require_units(field)
    known = field[are_originals(field)]
    novelty, label, set_aside = model.score(known)
    is_judged = set_aside == JUDGED
    if is_judged.mean() < 0.5:
        reason = SET_ASIDE[np.bincount(set_aside[~is_judged]).argmax()]
        raise RangeguardError(
            f"{field.source}: {percent(1 - is_judged.mean())} of the profiles cannot be judged, "
            f"mostly as {reason}, which no threshold changes; bring clearer ones"
        )
    if not np.isfinite(novelty[is_judged]).all():
        raise RangeguardError(
            f"{field.source}: is too far from the library to score; check its units"
        )
    known, novelty, label = known[is_judged], novelty[is_judged], label[is_judged]
    _require_enough(field, len(known), false_alarm)

    closest, held = model.types.searchsorted(label), hold_out(known, seed)
    has_types = known.labels is not None and model.types[-1] != ""
    types = model.types.searchsorted(known.columns["labels"]) if has_types else None
    units = independent_units(known, held)
    if known.tracks is None and known.individuals is None and len(model.types) > 1:
        # Nothing says that a type was seen on more than one pass.
        units = closest if types is None else types
    calibration = Calibration.of(novelty, held, types, closest, 1 - float(is_judged.mean()), units)
    calibration = replace(calibration, is_from_field=True)
    self_test = model.self_test if _require_sound(model, known, calibration) else None
    entry = provenance_entry("calibrate", field)
    changed = replace(
        model, calibration=calibration, self_test=self_test, provenance=[*model.provenance, entry]
    )
    changed.require_catch(false_alarm, field.source)
    if (highest := calibration.interval(false_alarm)[1]) > max(0.5, 2 * false_alarm):
        warnings.warn(
            f"{field.source}: so few passes leave the rate anywhere up to {percent(highest)}; "
            "bring 20 or more, of several types, and give their tracks",
            stacklevel=3,
        )
    return changed


def _require_enough(field: Profiles, count: int, false_alarm: float) -> None:
    if count < (needed := needed_for(false_alarm)):
        raise RangeguardError(
            f"{field.source}: a false-alarm rate of {false_alarm:g} needs {needed} profiles and "
            f"this has {count}; bring more, or ask for a higher rate"
        )


def _require_new_profiles_of_known_types(model: Model, field: Profiles) -> None:
    if model.types[-1] and field.labels is not None:
        for stranger in np.setdiff1d(field.labels, model.types).tolist():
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


def _require_sound(model: Model, known: Profiles, field: Calibration) -> bool:
    """Refuse a model that is blind in this field. Gives whether its self-test still holds.

    Any scores give the asked false alarms, even those of a model that sees nothing.
    """
    test, chance = model.self_test, 1 / len(model.types)
    telling = None
    if test is not None and (own := _lead(model.calibration.novelty, test.strangers)) > LEAST_LEAD:
        telling = _lead(field.novelty, test.strangers) / own
    usual = _right_type(model.calibration) if test is None else float(test.right_type)
    right, naming = _right_type(field), None
    if right is not None and usual is not None and usual - chance > LEAST_LEAD:
        naming = (right - chance) / (usual - chance)

    is_blind = telling is not None and telling < BLIND
    symptom = None
    if naming is not None and naming < (STILL_NAMES if is_blind else NAMELESS):
        symptom = (
            f"only {percent(right)} of the profiles are closest to their own type, against "
            f"{percent(usual)} in the library"
        )
    elif is_blind and naming is None:
        symptom = "the profiles look as novel as unknown targets do"
    causes = misfit(model, known) if symptom or telling is None else []
    if symptom or causes:
        cause = (
            causes[0]
            if causes
            else ("check the labels, range axis, cell size and units, or `enroll` these profiles")
        )
        raise RangeguardError(
            f"{known.source}: {symptom or 'the profiles do not suit the model'}, which a new "
            f"threshold would only hide; {cause}"
        )
    return not is_blind


def _lead(known: Array, strangers: Array) -> float:
    """Twice the area under the ROC curve, less 1."""
    return float(2 * np.mean(np.sort(known).searchsorted(strangers)) / len(known) - 1)


def _right_type(scores: Calibration) -> float | None:
    if scores.types is None or scores.closest is None:
        return None
    return float(np.mean(scores.types == scores.closest))

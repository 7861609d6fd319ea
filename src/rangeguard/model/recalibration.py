"""A threshold from field profiles of known targets, unless they show the model to be broken."""

from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles
from rangeguard.model.record import Model, provenance_entry
from rangeguard.thresholds.calibration import Calibration, needed_for
from rangeguard.thresholds.holdout import hold_out


def recalibrated(model: Model, known: Profiles, false_alarm: float, seed: int) -> Model:
    if len(known) < needed_for(false_alarm):
        raise RangeguardError(
            f"{known.source}: a false-alarm rate of {false_alarm:g} needs "
            f"{needed_for(false_alarm)} profiles and this has {len(known)}; bring more, or ask "
            "for a higher rate"
        )
    types = None
    if model.types[-1] and known.labels is not None:
        for stranger in np.setdiff1d(known.labels, model.types).tolist():
            raise RangeguardError(
                f"{known.source}: the type {stranger!r} is not in the library; "
                "calibrate on known targets only, or `enroll` it first"
            )
        types = model.types.searchsorted(known.labels)
    for row in model.learnt_rows(known):
        raise RangeguardError(
            f"{known.source}: row {row} (from 0) is in the library, so it would set the "
            "threshold far too low; calibrate on other recordings, or choose the rate in `fit`"
        )
    novelty, label, _ = model.score(known)
    if not np.isfinite(novelty).all():
        raise RangeguardError(
            f"{known.source}: row {np.argmax(novelty)} (from 0) is too far from the library "
            "to score; check its units"
        )
    closest = model.types.searchsorted(label)
    return replace(
        model,
        calibration=Calibration.of(novelty, hold_out(known, seed), types, closest),
        provenance=[*model.provenance, provenance_entry("calibrate", known)],
    )

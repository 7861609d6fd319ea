"""Offsets that make one threshold suit every type at a site, whether or not it has come there."""

from dataclasses import replace

import numpy as np

from rangeguard.calibration.allowances import expectiles, supported_lifts
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.profiles import Array
from rangeguard.validation.table import KNOWN, NO_TYPE, STRANGER, Table

# A type with this share of the usual number of real passes needs nothing borrowed.
WELL_SEEN = 0.5
# The share of a site's strangers that its absent types may let in, together.
SPARED = 0.05


def with_borrowed_gap(
    calibrator: Calibrator, usual: Table, absent: Table, passes: Array, false_alarm: float
) -> Calibrator:
    """Allow the types that have few real passes the gap that the others show without theirs.

    The tables hold the same real rows: held out as `usual`, and scored as if their type were
    `absent` from the real ones. `passes` counts each type's.
    """
    is_fair = usual.is_judged & (absent.closest == absent.types)
    if not is_fair.any():
        return calibrator
    both = np.r_[usual.novelty[is_fair], absent.novelty[is_fair]]
    near, far = expectiles(both, np.repeat([0, 1], is_fair.sum()), 2)[0]
    lacking = (1 - passes / (WELL_SEEN * np.median(passes[passes > 0]))).clip(0)
    gap = min(far - near, _affordable(calibrator, lacking, false_alarm))
    return _with_offsets(calibrator, max(gap, 0) * lacking)


def _affordable(calibrator: Calibrator, lacking: Array, false_alarm: float) -> float:
    """A type that has not come to a site may never do so, and must not cost much of its catch."""
    table = calibrator.table
    strangers = table.as_recorded(STRANGER) & table.is_field
    margins = calibrator.novelty[strangers] - calibrator.conformal.threshold(false_alarm)
    shares = lacking[table.closest[strangers]]
    is_at_stake = (margins > 0) & (shares > 0)
    gaps = np.sort(margins[is_at_stake] / shares[is_at_stake])[int(SPARED * strangers.sum()) :]
    return float(gaps[0]) if len(gaps) else np.inf


def levelled_in_field(calibrator: Calibrator) -> Calibrator:
    """A type may vary more at the site than it did in the library, as one with variants does."""
    table = calibrator.table
    rows = table.as_recorded(KNOWN) & table.is_field & table.is_judged & (table.types != NO_TYPE)
    field = replace(table[rows], novelty=calibrator.novelty[rows])
    is_absent = ~np.isin(np.arange(len(calibrator.allowances.offsets)), field.types)
    offsets, own = supported_lifts(field, is_absent)
    levelled = _with_offsets(calibrator, offsets)
    # No track may set the offset that it is measured with.
    novelty = levelled.novelty.copy()
    novelty[rows] -= own
    return replace(levelled, novelty=novelty)


def _with_offsets(calibrator: Calibrator, more: Array) -> Calibrator:
    table, old = calibrator.table, calibrator.allowances
    new = replace(old, offsets=(old.offsets + more).astype(np.float32))
    before, after = (each.apply(table.novelty, table.closest, table.clarity) for each in (old, new))
    return replace(calibrator, allowances=new, novelty=calibrator.novelty + (after - before))

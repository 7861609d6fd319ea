"""Sets a fitted method's threshold by the most real profiles that its library holds.

The field's outrank the library's recordings, and those outrank a solver's drawings.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.calibration.calibrator import Calibrator
from rangeguard.calibration.site import levelled_in_field, with_borrowed_gap
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly, type_numbers
from rangeguard.model.conversion import Conversion
from rangeguard.model.holdings import CALIBRATION, EXAMPLE, LEARNT, PROBE, Holdings
from rangeguard.model.learning import Learnt
from rangeguard.model.record import Model
from rangeguard.model.scorer import Scorer
from rangeguard.tracking.step import TrackTest
from rangeguard.validation.blocks import HoldOut, hold_out, independent_groups
from rangeguard.validation.table import KNOWN, NO_TYPE, SCORES, Table

GAP_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted method, before any field profile has had its say in the threshold."""

    draft: Model
    learnt: Learnt
    scorer: Scorer
    """For profiles as the method was fitted on them."""
    to_common: Conversion
    """What brings the library's profiles to those."""

    def model(self, library: Holdings) -> Model:
        """The library is the fitted one, but for any of the rows that only set the threshold."""
        model, kept = self.draft, self.draft.library
        calibrator = self._in_field(library)
        return replace(
            model, calibrator=calibrator, library=kept and replace(library, blocks=kept.blocks)
        )

    def _in_field(self, library: Holdings) -> Calibrator:
        calibrator, rate = self.draft.calibrator, self.draft.false_alarm
        origins = library.origins[library.is_field & (library.roles != EXAMPLE)]
        if not len(origins):
            return calibrator
        if origins[-1] == CALIBRATION:
            # It was asked for last, and its tracks were not picked.
            return calibrator.in_field(*self._trials(library.rows[library.origins == CALIBRATION]))

        probes = library.with_role(PROBE)
        field = calibrator.with_more(self._trials(probes)[0]) if probes else calibrator
        with suppress(RangeguardError):
            field = levelled_in_field(field).refitted("tracks")
            field.conformal.require_enough_for(rate)
            TrackTest.of(field.conformal, rate)
            return field
        # Tracks that are too few to bear a threshold count as more of the library.
        pooled = replace(calibrator.table, is_field=np.zeros(len(calibrator.table), dtype=bool))
        return replace(calibrator, table=pooled).refitted(calibrator.kind)

    def _trials(self, probes: Profiles) -> tuple[Table, str]:
        seen = self.to_common.of_library(probes, self.draft.geometry)
        return field_trials(self.scorer, seen, self.draft.types, self.draft.settings.seed)


def most_real(library: Holdings) -> Array | None:
    """Which learnt rows are of the highest rank; None if all are of one."""
    ranks = library.ranks[library.roles == LEARNT]
    return ranks == ranks.max() if ranks.min() < ranks.max() else None


def with_gap(
    calibrator: Calibrator,
    learnt: Learnt,
    known: Profiles,
    blocks: HoldOut,
    is_real: Array,
    false_alarm: float,
) -> Calibrator:
    """Types that have both real rows and others measure the gap, and the rest borrow it."""
    types = type_numbers(known)
    rows = learnt.held_rows[(is_real & np.isin(types, types[~is_real]))[learnt.held_rows]]
    if not len(rows) or not learnt.detector.cross_validates:
        return calibrator
    rows = rows[evenly(len(rows), GAP_ROWS)]
    usual, absent = (
        Table.of(learnt.score(known.profiles[rows], rows, as_absent=each), types=types[rows])
        for each in (False, True)
    )
    firsts = np.unique(blocks.passes[is_real], return_index=True)[1]
    passes = np.bincount(types[is_real][firsts], minlength=types.max() + 1)
    return with_borrowed_gap(calibrator, usual, absent, passes, false_alarm)


def field_trials(scorer: Scorer, field: Profiles, types: Array, seed: int) -> tuple[Table, str]:
    """The rows for field profiles of known targets, and what they were blocked by."""
    scores, held = scorer.run(field, *SCORES), hold_out(field, seed)
    labels = field.columns.get("labels", np.full(len(field), ""))
    is_named = np.isin(labels, types) & (labels != "")
    own = np.where(is_named, types.searchsorted(labels), NO_TYPE)
    groups = independent_groups(field, held)
    names = [field.columns.get(name, np.empty(0)) for name in ("tracks", "individuals")]
    if len(types) > 1 and not any(map(any, names)):
        # Nothing says that a type was seen on more than one pass.
        groups = np.where(is_named, own, scores["shortlist"][:, 0])
    table = Table.of(scores, KNOWN, is_field=True, types=own, passes=held.passes, groups=groups)
    return table[held.order], held.kind

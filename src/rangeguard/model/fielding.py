"""Sets a fitted method's threshold by the most real profiles that its library holds.

The field's outrank the library's recordings, and those outrank a solver's drawings.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.model.conversion import Conversion
from rangeguard.model.holdings import CALIBRATION, EXAMPLE, PROBE, Holdings
from rangeguard.model.record import Model
from rangeguard.model.scorer import Scorer
from rangeguard.model.training import Learnt
from rangeguard.tracking.step import TrackTest
from rangeguard.validation.blocks import hold_out, independent_groups
from rangeguard.validation.table import KNOWN, NO_TYPE, SCORES, Table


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

        learnt, probes = calibrator.table[calibrator.table.is_field], library.with_role(PROBE)
        trials = [learnt, self._trials(probes)[0].after(calibrator.table)] if probes else [learnt]
        with suppress(RangeguardError):
            field = calibrator.in_field(Table.joined(trials), "tracks")
            field.conformal.require_enough_for(rate)
            TrackTest.of(field.conformal, rate)
            return field
        # Tracks that are too few to bear a threshold count as more of the library.
        return calibrator.in_field(replace(learnt, is_field=~learnt.is_field), calibrator.kind)

    def _trials(self, probes: Profiles) -> tuple[Table, str]:
        seen = self.to_common.of_library(probes, self.draft.geometry)
        return field_trials(self.scorer, seen, self.draft.types, self.draft.settings.seed)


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

"""Notices a field whose friends are rejected because it differs from the library."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.decisions import JUDGED, Decisions
from rangeguard.core.profiles import Profiles
from rangeguard.core.sampling import evenly
from rangeguard.model.record import Model

SAMPLE_ROWS, FEWEST_ROWS = 1000, 50
# Less than this is not worth a note.
MANY_REJECTED = 0.15
# Known targets have even p-values, so half of those that pass lie in the better half. This leaves
# room for a third of those that pass to be strangers, which only just do.
FEW_WITH_EASE = 0.33


@dataclass
class Shift:
    """Strangers among friends are rejected too, but then the friends still pass with ease."""

    false_alarm: float
    judged: int = 0
    passed: int = 0
    with_ease: int = 0

    def add(self, decisions: Decisions) -> None:
        """Count the decisions on some profiles."""
        p_values = decisions.p_value[np.asarray(decisions.set_aside) == JUDGED]
        self.judged += len(p_values)
        self.passed += int((p_values > self.false_alarm).sum())
        self.with_ease += int((p_values > (1 + self.false_alarm) / 2).sum())

    def sentences(self) -> list[str]:
        rejected = 1 - self.passed / max(self.judged, 1)
        if self.judged < FEWEST_ROWS or rejected < max(MANY_REJECTED, 2 * self.false_alarm):
            return []
        if self.with_ease > FEW_WITH_EASE * self.passed:
            return []
        return [
            f"{rejected:.0%} of the profiles are novel and few pass with ease; unless nearly all "
            "are strangers, this field differs from the library, and `rangeguard adapt` can learn "
            "it from its tracks"
        ]


def shifted(model: Model, data: Profiles) -> list[str]:
    """The sentence, if a sample calls for it. The data is of the model's geometry."""
    if data.labels is not None and (is_known := np.isin(data.labels, model.types)).any():
        data = data[is_known]
    shift = Shift(model.false_alarm)
    shift.add(model.decide(data[evenly(len(data), SAMPLE_ROWS)]))
    return shift.sentences()

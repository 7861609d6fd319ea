"""Notices when a stream's rejection rate leaves the calibrated one."""

import math
from dataclasses import dataclass

from rangeguard.thresholds.calibration import Calibration

# The log-likelihood ratio that raises an alert: odds of about 3,000 to 1.
EVIDENCE = 8.0
# Rejections cluster in the field too, even if the held-out ones did not.
LEAST_CLUSTERING = 2.0


@dataclass
class _Cusum:
    """Page's test of whether a rate has moved from `usual` to `drifted`."""

    direction: str
    usual: float
    drifted: float
    limit: float
    evidence: float = 0.0
    count: int = 0
    rejected: int = 0
    is_raised: bool = False

    def __post_init__(self) -> None:
        self._steps = (
            math.log((1 - self.drifted) / (1 - self.usual)),
            math.log(self.drifted / self.usual),
        )

    def raises(self, is_rejected: bool) -> bool:
        """True once for each drift; the test is armed again when the evidence has drained."""
        self.evidence = min(self.evidence + self._steps[is_rejected], self.limit)
        self.count += 1
        self.rejected += is_rejected
        if self.evidence <= 0:
            self.evidence, self.count, self.rejected, self.is_raised = 0.0, 0, 0, False
        elif self.evidence >= self.limit and not self.is_raised:
            self.is_raised = True
            return True
        return False


class DriftAlarm:
    """Tests for twice the odds at the top of the rate's interval, and half those at its foot."""

    def __init__(self, calibration: Calibration, false_alarm: float) -> None:
        self.false_alarm = false_alarm
        low, high = calibration.interval(false_alarm)
        low, high = max(low, 1e-9), min(high, 0.999)
        limit = EVIDENCE * max(calibration.clustering(false_alarm), LEAST_CLUSTERING)
        self._tests = [
            _Cusum("above", high, 2 * high / (1 + high), limit),
            _Cusum("below", low, low / (2 - low), limit),
        ]

    def add(self, is_rejected: bool) -> str | None:
        """An alert, if this decision completes the evidence of a drift."""
        raised = [test for test in self._tests if test.raises(is_rejected)]
        if not raised:
            return None
        test = raised[0]
        return (
            f"the rejection rate has drifted to {test.rejected / test.count:.1%} over the last "
            f"{test.count:,} profiles, {test.direction} the calibrated {self.false_alarm:.1%}"
        )

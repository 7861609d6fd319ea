"""Notices when a stream's share of rejected, empty, faint or corrupt windows leaves the usual."""

import math
from dataclasses import dataclass, field

from rangeguard.calibration.conformal import Conformal
from rangeguard.core.decisions import JUDGED, SET_ASIDE, UNDECIDED
from rangeguard.watch.events import Event, alert

# The log-likelihood ratio that raises an alert: odds of about 3,000 to 1.
EVIDENCE = 8.0
# Neighbouring profiles are alike, so this many count as one.
CLUSTERING = 2.0
# One odd target is no drift, however long it is seen. An alert needs at least this many passes.
LEAST_PASSES = 4
# About half of all known passes are hardly ever rejected, so a low rate needs many more.
LEAST_QUIET_PASSES = 16
# Where lines name no track, this many in a row count as one pass.
PASS_LENGTH = 100
# A share of windows set aside, for any one reason, that needs no alert.
USUAL_SET_ASIDE = 0.02


@dataclass(slots=True)
class Pass:
    """What one target, or one stretch of the stream, has told each test."""

    evidence: dict[str, float] = field(default_factory=dict)


@dataclass
class _Cusum:
    """Page's test of whether the odds of an event have changed by a factor from the `usual`."""

    name: str
    usual: float
    factor: float
    evidence: float = 0.0
    count: int = 0
    events: int = 0
    is_raised: bool = False

    def __post_init__(self) -> None:
        quiet = -math.log1p((self.factor - 1) * self.usual)
        self._steps = (quiet / CLUSTERING, (quiet + math.log(self.factor)) / CLUSTERING)
        self._most = EVIDENCE / (LEAST_PASSES if self.factor > 1 else LEAST_QUIET_PASSES)
        # Against a low rate, the few passes with many events must count in full.
        self._least = -self._most if self.factor > 1 else -math.inf

    def raises(self, happened: bool, source: Pass) -> bool:
        """True once for each drift; the test is armed again when the evidence has drained."""
        if not (happened or self.evidence) and self.factor > 1:
            return False
        before = source.evidence.get(self.name, 0.0)
        after = min(max(before + self._steps[happened], self._least), self._most)
        source.evidence[self.name] = after
        self.evidence = min(self.evidence + after - before, EVIDENCE)
        self.count += 1
        self.events += happened
        if self.evidence <= 0:
            self.evidence, self.count, self.events, self.is_raised = 0.0, 0, 0, False
        elif self.evidence >= EVIDENCE - 1e-9 and not self.is_raised:
            self.is_raised = True
            return True
        return False


class DriftAlarm:
    """Tests the rejection rate of the judged windows, and the share set aside for each reason."""

    def __init__(self, held: Conformal, false_alarm: float, set_aside: float = 0.0) -> None:
        self.false_alarm = false_alarm
        low, high = held.interval(false_alarm)
        self._rejections = [_Cusum("above", high, 2), _Cusum("below", low / 2, 1 / 10)]
        usual = max(2 * set_aside, USUAL_SET_ASIDE)
        self._reasons = [_Cusum(reason, min(usual, 0.5), 5) for reason in SET_ASIDE[1:UNDECIDED]]
        self._seen, self._stretch = 0, Pass()

    def add(
        self, is_rejected: bool, set_aside: int = JUDGED, track: Pass | None = None
    ) -> list[Event]:
        """The alerts whose evidence this window completes."""
        if self._seen % PASS_LENGTH == 0:
            self._stretch = Pass()
        self._seen += 1
        # A failing receiver must be noticed with a single target in view too.
        alerts = [
            _set_aside(test)
            for code, test in enumerate(self._reasons, 1)
            if test.raises(set_aside == code, self._stretch)
        ]
        if set_aside == JUDGED:
            alerts += [
                self._drifted(test)
                for test in self._rejections
                if test.raises(is_rejected, track or self._stretch)
            ]
        return alerts

    def _drifted(self, test: _Cusum) -> Event:
        share = test.events / test.count
        return alert(
            "rejections-up" if test.factor > 1 else "rejections-down",
            f"the rejection rate has drifted to {share:.1%} over the last {test.count:,} "
            f"profiles, {test.name} the calibrated {self.false_alarm:.1%}",
            share=share,
            count=test.count,
        )


def _set_aside(test: _Cusum) -> Event:
    share = test.events / test.count
    message = f"{share:.0%} of the last {test.count:,} windows were set aside as {test.name}"
    return alert("set-aside", message, reason=test.name, share=share, count=test.count)

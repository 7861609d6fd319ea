"""Notices when a stream's units or noise level leave the library's."""

import re

import numpy as np

from rangeguard.core.profiles import Profiles, concatenate
from rangeguard.field.mismatch import unlike_library
from rangeguard.rejector import Rejector
from rangeguard.signal.traits import CONTRAST, typical_contrast
from rangeguard.watch.events import Event, alert

CHECKED_PROFILES = 200
SAMPLE_STEP = 4
# Echoes only just fainter than 98% of the library's must last, or they may be one far target.
LOW_CHECKS = 2
# So that a level near the limit raises one alert, and not one every few checks.
CHECKS_TO_FORGET = 10


class ConditionAlarm:
    """Checks a sample of each stretch of the stream, and tells what is new."""

    def __init__(self, rejector: Rejector) -> None:
        self.rejector = rejector
        self._seen = self._checks = self._low_checks = 0
        self._sample: list[Profiles] = []
        self._last_found: dict[str, int] = {}

    def add(self, data: Profiles) -> dict[int, list[Event]]:
        """The alerts that some of these rows complete, by row."""
        alerts, start = {}, 0
        while start < len(data):
            stop = min(len(data), start + CHECKED_PROFILES - self._seen)
            if len(rows := np.arange(start + -self._seen % SAMPLE_STEP, stop, SAMPLE_STEP)):
                self._sample.append(data[rows])
            self._seen, start = (self._seen + stop - start) % CHECKED_PROFILES, stop
            if not self._seen:
                alerts[stop - 1] = self._news(self._findings())
        return alerts

    def _findings(self) -> list[Event]:
        parts, self._sample, self._checks = self._sample, [], self._checks + 1
        kind = parts[0].columns.keys(), parts[0].facts
        sample = concatenate(
            [p for p in parts if (p.columns.keys(), p.facts) == kind], "the stream"
        )
        good = np.delete(sample.profiles, list(sample.bad_rows()), axis=0)
        if not len(good):
            return []
        model = self.rejector.model_for(sample)
        # The first check also looks for a stretched or mirrored axis, which is too slow to repeat.
        sentences = (
            self.rejector.check(sample) if self._checks == 1 else unlike_library(model, sample)
        )
        findings = [alert("unlike-library", sentence) for sentence in sentences]
        contrast, (lowest, usual, _) = typical_contrast(good), model.traits[CONTRAST]
        self._low_checks = self._low_checks + 1 if contrast < lowest else 0
        if not findings and self._low_checks >= LOW_CHECKS:
            message = (
                f"the noise level has risen: peaks stand {contrast:.0f} dB above the floor, the "
                f"library's {usual:.0f}, so fewer strangers will be caught"
            )
            findings.append(alert("noise-up", message, contrast_db=contrast))
        return findings

    def _news(self, findings: list[Event]) -> list[Event]:
        news = []
        for finding in findings:
            kind = re.sub(r"[-+\d.]", "", finding["message"])
            if self._checks - self._last_found.get(kind, -np.inf) > CHECKS_TO_FORGET:
                news.append(finding)
            self._last_found[kind] = self._checks
        return news

"""What a model must achieve, and whether a trial shows that it does."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from rangeguard.core.errors import RangeguardError
from rangeguard.core.intervals import Rate
from rangeguard.core.wording import percent
from rangeguard.metrics.evaluation import FIGURES, Evaluation

MET, FAILED, UNSETTLED, UNMEASURED = "met", "failed", "unsettled", "unmeasured"
ALIASES = {
    "caught": "unknowns_caught",
    "pfa": "false_alarms",
    "pd": "unknowns_caught",
    "pdec": "declared",
    "pcc": "right_type",
}
MOST_MORE_GROUPS = 1_000_000
_FORM = re.compile(r"([\w-]+)\s*([<>])=?\s*((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)\s*(%?)")


@dataclass(frozen=True)
class Outcome:
    requirement: str
    status: str
    """`met` or `failed` if the whole interval lies on one side of the limit."""
    rate: Rate | None
    more_groups: int | None
    """How many more passes, just like these, would settle it; None if no trial could."""
    explanation: str

    @property
    def is_met(self) -> bool:
        return self.status == MET


@dataclass(frozen=True)
class Requirement:
    figure: str
    """One of `FIGURES`."""
    is_ceiling: bool
    limit: float

    def __str__(self) -> str:
        side = "at most" if self.is_ceiling else "at least"
        return f"{FIGURES[self.figure].title} {side} {percent(self.limit, exact=True)}"

    def judge(self, result: Evaluation) -> Outcome:
        needs = FIGURES[self.figure].needs
        if (rate := result.rates.get(self.figure)) is None:
            return Outcome(str(self), UNMEASURED, None, None, f"it needs {needs}")
        if (status := self._status(rate.low, rate.high)) != UNSETTLED:
            side = "below" if (status == MET) == self.is_ceiling else "above"
            return Outcome(str(self), status, rate, 0, f"the whole interval is {side} the limit")

        def status_with(more: int) -> str:
            return self._status(*rate.interval_with(1 + more / rate.groups))

        more = bisect_left(range(MOST_MORE_GROUPS), True, key=lambda n: status_with(n) != UNSETTLED)
        if more == MOST_MORE_GROUPS:
            return Outcome(str(self), UNSETTLED, rate, None, "it is too near the limit to settle")
        one, many = ("pass", "passes")
        if "individuals" in result.grouped_by:
            one, many = "individual", "individuals"
        verb = "meet" if status_with(more) == MET else "fail"
        explanation = (
            f"at this rate, about {more:,} more {one if more == 1 else many} of {needs} "
            f"(now {rate.groups:,}) would {verb} it"
        )
        return Outcome(str(self), UNSETTLED, rate, more, explanation)

    def _status(self, low: float, high: float) -> str:
        if self.is_ceiling:
            return MET if high <= self.limit else FAILED if low > self.limit else UNSETTLED
        return MET if low >= self.limit else FAILED if high < self.limit else UNSETTLED


def parse_requirements(*texts: str) -> list[Requirement]:
    """Read limits that are separated by commas.

    >>> [str(each) for each in parse_requirements("false_alarms<=0.05, caught>=90%")]
    ['False alarms at most 5%', 'Unknowns caught at least 90%']
    """
    return [_parsed(part.strip()) for text in texts for part in text.split(",")]


def _parsed(text: str) -> Requirement:
    if not (match := _FORM.fullmatch(text.lower())):
        raise RangeguardError(
            f"the requirement {text!r} is not a figure and a limit; write it, in quotes, "
            "as 'false_alarms<=0.05' or 'caught>=90%'"
        )
    name = match[1].replace("-", "_")
    if (figure := ALIASES.get(name, name)) not in FIGURES:
        raise RangeguardError(
            f"the requirement {text!r} names no figure; choose from {', '.join(FIGURES)}"
        )
    limit = float(match[3]) / (100 if match[4] else 1)
    if not 0 < limit < 1:
        raise RangeguardError(
            f"no trial can show the requirement {text!r}; give a limit between 0 and 1, "
            "such as 0.05 or 5%"
        )
    is_ceiling = figure == "false_alarms"
    if (match[2] == "<") != is_ceiling:
        raise RangeguardError(
            f"the requirement {text!r} asks for a worse model; write {'<=' if is_ceiling else '>='}"
        )
    return Requirement(figure, is_ceiling, limit)

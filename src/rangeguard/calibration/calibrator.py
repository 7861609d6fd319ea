"""The calibrator: from a scorer's outputs to a verdict, by what the table of trials shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rangeguard.calibration.allowances import Allowances, fit_allowances, tail_height
from rangeguard.calibration.conformal import Conformal
from rangeguard.calibration.faintness import faintness_limits
from rangeguard.calibration.naming import Naming
from rangeguard.core.decisions import JUDGED, TOO_FAINT, Verdict
from rangeguard.core.profiles import Array
from rangeguard.graph.dispatch import lookup
from rangeguard.validation.table import KNOWN, NO_TYPE, Table

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Calibrator:
    table: Table
    kind: str
    """What the rows that set the threshold were held out by, in words."""
    allowances: Allowances
    novelty: Array
    """Of each row of the table, with its allowances."""
    limits: Array
    """The clarity below which a profile tells nothing, and that below which it is too faint."""
    naming: Naming

    @classmethod
    def fit(
        cls,
        table: Table,
        kind: str,
        is_thin: Array,
        gaps: Array,
        categories: Array,
        false_alarm: float,
        *,
        makes_allowances: bool = True,
    ) -> Self:
        """`is_thin`, `gaps` and `categories` have an entry for each type."""
        allowances, novelty = Allowances.none(is_thin), table.novelty
        if makes_allowances:
            allowances, novelty = fit_allowances(table, is_thin, gaps, false_alarm)
        limits = faintness_limits(table, novelty, is_thin, false_alarm)
        return cls._named(table, kind, allowances, novelty, limits, categories)

    def in_field(self, field: Table, kind: str) -> Self:
        """With these trials for those of any earlier field. The allowances stay as they are."""
        is_kept = ~self.table.is_field
        table = Table.joined([self.table[is_kept], field])
        novelty = self.allowances.apply(field.novelty, field.closest, field.clarity)
        novelty, categories = np.r_[self.novelty[is_kept], novelty], self.naming.categories
        return self._named(table, kind, self.allowances, novelty, self.limits, categories)

    @classmethod
    def _named(
        cls,
        table: Table,
        kind: str,
        allowances: Allowances,
        novelty: Array,
        limits: Array,
        categories: Array,
    ) -> Self:
        is_judged = table.is_judged & (table.clarity >= limits[1])
        conformal = _conformal(table, novelty, is_judged, allowances.is_thin)
        p_values = conformal.p_values(novelty)
        naming = Naming.fit(table, p_values, is_judged, categories, conformal.is_from_field)
        return cls(table, kind, allowances, novelty, limits, naming)

    def verdict(self, scores: Verdict, false_alarm: float, coverage: float) -> Verdict:
        """The one decision on a profile, for arrays and for the exported graph."""
        shortlist, clarity, reason = scores["shortlist"], scores["clarity"], scores["reason"]
        novelty = self.allowances.apply(scores["novelty"], shortlist[:, 0], clarity)
        novelty = novelty - lookup(self.reprieves, shortlist[:, 0])
        # A score that overflowed belongs to a profile unlike any in the library.
        novelty = np.where((novelty >= -LARGEST) & (novelty <= LARGEST), novelty, np.inf)
        p_value = self.conformal.p_values(novelty)
        silent, faintest = self.limits.tolist()
        # Several faint windows can tell together what none does alone.
        weight = np.interp(clarity, np.array([silent - 1e-3, faintest]), np.array([0.0, 1.0]))
        set_aside = np.where(np.equal(reason, JUDGED) & (clarity < faintest), TOO_FAINT, reason)
        is_judged = np.equal(set_aside, JUDGED)
        unknown = (novelty > self.conformal.threshold(false_alarm)) | ~is_judged
        chances = self.naming.chances(scores["affinity"], clarity, p_value)
        return {
            "novelty": novelty,
            "p_value": p_value,
            "unknown": unknown,
            "set_aside": set_aside,
            "clarity": clarity,
            "weight": np.where(np.equal(reason, JUDGED), weight, 0.0),
            "type": shortlist[:, 0],
            "shortlist": shortlist,
            "chances": chances,
            "least_chance": self.naming.least_chance(clarity, coverage),
            "category": self.naming.category(shortlist, chances, unknown, is_judged),
        }

    @cached_property
    def is_judged(self) -> Array:
        """Which rows of the table would be."""
        return np.asarray(self.table.is_judged & (self.table.clarity >= self.limits[1]))

    @cached_property
    def conformal(self) -> Conformal:
        return _conformal(self.table, self.novelty, self.is_judged, self.allowances.is_thin)

    @cached_property
    def reprieves(self) -> Array:
        """For each type that the field has not shown: how much easier the field was for the rest.

        Nothing says that it is easier for this one too, as when it was enrolled from that field.
        """
        table, reprieves = self.table, np.zeros(len(self.allowances.offsets), np.float32)
        own = self.novelty[table.as_recorded(KNOWN) & self.is_judged & ~table.is_field]
        if self.conformal.is_from_field and len(own):
            reprieves += max(tail_height(own) - tail_height(self.conformal.novelty), 0)
            reprieves[np.where(table.types == NO_TYPE, table.closest, table.types)[self.speaks]] = 0
        return reprieves

    @property
    def speaks(self) -> Array:
        """Which rows stand for the known targets that the model will meet."""
        return _speaking(self.table)


def _speaking(table: Table) -> Array:
    """The field's known targets if there are any, and otherwise the library's."""
    is_known = table.as_recorded(KNOWN)
    return np.asarray(is_known & (table.is_field == table.is_field[is_known].any()))


def _conformal(table: Table, novelty: Array, is_judged: Array, is_thin: Array) -> Conformal:
    """A thin type looks like a stranger to itself, and would raise the threshold for all."""
    rows = _speaking(table) & is_judged & (table.is_field | ~is_thin[table.types])
    is_from_field = bool(table.is_field[rows].any())
    return Conformal(novelty[rows], table.passes[rows], table.groups[rows], is_from_field)

"""From a method's scores for each type to probabilities, short lists and categories."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rangeguard.core.decisions import Tensor
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.graph.dispatch import lookup
from rangeguard.validation.table import KNOWN, NO_TYPE, STRANGER, Table

# A rejected target gets its nearest category if that is right for this share of the strangers.
USUALLY = 2 / 3
# The affinity of an entry that only fills a shortlist.
UNUSABLE = -1e4


@dataclass(frozen=True, eq=False)
class Naming:
    """chances = softmax(affinity x sharpness), with log sharpness linear in clarity and p-value.

    Each type that is not on the shortlist has the odds of the last that is, times a factor.
    """

    weights: Array
    """The log of that factor; the constant; the weights of the clarity and of the p-value."""
    unlisted: int
    """How many types are not on a shortlist."""
    clarities: Array
    """The faintest and the clearest that were tried; nothing is extrapolated beyond them."""
    clear: float
    """The clarity that nearly all known targets had as recorded."""
    true_chances: Array
    """What held-out known targets got for their own type, as recorded, rising."""
    noisy_true_chances: Array
    categories: Array
    """Each type's category, as an index into the sorted names, or -1."""
    is_trusted: Array
    """For each category, whether strangers that are nearest to it usually belong to it."""

    @classmethod
    def fit(
        cls, table: Table, p_values: Array, is_judged: Array, categories: Array, in_field: bool
    ) -> Self:
        """`in_field` says that the model will meet targets like the table's field rows."""
        is_typed = is_judged & (table.types != NO_TYPE)
        rows = is_typed & (table.role == KNOWN)
        known, unlisted = table[rows], max(len(categories) - table.shortlist.shape[1], 0)
        is_own = known.shortlist == known.types[:, None]
        is_like = known.is_field == (in_field and known.is_field.any())
        is_clean, nothing = np.isinf(known.snr_db), np.zeros(0, np.float32)
        naming = cls(
            np.zeros(4, np.float32),
            unlisted,
            np.quantile(table.clarity[is_judged], [0, 1]).astype(np.float32),
            float(np.quantile(table.clarity[table.as_recorded(KNOWN)], 0.02)),
            nothing,
            nothing,
            categories,
            np.zeros(categories.max() + 1, dtype=bool),
        )
        # Trials unlike the targets to come get a sharpness of their own, which is then dropped.
        terms = np.column_stack(
            [np.ones(len(known)), *naming._columns(known.clarity, p_values[rows]), ~is_like]
        )
        weights = _most_probable(known.affinity, is_own, terms, unlisted)
        naming = replace(naming, weights=weights[:4].astype(np.float32))

        chances = naming.chances(table.affinity, table.clarity, p_values)
        left = (1 - chances[rows].sum(axis=1)).clip(0) / max(unlisted, 1)
        # Just under, so that a type with this very chance is listed whatever the rounding.
        own = np.where(is_own.any(axis=1), (chances[rows] * is_own).sum(axis=1), left) * 0.9999
        naming = replace(
            naming,
            true_chances=np.sort(own[is_like & is_clean]).astype(np.float32),
            noisy_true_chances=np.sort(own[~is_clean]).astype(np.float32),
        )
        rows = is_typed & table.as_recorded(STRANGER)
        nearest = naming._likeliest_category(table.shortlist[rows], chances[rows]) + 1
        is_right = nearest == categories[table.types[rows]] + 1
        right, tried = (
            np.bincount(nearest, each, categories.max() + 2) for each in (is_right, None)
        )
        return replace(naming, is_trusted=((right + 1) / (tried + 2) > USUALLY)[1:])

    def chances(self, affinity: Tensor, clarity: Tensor, p_value: Tensor) -> Tensor:
        clarity, p_value = self._columns(clarity, p_value)
        factor, constant, by_clarity, by_p_value = self.weights.tolist()
        sharpness = np.exp(clarity * by_clarity + p_value * by_p_value + constant)
        odds = np.exp((affinity - affinity[:, :1]) * sharpness[:, None])
        others = odds[:, -1:] * (math.exp(factor) * self.unlisted)
        return (odds / (odds.sum(-1, keepdims=True) + others)).astype(np.float32)

    def least_chance(self, clarity: Tensor, coverage: float) -> Tensor:
        """That of a candidate. With too few trials to tell, every type is one."""
        if not 0 < coverage < 1:
            raise RangeguardError(f"the coverage must lie between 0 and 1, not {coverage}")

        def least(chances: Array) -> float:
            below = int((1 - coverage) * (len(chances) + 1) + 1e-9)
            return float(chances[below - 1]) if below else 0.0

        clean, noisy = least(self.true_chances), least(self.noisy_true_chances)
        noisy = noisy if len(self.noisy_true_chances) else clean
        return np.where(clarity < self.clear, min(clean, noisy), clean)

    def category(
        self, shortlist: Tensor, chances: Tensor, unknown: Tensor, is_judged: Tensor
    ) -> Tensor:
        """The likeliest for an accepted target, and for a novel one if it is trusted; else -1."""
        likeliest = self._likeliest_category(shortlist, chances)
        is_trusted = lookup(np.r_[False, self.is_trusted], likeliest + 1)
        return np.where(~unknown | (is_trusted & is_judged), likeliest, -1)

    def _likeliest_category(self, shortlist: Tensor, chances: Tensor) -> Tensor:
        numbers = lookup(self.categories, shortlist)
        if not len(self.is_trusted):
            return numbers[:, 0]
        is_member = np.equal(numbers[..., None], np.arange(-1, len(self.is_trusted)))
        return (is_member.astype(np.float32) * chances[..., None]).sum(-2).argmax(-1) - 1

    def _columns(self, clarity: Tensor, p_value: Tensor) -> tuple[Tensor, Tensor]:
        """Each from -1 to 1."""
        low, high = self.clarities.tolist()
        clarity = np.interp(clarity, np.array([low, high + 1e-3]), np.array([-1.0, 1.0]))
        return clarity, p_value * 2.0 - 1.0


def _most_probable(affinity: Array, is_own: Array, terms: Array, unlisted: int) -> Array:
    """The weights, under a wide normal prior that keeps them finite if no trial went wrong."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    # The last column stands for all the types that are not listed.
    gaps = np.c_[affinity, affinity[:, -1:]].astype(float) - affinity[:, :1]
    is_own = np.c_[is_own, ~is_own.any(axis=1)]
    rows, own = np.arange(len(gaps)), is_own.argmax(axis=1)
    start = np.zeros(1 + terms.shape[1])
    start[1] = -np.log(np.clip(np.median(-gaps[:, 1]), 1e-3, 1e3)) if len(gaps) else 0

    def cost(weights: Array) -> tuple[float, Array]:
        logits = gaps * np.exp(terms @ weights[1:])[:, None]
        others = np.eye(gaps.shape[1])[-1] * (weights[0] + np.log(unlisted + 1e-30))
        log_chances = log_softmax(logits + others, axis=1)
        errors = np.exp(log_chances) - np.eye(gaps.shape[1])[own]
        # A type that could not be compared at all must not outweigh every other trial.
        is_counted = gaps[rows, own] > UNUSABLE / 2
        slopes = np.r_[
            errors[is_counted, -1].sum(), ((errors * logits).sum(1) * is_counted) @ terms
        ]
        moved = weights - start
        loss = moved @ moved / 2 - log_chances[rows, own] @ is_counted
        return loss / (len(gaps) + 1), (slopes + moved) / (len(gaps) + 1)

    # An unlisted type stays less likely than the listed ones.
    bounds = [(-20, -0.01), *np.c_[start - 5, start + 5][1:]]
    return np.asarray(minimize(cost, start, jac=True, bounds=bounds).x)

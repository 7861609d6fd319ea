"""The test on a track: `known` on evidence, `novel` on evidence, and `undecided` between.

A track is novel once Page's cumulative sum of its evidence passes a boundary that grows with the
logarithm of its age. The sum never falls below zero, so a long known past cannot hide a swap, and
the boundary is set on simulated known tracks, so the asked rate holds over a track's whole life.
Short of that, it is known while its mean evidence is that of a known track.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.calibration.conformal import Conformal
from rangeguard.core.decisions import (
    JUDGED,
    NO_TARGET,
    TOO_FAINT,
    UNDECIDED,
    Tensor,
    Verdict,
)
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.graph.dispatch import lookup
from rangeguard.tracking.persistence import HIGHEST_P_VALUE, Persistence, normal_scores

# A state: the windows set aside for each reason, three sums, and each type's probabilities, summed.
# None is ever negative, and a new track's are all 0.
TOTAL, SURPLUS, PEAK, VOTES = range(UNDECIDED - 1, UNDECIDED + 3)
# A few windows of noise pass for a target, and a long track would meet one in the end. So a known
# track needs one judged window's worth for every so many that are empty or faint.
EMPTY_PER_JUDGED = 4
# A track shorter than this must be that much more ordinary to be known.
SETTLED_LENGTH = 6
# These gave about the shortest delays on the measured vehicles. The first is the
# share of the rate that goes to known tracks whose lasting evidence alone rejects them. The second
# limits what one profile adds, since a vehicle that passes a tree looks utterly strange for some.
SPENT_ON_LASTING, MOST_EXCESS, HEAD_START = 0.1, 0.75, 4.0
SIMULATED_LENGTH, LEAST_SIMULATED_TRACKS = 400, 4095

Scan = Callable[[np.ufunc, Tensor], Tensor]
"""Accumulates over successive windows of each track."""


def one_window(_: np.ufunc, values: Tensor) -> Tensor:
    return values


def along_first_axis(operation: np.ufunc, values: Tensor) -> Tensor:
    return operation.accumulate(values)


@dataclass(frozen=True, eq=False)
class TrackTest:
    false_alarm: float
    allowance: float
    """The evidence per profile that a known track may show for ever."""
    peaks: Conformal
    """The highest peak in the life of each simulated known track."""
    bounds: Array
    """By length from 0: the highest mean evidence of a known track."""
    looks: Array
    """By length from 0: how many independent profiles would show as much."""
    least_evidence: float

    @classmethod
    def of(cls, held: Conformal, false_alarm: float) -> Self:
        persistence = Persistence.of(held, false_alarm)
        least = float(persistence.exceeded(false_alarm, persistence.lasting))
        if least >= persistence.most_evidence:
            raise RangeguardError(
                "the model has too few held-out profiles to reject any track at a false-alarm "
                f"rate of {false_alarm:g}; calibrate it on more tracks of known targets"
            )
        allowance = float(persistence.exceeded(SPENT_ON_LASTING * false_alarm, persistence.lasting))
        # Few held-out profiles bound the evidence, and some must be left over to add up.
        allowance = min(allowance, (least + persistence.most_evidence) / 2)
        count = max(LEAST_SIMULATED_TRACKS, math.ceil(20 / false_alarm))
        lengths = np.arange(SIMULATED_LENGTH + 1.0).clip(1)
        # Without the limit on excess, which is kept for what no held-out pass foretells.
        excess = persistence.simulated(count, SIMULATED_LENGTH) - allowance
        peaks = _sums(0.0, 0.0, excess, lengths[1:, None].astype("f4"), along_first_axis)[1][-1]
        variances = persistence.variance(lengths)
        shares = np.clip(false_alarm * SETTLED_LENGTH / lengths, false_alarm, max(false_alarm, 0.5))
        return cls(
            false_alarm,
            allowance,
            Conformal(peaks, np.arange(count), np.arange(count)),
            persistence.exceeded(shares, variances),
            1 / variances,
            float(normal_scores(np.array(HIGHEST_P_VALUE))),
        )

    def step(
        self,
        state: Tensor,
        evidence: Tensor,
        weight: Tensor,
        set_aside: Tensor,
        probabilities: Tensor,
        scan: Scan = one_window,
    ) -> Tensor:
        """Each track's state after its next window or, with a `scan`, after each of several."""
        counts = np.equal(set_aside[..., None], np.arange(1, UNDECIDED)).astype(np.float32)
        evidence, weight = evidence[..., None], weight[..., None]
        # Noise shrinks what lasts of the evidence, about as it does the window's weight.
        evidence = np.maximum(evidence / (weight + 1e-12), self.least_evidence)
        added = np.concatenate([counts, weight * (evidence - self.least_evidence)], axis=-1)
        votes = state[..., VOTES:] + scan(np.add, weight * probabilities)
        excess, length = (
            weight * np.minimum(evidence - self.allowance, MOST_EXCESS),
            votes.sum(-1, keepdims=True),
        )
        sums = _sums(state[..., SURPLUS:PEAK], state[..., PEAK:VOTES], excess, length, scan)
        return np.concatenate([state[..., :SURPLUS] + scan(np.add, added), *sums, votes], axis=-1)

    def verdict(self, state: Tensor) -> Verdict:
        """All but the shortlist, which is every type, and what the calibrator names from it."""
        counts, votes, peak = state[:, :TOTAL], state[:, VOTES:], state[:, PEAK].astype(np.float32)
        weight = votes.sum(-1)
        has_evidence, total = weight > 1e-3, np.maximum(weight, 1e-3)
        mean = np.where(has_evidence, state[:, TOTAL] / total + self.least_evidence, np.inf)
        place = np.minimum(weight + 0.5, float(SIMULATED_LENGTH)).astype(np.int64)

        empty = counts[:, NO_TARGET - 1] + counts[:, TOO_FAINT - 1]
        is_supported = weight + 1e-3 > np.maximum(empty / float(EMPTY_PER_JUDGED), 1.0)
        is_novel = peak > self.peaks.threshold(self.false_alarm)
        doubt = np.where(mean > lookup(self.bounds, place), UNDECIDED, JUDGED)
        set_aside = np.where(is_novel, JUDGED, np.where(is_supported, doubt, counts.argmax(-1) + 1))

        # Profiles of one track are alike, so their mean probabilities count as only a few looks.
        shares = np.maximum(votes / total[:, None], 1e-9)
        odds = np.exp(np.log(shares) * lookup(self.looks, place)[:, None])
        return {
            "novelty": mean,
            "p_value": self.peaks.p_values(peak),
            "unknown": is_novel | (set_aside > JUDGED),
            "set_aside": set_aside,
            "weight": weight,
            "type": np.where(has_evidence, votes.argmax(-1), -1),
            "chances": (odds / odds.sum(-1, keepdims=True)).astype(np.float32),
        }


def _sums(
    surplus: Tensor, peak: Tensor, excess: Tensor, length: Tensor, scan: Scan
) -> tuple[Tensor, Tensor]:
    """surplus = max(surplus + excess, 0), and the peak of surplus / log(length + HEAD_START)."""
    walk = surplus + scan(np.add, excess)
    surplus = walk - np.minimum(scan(np.minimum, walk), 0.0)
    return surplus, np.maximum(peak, scan(np.maximum, surplus / np.log(length + HEAD_START)))

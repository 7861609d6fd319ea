"""How the novelty of a known target persists along its track.

A profile's evidence is the normal score of its p-value, which for known targets is standard
normal whatever the method. Along a track it is modelled as the sum of three parts: one that lasts
for the whole track, one that fades from profile to profile, and one that is new in each.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.calibration.conformal import Conformal, needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array

# Short blocks hide what a pass shares, so no library is trusted to show less than a correlation of
# 0.45 between neighbours, which falls towards 0.3. That keeps the measured vehicles' track rate.
LEAST_LASTING, LEAST_SHARED, LEAST_DECAY = 0.3, 0.6, 0.5
# Real tracks show what a pass shares, so Student's limit can allow for there being few.
FEWEST_FIELD_TRACKS = 8
LONGEST_LAG = 256
# A perfect match proves no more than a good one, and a p-value of 1 has no normal score.
HIGHEST_P_VALUE = 0.99


def normal_scores(p_values: Array) -> Array:
    """The evidence of each profile: 0 for a typical known target, and 1.64 at a p-value of 5%."""
    from scipy.special import ndtri

    return np.asarray(-ndtri(np.minimum(p_values, HIGHEST_P_VALUE)))


@dataclass(frozen=True)
class Persistence:
    """Profiles k apart on one track have the correlation `lasting + fading * decay**k`."""

    lasting: float
    fading: float
    decay: float
    groups: int
    """How many independent recordings or individuals it was measured on."""
    most_evidence: float
    """That of a profile more novel than every held-out one."""

    @classmethod
    def of(cls, held: Conformal, false_alarm: float) -> Self:
        """Measure it within the held-out blocks, if they are enough for this rate."""
        blocks, needed = len(np.unique(held.passes)), max(needed_for(false_alarm), 3)
        if held.is_from_field:
            needed = min(needed, FEWEST_FIELD_TRACKS)
        if blocks < needed:
            raise RangeguardError(
                f"deciding on tracks at a false-alarm rate of {false_alarm:g} needs {needed} "
                f"held-out blocks and the model has {blocks}; "
                "calibrate it on more tracks of known targets"
            )
        scores = normal_scores(held.p_values(np.r_[held.novelty, np.inf]))
        correlations = _correlations(scores[:-1], held.passes)
        return cls(*_parts(correlations), max(held.group_count, 2), float(scores[-1]))

    @property
    def passing(self) -> float:
        """The variance that is new in each profile."""
        return 1 - self.lasting - self.fading

    def variance(self, lengths: Array) -> Array:
        """Of the mean evidence of a known track of each length."""
        decay = self.decay
        ends = 2 * decay * (1 - decay**lengths) / (lengths * (1 - decay) ** 2)
        return np.asarray(self.lasting + (self.long_run_variance - self.fading * ends) / lengths)

    @property
    def long_run_variance(self) -> float:
        """What each profile adds to the variance of a long track's total, the lasting apart."""
        return self.passing + self.fading * (1 + self.decay) / (1 - self.decay)

    def exceeded(self, shares: Array | float, variance: Array | float) -> Array:
        """The evidence of this variance that each share of known tracks exceeds.

        It is Student's prediction limit, which allows for the few groups behind the normal scores.
        """
        from scipy.special import stdtrit

        spread = np.sqrt(variance * (1 + 1 / self.groups))
        return np.asarray(-stdtrit(self.groups - 1, shares) * spread)

    def simulated(self, count: int, length: int) -> Array:
        """The evidence of known tracks, (length, count)."""
        rng = np.random.default_rng(0)
        fading, passing = rng.standard_normal((2, length, count), np.float32)
        for step in range(1, length):
            fading[step] = self.decay * fading[step - 1] + (1 - self.decay**2) ** 0.5 * fading[step]
        lasting = self.exceeded((np.arange(count) + 0.5) / count, self.lasting).astype(np.float32)
        evidence = lasting + self.fading**0.5 * fading + max(self.passing, 0) ** 0.5 * passing
        return np.asarray(np.minimum(evidence, self.most_evidence))


def _correlations(scores: Array, blocks: Array) -> Array:
    """At lags 1, 2, ..., up to the longest that a third of the rows' blocks reach."""
    scores = (scores - scores.mean()) / max(scores.std(), 1e-9)
    _, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    longest = min(int(np.quantile(sizes[block], 2 / 3)) - 1, LONGEST_LAG)
    # From differences, since products at a long lag depend on which few rows take part.
    return np.array(
        [
            1 - np.mean((scores[lag:] - scores[:-lag])[blocks[lag:] == blocks[:-lag]] ** 2) / 2
            for lag in range(1, longest + 1)
        ]
    )


def _parts(correlations: Array) -> tuple[float, float, float]:
    """The lasting share, the fading share and its decay."""
    if not len(correlations):
        # Single profiles do not show that anything averages out.
        return 1.0, 0.0, 0.0
    lasting = max(float(correlations[len(correlations) // 2 :].mean()), LEAST_LASTING)
    lags = np.arange(1, len(correlations) + 1)
    excess = np.maximum(correlations - lasting, max(LEAST_SHARED - lasting, 0) * LEAST_DECAY**lags)
    # What fades more slowly than the last of these is already in the lasting share.
    decays = LEAST_DECAY ** (1 / np.geomspace(1, max(len(lags) / 4, 1), 16))[:, None]
    shapes = decays**lags
    shares = np.minimum(shapes @ excess / (shapes**2).sum(axis=1), 1 - lasting)
    best = ((shares[:, None] * shapes - excess) ** 2).sum(axis=1).argmin()
    return lasting, float(shares[best]), float(decays[best, 0])

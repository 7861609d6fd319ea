"""How the novelty of a known target persists along its track.

A profile's evidence is the normal score of its p-value, which for known targets is standard
normal whatever the method. Along a track it is modelled as the sum of three parts: one that lasts
for the whole track, one that fades from profile to profile, and one that is new in each.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rangeguard.calibration.conformal import Calibration, needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array

# Short blocks hide what a pass shares, so no library is trusted to show less than the measured
# vehicles do in the field: a correlation of 0.55 between neighbours, which falls towards 0.35.
LEAST_LASTING, LEAST_SHARED, LEAST_DECAY = 0.35, 0.75, 0.5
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
    units: int
    """How many independent recordings or individuals it was measured on."""
    most_evidence: float
    """That of a profile more novel than every held-out one."""

    @classmethod
    def of(cls, calibration: Calibration, false_alarm: float) -> Self:
        """Measure it within the held-out blocks, if they are enough for this rate."""
        blocks, needed = calibration.block_count, max(needed_for(false_alarm), 3)
        if blocks < needed:
            raise RangeguardError(
                f"deciding on tracks at a false-alarm rate of {false_alarm:g} needs {needed} "
                f"held-out blocks and the model has {blocks} ({calibration.kind}); "
                "calibrate it on more tracks of known targets"
            )
        scores = normal_scores(calibration.p_values(np.r_[calibration.novelty, np.inf]))
        correlations = _correlations(scores[:-1], calibration.blocks)
        units = blocks if calibration.units is None else len(np.unique(calibration.units))
        persistence = cls(*_parts(correlations), max(units, 2), float(scores[-1]))
        require_reach(persistence.most_evidence, persistence.offsets(false_alarm), false_alarm)
        return persistence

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

    def p_values(self, mean_evidence: Array, lengths: Array) -> Array:
        """Student's prediction test, which allows for the few units behind the normal scores."""
        from scipy.special import stdtr

        spread = np.sqrt(self.variance(lengths) * (1 + 1 / self.units))
        return np.asarray(stdtr(self.units - 1, -mean_evidence / spread))

    def offsets(self, shares: Array | float) -> Array:
        """The lasting part that each of these shares of known tracks exceeds."""
        from scipy.special import stdtrit

        spread = np.sqrt(self.lasting * (1 + 1 / self.units))
        return np.asarray(-stdtrit(self.units - 1, shares) * spread)


def require_reach(most_evidence: float, needed: Array | float, false_alarm: float) -> None:
    """Refuse a test that needs so much evidence of each profile that it could never reject."""
    if needed >= most_evidence:
        raise RangeguardError(
            "the model has too few held-out profiles to reject any track at a false-alarm "
            f"rate of {false_alarm:g}; calibrate it on more tracks of known targets"
        )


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

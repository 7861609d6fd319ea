"""P-values of the mean novelty of whole tracks."""

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.thresholds.calibration import Calibration, needed_for

# Some of a track's novelty never averages out, however little the held-out blocks show of it.
MOST_PASSING = 0.7


class TrackMeans:
    def __init__(self, calibration: Calibration) -> None:
        self.novelty, self.kind, blocks = calibration.novelty, calibration.kind, calibration.blocks
        starts = np.flatnonzero(np.diff(blocks, prepend=blocks[0] - 1))
        self._starts, self._sizes = starts, np.diff(starts, append=len(blocks))
        self.block_count = len(starts)
        self._windows: dict[int, tuple[Array, Array]] = {}

    def p_values(self, mean_novelty: Array, lengths: Array, false_alarm: float) -> Array:
        """Compare each track's mean with the means of equally long stretches of held-out blocks."""
        needed = needed_for(false_alarm)
        if self.block_count < needed:
            raise RangeguardError(
                f"deciding on tracks at a false-alarm rate of {false_alarm:g} needs {needed} "
                f"held-out blocks and the model has {self.block_count} ({self.kind}); "
                "calibrate it on more tracks of known targets"
            )
        longest = int(np.sort(self._sizes)[-max(needed, self.block_count // 3, 1)])
        if (lengths > longest).any():
            mean_novelty = self._as_if_shorter(mean_novelty, lengths, longest)
        lengths = np.minimum(lengths, longest)
        p_values = np.empty(len(lengths))
        for length in np.unique(lengths):
            means, tail = self._stretches(int(length))
            chosen = lengths == length
            p_values[chosen] = tail[means.searchsorted(mean_novelty[chosen])]
        return p_values

    def _as_if_shorter(self, mean_novelty: Array, lengths: Array, longest: int) -> Array:
        """Spread the means of longer tracks as widely as those of the longest held-out stretches.

        The variance of a mean is modelled as lasting + passing / length.
        """
        short = -(-longest // 3)
        means = self._stretches(longest)[0]
        variance, excess = means.var(), self._stretches(short)[0].var() - means.var()
        if short == longest or variance == 0:
            return mean_novelty
        passing = np.clip(excess * short / (longest - short) / variance, 0, MOST_PASSING)
        remaining = 1 - passing * (1 - np.minimum(longest / lengths, 1))
        stretched = means.mean() + (mean_novelty - means.mean()) / np.sqrt(remaining)
        return np.where(lengths > longest, stretched, mean_novelty)

    def _stretches(self, length: int) -> tuple[Array, Array]:
        """Sorted means of all stretches of a length, and the p-value of a score just below each."""
        if length not in self._windows:
            if len(self._windows) * len(self.novelty) > 4_000_000:
                self._windows.clear()
            totals = np.cumsum(np.r_[0.0, self.novelty], dtype=np.float64)
            ends = np.repeat(self._starts + self._sizes, self._sizes)
            first = np.flatnonzero(np.arange(len(ends)) + length <= ends)
            means = (totals[first + length] - totals[first]) / length
            # Stretches of one block overlap, so together they count as one observation.
            weights = 1 / (np.repeat(self._sizes, self._sizes)[first] - length + 1)
            order = np.argsort(means)
            above = np.r_[np.cumsum(weights[order][::-1])[::-1], 0.0]
            self._windows[length] = means[order], (1 + above) / (1 + above[0])
        return self._windows[length]

"""The outline: is this a plausible member of a known class, in length and build?

It serves classes of many individuals, such as ships, where no library profile need look like a
new member cell by cell.
"""

import numpy as np
from scipy.spatial.distance import cdist

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type
from rangeguard.detectors.match.framing import Echo, Framing, bell
from rangeguard.detectors.match.templates import FAR, HANDS, Bank
from rangeguard.graph import Value, compute, concatenate

# These constants were chosen on simulated ships, with classes withheld.
SCALES = (0.5, 4.0)
RENYI_ORDERS = (0.5, 2.0)
SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
# Power below this multiple of the lower tercile is taken for noise or clutter.
NOISE_MARGIN = 4.0
RADIUS_WEIGHT = 0.75
RIDGE = 0.5
# The share of each type left out as least typical, since strangers in the library lie there.
TRIMMED = 0.25


class Outline:
    """novelty = log d - 0.75 log r, among whitened descriptors

    d is the distance to the nearest type's nearest template in each hand, and r is those templates'
    own distance to their type's other folds.
    """

    def __init__(self, bank: Bank, profiles: Array, types: Array, folds: Array) -> None:
        self.bank, framing = bank, bank.framing
        outlines = compute(lambda x: describe(framing.echo(x), framing), profiles).astype(float)
        self.is_typical = kept = _typical(outlines, types)
        self.mean, self.whitening = outlines.mean(axis=0), _whitening(outlines[kept], types[kept])
        self.points = (outlines - self.mean) @ self.whitening
        self.log_radii = np.zeros(len(outlines))
        for rows in rows_by_type(types):
            others = rows[kept[rows]]
            squared = cdist(self.points[rows], self.points[others], "sqeuclidean")
            if np.ptp(folds[others]):
                squared[folds[rows, None] == folds[others]] = np.nan
            nearest = np.sort(squared, axis=1)[:, :HANDS]
            self.log_radii[rows] = np.nanmean(np.log(nearest + 1e-2), axis=1) / 2

    def judge(self, echo: Echo, types: Value, is_left_out: Value | None) -> tuple[Value, Value]:
        """The novelty, (n,), and the log distance to each of these types, (n, types)."""
        bank = self.bank
        point = (describe(echo, bank.framing) - self.mean) @ self.whitening
        points, is_out = self.points[bank.slots], bank.is_empty | ~self.is_typical[bank.slots]
        similarity = point.affine(2 * points.T, np.where(is_out, -FAR, -np.sum(points**2, axis=1)))
        rows, best = bank.best_of_each_hand(bank.by_type(similarity, is_left_out), types)
        squared = (point.reduce("SumSquare", keep=True) - best).clip(0.0, FAR) + 1e-2
        # Empty hands do not count, unless a type has no others.
        weights = ((best > -FAR / 2).astype(np.float32) + 1e-9).reshape(0, -1, HANDS)
        distances, radii = (
            (each.reshape(0, -1, HANDS) * weights).sum() / weights.sum()
            for each in (squared.log() * 0.5, rows.lookup(self.log_radii))
        )
        novelty = (distances - radii * RADIUS_WEIGHT).take_along((-distances).argmax(keepdims=True))
        return novelty[:, 0], distances


def describe(echo: Echo, framing: Framing) -> Value:
    """For each channel: length, the spread of the echo along it, its concentration and gain."""
    power = echo.amplitude * echo.amplitude
    third = max(1, framing.cells // 3)
    floor = power.top(third, largest=False)[0][..., -1:, None]
    smooth = framing.filtered(power, np.array([bell(scale, reach=12) for scale in (1.0, *SCALES)]))
    above = (smooth - floor * NOISE_MARGIN).relu() + smooth * 1e-6 + 1e-15
    log_share = (above / above.sum(keepdims=True)).log()

    weight = (log_share[:, :, :1] * 0.5).softmax()
    places: Value = ((SHARES[:, None] - weight.cumsum()) / weight + 1.0).clip(0.0, 1.0).sum()
    length = places[..., -1:] - places[..., :1] + 1.0
    gaps = ((places[..., 1:] - places[..., :-1]).relu() + 0.2) / length
    entropies = [(log_share[:, :, 1:] * order).exp().sum().log() for order in RENYI_ORDERS]
    parts = [length.log(), gaps.sqrt(), *entropies]
    if framing.channels > 1:
        parts.append((echo.gain - echo.gain.mean(keepdims=True))[..., None])
    width = len(SHARES) + len(SCALES) * len(RENYI_ORDERS) + (framing.channels > 1)
    return concatenate(parts).reshape(-1, framing.channels * width)


def _typical(outlines: Array, types: Array) -> Array:
    typical = np.ones(len(outlines), dtype=bool)
    for rows in rows_by_type(types):
        members = outlines[rows]
        offsets = (members - np.median(members, axis=0)) / (members.std(axis=0) + 1e-3)
        distances = np.linalg.norm(offsets, axis=1)
        typical[rows] = distances <= np.quantile(distances, 1 - TRIMMED, method="higher")
    return typical


def _whitening(outlines: Array, types: Array) -> Array:
    within, groups = outlines.copy(), rows_by_type(types)
    for rows in groups:
        within[rows] -= outlines[rows].mean(axis=0)
    # A small library cannot estimate all of this, and would look tighter than its targets are.
    doubt = outlines.shape[1] / (len(outlines) - len(groups) + 1)
    spread = np.sqrt(within.var(axis=0) + doubt * outlines.var(axis=0)) + 1e-3
    within /= spread
    variances, directions = np.linalg.eigh(within.T @ within / len(within))
    return np.asarray(directions / np.sqrt(variances + RIDGE + 10 * doubt) / spread[:, None])

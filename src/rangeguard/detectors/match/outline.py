"""The outline view: is this a plausible member of a known class, in length and build?

It serves classes of many individuals, such as ships, where no library profile need look like a
new member cell by cell.
"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type
from rangeguard.detectors.match.front import Echo, FrontEnd, bell
from rangeguard.detectors.match.view import Evidence, LeftOut, Tags
from rangeguard.graph import Value, compile_rule, compute, concatenate

# These constants were chosen on simulated ships, with classes withheld.
SCALES = (0.5, 4.0)
RENYI_ORDERS = (0.5, 2.0)
SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
# Power below this multiple of the lower tercile is taken for noise or clutter.
NOISE_MARGIN = 4.0
NEIGHBOURS = 20
RADIUS_WEIGHT = 0.75
RIDGE = 0.5
# The share of each type left out as least typical, since strangers in the library lie there.
TRIMMED = 0.25
# In whitened units: what counts for a neighbour that may not be used.
FARTHEST = 100.0


class Outline:
    """novelty = log d - 0.75 log r, among whitened descriptors; d and r are as in `Detail`."""

    def __init__(self, front: FrontEnd, profiles: Array, tags: Tags, unknown: Array | None) -> None:
        self.front = front
        program = compile_rule(
            lambda x: {"outline": describe(front.echo(x), front)}, profiles.shape[1:]
        )
        outlines = program.run(profiles, "outline")[0].astype(np.float64)
        typical = _typical(outlines, tags.types)
        outlines, self.tags = outlines[typical], tags[typical]
        self.mean = outlines.mean(axis=0)
        self.whitening = _whitening(outlines, self.tags.types)
        self.points = (outlines - self.mean) @ self.whitening
        self.neighbours = max(1, min(NEIGHBOURS, len(outlines) // 10))
        self.log_radii = np.zeros(len(outlines))
        for rows in self.tags.in_groups():
            self.log_radii[rows] = _log_radii(self.points[rows], self.tags[rows], self.neighbours)
        self.unknown = None
        if unknown is not None:
            self.unknown = (program.run(unknown, "outline")[0] - self.mean) @ self.whitening

    def judge(self, evidence: Evidence) -> dict[str, Value]:
        point = (describe(evidence.echo, self.front) - self.mean) @ self.whitening
        penalty = evidence.left_out.penalty(self.tags)
        distance, rows = _nearest(point, self.points, self.neighbours, penalty)
        types = rows.lookup(self.tags.types)
        votes = types[:, None].equals(types[..., None]).astype(np.float32).sum()
        judged = {
            "novelty": distance - rows.lookup(self.log_radii).mean() * RADIUS_WEIGHT,
            "type": types.take_along(votes.argmax(keepdims=True))[:, 0],
        }
        if self.unknown is not None:
            # As many neighbours as make the two distances comparable, given the two counts.
            count = round(self.neighbours * len(self.unknown) / len(self.points))
            count = int(np.clip(count, 1, min(self.neighbours, len(self.unknown))))
            judged["lead"] = (distance - _nearest(point, self.unknown, count)[0]).relu()
        return judged


def describe(echo: Echo, front: FrontEnd) -> Value:
    """For each channel: length, the spread of the echo along it, its concentration and gain."""
    power = echo.amplitude * echo.amplitude
    third = max(1, front.cells // 3)
    floor = power.top(third, largest=False)[0][..., -1:, None]
    smooth = front.filtered(power, np.array([bell(scale, reach=12) for scale in (1.0, *SCALES)]))
    above = (smooth - floor * NOISE_MARGIN).relu() + smooth * 1e-6 + 1e-15
    log_share = (above / above.sum(keepdims=True)).log()

    weight = (log_share[:, :, :1] * 0.5).softmax()
    places: Value = ((SHARES[:, None] - weight.cumsum()) / weight + 1.0).clip(0.0, 1.0).sum()
    length = places[..., -1:] - places[..., :1] + 1.0
    gaps = ((places[..., 1:] - places[..., :-1]).relu() + 0.2) / length
    entropies = [(log_share[:, :, 1:] * order).exp().sum().log() for order in RENYI_ORDERS]
    parts = [length.log(), gaps.sqrt(), *entropies]
    if front.channels > 1:
        parts.append((echo.gain - echo.gain.mean(keepdims=True))[..., None])
    width = len(SHARES) + len(SCALES) * len(RENYI_ORDERS) + (front.channels > 1)
    return concatenate(parts).reshape(-1, front.channels * width)


def _log_radii(points: Array, tags: Tags, count: int) -> Array:
    def radius(point: Value, block: Value) -> Value:
        penalty = LeftOut(block=block).penalty(tags)
        return _nearest(point, points, min(count, len(points)), penalty)[0]

    return compute(radius, points, block=tags.blocks)


def _nearest(
    point: Value, points: Array, count: int, penalty: Value | None = None
) -> tuple[Value, Value]:
    """The mean log distance to the nearest points, and their rows."""
    squared = point.affine(-2 * points.T, (points**2).sum(axis=1))
    if penalty is not None:
        squared = squared + penalty
    squared, rows = squared.top(count, largest=False)
    squared = (squared + point.reduce("SumSquare", keep=True)).clip(1e-2, FARTHEST**2)
    return squared.log().mean() * 0.5, rows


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

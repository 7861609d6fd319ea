"""The outline view: is this a plausible member of a known class, in length and build?

It serves classes of many individuals, such as ships, where no library profile need look like a
new member cell by cell.
"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.front import FrontEnd, convolve, gaussian
from rangeguard.detectors.match.view import Entries, evenly, penalty, run_tagged, without
from rangeguard.graph import Value, compile_rule, concatenate

SCALES = (0.5, 1.5, 4.0, 10.0)
RENYI_ORDERS = (0.25, 0.5, 2.0, 4.0)
SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
# Power below this multiple of the lower tercile is taken for noise or clutter.
NOISE_MARGIN = 5.0
NEIGHBOURS = 20
# The share of each type left out as least typical, since strangers in the library lie there.
TRIMMED = 0.15


class Outline:
    """novelty = log d - log r / 2, among whitened descriptors; d and r are as in `Detail`."""

    def __init__(
        self, front: FrontEnd, library: Entries, unknown: Array | None, quota: int
    ) -> None:
        self.front = front
        library = library.thinned(quota)
        program = compile_rule(lambda x: {"outline": describe(x, front)}, front.raw_cells)
        outlines = program.run(library.values, "outline")[0].astype(np.float64)
        typical = _typical(outlines, library.types)
        outlines, library = outlines[typical], library[typical]
        self.mean = outlines.mean(axis=0)
        self.whitening = _whitening(outlines, library.types)
        self.points = (outlines - self.mean) @ self.whitening
        self.types, self.folds = library.types, library.folds
        self.neighbours = max(1, min(NEIGHBOURS, len(library) // 10))

        def radius(point: Value, block: Value) -> dict[str, Value]:
            excluded = penalty(block, library.blocks)
            return {"radius": _nearest(point, self.points, self.neighbours, excluded)[0]}

        self.log_radii = run_tagged(radius, self.points, library.blocks, "radius")[0]
        self.unknown = None
        if unknown is not None:
            examples = program.run(unknown[evenly(np.arange(len(unknown)), quota)], "outline")[0]
            self.unknown = (examples - self.mean) @ self.whitening

    def rule(self, x: Value, fold: Value | None = None) -> dict[str, Value]:
        point = (describe(x, self.front) - self.mean) @ self.whitening
        excluded = None if fold is None else without(fold, self.folds, self.types)
        distance, rows = _nearest(point, self.points, self.neighbours, excluded)
        novelty = distance - rows.lookup(self.log_radii).mean() * 0.5
        if self.unknown is not None:
            # As many neighbours as make the two distances comparable, given the two counts.
            count = round(self.neighbours * len(self.unknown) / len(self.points))
            count = int(np.clip(count, 1, min(self.neighbours, len(self.unknown))))
            novelty = novelty + (distance - _nearest(point, self.unknown, count)[0]).relu()
        votes = rows.lookup(np.eye(self.types.max() + 1)[self.types]).sum(axis=1)
        return {
            "novelty": novelty,
            "type": votes.argmax(1),
            "features": point,
        }


def describe(x: Value, front: FrontEnd) -> Value:
    """Length, the spread of the echo along it, and its concentration at four scales."""
    amplitude = front.amplitude(x)
    power = amplitude * amplitude
    third = max(1, front.cells // 3)
    floor = power.top(third, largest=False)[0][..., third - 1 : third].reshape(0, 1, 1)
    kernels = np.array([gaussian(scale, reach=30) for scale in (1.0, *SCALES)])
    smooth = convolve(power, kernels, front.cells)
    echo = (smooth - floor * NOISE_MARGIN).relu() + smooth * 1e-6 + 1e-15
    log_share = (echo / echo.sum(keepdims=True)).log()

    weight = (log_share[:, :1] * 0.5).softmax()
    before = weight.cumsum() - weight
    places: Value = ((SHARES[:, None] - before) / weight).clip(0.0, 1.0).sum()
    last = len(SHARES) - 1
    length = places[..., last : last + 1] - places[..., :1] + 1.0
    gaps = ((places[..., 1 : last + 1] - places[..., :last] + 0.2) / length).sqrt()

    scales = log_share[:, 1:]
    entropies = [(scales * order).exp().sum().log() for order in RENYI_ORDERS]
    return concatenate([length.log(), gaps, *entropies])


def _nearest(
    point: Value, points: Array, count: int, excluded: Value | None = None
) -> tuple[Value, Value]:
    """The mean log distance to the nearest points, and their rows."""
    squared = point.affine(-2 * points.T, (points**2).sum(axis=1))
    if excluded is not None:
        squared = squared + excluded
    squared, rows = squared.top(count, largest=False)
    squared = (squared + point.reduce("SumSquare", keep=True)).maximum(1e-2)
    return squared.log().mean() * 0.5, rows


def _typical(outlines: Array, types: Array) -> Array:
    typical = np.ones(len(outlines), dtype=bool)
    for number in np.unique(types):
        members = outlines[types == number]
        offsets = (members - np.median(members, axis=0)) / (members.std(axis=0) + 1e-3)
        distances = np.linalg.norm(offsets, axis=1)
        typical[types == number] = distances <= np.quantile(distances, 1 - TRIMMED, method="higher")
    return typical


def _whitening(outlines: Array, types: Array) -> Array:
    within = outlines.copy()
    for number in np.unique(types):
        within[types == number] -= outlines[types == number].mean(axis=0)
    # A small library cannot estimate all of this, and would look tighter than its targets are.
    freedom = len(outlines) - len(np.unique(types)) + 1
    doubt = outlines.shape[1] / freedom
    spread = np.sqrt(within.var(axis=0) + doubt * outlines.var(axis=0)) + 1e-3
    variances, directions = np.linalg.eigh(np.cov((within / spread).T))
    return np.asarray(directions / np.sqrt(variances + 0.05 + 10 * doubt) / spread[:, None])

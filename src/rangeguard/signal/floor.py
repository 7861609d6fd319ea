"""Evens out the floor of each profile: its slope, the gate's roll-off, and leakage at its start.

The floor is fitted to the log amplitudes away from the target. What the whole library shows is
always taken out. What one profile shows is taken out only where no sound profile would show it,
wherever its target lay in the window.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import null_space

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule, concatenate
from rangeguard.signal.clutter import rolled
from rangeguard.signal.window import DB, FAINTEST, means, relative

BLOCKS = 16
# In spreads of the library: nothing is taken out up to the first, and everything from the second.
# From 2 on, a tenth of the training vehicles' strangers were reshaped, which cost catch.
DOUBTFUL, CERTAIN = 3.0, 4.0
# No receiver tilts its window further, but a blank can seem to. A floor that rises by more than the
# second is a wall of clutter, as some vehicles have behind them, and is left for the screen.
STEEPEST_DB, STEEPEST_RISE_DB = 60.0, 15.0
# Noise steps by more from cell to cell, even averaged over hundreds of pulses.
SMOOTHEST_NOISE_DB = 0.2
# Leakage is sought in at most so many cells, and stands at least this far above those beside it.
LEAK_CELLS, LEAST_LEAK_DB = 32, 1.0
# The sound profiles are shifted about the window, to give each block some hundreds of targets.
ROLLED_VALUES = 2**20


class Evened(NamedTuple):
    gain: Value
    """(n, cells): what evens the floor."""
    amplitude: Value
    """(n, cells): the result, over the peak that the profile had."""
    logs: Value
    leak: Value
    """(n, 1): the log height of an echo that stands alone in the first cells."""
    relief: Value
    """(n, k): how the blocks departed from a plain floor."""


@dataclass(frozen=True)
class Floor:
    cells: int
    constant: Array
    """(cells,): the log gain that every profile has."""
    fitters: Array
    """(BLOCKS, BLOCKS + 1, BLOCKS - 1): for a target in each block, as `_fitter` gives."""
    spreads: Array
    """(BLOCKS, 2): of the slope and the roll-off of sound profiles."""
    least_leak: float

    @classmethod
    def fit(cls, amplitudes: Array) -> Self:
        """Learn from a library's amplitudes (n, cells), each over its peak."""
        cells = amplitudes.shape[1]
        constant = _constant(np.log(amplitudes + FAINTEST))
        rows = np.clip(ROLLED_VALUES // cells, 50 * BLOCKS, 300 * BLOCKS)
        sound = np.resize(amplitudes / np.exp(constant, dtype="f"), (rows, cells))
        sound = rolled(sound, np.random.default_rng(0))
        blocks = np.log(sound + FAINTEST) @ _blocks(cells)
        places = (blocks @ _finder()).argmax(axis=1)
        groups = [blocks[places == at] for at in range(BLOCKS)]
        fitted = (_fitter(each if len(each) > BLOCKS else blocks, cells) for each in groups)
        fitters, spreads = map(np.array, zip(*fitted, strict=True))
        floor = cls(cells, constant, fitters, spreads, np.inf)

        program = compile_rule(lambda x: {"leak": floor.evened(x).leak}, cells)
        own, anywhere = (program.run(x, "leak")[0] for x in (amplitudes, sound * np.exp(constant)))
        least = max(float(np.quantile(anywhere, 0.97)), LEAST_LEAK_DB / DB)
        # Fixed echoes are gone by now, so what most rows have at the edge is their target.
        places = (np.log(amplitudes + FAINTEST) @ _blocks(cells) @ _finder()).argmax(axis=1)
        is_target = np.median(own) > least or np.median(_apart()[0, places]) <= 1
        return floor if is_target else replace(floor, least_leak=least)

    def evened(self, x: Value) -> Evened:
        """From amplitudes (n, cells)."""
        cells, scaled = self.cells, relative(x)
        shapes, logs = _shapes(cells), (scaled + FAINTEST).log()
        blocks = logs.affine(_blocks(cells), -self.constant @ _blocks(cells))
        humps = blocks @ _finder()
        place = humps.argmax()
        fitters = np.hstack(list(self.fitters))
        fit = blocks.affine(fitters[:-1], fitters[-1]).reshape(0, BLOCKS, -1).per_row(place)
        # A floor that fits badly, as beside a stranger longer than any known type, proves less.
        change, scatter = fit[:, :2], fit[:, 2:].reduce("SumSquare", keep=True).maximum(1.0)
        evidence = change / (place.lookup(self.spreads) * scatter)
        # A slope may go either way, but a gate only weakens its ends.
        evidence = evidence.maximum(evidence * np.array([-1.0, 1.0]))
        share = ((evidence - DOUBTFUL) / (CERTAIN - DOUBTFUL)).clip(0.0, 1.0)
        share = share * (change > -STEEPEST_RISE_DB / DB).astype(np.float32)
        change = change.minimum(STEEPEST_DB / DB) * share

        leak, leaked = self._leakage(logs, change)
        causes = np.vstack([shapes[1:], np.arange(cells) == _edge(cells)[:, None] % cells])
        lift = concatenate([change, leaked]).affine(-causes, -self.constant)
        gain = lift.exp()
        design = (shapes @ _blocks(cells)).T
        overall = np.linalg.pinv(design)
        bumps = (blocks @ (np.eye(BLOCKS) - design @ overall)).reduce("L2", keep=True)
        sizes = concatenate([humps.max(keepdims=True), bumps]).maximum(1e-2).log()
        relief = concatenate([sizes, blocks @ overall[1:].T])
        return Evened(gain, scaled * gain, logs + lift, leak, relief)

    def _leakage(self, logs: Value, change: Value) -> tuple[Value, Value]:
        """How far the first cells stand out, and the log height of any leakage in the `_edge`."""
        edge = _edge(self.cells)
        reach, side = edge[-1] + 1, (len(edge) - 1) // 2
        around = np.arange(edge[0] - side, reach)
        even = concatenate([logs[:, around[0] :], logs[:, :reach]])
        even = even - change.affine(_shapes(self.cells)[1:, around], self.constant[around])
        beside = concatenate([even[:, :side], even[:, -side:]])
        floor, highest = beside.mean(keepdims=True), beside.max(keepdims=True)
        # The flank of a target is less even than a floor, and counts against it.
        leak = even[:, -reach : 2 - reach].max(keepdims=True) - highest - (highest - floor) * 0.5
        # Leakage ends where it first falls to the floor, going either way from the first cell.
        above = even[:, side:] - floor
        is_on_way = (edge[:, None] * edge >= 0) & (abs(edge[:, None]) <= abs(edge))
        is_leaked = ((above.minimum(0.0) @ is_on_way.astype(float)) >= 0.0).astype(np.float32)
        return leak, above * is_leaked * (leak > self.least_leak).astype(np.float32)


def _edge(cells: int) -> Array:
    """The cells that leakage may reach. A Fourier transform wraps it around to the last two."""
    return np.arange(-2, min(cells // 6, LEAK_CELLS))


def _constant(logs: Array) -> Array:
    """The slope and the roll-off that a library's rows agree on, far from their targets."""
    cells = logs.shape[1]
    blocks, shapes = logs @ _blocks(cells), _shapes(cells)
    designs = (_apart() > BLOCKS // 3)[:, :, None] * (shapes @ _blocks(cells)).T
    fits = np.einsum("nkb,nb->nk", np.linalg.pinv(designs)[(blocks @ _finder()).argmax(1)], blocks)
    usual = np.median(fits, axis=0)
    # Neither the smooth skirts of a noise-free echo nor blanks must pass for a roll-off.
    is_noise = np.median(abs(np.diff(logs))) > SMOOTHEST_NOISE_DB / DB
    is_noise &= np.mean(logs < np.log(2 * FAINTEST)) < 0.01
    is_clear = np.array([0, abs(usual[1]), usual[2]]) > 2 * _spread(fits)
    # Far from a target at the edge lies the middle, from which a roll-off is only extrapolated.
    ends = np.median(logs[:, [0, -1]] - fits[:, :2] @ shapes[:2, [0, -1]], axis=0)
    is_clear[2] &= ends.min() < -usual[2] / 2
    return np.asarray((usual * (is_noise & is_clear)) @ shapes)


def _fitter(blocks: Array, cells: int) -> tuple[Array, Array]:
    """Generalised least squares, so that the blocks that a target may raise count least.

    Gives the weights, with a last row of offsets, and the spreads of the first two results. These
    are the slope and the roll-off. The other results are residuals, usually of length under 1.
    """
    design = (_shapes(cells) @ _blocks(cells)).T
    raised = blocks - np.quantile(blocks, 0.25, axis=1, keepdims=True)
    scatter = raised.T @ raised / len(raised)
    # The field's targets are not quite the library's, nor is its noise.
    scatter += np.diag(0.3 * scatter.diagonal() + (0.5 / DB) ** 2)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))
    weights = (np.linalg.pinv(whitening @ design) @ whitening)[1:].T
    residuals = whitening.T @ null_space((whitening @ design).T)
    residuals /= np.quantile(np.linalg.norm(blocks @ residuals, axis=1), 0.9) + 1e-6
    offsets = np.pad(-np.median(blocks @ weights, axis=0), (0, residuals.shape[1]))
    return np.vstack([np.hstack([weights, residuals]), offsets]), _spread(blocks @ weights)


def _shapes(cells: int) -> Array:
    """(3, cells): a height, a fall of 1 across the window, and a roll-off of 1 at both ends."""
    place = np.linspace(-1, 1, cells)
    return np.array([np.ones(cells), -place / 2, -(place**4)])


def _blocks(cells: int) -> Array:
    """The matrix that averages each block. None has the cells that most leakage falls in."""
    first, last = min(cells // 16, LEAK_CELLS), cells - 2
    blocks = means(np.arange(last - first) * BLOCKS // (last - first))
    return np.pad(blocks, [(first, cells - last), (0, 0)]).astype(np.float32)


def _apart() -> Array:
    """The circular distances between the blocks."""
    steps = np.abs(np.arange(BLOCKS)[:, None] - np.arange(BLOCKS))
    return np.asarray(np.minimum(steps, BLOCKS - steps))


def _finder() -> Array:
    """The matched filters for a hump in each block, blind to any height and slope."""
    line = _shapes(BLOCKS)[:2].T
    humps = np.exp(-0.5 * (_apart() / 1.5) ** 2)
    humps -= line @ np.linalg.pinv(line) @ humps
    return np.asarray(humps / np.linalg.norm(humps, axis=0))


def _spread(values: Array) -> Array:
    """The standard deviation of a normal that has the same 90th percentile of deviations."""
    deviations = np.abs(values - np.median(values, axis=0))
    return np.asarray(np.quantile(deviations, 0.9, axis=0) / 1.645 + 0.1 / DB)

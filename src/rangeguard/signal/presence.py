"""Tells a window that holds a target from one of noise or clutter.

No fixed threshold can: a spiky sea stands further above its own floor than a vehicle does above
grass. So logistic regressions, fitted to each library and one for each kind of empty window, weigh
how the energy gathers in one place.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule, concatenate
from rangeguard.signal.clutter import empty_windows, shapeless_targets, with_damage, with_noise
from rangeguard.signal.window import centre_cell, neighbours

# Rings about the target, as shares of half the window.
FINE_RINGS = (1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4)
COARSE_RINGS = (0.25, 0.6)
BLOCKS = 16
# Amplitudes 40 dB under the RMS are not told apart from none.
FLOOR = 0.01
# How many examples of each kind are drawn. A long window gets fewer, as it is easier to judge.
EMPTY, SHAPELESS, CLEAN, NOISY, DAMAGED = 2400, 1600, 1000, 1500, 1500
FULL_DRAW_CELLS = 256
SNR_DB = (-1.0, 20.0)
RIDGE = 0.3
# Anything this prominent is a target, however unlike the library. With this weight on the floor's
# nulls, about 1% of the drawn clutter reaches it.
PROMINENT_DB, NULL_WEIGHT = 17.0, 8.0
# The share of the library that may be taken for each kind of empty window.
LIBRARY_SHARE = 0.0015
# Between these shares of it may truly be empty, if their typical log odds are under the next.
SOME_EMPTY, MOST_EMPTY = 0.005, 0.3
CLEARLY_EMPTY = -3.0


@dataclass(frozen=True)
class Presence:
    cells: int
    centre: Array
    weights: Array
    offsets: Array
    leak: float
    """The share of the most target-like kind of empty window that passes all the same."""

    @classmethod
    def fit(cls, amplitudes: Array, rng: np.random.Generator) -> Self:
        """Learn from a sample of the library, (n, cells)."""
        cells = amplitudes.shape[1]
        examples = _generic_examples(cells)

        def drawn(rows: Array, count: int) -> Array:
            return rows[rng.integers(len(rows), size=_fewer(count, cells))]

        def learnt_from(rows: Array) -> Array:
            copies = [drawn(rows, CLEAN), with_noise(drawn(rows, NOISY), SNR_DB, rng)]
            targets = np.concatenate([examples.shapeless, *map(examples.features, copies)])
            return np.column_stack([_logistic(kind, targets) for kind in examples.empty])

        library = np.column_stack([examples.features(amplitudes), np.ones(len(amplitudes))])
        whole = learnt_from(amplitudes)
        is_doubtful = (library @ whole).min(axis=1) < 0
        # A few empty windows in the library must not teach that noise is a target.
        if SOME_EMPTY < is_doubtful.mean() < MOST_EMPTY:
            without = learnt_from(amplitudes[~is_doubtful])
            if np.median((library[is_doubtful] @ without).min(axis=1)) < CLEARLY_EMPTY:
                amplitudes, library = amplitudes[~is_doubtful], library[~is_doubtful]
                whole = without
        whole[-1] -= np.minimum(np.quantile(library @ whole, LIBRARY_SHARE, axis=0), 0)
        spoilt = examples.features(with_damage(drawn(amplitudes, DAMAGED), rng))
        every = np.column_stack([whole, _logistic(np.concatenate(examples.empty)[::3], spoilt)])
        passed = (np.mean((kind @ whole[:-1] + whole[-1]).min(1) >= 0) for kind in examples.empty)
        return cls(cells, examples.centre, every[:-1], every[-1], float(max(passed)))

    def rule(self, amplitude: Value) -> tuple[Value, Value]:
        """Whether each of (n, cells) holds a target: if it is whole, and if it is damaged."""
        measured = _measures(amplitude, self.cells)
        centred = measured["features"] - self.centre
        log_odds = concatenate([centred, abs(centred)]).affine(self.weights, self.offsets)
        stands_out = measured["prominence"] >= PROMINENT_DB
        return stands_out | (log_odds[:, :-1].min() >= 0.0), log_odds[:, -1] >= 0.0


class _Examples:
    """The features of windows that owe nothing to any library."""

    def __init__(self, cells: int) -> None:
        self._program = compile_rule(lambda x: _measures(x, cells), cells)
        rng = np.random.default_rng(0)
        shapeless = shapeless_targets(_fewer(SHAPELESS, cells), cells, rng)
        empty = empty_windows(_fewer(EMPTY, cells), cells, rng)
        self.centre = self._program.run(empty[1], "features")[0].mean(axis=0)
        self.shapeless, self.empty = self.features(shapeless), list(map(self.features, empty))

    def features(self, amplitudes: Array) -> Array:
        centred = self._program.run(amplitudes, "features")[0] - self.centre
        return np.hstack([centred, np.abs(centred)])


_generic_examples = lru_cache(maxsize=8)(_Examples)


def _measures(amplitude: Value, cells: int) -> dict[str, Value]:
    """`features`: levels and roughness by distance from the target, and sorted levels of blocks.

    `prominence`: the peak over the floor in dB, less the floor's unevenness and its nulls.
    """
    start = (centre_cell(amplitude, cells, harmonics=4) + (cells - cells // 2)) % cells
    # Negative indices count from the end, which wraps the window without a Mod per cell.
    centred = amplitude.take_along(start + np.arange(-cells, 0)).unit() * float(np.sqrt(cells))
    power, level = centred * centred, (centred + FLOOR).log()
    beside = neighbours(level, cells, 3)

    distance = np.abs(np.arange(cells) - cells // 2) / (cells / 2)
    fine, coarse = (_means(np.digitize(distance, edges)) for edges in (FINE_RINGS, COARSE_RINGS))
    blocks = _means(np.arange(cells) * BLOCKS // cells)
    block_levels = level @ blocks
    steps = abs(block_levels[:, 1:] - block_levels[:, :-1])
    is_outer = np.abs(np.arange(1, BLOCKS) - BLOCKS / 2) >= BLOCKS / 4
    spreads = [
        abs(level - beside(1)) @ coarse,
        abs(level - beside(3)) @ coarse,
        steps @ _means(is_outer),
    ]
    powers = [power @ fine, (power @ blocks).top(BLOCKS)[0]]
    peak, ranked = level.max(keepdims=True), block_levels.top(BLOCKS)[0]
    logarithms = (concatenate(spreads) + FLOOR).log(), (concatenate(powers) + FLOOR**2).log()
    floor, unevenness = ranked[:, -3:-2], ranked[:, -4] - ranked[:, -1]
    prominence = (peak - floor)[:, 0] - unevenness - (floor - level).relu().mean() * NULL_WEIGHT
    return {
        "features": concatenate([level @ fine, peak, ranked, *logarithms]),
        "prominence": prominence * float(20 / np.log(10)),
    }


def _means(groups: Array) -> Array:
    """The matrix that averages each group of cells."""
    members = groups[:, None] == np.unique(groups)
    return np.asarray(members / members.sum(axis=0))


def _fewer(count: int, cells: int) -> int:
    return round(count * min(max(FULL_DRAW_CELLS / cells, 0.25), 1))


def _logistic(empty: Array, targets: Array) -> Array:
    """The slopes and then the offset of a ridge logistic regression, by Newton's method."""
    features = np.concatenate([empty, targets])
    is_target = np.arange(len(features)) >= len(empty)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    design = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    weights = np.zeros(design.shape[1])
    for _ in range(30):
        chance = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        scaled = design * np.sqrt(chance * (1 - chance))[:, None]
        curvature = scaled.T @ scaled + RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (is_target - chance) - RIDGE * weights)
        weights += step
        if np.abs(step).max() < 0.01:
            break
    slopes = weights[:-1] / spread
    # The numbers of examples must not tip the balance.
    return np.append(slopes, weights[-1] - mean @ slopes - np.log(len(targets) / len(empty)))

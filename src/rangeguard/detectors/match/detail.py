"""The detail view: does some library profile look like this one, cell by cell?"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.front import FrontEnd, roughness
from rangeguard.detectors.match.templates import Bank, shifted_copies
from rangeguard.detectors.match.view import Entries, evenly, penalty, run_tagged, without
from rangeguard.graph import Value, compile_rule, concatenate

NEAREST, RIVALS = 3, 7
# Excess roughness times the smoothing's noise gain, as a squared mean absolute distance.
NOISE_WEIGHT = 0.5
RADIUS_SLACK = 0.3
# A stranger may be far from the rivals too, so their log distance counts only this far past r.
RIVAL_REACH = 0.45
ECHO_CANDIDATES = 8
# The library's roughness at which the echo term has none of its weight, and all of it.
AVERAGED, SINGLE_PULSES = 0.05, 0.15


class Detail:
    """novelty = log d - w_r log r - w_v log v + w_e log e

    d is the distance to the nearest templates, r those templates' own distance to their
    neighbours, widened by the query's excess noise, and v the distance to the nearest rivals.
    In single pulses most of d compares noise with noise, so e compares the echoes in amplitude.
    """

    def __init__(
        self,
        front: FrontEnd,
        library: Entries,
        unknown: Array | None,
        quota: int,
        radius_weight: float,
        rival_weight: float,
        noise_weight: float,
        echo_weight: float,
    ) -> None:
        self.front = front
        self.radius_weight, self.rival_weight = radius_weight, rival_weight
        self.noise_weight = noise_weight * NOISE_WEIGHT * front.noise_gain

        def describe(x: Value) -> dict[str, Value]:
            amplitude = front.amplitude(x)
            rough = roughness(amplitude, front.cells).reshape(-1, 1)
            return {"values": concatenate([front.levels(amplitude), rough])}

        program = compile_rule(describe, front.raw_cells)
        templates = library.thinned(quota)
        values = program.run(templates.values, "values")[0]
        self.bank = Bank(values[:, :-1], templates.types)
        self.roughness, self.folds = values[:, -1], templates.folds
        self.echo_weight = float(
            np.interp(np.median(self.roughness), [AVERAGED, SINGLE_PULSES], [0, echo_weight])
        )
        # Repeated pulses would make a radius tiny, so other blocks set a limit to it.
        self.log_radii = np.maximum(
            self._log_radii(np.arange(len(templates))),
            self._log_radii(templates.blocks) - RADIUS_SLACK,
        )
        self.unknown = None
        if unknown is not None:
            levels = program.run(unknown[evenly(np.arange(len(unknown)), 4 * quota)], "values")[0]
            self.unknown = Bank(levels[:, :-1], np.zeros(len(levels), dtype=np.int64))

    def rule(self, x: Value, fold: Value | None = None, *, echoes: bool = True) -> dict[str, Value]:
        amplitude = self.front.amplitude(x)
        levels = self.front.levels(amplitude)
        copies = shifted_copies(levels, self.front.cells)
        excluded = None if fold is None else without(fold, self.folds, self.bank.types)
        distance, template, shift = self.bank.search(copies, excluded)
        nearest, types = template[..., :NEAREST], template.lookup(self.bank.types)

        excess = roughness(amplitude, self.front.cells) - nearest.lookup(self.roughness).mean()
        noise = excess.relu().reshape(-1, 1) * self.noise_weight
        radius = (nearest.lookup(np.exp(2 * self.log_radii)) + noise).log().mean() * 0.5
        rivals = self._rivals(distance, types).minimum(radius + RIVAL_REACH)
        novelty = (
            distance[..., :NEAREST].mean()
            - radius * float(self.radius_weight)
            - rivals * float(self.rival_weight)
        )
        if echoes and self.echo_weight:
            novelty = novelty + self._echo_distance(copies, template, shift) * self.echo_weight
        if self.unknown is not None:
            lead = distance[..., :1] - self.unknown.search(copies)[0][..., :1]
            novelty = novelty + lead.relu().reshape(-1)
        return {
            "novelty": novelty,
            "type": types.take(0, axis=1),
            "features": levels @ self.bank.basis,
            "seen": copies.per_row(shift[:, 0]),
            "expected": template.take(0, axis=1).lookup(self.bank.levels),
        }

    def _echo_distance(self, copies: Value, template: Value, shift: Value) -> Value:
        shifts = shift[..., :ECHO_CANDIDATES]
        seen = _echoes(copies.per_row(shifts))
        expected = _echoes(template[..., :ECHO_CANDIDATES].lookup(self.bank.levels))
        distance = ((seen - expected).reduce("L2") + 1e-3).log()
        return distance.top(min(NEAREST, self.bank.size), largest=False)[0].mean()

    def _rivals(self, distance: Value, types: Value) -> Value:
        """The nearest templates of other types; in a library of one type, the next nearest."""
        size = self.bank.size
        if not self.bank.by_type:
            return distance[:, size // 5 : max(1, 2 * size // 3)].mean()
        is_own = types.equals(types[..., :1]).astype(np.float32)
        others = (distance + is_own * 100.0).minimum(distance[..., size - 1 : size])
        return others.top(RIVALS, largest=False)[0].mean()

    def _log_radii(self, tags: Array) -> Array:
        def radius(levels: Value, tag: Value) -> dict[str, Value]:
            copies = shifted_copies(levels, self.front.cells)
            distance = self.bank.search(copies, penalty(tag, tags))[0]
            return {"radius": distance[..., :RIVALS].mean()}

        return run_tagged(radius, self.bank.levels, tags, "radius")[0]


def _echoes(levels: Value) -> Value:
    """The square roots of the amplitudes, at unit length."""
    return (levels * 0.5).exp().unit()

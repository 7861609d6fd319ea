"""The front end, through which every profile passes before any method sees it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Self

import numpy as np

from rangeguard.core.decisions import CORRUPT, JUDGED, NO_TARGET
from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly
from rangeguard.graph import Value, compile_rule, compute, where
from rangeguard.signal import clutter
from rangeguard.signal.damage import Damage
from rangeguard.signal.floor import Floor
from rangeguard.signal.outline import outline, span_of
from rangeguard.signal.presence import Presence
from rangeguard.signal.receiver import Receiver
from rangeguard.signal.window import FAINTEST, relative

# How many windows of each kind are learnt from. A long window gets fewer, down to a quarter.
EXAMPLES, EXAMPLE_CELLS = 1600, 256
# Echoes are still targets in this much noise, and sunk this far into the floor, as at a steep look.
SNR_DB, FAINT_SNR_DB, SUNK_DB = (0.0, 30.0), (0.0, 8.0), 18.0


@dataclass(frozen=True)
class Front:
    """Undoes what the receiver did, and judges whether a window holds a usable target."""

    receiver: Receiver
    span: int
    presence: Presence
    damage: Damage

    @classmethod
    def fit(cls, profiles: Array, *, trusted: bool = True) -> Self:
        """Learn from a library's raw amplitudes. If not `trusted`, a sixth may be corrupt."""
        rng = np.random.default_rng(0)
        sample = profiles[evenly(len(profiles), _fewer(profiles[0].size))]
        receiver = Receiver.fit(sample)
        sound = receiver.sound(sample)
        span = span_of(sound)
        undone = compute(lambda x: receiver.rule(x)[0], sample)
        undone = undone.reshape(len(sample), -1, sound.shape[1])
        damage = Damage.fit(undone, clutter.with_noise(undone, SNR_DB, rng), trusted)
        return cls(receiver, span, _presence(sound, receiver.floor, span, trusted, rng), damage)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one raw profile: (cells,) or (channels, cells)."""
        return self.receiver.shape

    @property
    def cells(self) -> Array:
        """The raw place of each cell of `amplitude`."""
        return self.receiver.cells

    def rule(self, x: Value) -> dict[str, Value]:
        """`amplitude`, which the methods take; `reason`, a code of `core.decisions`; `clarity`.

        If some cells are left out, `kept` repeats `cells` for each row.
        """
        amplitude, evened = self.receiver.rule(x)
        measured = outline(evened, len(self.cells), self.span)
        holds_whole, holds_damaged = self.presence.rule(measured["features"])
        if len(self.shape) == 1:
            channels, logs = evened.amplitude[:, None], evened.logs[:, None]
        else:
            channels = relative(amplitude, (1, 2))
            logs = (channels + FAINTEST).log()
        is_damaged, is_dead = self.damage.rule(channels, logs)
        # Clutter has spikes and nulls of its own, so only a target can be corrupt.
        is_corrupt = is_dead | (is_damaged & (holds_whole | holds_damaged))
        outputs = {
            "amplitude": amplitude,
            "reason": where(is_corrupt, CORRUPT, where(holds_whole, JUDGED, NO_TARGET)),
            "clarity": measured["clarity"],
        }
        if len(self.cells) < self.shape[-1]:
            outputs["kept"] = (outputs["reason"][:, None] * 0).astype("f") + self.cells.astype("f")
        return outputs

    def reasons(self, profiles: Array) -> Array:
        return compile_rule(self.rule, self.shape).run(profiles, "reason")[0]

    def empty_windows(self, count: int, rng: np.random.Generator) -> Array:
        """About so many raw windows without a target, as this receiver would give them."""
        rows = max(count // 5, 1) * math.prod(self.shape[:-1])
        kinds = clutter.empty_windows(rows, len(self.cells), rng)
        return self.receiver.delivered(np.concatenate(kinds)).reshape(-1, *self.shape)


def _presence(
    sound: Array, floor: Floor, span: int, trusted: bool, rng: np.random.Generator
) -> Presence:
    """Learnt from a library's amplitudes (n, cells), from copies of them and from drawn windows."""
    count, cells = sound.shape
    program = compile_rule(lambda x: outline(floor.evened(x), cells, span), cells)

    def measured(amplitudes: Array, what: str = "features") -> Array:
        return program.run(amplitudes * np.exp(floor.constant, dtype="f"), what)[0]

    # A small library is repeated, so that it gets as many different copies as a large one.
    library = np.resize(sound, (max(count, _fewer(cells) // 2), cells))
    moved, (shapeless, *empty) = clutter.rolled(library, rng), _examples(cells)
    if 0.5 < (is_live := sound > FAINTEST).mean() < 0.99:
        # Where each row is padded to its own length, so is an empty window.
        empty.append(empty[0] * np.resize(is_live, empty[0].shape))
    noise = np.quantile(measured(rng.rayleigh(size=(100, cells)), "clarity"), 0.9)
    weakened = [clutter.with_noise(moved, snr_db, rng) for snr_db in (SNR_DB, FAINT_SNR_DB)]
    weakened.append(clutter.sunk(library, SUNK_DB, rng))
    # What the noise has drowned is no example of a target.
    is_clear = (measured(each, "clarity")[:, None] > noise for each in weakened)
    copies = map(np.where, is_clear, map(measured, weakened), repeat(np.nan))
    damaged = measured(clutter.with_damage(library, rng))
    return Presence.fit(
        [measured(library), *copies, damaged], measured(shapeless), [*map(measured, empty)], trusted
    )


def _fewer(cells: int) -> int:
    return round(EXAMPLES * min(max(EXAMPLE_CELLS / cells, 0.25), 1))


@lru_cache(maxsize=4)
def _examples(cells: int) -> list[Array]:
    """Windows that owe nothing to any library: shapeless targets, then each kind of empty one."""
    rng, count = np.random.default_rng(0), _fewer(cells)
    return [clutter.shapeless_targets(count, cells, rng), *clutter.empty_windows(count, cells, rng)]

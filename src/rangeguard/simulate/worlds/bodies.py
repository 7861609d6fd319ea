"""Random targets as scattering centres, and their relatives: other types and other individuals."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from rangeguard.core.profiles import Array

CENTRES = 72
PARTS = 8
ABSENT = -20.0


def one_of(rng: np.random.Generator, values: list[Any], p: list[float] | None = None) -> Any:
    """NumPy's types take a choice from any list for a whole number."""
    return rng.choice(values, p=p)


def log_uniform(rng: np.random.Generator, lowest: float, highest: float) -> float:
    return float(np.exp(rng.uniform(np.log(lowest), np.log(highest))))


@dataclass(frozen=True)
class Style:
    """What the targets of one world have in common."""

    length: float
    width: float
    height: float
    spread: float
    """Of the centres' log amplitudes."""
    gathered: float
    """The share of centres that lie on their part; the others lie anywhere on the hull."""
    directivity: float
    flashes: float
    """The share of centres that are flat faces, seen only square on."""
    present: float
    scintillation: float
    shading: float
    """How much weaker, in log amplitude, the far end is."""
    backlobe: float
    """The share of its amplitude that a centre returns in every direction."""


@dataclass(frozen=True)
class Bodies:
    """Each array is bodies x centres. Centres that are neighbours in order form one part."""

    style: Style
    x: Array
    y: Array
    z: Array
    strength: Array
    facing: Array
    directivity: Array
    phase: Array
    ripple: Array
    """How many times the strength rises and falls in a radian of aspect, times 2 pi."""
    tilt: Array
    """The same for elevation."""

    @classmethod
    def ancestor(cls, rng: np.random.Generator, length: float, is_slender: bool) -> Self:
        style = Style(
            length=length,
            width=length * rng.uniform(0.08, 0.25 if is_slender else 0.95),
            height=length * rng.uniform(0.05, 0.4),
            spread=rng.uniform(0.4, 1.5),
            gathered=rng.uniform(0.2, 0.9),
            directivity=rng.uniform(-1, 2.5),
            flashes=one_of(rng, [0, 0.05, 0.15]),
            present=rng.uniform(0.25, 1),
            scintillation=rng.uniform(0, 0.7),
            shading=rng.uniform(0, 2.5),
            backlobe=log_uniform(rng, 0.01, 0.3),
        )
        return cls._random(rng, style, 1)

    @classmethod
    def _random(cls, rng: np.random.Generator, style: Style, count: int) -> Self:
        shape = count, CENTRES
        is_gathered = rng.random(shape) < style.gathered

        def placed(size: float) -> Array:
            on_part = _by_part(rng.uniform(-0.45, 0.45, (count, PARTS))) + rng.normal(
                0, 0.06, shape
            )
            return size * np.where(is_gathered, on_part, rng.uniform(-0.5, 0.5, shape))

        x, y = placed(style.length), placed(style.width)
        is_face = rng.random(shape) < style.flashes
        facing = np.arctan2(y / style.width, x / style.length) + rng.normal(0, 1.2, shape)
        is_absent = rng.random(shape) > style.present
        by_part = _by_part(rng.normal(0, rng.uniform(0, 0.8), (count, PARTS)))
        return cls(
            style,
            x,
            y,
            z=style.height * rng.random(shape) ** 1.5,
            strength=rng.normal(by_part + 1.5 * is_face + ABSENT * is_absent, style.spread),
            facing=np.where(is_face, np.round(facing / (np.pi / 2)) * np.pi / 2, facing),
            directivity=np.exp(rng.normal(np.where(is_face, 5.5, style.directivity), 1)),
            phase=rng.uniform(0, 2 * np.pi, shape),
            ripple=np.exp(rng.uniform(1, 4, shape)),
            tilt=rng.normal(0, 8, shape),
        )

    def relatives(self, rng: np.random.Generator, count: int) -> Self:
        """Types that descend from this one body: some near twins, some with nothing in common."""
        kept = rng.uniform(0, 0.9) * rng.random((count, 1)) ** 0.7
        bodies = self._rows(np.zeros(count, dtype=int))._rebuilt(rng, 1 - kept)
        sizes = np.exp(rng.normal(0, rng.uniform(0.02, 0.2), (count, 1)))
        bodies = bodies._scaled(sizes, sizes * np.exp(rng.normal(0, 0.1, (count, 1))))
        return replace(bodies, strength=bodies.strength + rng.normal(0, 0.25, (count, 1)))

    def individuals(self, rng: np.random.Generator, each: int, variety: float) -> Self:
        """`each` of every body, with parts added, missing, moved or turned."""
        bodies = self._rows(np.repeat(np.arange(len(self.x)), each))
        count, shape = len(bodies.x), bodies.x.shape
        bodies = bodies._rebuilt(rng, np.full((count, 1), variety * rng.uniform(0, 0.35)))
        is_changed = rng.random((2, count, PARTS)) < variety * rng.uniform(0, 0.25, (2, 1, 1))
        turn = _by_part(is_changed[0] * rng.normal(0, 0.4, (count, PARTS)))
        moved = (bodies.x + 1j * bodies.y) * np.exp(1j * turn)
        nudge = variety * rng.uniform(0, 0.7) * rng.normal(size=(2, *shape))
        weakened = rng.normal(ABSENT * _by_part(is_changed[1]), variety * rng.uniform(0, 0.6))
        bodies = replace(
            bodies,
            x=moved.real + nudge[0],
            y=moved.imag + nudge[1],
            facing=bodies.facing + turn,
            strength=bodies.strength + weakened,
        )
        sizes = np.exp(rng.normal(0, variety**2 * one_of(rng, [0, 0.01, 0.05]), (count, 1)))
        return bodies._scaled(sizes, sizes)

    def hulls(self, rng: np.random.Generator, each: int) -> Self:
        """`each` of every body, alike only in layout and roughly in size, as ships of a class."""
        bodies = self._rows(np.repeat(np.arange(len(self.x)), each))
        count, style = len(bodies.x), self.style
        new = self._random(rng, style, count)
        slide = _by_part(rng.normal(0, rng.uniform(0, 0.06), (count, PARTS)))
        slide += rng.normal(0, rng.uniform(0.005, 0.04), slide.shape)
        strength = rng.normal(bodies.strength, rng.uniform(0.3, 0.8))
        new = replace(new, x=bodies.x + slide * style.length, z=bodies.z, strength=strength)
        classes = np.repeat(rng.normal(0, rng.uniform(0, 0.4), len(self.x)), each)
        sizes = np.exp(classes + rng.uniform(-1, 1, count) * rng.uniform(0.05, 0.7))[:, None]
        return new._scaled(sizes, sizes)

    def drawn(self, rng: np.random.Generator) -> Self:
        """As a drawing has them: without some of the centres, and wrong in the others' strength."""
        is_lacking = rng.random(self.x.shape) < rng.uniform(0.05, 0.4)
        errors = rng.normal(ABSENT * is_lacking, rng.uniform(0, 0.4))
        return replace(self, strength=self.strength + errors)

    def seen_from(self, bodies: Array, aspect: Array, elevation: Array) -> tuple[Array, ...]:
        """The range, amplitude and own phase of each centre, profiles x centres."""
        seen, style = self._rows(bodies, np.float32), self.style
        aspect, elevation = (angle.astype(np.float32)[:, None] for angle in (aspect, elevation))
        nearness = seen.x * np.cos(aspect) + seen.y * np.sin(aspect)
        ranges = -nearness * np.cos(elevation) - seen.z * np.sin(elevation)
        lobe = np.exp(np.maximum(seen.directivity * (np.cos(aspect - seen.facing) - 1), -20))
        lobe += np.float32(style.backlobe)
        ripple = np.sin(seen.ripple * aspect + seen.tilt * elevation + seen.phase)
        level = (
            seen.strength + style.scintillation * ripple + style.shading / style.length * nearness
        )
        return ranges, np.exp(np.maximum(level, -12)) * lobe, seen.phase

    def _arrays(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def _rows(self, rows: Array, kind: type = np.float64) -> Self:
        return type(self)(self.style, *(v.astype(kind)[rows] for v in self._arrays().values()))

    def _rebuilt(self, rng: np.random.Generator, share: Array) -> Self:
        """With this share of each body's centres drawn anew, singly or as whole parts."""
        count = len(self.x)
        lots = (
            rng.random(self.x.shape) if rng.random() < 0.5 else _by_part(rng.random((count, PARTS)))
        )
        new = self._random(rng, self.style, count)._arrays()
        mixed = (np.where(lots < share, new[name], old) for name, old in self._arrays().items())
        return type(self)(self.style, *mixed)

    def _scaled(self, lengths: Array, widths: Array) -> Self:
        return replace(self, x=self.x * lengths, y=self.y * widths, z=self.z * widths)


def _by_part(values: Array) -> Array:
    return np.repeat(values, CENTRES // PARTS, axis=-1)

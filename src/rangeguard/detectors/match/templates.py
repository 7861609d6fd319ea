"""The bank of templates, and the search for each profile's likeliest types in it."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.front import FLOOR, Echo, FrontEnd
from rangeguard.graph import Value, compile_rule, concatenate, stack, where

# Taken from a similarity, this puts an entry behind all real ones.
FAR = 1e6
SHIFTS = np.arange(-4, 4.5, 0.5)
COARSE_SHIFTS = (-3, -1, 0, 1, 3)
COARSE_WIDTH = 48
COARSE_EXPONENT = 0.08
SHORTLIST, SHORTLISTED_TYPES = 32, 4
# A candidate is a type with its KEPT nearest templates, of which NEAREST give its distance.
KEPT, NEAREST = 6, 3
# Cells under this multiple of a profile's excess noise are not told apart.
NOISE_FLOOR = 1.5
MOST_NOISE = 0.8
# The log distance of a type that has no template to compare with.
UNUSABLE = 4.0


@dataclass(frozen=True)
class Candidates:
    """The two likeliest types of each profile, the likelier first.

    Where only one type can be compared, its further templates stand in for the second.
    Levels are log amplitudes without their mean.
    """

    types: Value
    """(n, 2)"""
    rows: Value
    """(n, 2, KEPT): the templates, nearest first."""
    distances: Value
    """The same shape: the log of the mean absolute difference in level."""
    rivals: Value
    """(n,): the same for the nearest templates of other types, or else for the next nearest."""
    is_alone: Value
    """(n,): whether there was no other type."""
    seen: Value
    """(n, channels, cells): the profile's levels."""
    templates: Value
    """(n, 2, KEPT, channels, cells): levels, shifted onto the profile and as noisy as it."""
    noise: Value
    """(n, channels, 2): the level of the profile's noise, and of what exceeds the library's."""


class Bank:
    """Templates type by type, each type padded to one `depth`.

    A cheap comparison in a few principal components picks a shortlist for the exact one.
    """

    def __init__(self, front: FrontEnd, profiles: Array, types: Array) -> None:
        self.front = front

        def describe(x: Value) -> dict[str, Value]:
            echo = front.echo(x)
            return {"power": echo.power, "noise": echo.noise, "coarse": _coarse(echo)}

        program = compile_rule(describe, profiles.shape[1:])
        self.power, self.noise, coarse = program.run(profiles, "power", "noise", "coarse")
        self.typical_noise = np.median(self.noise, axis=0)
        self.types, self.type_count = types, int(types.max()) + 1
        self.searched = min(self.type_count, SHORTLISTED_TYPES)
        self.each = SHORTLIST // self.searched
        counts = np.bincount(types)
        self.depth = max(int(counts.max()), self.each)
        is_real = (np.arange(self.depth) < counts[:, None]).ravel()
        self.slots = np.zeros(len(is_real), dtype=np.int64)
        self.slots[is_real] = np.argsort(types, kind="stable")

        self.basis = _coarse_basis(coarse)
        points = coarse.reshape(len(coarse), -1) @ self.basis.reshape(-1, self.basis.shape[-1])
        self.points: Array = points[self.slots].T
        self.offsets = np.where(is_real, (self.points**2).sum(axis=0) / -2, -FAR)

    def search(self, echo: Echo, penalty: Value | None = None) -> Candidates:
        """`penalty`, (n, slots), counts against templates in the shortlist; FAR rules one out."""
        channels, cells = self.front.channels, self.front.cells
        types, rows, is_usable = self._shortlist(echo, penalty)
        count = self.searched * self.each

        excess = (echo.noise - self.typical_noise).clip(0.0, MOST_NOISE)
        floor = excess * NOISE_FLOOR + FLOOR
        seen = (echo.power + floor).log()
        centre = seen.mean(keepdims=True)
        seen = (seen - centre) * 0.5
        lacking = (echo.noise[:, None] - rows.lookup(self.noise)).clip(0.0, MOST_NOISE)
        levels = (rows.lookup(self.power) + (lacking + floor[:, None]) / (1.0 - lacking)).log()
        levels = (levels - levels.mean(keepdims=True)).reshape(-1, count, channels * cells)

        # Log powers until the last step, which spares halving all the templates.
        copies = self.front.filtered(seen, 2 * _lanczos(SHIFTS)).transpose(0, 2, 1, 3)
        copies = copies.reshape(-1, len(SHIFTS), channels * cells)
        shifts = (levels @ copies.transpose(0, 2, 1)).argmax()
        gaps = abs(levels - copies.per_row(shifts)).mean()
        distances = where(is_usable, (gaps * 0.5 + 1e-3).log(), UNUSABLE)

        chosen, rivals, is_alone = self._ranked(distances)
        templates = self._shifted(levels.per_row(chosen) * 0.5, shifts.take_along(chosen))
        noise = ((concatenate([echo.noise, excess]) + FLOOR).log() - centre) * 0.5
        return Candidates(
            types.take_along(chosen[:, [0, KEPT]] // self.each),
            rows.take_along(chosen).reshape(-1, 2, KEPT),
            distances.take_along(chosen).reshape(-1, 2, KEPT),
            rivals,
            is_alone,
            seen,
            templates,
            noise,
        )

    def features(self, echo: Echo) -> Value:
        """(n, width): the profile in the principal components."""
        size = self.front.channels * self.front.cells
        return _coarse(echo).reshape(-1, size) @ self.basis.reshape(size, -1)

    def _shortlist(self, echo: Echo, penalty: Value | None) -> tuple[Value, Value, Value]:
        """The types, (n, searched); their rows, (n, searched x each); and which may be used."""
        size = self.front.channels * self.front.cells
        coarse = _coarse(echo).reshape(-1, size)
        first, *others = (
            (coarse @ np.roll(self.basis, shift, axis=1).reshape(size, -1)) @ self.points
            for shift in COARSE_SHIFTS
        )
        similarity = first.maximum(*others) + self.offsets
        if penalty is not None:
            similarity = similarity - penalty
        similarity = similarity.reshape(-1, self.type_count, self.depth)
        types = similarity.max().top(self.searched)[1]
        similarity, places = similarity.per_row(types).top(self.each)
        # A type with too few templates to use repeats its best one.
        places = where(similarity > -FAR / 2, places, places[..., :1])
        is_usable = (similarity[..., :1] > -FAR / 2).broadcast(self.each)
        rows = (places + types[..., None] * self.depth).lookup(self.slots)
        count = self.searched * self.each
        return types, rows.reshape(-1, count), is_usable.reshape(-1, count)

    def _ranked(self, distances: Value) -> tuple[Value, Value, Value]:
        """The two candidates' templates, (n, 2 KEPT) in the shortlist; `rivals`; `is_alone`."""
        distances, ranks = distances.reshape(-1, self.searched, self.each).top(self.each, False)
        by_type, order = distances[..., :NEAREST].mean().top(self.searched, largest=False)
        second = min(1, self.searched - 1)
        is_alone = (by_type[:, second] >= UNUSABLE) | order[:, second].equals(order[:, 0])
        starts = order * self.each
        further = starts[:, 0] + min(2 * KEPT, self.each - KEPT)
        starts = stack([starts[:, 0], where(is_alone, further, starts[:, second])])
        places = (starts[..., None] + np.arange(KEPT)).reshape(-1, 2 * KEPT)

        count = self.searched * self.each
        others = distances.per_row(order[:, second:]).reshape(-1, count - second * self.each)
        rivals = where(
            is_alone,
            distances.reshape(-1, count).take_along(places[:, KEPT:]).mean(),
            others.top(KEPT, largest=False)[0].mean(),
        )
        ranks = ranks + np.arange(self.searched)[:, None] * self.each
        return ranks.reshape(-1, count).take_along(places), rivals, is_alone

    def _shifted(self, levels: Value, shifts: Value) -> Value:
        """Templates, (n, 2 KEPT, channels x cells), moved back by the profile's best shifts."""
        channels, cells = self.front.channels, self.front.cells
        halves = self.front.filtered(levels, _lanczos(np.array([0, 0.5])))
        whole, half = np.divmod(np.rint(-2 * SHIFTS).astype(int)[:, None], 2)
        places = half * cells + (np.arange(cells) + whole) % cells
        places = shifts.reshape(-1, 1).lookup(places).broadcast(1, channels, 1)
        moved = halves.reshape(-1, channels, 2 * cells).take_along(places)
        return moved.reshape(-1, 2, KEPT, channels, cells)


def evenly(rows: Array, count: int) -> Array:
    """At most `count` of the rows, evenly spaced."""
    return rows.take(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))


def _coarse(echo: Echo) -> Value:
    """A root of the power: it weighs weak scatterers almost as the log does, and noise less."""
    roots = ((echo.power + FLOOR).log() * COARSE_EXPONENT).exp()
    return roots - roots.mean(keepdims=True)


def _lanczos(shifts: Array) -> Array:
    reach = int(np.abs(shifts).max()) + 3
    offsets = np.arange(-reach, reach + 1) - shifts[:, None]
    kernels = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return np.asarray(kernels.round(9) / kernels.sum(axis=1, keepdims=True))


def _coarse_basis(coarse: Array) -> Array:
    """(channels, cells, width), from shifted copies too, so that it spans those."""
    sample = coarse[evenly(np.arange(len(coarse)), 400)]
    sample = np.concatenate([np.roll(sample, shift, axis=-1) for shift in (-3, 0, 3)])
    directions = principal_directions(sample.reshape(len(sample), -1), COARSE_WIDTH)
    return directions.reshape(*coarse.shape[1:], -1)


def principal_directions(rows: Array, count: int) -> Array:
    """At most `count` orthonormal columns, by the smaller of the rows' two Gram matrices."""
    if rows.shape[1] <= len(rows):
        return np.asarray(np.linalg.eigh(rows.T @ rows)[1][:, -count:])
    mixtures = np.linalg.eigh(rows @ rows.T)[1][:, ::-1][:, :count]
    return np.asarray(np.linalg.qr(rows.T @ mixtures)[0])

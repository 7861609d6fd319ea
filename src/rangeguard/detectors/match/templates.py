"""The bank of templates, and the search for each profile's likeliest types in it."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly, rows_by_type
from rangeguard.detectors.match.framing import FLOOR, HIDDEN_NOISE, Echo, Framing
from rangeguard.graph import Value, compile_rule, concatenate, where

# Taken from a similarity, this puts an entry behind all real ones.
FAR = 1e6
SHORTLIST = 4
# The comparator sees the KEPT nearest templates of two types. NEAREST give a type's distance.
KEPT, NEAREST = 6, 3
# Wider searches than these gained under 0.1 points of AUC on the development libraries.
SHIFTS, WIDTH = np.arange(-4, 4.5, 0.5), 63
# Three shifts of 32 components lost 0.3 points there.
ROUGH_SHIFTS, ROUGH_WIDTH = (-3.0, -1.0, 0.0, 1.0, 3.0), 48
HANDS = 10
MOST_NOISE = 0.8
# Noise is given to a profile that is cleaner than this quantile of its library: so many times the
# library's where it has no floor either, and at most this share of the library's floor. All three
# were chosen by the AUC and the false alarms of cleaner fields on the development libraries.
CLEANEST, FLOOR_GAIN, MOST_OF_FLOOR = 0.1, 2.0, 0.5
# The log distance of a type that has no template to compare with.
UNUSABLE = 4.0


@dataclass(frozen=True)
class Candidates:
    """The types that each profile may be of, the nearest first."""

    types: Value
    """(n, SHORTLIST). A place that no type can fill repeats the first."""
    is_usable: Value
    """The same shape: false for such a place."""
    distances: Value
    """The same shape: the log distance to the type's nearest templates."""
    power: Value
    """(n, channels, 1 + 2 KEPT, cells): the profile, then templates shifted onto it."""
    noise: Value
    """(n, channels, 1 + 2 KEPT, 1): the power of the noise in each of those."""
    excess: Value
    """(n, channels, 1): how much more noise the profile has than is usual in the library."""
    point: Value
    """(n, width): the profile in the library's principal components."""


class Bank:
    """Templates in `slots`: each type's are dealt in turn into HANDS hands of one `depth`.

    A rough comparison picks the best of each hand, which is far cheaper than sorting, and finds
    neighbouring views because those lie in different hands. A finer one aligns and ranks them.
    """

    def __init__(self, framing: Framing, profiles: Array, types: Array) -> None:
        self.framing, self.type_count = framing, int(types.max()) + 1

        def describe(x: Value) -> dict[str, Value]:
            echo = framing.echo(x)
            levels = _levels(echo.smooth * echo.smooth)
            return {"smooth": echo.smooth, "grounds": echo.grounds, "levels": levels}

        program = compile_rule(describe, profiles.shape[1:])
        self.smooth, grounds, levels = program.run(profiles, "smooth", "grounds", "levels")
        self.noise, sample = grounds[..., :1], evenly(len(profiles), 1200)
        self.clean_grounds, typical = np.quantile(grounds, [CLEANEST, 0.5], axis=0)
        self.typical_noise, self.typical_floor = np.hsplit(typical, 2)
        ranks = ((np.arange(16) + 0.5) * framing.cells / 16).astype(int)
        self.typical_power = np.mean(np.sort(self.smooth[sample])[..., ranks] ** 2, axis=0)
        self.basis = _principal_components(levels[sample])
        points = np.tensordot(levels, self.basis, 2)
        # With a 1 before a profile's own point, their product ranks the templates by distance.
        self.points = np.column_stack([np.sum(points**2, axis=1) / -2, points])

        self.depth = -(-int(np.bincount(types).max()) // HANDS)
        dealt = np.full((self.type_count, self.depth * HANDS), -1)
        for hands, rows in zip(dealt, rows_by_type(types), strict=True):
            hands[: len(rows)] = rows
        slots = dealt.reshape(-1, self.depth, HANDS).transpose(0, 2, 1).ravel()
        self.slots, self.is_empty = np.maximum(slots, 0), slots < 0

    def echo(self, x: Value) -> Echo:
        """A profile cleaner than nearly all the library is given noise, or it would match nothing.

        It gets what the library's steps show, and more only as far as its floor is lower too: a
        smooth floor is clutter, and how far a target stands above that tells its type.
        """
        echo = self.framing.echo(x)
        shares = (1.0 - echo.grounds / (self.clean_grounds + 1e-12)).relu()
        shares = shares * shares
        lack = shares[..., :1] * (shares[..., 1:] * FLOOR_GAIN + 1 / HIDDEN_NOISE)
        most = self.typical_floor * MOST_OF_FLOOR
        return self.framing.with_noise(echo, (lack * self.typical_noise).minimum(most))

    def search(self, echo: Echo, is_left_out: Value | None = None) -> Candidates:
        """`is_left_out`, (n, slots), marks the templates that a profile must not meet."""
        power, noise = echo.smooth * echo.smooth, echo.grounds[..., :1]
        excess = excess_noise(noise, power.graph.constant(self.typical_noise))
        levels = self._levels_in_library(power, excess)
        points = self._points(levels)
        searched = min(self.type_count, SHORTLIST)
        similarity = self.by_type(self._rough_similarity(points), is_left_out)
        types = similarity.max().top(searched)[1]
        rows, best = self.best_of_each_hand(similarity, types)

        by_shift = points @ rows.lookup(self.points).transpose(0, 2, 1)
        squares = levels.reduce("SumSquare", keep=True) * 0.5 - by_shift.max(axis=1)
        distances = where(best > -FAR / 2, squares.maximum(1e-4).log() * 0.5, UNUSABLE)

        nearest, hands = distances.reshape(-1, searched, HANDS).top(HANDS, largest=False)
        # A type with too few templates repeats its best one.
        hands = where(nearest < UNUSABLE, hands, hands[..., :1])
        nearest = where(nearest < UNUSABLE, nearest, nearest[..., :1])
        by_type, order = nearest[..., :NEAREST].mean().top(searched, largest=False)
        places = np.minimum(np.arange(SHORTLIST), searched - 1)
        is_usable = (by_type[:, places] < UNUSABLE) & (np.arange(SHORTLIST) < searched)
        order = where(is_usable, order[:, places], order[:, :1])

        chosen = hands.per_row(order[:, :2])
        # Without a rival, the type's furthest templates stand in for one.
        chosen = where(is_usable[:, :2, None], chosen[..., :KEPT], chosen[..., -KEPT:])
        chosen = (chosen + order[:, :2, None] * HANDS).reshape(0, -1)
        rows, shifts = rows.take_along(chosen), by_shift.transpose(0, 2, 1).per_row(chosen).argmax()
        their_noise = rows.lookup(self.noise).transpose(0, 2, 1, 3)
        return Candidates(
            types.take_along(order),
            is_usable,
            by_type[:, places],
            concatenate([power[:, :, None], self._shifted(rows, shifts)], axis=2),
            concatenate([noise[:, :, None], their_noise], axis=2),
            excess,
            points[:, len(SHIFTS) // 2, 1:],
        )

    def by_type(self, similarity: Value, is_left_out: Value | None) -> Value:
        """From (n, slots) to (n, types, their slots), with those that are left out far behind."""
        if is_left_out is not None:
            similarity = similarity - is_left_out.astype(np.float32) * FAR
        return similarity.reshape(-1, self.type_count, HANDS * self.depth)

    def best_of_each_hand(self, similarity: Value, types: Value) -> tuple[Value, Value]:
        """A template from each hand of these types, and its similarity, (n, types x HANDS)."""
        similarity = similarity.per_row(types).reshape(0, -1, self.depth)
        hands = (types[..., None] * HANDS + np.arange(HANDS)).reshape(0, -1)
        return (hands * self.depth + similarity.argmax()).lookup(self.slots), similarity.max()

    def _levels_in_library(self, power: Value, excess: Value) -> Value:
        """(n, channels x cells), with the contrast that the profile would have in the library."""
        typical = power.graph.constant(self.typical_power)
        clean, noisy = (
            _levels(each).reduce("L2", keep=True) + 1e-6
            for each in (typical, typical * (1.0 - excess) + excess * 1.5)
        )
        levels = _levels(power + excess * 0.5) * (clean / noisy)
        return levels.reshape(0, -1)

    def _points(self, levels: Value) -> Value:
        """(n, shifts, 1 + width): a 1, and then the components."""
        basis = np.pad(self.basis, [(0, 0), (0, 0), (1, 0)])
        bases = np.stack([_moved(basis, -shift, axis=1) for shift in SHIFTS], axis=2)
        ones = np.tile(np.arange(basis.shape[2]) == 0, len(SHIFTS)).astype(float)
        return levels.affine(bases.reshape(-1, len(ones)), ones).reshape(-1, *bases.shape[2:])

    def _rough_similarity(self, points: Value) -> Value:
        """(n, slots), in the strongest components and at a few shifts."""
        rough = self.points[self.slots, :ROUGH_WIDTH].T
        rough[0, self.is_empty] = -FAR
        points = points[:, np.searchsorted(SHIFTS, ROUGH_SHIFTS), :ROUGH_WIDTH]
        return (points @ rough).max(axis=1)

    def _shifted(self, rows: Value, shifts: Value) -> Value:
        """The power of these templates, (n, channels, templates, cells), moved onto the profile."""
        channels, cells, reach = self.framing.channels, self.framing.cells, int(SHIFTS[-1])
        # The runtime works this table out once, as it loads the graph.
        smooth = rows.graph.constant(self.smooth)
        halves = self.framing.filtered(smooth, np.array([_lanczos(0.0), _lanczos(0.5)]))
        halves = halves[..., np.arange(-reach, cells + reach) % cells]
        length = cells + 2 * reach
        whole, half = np.divmod(np.rint(-2 * SHIFTS).astype(int), 2)
        starts = rows * (channels * 2 * length) + shifts.lookup(half * length + whole + reach)
        steps = np.arange(channels)[:, None, None] * 2 * length + np.arange(cells)
        places = starts.astype(np.int32)[:, None, :, None] + steps.astype(np.int32)
        moved = (halves * halves).reshape(-1).take_along(places.reshape(-1), axis=0)
        return moved.reshape(-1, channels, 2 * KEPT, cells)


def excess_noise(own: Value, theirs: Value) -> Value:
    """The profile's noise that the others lack."""
    return (own - theirs).clip(0.0, MOST_NOISE)


def _levels(power: Value) -> Value:
    """Log powers without their mean, so that weak scatterers count."""
    levels = (power + FLOOR).log() * 0.125
    return levels - levels.mean(keepdims=True)


def _lanczos(shift: float, reach: int = 3) -> Array:
    """The kernel that reads a profile this many cells further on."""
    offsets = np.arange(-reach, reach + 1) - shift
    kernel = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return np.asarray(kernel.round(9) / kernel.sum())


def _moved(values: Array, shift: float, axis: int) -> Array:
    """The values read this many cells further on, circularly."""
    whole, part = divmod(shift, 1)
    taps = zip(range(-3, 4), _lanczos(part), strict=True)
    moved = [np.roll(values, -int(whole) - lag, axis) * weight for lag, weight in taps if weight]
    return np.asarray(np.sum(moved, axis=0))


def _principal_components(levels: Array) -> Array:
    """(channels, cells, width), the strongest first."""
    rows = levels.reshape(len(levels), -1)
    if rows.shape[1] <= len(rows):
        directions = np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :WIDTH]
    else:
        directions = np.linalg.qr(rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, ::-1][:, :WIDTH])[0]
    return np.asarray(directions.reshape(*levels.shape[1:], -1))

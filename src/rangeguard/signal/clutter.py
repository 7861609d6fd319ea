"""Random windows of noise and clutter, from which the front end learns what holds no target.

Each window draws its own conditions, from ranges wide enough to stand for any radar.
"""

import math

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.signal.effects import rolled_off, sloped, with_fixed_echo

# Gamma shapes of the texture, from a very spiky sea to ground that is nearly Rayleigh.
SHAPES = (0.3, 30.0)
LONGEST_SWELL_CELLS = 12
# The width of a Gaussian point response, in cells; Hamming weighting gives about 0.7.
RESPONSE_CELLS = (0.3, 1.3)
WEIGHTED_SHARE = 0.6
LOOKS = (2.0, 128.0)
# Which kind of `empty_windows` is single pulses of clutter.
CLUTTER = 1


def empty_windows(count: int, cells: int, rng: np.random.Generator) -> list[Array]:
    """Amplitudes of noise, K-distributed clutter, that averaged in power, and two uneven floors."""
    flat = np.ones((count, cells))
    mixed = np.where(rng.random((count, 1)) < 0.5, flat, _texture(count, cells, rng))
    return [
        _either(flat, rng),
        _single_pulses(_texture(count, cells, rng), rng),
        _averages(_texture(count, cells, rng), rng),
        uneven(_either(mixed, rng), rng),
        # In a short window no slope is certain enough to take out, so this kind stands alone.
        sloped(_single_pulses(flat, rng), rng.uniform(8, 40, (count, 1))),
    ]


def uneven(rows: Array, rng: np.random.Generator) -> Array:
    """Each of (n, cells) with a slope of its own, half with a roll-off, and some with leakage."""
    slope_db, roll_off_db = rng.uniform(-20, [40, 20], (len(rows), 2)).T[..., None]
    rows = rolled_off(sloped(rows, slope_db), roll_off_db.clip(0))
    rows[::4] = with_fixed_echo(rows[::4], 1.0)
    return rows


def shapeless_targets(count: int, cells: int, rng: np.random.Generator) -> Array:
    """Amplitudes of anything that stands well above an even floor, as a stranger might.

    Half are solid and of any length. The others are a few strong points, far apart.
    """
    is_solid, place = np.arange(count)[:, None] % 2 == 0, np.arange(cells)
    solid = _texture(count, cells, rng) * (place < _log_uniform((2, 0.7 * cells), count, rng))
    length = _log_uniform((0.15 * cells, 0.85 * cells), count, rng).astype(int)
    is_point = rng.random((count, cells)) * length < _log_uniform((1, cells / 8), count, rng)
    points = (is_point & (place < length)) | (place == 0) | (place == length)
    spread = _log_uniform((0.4, 1.5), count, rng)
    sparse = np.abs(_blurred(points * rng.lognormal(0, 1, (count, cells)), spread))
    power = np.where(is_solid, solid, sparse)
    floor = _log_uniform((1e-5, 0.2), count, rng) * np.where(is_solid, 1, 0.3)
    return rolled(_either(power + floor * power.mean(axis=1, keepdims=True), rng), rng)


def rolled(rows: Array, rng: np.random.Generator) -> Array:
    """Each of (n, cells) shifted around the window by its own number of cells."""
    count, cells = rows.shape
    return np.take_along_axis(rows, np.arange(cells) - rng.integers(cells, size=(count, 1)), 1)


def with_noise(profiles: Array, snr_db: tuple[float, float], rng: np.random.Generator) -> Array:
    """Each profile with white complex noise, at a level in this range below its mean power."""
    shape = (len(profiles), *[1] * (profiles.ndim - 1))
    power = np.mean(np.square(profiles, dtype=float).reshape(len(profiles), -1), axis=1)
    spread = np.sqrt(power.reshape(shape) / 10 ** (rng.uniform(*snr_db, shape) / 10) / 2)
    return np.asarray(np.abs(profiles + spread * _complex_normal(profiles.shape, rng)), np.float32)


def sunk(amplitudes: Array, most_db: float, rng: np.random.Generator) -> Array:
    """Each of (n, cells) with its target up to so much weaker, over the same floor."""
    power = np.square(amplitudes)
    target = (power - np.median(power, axis=1, keepdims=True)).clip(0)
    kept = 10 ** (rng.uniform(-most_db, 0, (len(power), 1)) / 10)
    return np.asarray(np.sqrt(power - (1 - kept) * target), np.float32)


def with_damage(amplitudes: Array, rng: np.random.Generator) -> Array:
    """Each of (n, cells) with either a narrow spike or a blanked stretch."""
    count, cells = amplitudes.shape
    place = (np.arange(cells) - rng.integers(cells, size=(count, 1))) % cells
    spike = amplitudes.max(axis=1, keepdims=True) * _log_uniform((1, 300), count, rng)
    spiked = np.where(place < rng.integers(1, 3, (count, 1)), spike, amplitudes)
    is_blank = place < _log_uniform((4, cells / 2), count, rng)
    blanked = amplitudes * np.where(is_blank, _log_uniform((1e-4, 0.1), count, rng), 1)
    return np.where(rng.random((count, 1)) < 0.5, spiked, blanked)


def _texture(count: int, cells: int, rng: np.random.Generator) -> Array:
    """The mean power of each cell: swells with sharp or soft edges, over thermal noise."""
    swell_cells = _log_uniform((0.5, min(LONGEST_SWELL_CELLS, cells / 12)), count, rng).clip(1)
    shape = _log_uniform(SHAPES, count, rng)
    swells = rng.gamma(shape, 1 / shape, (count, cells))
    sharp = np.take_along_axis(swells, (np.arange(cells) / swell_cells).astype(int), axis=1)
    soft = np.exp(_blurred(np.log(sharp + 1e-9), swell_cells / 4).real)
    clutter = np.where(rng.random((count, 1)) < 0.5, sharp, soft)
    return np.asarray(clutter + _log_uniform((1e-4, 0.3), count, rng))


def _either(power: Array, rng: np.random.Generator) -> Array:
    single = len(power) * 2 // 3
    return np.concatenate([_single_pulses(power[:single], rng), _averages(power[single:], rng)])


def _single_pulses(power: Array, rng: np.random.Generator) -> Array:
    # Half keep the sharp edges of their texture, as if it were finer than the point response.
    sharp = np.where(rng.random((len(power), 1)) < 0.5, np.sqrt(power), 1)
    speckle = np.sqrt(power) / sharp * _complex_normal(power.shape, rng)
    return np.asarray(np.abs(_compressed(speckle, rng)) * sharp)


def _averages(power: Array, rng: np.random.Generator) -> Array:
    looks = _log_uniform(LOOKS, len(power), rng)
    return np.sqrt(np.abs(_compressed(power * rng.gamma(looks, 1 / looks, power.shape), rng)))


def _compressed(rows: Array, rng: np.random.Generator) -> Array:
    is_weighted = rng.random((len(rows), 1)) < WEIGHTED_SHARE
    return _blurred(rows, _log_uniform(RESPONSE_CELLS, len(rows), rng) * is_weighted)


def _blurred(rows: Array, width_cells: Array) -> Array:
    frequency = np.fft.fftfreq(rows.shape[1])
    return np.fft.ifft(np.fft.fft(rows) * np.exp(-2 * (np.pi * frequency * width_cells) ** 2))


def _complex_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def _log_uniform(bounds: tuple[float, float], count: int, rng: np.random.Generator) -> Array:
    low, high = map(math.log, bounds)
    return np.exp(rng.uniform(low, high, (count, 1)))

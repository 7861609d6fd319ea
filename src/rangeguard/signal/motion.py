"""Integrates a burst of pulses along the target's motion, as a graph rule.

A target at constant radial speed walks through the range cells and turns its phase by equal steps.
The walk and Doppler that gather the most energy are the likeliest in white noise.
"""

import math

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.graph import Value, concatenate, where
from rangeguard.signal.window import lanczos, neighbours

MAX_WALK_CELLS = 16
# The search leaves at most an eighth of a cell, and 11 degrees of phase, at either end of a burst.
WALK_STEP_CELLS = 0.5
DOPPLER_STEPS_PER_BIN = 8
# Spectra are taken of blocks, so that time and memory grow only linearly with the window.
BLOCK_CELLS = 64
KERNEL_REACH = 8
# With fewer pulses, the noise scatters nearly as widely as its mean.
LEAST_PULSES_FOR_FLOOR = 4
FLOOR_ROUNDS = 2
# Times the variance of the averaged noise. Less keeps faint detail in simulated aircraft, and more
# leaves the public vehicles' floor smoother.
SOFTNESS = 2.0
# A blade lies within so many cells of a steady echo, and so many spreads above the averaged noise.
BLADE_REACH, BLADE_SPREADS = 6, 3.0


def integrated(x: Value, shape: tuple[int, ...], coherent: bool) -> Value:
    """See `bursts.integration_rule`."""
    pulses, cells = shape[0], shape[-1]
    x = x.reshape(0, pulses, -1, cells, 2 if coherent else 1).transpose(0, 1, 2, 4, 3)
    everything = (1, 2, 3, 4)
    peak = abs(x).max(everything, keepdims=True).maximum(1e-44)
    x = x / peak
    is_good = x.sum(everything, keepdims=True).isfinite()
    time = np.linspace(-0.5, 0.5, pulses) * (pulses > 1)
    if coherent:
        walk, doppler = _motion(x, pulses, cells, coherent)
        power = _coherent_power(x, walk * time, doppler * np.arange(float(pulses)), shape)
        if pulses >= LEAST_PULSES_FOR_FLOOR:
            power = power + _flickering_power(x, walk, doppler, power, shape)
        amplitude = power.sqrt()
    else:
        is_good = is_good & (x.min(everything, keepdims=True) >= 0.0)
        walk, _ = _motion(x - x.mean(keepdims=True), pulses, cells, coherent)
        amplitude = _power_mean(x, walk * time, shape)
    gain = where(is_good, peak, np.nan).reshape(0, 1, 1)
    return (amplitude * gain).reshape(0, *shape[1:])


def _motion(x: Value, pulses: int, cells: int, coherent: bool) -> tuple[Value, Value]:
    """(n, 1) each: the walk over the burst in cells, and the phase step in radians.

    `x` is (n, pulses, channels, parts, cells). The energy along each candidate motion is a sum of
    the correlations between pulses, by lag and by band of frequency.
    """
    block, parts = min(BLOCK_CELLS, cells), 2 if coherent else 1
    starts = np.linspace(0, cells, round(2 * cells / block), endpoint=False).astype(int)
    blocks = x.take((starts[:, None] + np.arange(block)) % cells).transpose(0, 1, 2, 4, 3, 5)
    frequency = 2 * np.pi * np.fft.fftfreq(block)
    taper = np.sin(np.pi * (np.arange(block) + 0.5) / block)[:, None]
    to_bands = _as_real(taper * np.exp(-1j * np.outer(np.arange(block), frequency)))
    bands = blocks.reshape(0, pulses, -1, parts * block) @ to_bands[: parts * block]
    series = bands.reshape(0, pulses, -1, 2, block).transpose(0, 2, 4, 3, 1)

    lags = np.arange(pulses)
    to_doppler = np.exp(-1j * np.pi * np.outer(lags, np.arange(2 * pulses)) / pulses)
    spectra = series.reshape(0, -1, 2 * pulses) @ _as_real(to_doppler)
    power = (spectra * spectra).reshape(0, -1, block, 4 * pulses).sum(1)
    to_lags = np.hstack([to_doppler.real.T, -to_doppler.imag.T]) / pulses
    correlation = (power @ np.vstack([to_lags, to_lags])).reshape(0, block, 2, pulses)

    steps = round(min(MAX_WALK_CELLS, cells / 4) / WALK_STEP_CELLS)
    # No motion comes first, so that it wins a tie.
    walks = np.array(sorted(range(-steps, steps + 1), key=abs)) * WALK_STEP_CELLS
    shifts = lags[:, None, None] / max(pulses - 1, 1) * walks
    # The taper weakens a correlation as its shift grows, which would favour too small a walk.
    overlap = np.cos(np.pi * shifts / block) * (1 - abs(shifts) / block)
    overlap += np.sin(np.pi * abs(shifts) / block) / np.pi
    along = _as_real(np.exp(1j * frequency[:, None] * shifts) / overlap * (lags > 0)[:, None, None])
    by_lag = correlation.transpose(3, 0, 2, 1).reshape(pulses, -1, 2 * block) @ along
    by_lag = by_lag.reshape(pulses, -1, 2, len(walks)).transpose(1, 3, 2, 0)

    count = DOPPLER_STEPS_PER_BIN * pulses if coherent else 1
    dopplers = 2 * np.pi * np.fft.fftfreq(count)
    phase = np.outer(lags, dopplers)
    energy = by_lag.reshape(0, 0, -1) @ np.vstack([np.cos(phase), np.sin(phase)])
    best = energy.reshape(0, -1).argmax(keepdims=True)
    return (best // count).lookup(walks), (best % count).lookup(dopplers)


def _coherent_power(x: Value, offsets: Value, phases: Value, shape: tuple[int, ...]) -> Value:
    pulses, cells = shape[0], shape[-1]
    reach = MAX_WALK_CELLS // 2 + KERNEL_REACH
    kernel = lanczos(_distances(offsets, reach), KERNEL_REACH, axis=1) / float(pulses)
    cosine, sine = kernel * phases.cos()[:, None], kernel * phases.sin()[:, None]
    samples = x.transpose(0, 3, 1, 2, 4).reshape(0, 2 * pulses, -1)
    real = _shifted_sum(concatenate([cosine, sine]) @ samples, reach, cells)
    imaginary = _shifted_sum(concatenate([-sine, cosine]) @ samples, reach, cells)
    return real * real + imaginary * imaginary


def _flickering_power(
    x: Value, walk: Value, doppler: Value, steady: Value, shape: tuple[int, ...]
) -> Value:
    """The power of spinning blades, which every pulse shows and a sum with phases cancels.

    It is what changes from pulse to pulse, where that is clearly more than noise and lies among
    the target's steady echoes, as sea clutter mostly does not.
    """
    steps, cells = shape[0] - 1, shape[-1]
    cosine, sine = (each.reshape(0, 1, 1, 1) for each in (doppler.cos(), doppler.sin()))
    (real, imaginary), later = (x[:, :-1, :, part] for part in (0, 1)), x[:, 1:]
    real, imaginary = (
        later[:, :, :, 0] - real * cosine + imaginary * sine,
        later[:, :, :, 1] - real * sine - imaginary * cosine,
    )
    offsets = walk * ((np.arange(steps) + 0.5) / steps - 0.5)
    changing = _mean_along(real * real + imaginary * imaginary, offsets, steps, cells) * 0.5 + 1e-15
    near = neighbours(steady, cells, BLADE_REACH)
    # The walk itself changes a steady echo a little.
    walked = (near(-1) + steady + near(1)) * (walk * walk / float(steps**2))[..., None]
    noise = changing.log().mean(keepdims=True).exp()
    excess = changing - walked - noise
    is_clear = (excess / noise * (math.sqrt(steps) / BLADE_SPREADS) - 1.0).clip(0.0, 1.0)
    around = sum((near(k) for k in range(-BLADE_REACH, BLADE_REACH + 1) if k), steady)
    room = around - changing * (2 * (2 * BLADE_REACH + 1) / shape[0])
    return (excess * is_clear).minimum(room).relu()


def _mean_along(power: Value, offsets: Value, pulses: int, cells: int) -> Value:
    """(n, channels, cells): the mean over the pulses, following the target."""
    # Power has twice the bandwidth that the cells sample, so it is moved by whole cells only.
    reach = MAX_WALK_CELLS // 2
    kernel = (_distances(offsets, reach) + 0.5).floor().equals(0.0).astype(np.float32)
    return _shifted_sum(kernel @ power.reshape(0, pulses, -1), reach, cells) / float(pulses)


def _power_mean(x: Value, offsets: Value, shape: tuple[int, ...]) -> Value:
    pulses, power = shape[0], x * x
    mean, square = (
        _mean_along(each, offsets, pulses, shape[-1]) for each in (power, power * power)
    )
    if pulses < LEAST_PULSES_FOR_FLOOR:
        return mean.sqrt()
    noise = _noise_power(mean, square, pulses)
    echo = mean - noise
    # What is left of the noise scatters about zero. Clipped sharply, it would leave false nulls.
    return (((echo * echo + noise * noise * (SOFTNESS / pulses)).sqrt() + echo).relu() * 0.5).sqrt()


def _noise_power(mean: Value, square: Value, pulses: int) -> Value:
    """(n, channels, 1), from each cell's mean power and mean squared power over the pulses.

    The weakest cells may hold a steady echo too. Only noise changes from pulse to pulse, so the
    two moments tell how much of their power is steady.
    """
    mean = mean + 1e-15
    floor = 1.0 / (1.0 / mean).mean(keepdims=True)
    for _ in range(FLOOR_ROUNDS):
        is_weak = (mean <= floor * (1 + 2 / math.sqrt(pulses))).astype(np.float32)
        weights = is_weak / is_weak.sum(keepdims=True)
        floor = (mean * weights).sum(keepdims=True)
    # Scaled so that noise alone gives 1, and a steady echo 0.
    scatter = ((square / (mean * mean) - 1.0) * weights).sum(keepdims=True)
    scatter = (scatter * ((pulses + 1) / (pulses - 1))).clip(0.0, 1.0)
    return floor * (1.0 - (1.0 - scatter).sqrt())


def _distances(offsets: Value, reach: int) -> Value:
    """(n, shifts, pulses): from each whole shift to where the target is in each pulse."""
    return offsets[:, None] - np.arange(-reach, reach + 1.0)[:, None]


def _shifted_sum(rows: Value, reach: int, cells: int) -> Value:
    """(n, channels, cells): the sum of (n, shifts, channels x cells), each row shifted back."""
    shifts = np.arange(2 * reach + 1)[:, None]
    flat = rows.reshape(0, len(shifts), -1, cells).transpose(0, 2, 1, 3).reshape(0, 0, -1)
    return flat.take(shifts * cells + (np.arange(cells) + shifts - reach) % cells).sum(2)


def _as_real(matrix: Array) -> Array:
    """Acts on rows of real parts followed by imaginary parts as the complex matrix would."""
    return np.block([[matrix.real, matrix.imag], [-matrix.imag, matrix.real]])

"""What ordinary receivers do to profiles, (n, [channels,] cells), for tests and for training."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from rangeguard.core.profiles import Array

Effect = Callable[[Array], Array]


def padded(x: Array, before: int, after: int) -> Array:
    return np.pad(x, [*[(0, 0)] * (x.ndim - 1), (before, after)])


def oversampled(x: Array, factor: float) -> Array:
    """Interpolated as by a longer transform. Complex cells keep their phases until then."""
    cells = x.shape[-1]
    longer = round(cells * factor)
    spectrum = np.fft.fftshift(np.fft.fft(x), axes=-1)
    return np.asarray(np.abs(np.fft.ifft(spectrum, longer)) * (longer / cells), np.float32)


def with_fixed_echo(x: Array, times: float, cell: int = 0, decay: float = 0.3) -> Array:
    """With an echo of `times` each profile's peak. In cell 0 it is the transmitter's leakage."""
    shape = decay ** np.abs(np.arange(x.shape[-1]) - cell)
    return np.asarray(x + times * x.max(axis=-1, keepdims=True) * shape, np.float32)


def sloped(x: Array, db: float | Array) -> Array:
    """Falling by so many dB from the first cell to the last."""
    return _amplified(x, db * np.linspace(0.5, -0.5, x.shape[-1]))


def rolled_off(x: Array, db: float | Array, order: float | Array = 4.0) -> Array:
    """Weaker by so many dB at both ends of the gate; a higher order keeps the middle flatter."""
    return _amplified(x, -db * np.abs(np.linspace(-1, 1, x.shape[-1])) ** order)


def random_receiver(cells: int, rng: np.random.Generator) -> tuple[Effect, Effect]:
    """What one receiver does to its library, and what it does in the field.

    Its sampling is the same for both. Each other effect is in both, in the field alone, or absent.
    """
    echo = partial(with_fixed_echo, times=rng.uniform(0.3, 4), decay=rng.uniform(0.2, 0.6))
    drifting: list[Effect] = [
        partial(sloped, db=rng.uniform(-12, 24)),
        partial(rolled_off, db=rng.uniform(3, 15), order=rng.uniform(2, 8)),
        echo,
    ]
    constant: list[Effect] = [
        partial(echo, cell=int(rng.integers(cells // 8))),
        partial(oversampled, factor=rng.uniform(1.2, 4)),
        partial(padded, before=int(rng.integers(cells // 4)), after=int(rng.integers(cells))),
    ]
    field_only, both, sampling = (
        [effect for effect in effects if rng.random() < 0.2]
        for effects in (drifting, drifting, constant)
    )
    return partial(_chain, both + sampling), partial(_chain, field_only + both + sampling)


def _chain(effects: list[Effect], x: Array) -> Array:
    return reduce(lambda x, effect: effect(x), effects, x)


def _amplified(x: Array, db: Array) -> Array:
    return np.asarray(x * 10 ** (db / 20), np.float32)

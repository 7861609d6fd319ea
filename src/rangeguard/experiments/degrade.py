"""Harder versions of a data set."""

import numpy as np

from rangeguard.core.profiles import Array, Profiles

SIGNAL_TO_NOISE_DB = (15.0, 30.0)


def cropped(data: Profiles) -> Profiles:
    """The middle half of the window, without the cells whose clutter may give the type away."""
    margin = data.cells // 4
    return _with_values(data, data.profiles[:, margin : data.cells - margin])


def noisy(data: Profiles, seed: int) -> Profiles:
    """|x + n|, with complex white noise at a level drawn for each profile."""
    rng = np.random.default_rng(seed)
    power = np.mean(np.square(data.profiles, dtype=np.float64), axis=1, keepdims=True)
    deviation = np.sqrt(power / 2) / 10 ** (rng.uniform(*SIGNAL_TO_NOISE_DB, power.shape) / 20)
    noise = rng.standard_normal((2, *data.profiles.shape), dtype=np.float32)
    noise *= deviation
    return _with_values(data, np.hypot(data.profiles + noise[0], noise[1]))


def _with_values(data: Profiles, values: Array) -> Profiles:
    return data.replace(profiles=values)

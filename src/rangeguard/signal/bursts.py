"""Turns bursts of pulses into one profile each."""

# `inspect.signature`, and so `help`, would look up the names that only type checkers import.
from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import ANGLE_COLUMNS, COLUMNS, Array, Profiles

if TYPE_CHECKING:
    from rangeguard.graph import Value
    from rangeguard.graph.runtime import Program

MAX_PULSES = 256
# The rule holds about 20 working copies of its samples, so it is given few bursts at a time.
SAMPLES_PER_RUN = 2**20


def integrate(
    bursts: Profiles | ArrayLike,
    *,
    pulses: int | None = None,
    coherent: bool | None = None,
    **known: Any,
) -> Profiles:
    """Correct the range walk of each burst, find its Doppler, and integrate its pulses.

    Parameters
    ----------
    bursts : (bursts, pulses, [channels,] cells)
        Complex range cells, or linear amplitudes. Channels share one motion.
    pulses : int, optional
        With this, `bursts` may instead be consecutive pulses, (n, [channels,] cells).
    coherent : bool, optional
        Whether to add the pulses with their phases or in power. By default, complex pulses are
        added with their phases.
    **known
        What `Profiles` takes, such as `labels`, `channels` or `cell_m`. A column has one value
        per burst or one per pulse.

    Examples
    --------
    >>> pulse = np.exp(-0.1 * (np.arange(64) - 30) ** 2)
    >>> data = integrate([[pulse * 1j**k for k in range(8)]], labels=["buoy"])
    >>> data.shape, data.pulses, data.coherent
    ((64,), 8, True)
    """
    if isinstance(bursts, Profiles):
        if bursts.coherent is not None:
            raise RangeguardError(
                f"{bursts.source}: is already integrated, from {bursts.pulses} pulses; "
                "use it as it is"
            )
        pulses = bursts.pulses if pulses is None else pulses
        given = {"cell_m": bursts.cell_m, "channels": bursts.channels, "source": bursts.source}
        known, bursts = {**bursts.columns, **given, **known}, bursts.profiles
    try:
        samples = _grouped(bursts, pulses, known.get("channels"))
        if coherent and not np.iscomplexobj(samples):
            raise ValueError("amplitudes have no phase to integrate; give complex pulses")
        count, pulses = samples.shape[:2]
        for name in COLUMNS:
            if known.get(name) is not None:
                known[name] = _per_burst(name, known[name], count, pulses)
    except ValueError as error:
        raise RangeguardError(f"{known.get('source', 'bursts')}: {error}") from error

    coherent = np.iscomplexobj(samples) if coherent is None else bool(coherent)
    program = _program(samples.shape[1:], coherent)
    step = math.ceil(SAMPLES_PER_RUN / samples[0].size)
    parts = [
        program.run(_as_input(samples[start : start + step], coherent), "amplitude")[0]
        for start in range(0, count, step)
    ]
    return Profiles(np.concatenate(parts), pulses=pulses, coherent=coherent, **known)


def integration_rule(x: Value, shape: tuple[int, ...], coherent: bool) -> Value:
    """From bursts to amplitudes (n, [channels,] cells), as seen in the middle of each burst.

    `shape` is (pulses, [channels,] cells). `x` is (n, *shape, 2) of I and Q if `coherent`, and
    otherwise (n, *shape) of amplitudes. A burst with a bad sample gives NaN.
    """
    # Imported here, since writing a graph loads the onnx package.
    from rangeguard.signal.motion import integrated

    require_pulses(shape[0])
    return integrated(x, shape, coherent)


def require_pulses(pulses: int) -> None:
    if not (isinstance(pulses, int | np.integer) and 1 <= pulses <= MAX_PULSES):
        raise RangeguardError(
            f"a burst may have 1 to {MAX_PULSES} pulses, not {pulses}; split a longer one, "
            "and decide by track"
        )


@lru_cache(maxsize=8)
def _program(shape: tuple[int, ...], coherent: bool) -> Program:
    from rangeguard.graph import compile_rule

    return compile_rule(
        lambda x: {"amplitude": integration_rule(x, shape, coherent)},
        (*shape, 2) if coherent else shape,
    )


def _grouped(bursts: ArrayLike, pulses: int | None, channels: ArrayLike | None) -> Array:
    samples = np.asanyarray(bursts)
    if samples.dtype.kind not in "iufc" or not samples.size:
        raise ValueError("the pulses must be an array of numbers")
    named = 1 if channels is None else np.size(channels)
    axes = 4 if named > 1 or (samples.ndim == 4 and samples.shape[2] == 1) else 3
    if pulses is not None and samples.ndim == axes - 1:
        require_pulses(pulses)
        if len(samples) % pulses:
            raise ValueError(
                f"its {len(samples):,} pulses do not divide into bursts of {pulses}; check the "
                f"number, or drop the last {len(samples) % pulses}"
            )
        samples = samples.reshape(-1, pulses, *samples.shape[1:])
    if samples.ndim != axes or samples.shape[2:-1] not in ((), (named,)):
        middle = f"{named} channels x " if named > 1 else ""
        raise ValueError(
            f"expected bursts x pulses x {middle}cells, found the shape {samples.shape}; give "
            "`pulses=` for consecutive pulses, and `channels=` to name any channels"
        )
    if pulses not in (None, samples.shape[1]):
        raise ValueError(f"its bursts have {samples.shape[1]} pulses, not {pulses}")
    require_pulses(samples.shape[1])
    return samples


def _per_burst(name: str, values: Any, count: int, pulses: int) -> Any:
    if np.size(values) != count * pulses or pulses == 1:
        return values
    checked = Profiles(np.ones((count * pulses, 1)), **{name: values})
    column = checked.columns[name].reshape(count, pulses)
    if name in ANGLE_COLUMNS:
        return np.asarray(np.unwrap(column, period=360).mean(axis=1))
    for burst in np.flatnonzero((column != column[:, :1]).any(axis=1)):
        raise ValueError(
            f"the burst from pulse {burst * pulses} (from 0) spans two {name}; check the number "
            "of pulses, and that each burst's pulses are consecutive"
        )
    return column[:, 0]


def _as_input(samples: Array, coherent: bool) -> Array:
    kind = np.complex64 if np.iscomplexobj(samples) else np.float32
    with np.errstate(over="ignore"):
        values: Array = np.ascontiguousarray(np.ma.filled(samples.astype(kind, copy=False), np.nan))
    if coherent:
        return values[..., None].view(np.float32)
    return np.abs(values) if kind is np.complex64 else values

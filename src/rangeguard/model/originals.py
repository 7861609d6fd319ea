"""Leaves the near-copies out of a data set, and says so."""

import warnings

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.wording import counted
from rangeguard.validation.copies import originals


def are_originals(data: Profiles, new_from: int = 0) -> Array:
    """Which rows copy no earlier one. Those before `new_from` are a model's library."""
    firsts = originals(data.profiles)
    is_original: Array = firsts == np.arange(len(data))
    if is_original.all():
        return is_original
    if not firsts.any():
        raise RangeguardError(f"{data.source}: every profile is the same, so nothing can be learnt")
    if data.labels is not None:
        for name in np.setdiff1d(data.labels, data.labels[is_original]).tolist():
            other = str(data.labels[firsts[np.argmax(data.labels == name)]])
            raise RangeguardError(
                f"{data.source}: every profile of {name!r} copies one of {other!r}; "
                "give each recording once, under one name"
            )
    row = int(np.flatnonzero(~is_original)[-1 if new_from else 0])
    copied = f"row {firsts[row] - new_from}" if firsts[row] >= new_from else "one in the library"
    example = f"; row {row - new_from} (from 0) copies {copied}" if row >= new_from else ""
    warnings.warn(
        f"{data.source}: left out {counted(int((~is_original).sum()), 'profile')} that only repeat "
        f"others, up to gain, shift and rounding{example}",
        stacklevel=4,
    )
    return is_original

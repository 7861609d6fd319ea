"""Settings: named choices of the types that are known."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath

Settings = dict[str, tuple[str, ...]]

NUMERALS = ("I", "II", "III", "IV")


def drawn(types: Sequence[str], share: float, count: int) -> Settings:
    """Up to four different random choices of a share of the types, the same on every run."""
    size = int(np.clip(round(share * len(types)), 1, len(types) - 1))
    rng = np.random.default_rng(0)
    choices: dict[tuple[str, ...], None] = {}
    while len(choices) < min(count, math.comb(len(types), size)):
        choices[tuple(sorted(rng.permutation(types)[:size].tolist()))] = None
    return dict(zip(NUMERALS, choices, strict=False))


def each_alone(types: Sequence[str]) -> Settings:
    return {name: (name,) for name in types}


def all_but_one(types: Sequence[str]) -> Settings:
    return {f"not {name}": tuple(other for other in types if other != name) for name in types}


def read_settings(path: StrPath) -> Settings:
    try:
        found = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise RangeguardError(f"{path}: cannot be read as JSON ({error})") from error
    if not isinstance(found, dict) or not all(isinstance(each, list) for each in found.values()):
        raise RangeguardError(f'{path}: must list known types by setting: {{"I": ["a", "b"]}}')
    return {name: tuple(known) for name, known in found.items()}


def checked(settings: Mapping[str, Sequence[object]], types: Sequence[str]) -> Settings:
    if not settings:
        raise RangeguardError("there are no settings; give at least one list of known types")
    result = {name: tuple(sorted(set(map(str, known)))) for name, known in settings.items()}
    for name, known in result.items():
        if not known or not set(known) < set(types):
            raise RangeguardError(
                f"the setting {name!r} knows {list(known)}; choose some, not all, of {list(types)}"
            )
    return result

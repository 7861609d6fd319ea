"""Expands `~` and wildcards in paths, and in nothing else, since Windows' shells do not."""

import functools
import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any


def with_expanded_paths(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(**{name: expanded(value) for name, value in arguments.items()})

    return wrapper


def expanded(value: object) -> object:
    if isinstance(value, Path):
        return _at_home(value)
    if isinstance(value, list) and all(isinstance(each, Path) for each in value):
        return [match for path in value for match in _matches(_at_home(path))]
    return value


def _at_home(path: Path) -> Path:
    # Path.expanduser would raise on a name such as ~draft.mat.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _matches(path: Path) -> list[Path]:
    """The path itself if it exists or matches nothing, so that an error can name it."""
    found = [] if os.path.lexists(path) else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return sorted(map(Path, found)) or [path]

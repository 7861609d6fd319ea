"""The one error that Rangeguard raises for anything its user can put right."""

from importlib import import_module
from types import ModuleType


class RangeguardError(ValueError):
    """One line that names the file, the place, the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise RangeguardError(
            f"this needs the package {module.partition('.')[0]}; "
            f'in a clone of Rangeguard, run: pip install ".[{extra}]"'
        ) from error

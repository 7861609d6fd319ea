"""Tell whether a radar range profile comes from a known target type or an unknown one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rangeguard.decisions import Decisions
    from rangeguard.errors import RangeguardError
    from rangeguard.io import read
    from rangeguard.profiles import Profiles
    from rangeguard.progress import show_progress
    from rangeguard.rejector import Rejector

__all__ = ["Decisions", "Profiles", "RangeguardError", "Rejector", "read", "show_progress"]

# Imported on first use, so that `rangeguard --help` loads no numerical library.
_MODULES = {
    "Decisions": "decisions",
    "Profiles": "profiles",
    "RangeguardError": "errors",
    "Rejector": "rejector",
    "read": "io",
    "show_progress": "progress",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rangeguard' has no attribute {name!r}")
    return getattr(import_module(f"rangeguard.{_MODULES[name]}"), name)

"""Tell whether a radar range profile comes from a known target type or an unknown one.

`read` gives `Profiles`. A `Rejector` learns them, and gives `Decisions` on others:

    rejector = Rejector(false_alarm=0.05).fit(read("known.mat"))
    rejector.decide(read("field.mat")).unknown
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rangeguard.core.decisions import Decisions
    from rangeguard.core.errors import RangeguardError
    from rangeguard.core.profiles import Profiles
    from rangeguard.core.progress import show_progress
    from rangeguard.io import read
    from rangeguard.library import audit, compare
    from rangeguard.rejector import Rejector
    from rangeguard.signal.bursts import integrate

__all__ = [
    "Decisions",
    "Profiles",
    "RangeguardError",
    "Rejector",
    "audit",
    "compare",
    "integrate",
    "read",
    "show_progress",
]

# Imported on first use, so that `rangeguard --help` loads no numerical library.
_MODULES = {
    "Decisions": "core.decisions",
    "Profiles": "core.profiles",
    "RangeguardError": "core.errors",
    "Rejector": "rejector",
    "audit": "library",
    "compare": "library",
    "integrate": "signal.bursts",
    "read": "io",
    "show_progress": "core.progress",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rangeguard' has no attribute {name!r}")
    return getattr(import_module(f"rangeguard.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})

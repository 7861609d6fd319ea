"""What a stream reports beside its decisions: a `type` for programs, and a `message` for people."""

from typing import Any, Literal, get_args

Event = dict[str, Any]

Alert = Literal["rejections-up", "rejections-down", "set-aside", "noise-up", "unlike-library"]
"""The stream as a whole has changed, so that the model's rates may not hold."""
ALERTS = frozenset(get_args(Alert))


def event(kind: str, message: str, **details: Any) -> Event:
    return {"type": kind, "message": message, **details}


def alert(kind: Alert, message: str, **details: Any) -> Event:
    return event(kind, message, **details)

"""Putting users' names and row numbers into one line of a message."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listing(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def spans(rows: Sequence[int]) -> str:
    """1, 2, 3, 7 as "1-3, 7"."""
    present = set(rows)
    starts = [row for row in rows if row - 1 not in present]
    ends = [row for row in rows if row + 1 not in present]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def natural_order(name: str) -> list[str | float]:
    """A sort key that puts az_2 before az_10, which keeps neighbouring aspects together."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]

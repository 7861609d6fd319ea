"""What an audit reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    kind: str
    """Such as "mislabelled" or "aspect-gap"; docs/audit.md lists them."""
    is_fault: bool
    """False for a note: something worth knowing that a sound library may show too."""
    message: str
    remedy: str
    rows: list[int]
    """From 0, rising."""
    types: list[str]
    details: dict[str, list[str] | list[int] | list[float]] = field(default_factory=dict)
    """`looks_like` and `copy_of` have one entry for each row; `aspect_deg` bounds a gap, and
    `cells` are those that a receiver's effect concerns."""


@dataclass(frozen=True)
class Audit:
    source: str
    profiles: int
    types: list[str]
    findings: list[Finding]
    """The faults, and then the notes."""
    unchecked: list[str]
    """The checks that the data did not allow, each with what it needs."""

    @property
    def faults(self) -> list[Finding]:
        return [each for each in self.findings if each.is_fault]

    @property
    def is_sound(self) -> bool:
        return not self.faults

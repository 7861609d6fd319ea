"""How a radar delivers its profiles."""

from dataclasses import dataclass
from typing import Self

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles

# Beyond this, the aspects that are compared would cover the whole circle.
MAX_ASPECT_ERROR_DEG = 60.0


@dataclass(frozen=True)
class Geometry:
    """What a model's graph takes, or what the field gives. None means that it is not known.

    `elevation` says that each profile comes with `elevation_deg`. With an `aspect_error`, in
    degrees RMS, each comes with `aspect_deg`. The rest are as in `Profiles`.
    """

    cells: int
    cell_m: float | None = None
    channels: tuple[str, ...] | None = None
    pulses: int | None = None
    coherent: bool | None = None
    elevation: bool = False
    aspect_error: float | None = None

    def __post_init__(self) -> None:
        if self.channels is not None:
            object.__setattr__(self, "channels", tuple(self.channels))
        if self.cell_m is not None and not 0 < self.cell_m < float("inf"):
            raise RangeguardError(
                f"the cell size must be a positive length in metres, not {self.cell_m}"
            )
        if self.aspect_error is not None and not 0 <= self.aspect_error <= MAX_ASPECT_ERROR_DEG:
            raise RangeguardError(
                f"the aspect error must be from 0 to {MAX_ASPECT_ERROR_DEG:g} degrees, not "
                f"{self.aspect_error:g}; leave it out to compare with every aspect"
            )

    @classmethod
    def of(cls, data: Profiles, aspect_error: float | None = None) -> Self:
        elevation = data.elevation_deg is not None
        return cls(data.cells, **data.facts, elevation=elevation, aspect_error=aspect_error)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one profile: (cells,) or (channels, cells)."""
        count = len(self.channels or ())
        return (count, self.cells) if count > 1 else (self.cells,)

"""How a radar delivers its profiles."""

import math
from dataclasses import dataclass, replace
from typing import Self

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Profiles

# Beyond this, the aspects that are compared would cover the whole circle.
MAX_ASPECT_ERROR_DEG = 60.0
# Lengths this close count as equal: a target of 100 cells would move by a quarter cell at each end.
SAME_LENGTH = 0.005
# Speckle is twice as strong with a quarter of the pulses averaged.
FEWEST_LOOKS_SHARE = 0.25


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
        if self.cell_m is not None and not 0 < self.cell_m < math.inf:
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

    @property
    def channel_keys(self) -> tuple[str, ...]:
        """The channels' names, as they are compared."""
        return tuple(name.strip().upper() for name in self.channels or ())

    def describe_window(self) -> str:
        return f"{self.cells} cells" + (f" of {self.cell_m:.3g} m" if self.cell_m else "")

    def completed_by(self, model: Geometry, source: str) -> Self:
        """With what the field leaves unsaid taken to be as the model has it, if it can be."""
        if self.cells != model.cells and not (self.cell_m and model.cell_m):
            lacking = "for it" if model.cell_m else "in `fit`" if self.cell_m else "for both"
            raise RangeguardError(
                f"{source}: has {self.cells} cells per profile but the library has {model.cells}; "
                f"give --cell-size (cell_m) {lacking}, so that they can be brought to one window"
            )
        if len(self.shape) > 1 and not model.channels:
            raise RangeguardError(
                f"{source}: has the channels {', '.join(self.channels or ())} and the library has "
                "one; choose that one with --channels"
            )
        if len(model.shape) > 1 and not self.channels:
            raise RangeguardError(
                f"{source}: has one channel and the library has {', '.join(model.channels or ())}; "
                "give them all, or name this one with --channels"
            )
        return replace(
            self,
            cell_m=model.cell_m and (self.cell_m or model.cell_m),
            channels=model.channels and (self.channels or model.channels),
            elevation=self.elevation or model.elevation,
            aspect_error=model.aspect_error if self.aspect_error is None else self.aspect_error,
        )

    def differences_from(self, other: Geometry) -> str:
        """In words, what a graph made for the other geometry would get wrong; empty if nothing."""
        stretch = math.log(self.cell_m / other.cell_m) if self.cell_m and other.cell_m else 0
        found = []
        if self.cells != other.cells or abs(stretch) >= SAME_LENGTH:
            found.append(self.describe_window())
        if self.channel_keys != other.channel_keys:
            found.append(f"the channels {', '.join(self.channels or ())}")
        if self.elevation != other.elevation:
            found.append("elevations" if self.elevation else "no elevations")
        if self.aspect_error != other.aspect_error:
            found.append(f"--aspect-error {self.aspect_error or 0:g}")
        return " and ".join(found)

    def require_looks_of(self, model: Geometry, source: str) -> None:
        """Refuse bursts whose integration leaves far more speckle than the library's did."""
        if model.coherent is not False or model.pulses is None or self.pulses is None:
            return
        if (1 if self.coherent else self.pulses) < FEWEST_LOOKS_SHARE * model.pulses:
            how = "with their phases" if self.coherent else "in power"
            raise RangeguardError(
                f"{source}: adds {self.pulses} pulses {how} and the library averaged "
                f"{model.pulses} in power, so it is far more speckled; give the amplitudes of "
                f"{model.pulses} pulses, or `calibrate` on bursts like these"
            )

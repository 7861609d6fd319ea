"""Which individuals and views a library holds. Its false-alarm rate speaks for no others."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.aspects import covered_arcs
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import rows_by_type, type_numbers
from rangeguard.validation.blocks import HoldOut


@dataclass(frozen=True)
class Coverage:
    """What the library holds of one type."""

    label: str
    profiles: int
    blocks: int
    """How many separate pieces, such as tracks or individuals, its profiles were held out in."""
    individuals: list[str]
    aspect_deg: list[list[float]]
    """Each arc of aspects, from and to."""
    elevation_deg: list[float]
    """The lowest and the highest; empty if they are not known."""
    is_drawn: bool = False
    """Whether a solver made all of its profiles."""


def describe_coverage(
    known: Profiles, hold_out: HoldOut, is_drawn: Array | None = None
) -> list[Coverage]:
    def of_type(rows: Array) -> Coverage:
        columns = {name: values[rows] for name, values in known.columns.items()}
        elevations = _given(columns.get("elevation_deg"))
        return Coverage(
            label=str(columns["labels"][0]) if "labels" in columns else "",
            profiles=len(rows),
            blocks=len(np.unique(hold_out.blocks[rows])),
            individuals=sorted({*map(str, columns.get("individuals", []))} - {""}),
            aspect_deg=[list(arc) for arc in covered_arcs(_given(columns.get("aspect_deg")))],
            elevation_deg=np.quantile(elevations, [0, 1]).tolist() if len(elevations) else [],
            is_drawn=is_drawn is not None and bool(is_drawn[rows].all()),
        )

    return [of_type(rows) for rows in rows_by_type(type_numbers(known))]


def _given(angles: Array | None) -> Array:
    return np.empty(0) if angles is None else angles[np.isfinite(angles)]

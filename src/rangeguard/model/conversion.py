"""The rules that carry profiles from one radar's geometry to another's."""

from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.decisions import JUDGED, UNSEEN_ASPECT
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array, Profiles
from rangeguard.core.sampling import type_numbers
from rangeguard.graph import Value, compile_rule, compute, where
from rangeguard.graph.runtime import Program
from rangeguard.model.holdings import Holdings
from rangeguard.model.scorer import Scorer
from rangeguard.signal.geometry import SAME_LENGTH, Geometry
from rangeguard.signal.resampling import Resampling
from rangeguard.signal.traits import are_single_pulses

# A view is unseen if the library has none within this many aspect errors, or this many degrees.
SEEN_WITHIN_ERRORS = 2.5
SEEN_WITHIN_DEG = 5.0
# The lost phases are drawn as a random walk with this step, in radians. Neighbouring cells then
# correlate by a half, a little less than Hamming weighting makes them.
PHASE_STEP = 1.2


@dataclass(frozen=True)
class Conversion:
    channel_count: int
    channels: tuple[int, ...]
    """The channels to keep, in their new order."""
    resampling: Resampling

    @property
    def changes_nothing(self) -> bool:
        keeps_channels = self.channels == tuple(range(self.channel_count))
        return keeps_channels and self.resampling.changes_nothing

    def result(self, geometry: Geometry) -> Geometry:
        """What it makes of profiles of this geometry."""
        return replace(
            geometry,
            cells=self.resampling.new_cells,
            cell_m=geometry.cell_m and geometry.cell_m * self.resampling.step,
            channels=geometry.channels and tuple(geometry.channels[n] for n in self.channels),
        )

    def apply(self, data: Profiles, *, keeps_speckle: bool = False) -> Profiles:
        """With `keeps_speckle`, merged cells interfere, as they would in a single pulse."""
        if self.changes_nothing:
            return data
        inputs = {}
        if keeps_speckle and self.resampling.step > 1:
            shape = len(data), len(self.channels), self.resampling.cells
            steps = np.random.default_rng(0).standard_normal(shape, np.float32)
            inputs["phase"] = np.cumsum(steps * PHASE_STEP, axis=-1)
        result = self.result(Geometry.of(data))
        profiles = compute(self.rule, data.profiles, **inputs)
        return data.replace(profiles=profiles, cell_m=result.cell_m, channels=result.channels)

    def of_library(self, library: Profiles, field: Geometry) -> Profiles:
        """The library as the field's radar would see it."""
        is_averaged = self.changes_nothing or False in (library.coherent, field.coherent)
        return self.apply(
            library, keeps_speckle=not is_averaged and are_single_pulses(library.profiles)
        )

    def in_front_of(self, scorer: Scorer, field: Geometry) -> Scorer:
        """The scorer, taking the field's own profiles."""
        stages = {name: stage for name, stage in scorer.stages.items() if name != "conversion"}
        if not self.changes_nothing:
            stages["conversion"] = compile_rule(lambda x: {"amplitude": self.rule(x)}, field.shape)
        return replace(scorer, stages=stages, geometry=field)

    def rule(self, x: Value, phase: Value | None = None) -> Value:
        kept = x.reshape(0, self.channel_count, self.resampling.cells)[:, list(self.channels)]
        converted = self.resampling.rule(kept, phase=phase)
        return converted if len(self.channels) > 1 else converted[:, 0]


def common_ground(library: Geometry, field: Geometry, source: str) -> tuple[Conversion, Conversion]:
    """What the library, and what the field, must undergo to be compared."""
    if not MIN_CELLS <= field.cells <= MAX_CELLS:
        raise RangeguardError(
            f"{source}: has {field.cells} cells per profile and {MIN_CELLS} to {MAX_CELLS} are "
            "supported; check the orientation with `rangeguard inspect`"
        )
    ratio = field.cell_m / library.cell_m if field.cell_m and library.cell_m else 1.0
    ratio = 1.0 if abs(np.log(ratio)) < SAME_LENGTH else ratio
    sides = (library, max(ratio, 1.0)), (field, max(1 / ratio, 1.0))
    cells = min(round(side.cells / step) for side, step in sides)
    if cells < MIN_CELLS:
        raise RangeguardError(
            f"{source}: its {field.describe_window()} and the library's "
            f"{library.describe_window()} have only {cells} cells in common, and {MIN_CELLS} are "
            "needed; check that both cell sizes are in metres"
        )
    shared = _shared_channels(library, field, source)
    ours, theirs = (
        Conversion(len(side.channels or "1"), channels, Resampling(side.cells, cells, step))
        for (side, step), channels in zip(sides, shared, strict=True)
    )
    return ours, theirs


def elevation_stage(
    shape: tuple[int, ...], elevations_deg: Array | None, tolerance: float = SAME_LENGTH
) -> Program | None:
    """Stretches each profile to its length at the nearest of the library's elevations."""
    if elevations_deg is None or not len(given := elevations_deg[np.isfinite(elevations_deg)]):
        return None
    resampling = Resampling(
        shape[-1], shape[-1], 1.0, tuple(np.unique(given.round(1) if tolerance else given).tolist())
    )

    def rule(x: Value, elevation_deg: Value) -> dict[str, Value]:
        stretched = resampling.rule(x.reshape(0, -1, shape[-1]), elevation_deg).reshape(-1, *shape)
        is_alike = abs(resampling.foreshortening(elevation_deg) - 1.0) < tolerance
        return {"amplitude": where(is_alike.reshape(-1, *[1] * len(shape)), x, stretched)}

    return compile_rule(rule, shape, elevation_deg=np.empty(0))


def at_library_elevations(library: Holdings, is_chosen: Array) -> Holdings:
    """With these rows stretched as the field's will be, so that all templates have one length."""
    rows, given = library.rows, library.rows.elevation_deg
    if given is None or not is_chosen.any():
        return library
    profiles = rows.profiles
    if stage := elevation_stage(rows.shape, given[~library.is_field]):
        profiles = profiles.copy()
        inputs = {"elevation_deg": given[is_chosen]}
        profiles[is_chosen] = stage.run(profiles[is_chosen], "amplitude", **inputs)[0]
    elevations = np.where(is_chosen, np.nan, given)
    return replace(library, rows=rows.replace(profiles=profiles, elevation_deg=elevations))


def with_unseen_aspects(
    method: Program, shape: tuple[int, ...], known: Profiles, aspect_error: float | None
) -> Program:
    """The method's graph, which sets aside a view that the library lacks of the closest type."""
    if aspect_error is None:
        return method

    def rule(x: Value, aspect_deg: Value) -> dict[str, Value]:
        outputs = x.graph.inline(method.graph, x, {"aspect_deg": aspect_deg})
        is_seen = _is_seen(aspect_deg, outputs["shortlist"][:, 0], known, aspect_error)
        return outputs | {"reason": where(is_seen, JUDGED, UNSEEN_ASPECT)}

    return compile_rule(rule, shape, aspect_deg=np.empty(0))


def _is_seen(aspect_deg: Value, closest: Value, known: Profiles, aspect_error: float) -> Value:
    """Whether the library shows the closest type from near this aspect."""
    types, aspects = type_numbers(known), known.columns["aspect_deg"]
    has_aspect = np.isfinite(aspects)
    recorded = np.zeros((types.max() + 1, 360), dtype=bool)
    recorded[types[has_aspect], np.floor(aspects[has_aspect] % 360).astype(int) % 360] = True
    # A type enrolled without aspects is compared at every aspect.
    recorded[~recorded.any(axis=1)] = True
    reach = round(max(SEEN_WITHIN_ERRORS * aspect_error, SEEN_WITHIN_DEG))
    seen = np.any([np.roll(recorded, k, axis=1) for k in range(-reach, reach + 1)], axis=0)

    # A profile without an aspect is compared with every view.
    is_given = aspect_deg.isfinite()
    turns = where(is_given, aspect_deg, 0.0) / 360.0
    degree = ((turns - turns.floor()) * 360.0).clip(0.0, 359.0).astype(np.int64)
    return ~is_given | (closest * 360 + degree).lookup(seen.ravel())


def _shared_channels(
    library: Geometry, field: Geometry, source: str
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if library.channels is None or field.channels is None:
        return (0,), (0,)
    ours, theirs = library.channel_keys, field.channel_keys
    # A radar that sends and receives in one place sees the same in HV as in VH.
    for name, twin in (("HV", "VH"), ("VH", "HV")):
        if name in ours and name not in theirs and twin not in ours:
            theirs = tuple(name if each == twin else each for each in theirs)
    shared = [name for name in ours if name in theirs]
    if not shared:
        raise RangeguardError(
            f"{source}: has the channels {', '.join(field.channels)} and the library has "
            f"{', '.join(library.channels)}; they must share one, or be named alike with --channels"
        )
    return tuple(map(ours.index, shared)), tuple(map(theirs.index, shared))

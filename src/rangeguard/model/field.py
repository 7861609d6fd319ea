"""Remakes a model for a field radar that differs from the library's.

Both sides are brought to the channels that they share, the longer of their cells and the shorter
of their windows. Where that changes the library, the model is fitted again, which also sets its
threshold there. What changes the field's profiles becomes the front of the graph.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import FACTS, Array, Profiles
from rangeguard.model.record import Model
from rangeguard.signal.geometry import SAME_LENGTH, Geometry
from rangeguard.signal.levels import are_single_pulses
from rangeguard.validation.blocks import HoldOut

if TYPE_CHECKING:
    from rangeguard.model.conversion import Conversion

Refit = Callable[[Profiles, Array | None, HoldOut, float | None], Model]


def adapt(
    model: Model,
    wanted: Geometry,
    refit: Refit | None,
    source: str = "the field",
    *,
    recalibrating: bool = False,
) -> Model:
    """The model for profiles of this geometry: the same object, if it already suits them.

    `refit` fits the model's method to a library; it is None for a method that cannot do so in
    seconds. `recalibrating` says that the threshold is about to be replaced.
    """
    is_calibrated = _is_calibrated(model) and not recalibrating
    if not recalibrating:
        wanted.require_looks_of(model.geometry, source)
    # A threshold set in the field holds only for the treatment that those profiles had.
    can_project = model.elevation_deg is not None and not is_calibrated
    wanted = replace(wanted, elevation=wanted.elevation and can_project)
    wanted = wanted.completed_by(model.geometry, source)
    differences = wanted.differences_from(model.geometry)
    if not differences:
        return model

    # Imported here, since writing a graph loads the onnx package.
    from rangeguard.model.conversion import common_ground, with_front

    if is_calibrated or refit is None or model.memory is None:
        base = model
        to_common, front = common_ground(model.geometry, wanted, source)
        keeps_model = (
            to_common.changes_nothing and wanted.aspect_error == model.geometry.aspect_error
        )
        merges_cells = front.resampling.step > 1
        if is_calibrated and (merges_cells or not keeps_model):
            raise RangeguardError(
                f"{source}: has {differences}, unlike the profiles that set this model's "
                "threshold; `calibrate` it on profiles like these, or use the model from before"
            )
        if not keeps_model:
            raise RangeguardError(
                f"{source}: has {differences}, for which the model must be fitted again, and only "
                "match can do that by itself; use match, or fit on profiles from this radar"
            )
        if merges_cells and not recalibrating:
            warnings.warn(
                "the field's finer cells are merged, but this method's threshold still comes from "
                "the library's radar; `calibrate` it on field profiles",
                stacklevel=2,
            )
    else:
        library = replace(Geometry.of(model.memory.known), elevation=False)
        to_common, front = common_ground(library, wanted, source)
        base = _refitted(model, library, to_common, wanted, refit, source)
    if wanted.elevation and not base.geometry.elevation:
        front = front.levelled_to(model.elevation_deg)
    return replace(
        base,
        program=with_front(base, front, wanted, model.memory),
        geometry=wanted,
        elevation_deg=model.elevation_deg,
        provenance=model.provenance,
        memory=model.memory,
    )


def to_library(new: Profiles, known: Profiles) -> Profiles:
    """Profiles to enrol, in the library's channels, cells and window."""
    library = replace(Geometry.of(known), elevation=False)
    given = replace(Geometry.of(new), elevation=False)
    given.require_looks_of(library, new.source)
    given = given.completed_by(library, new.source)
    profiles = new.profiles
    if differences := given.differences_from(library):
        from rangeguard.model.conversion import common_ground

        to_common, front = common_ground(library, given, new.source)
        if not to_common.changes_nothing:
            raise RangeguardError(
                f"{new.source}: has {differences}, which shows less than the library does; "
                "fit a model on these profiles, and enroll the library's into that"
            )
        profiles = front.apply(profiles)
    return new.replace(profiles=profiles, **{name: getattr(known, name) for name in FACTS})


def _refitted(
    model: Model,
    library: Geometry,
    to_common: "Conversion",
    wanted: Geometry,
    refit: Refit,
    source: str,
) -> Model:
    assert model.memory is not None
    known, unknown = model.memory.known, model.memory.unknown
    if wanted.aspect_error is not None and np.isnan(known.columns.get("aspect_deg", np.nan)).all():
        raise RangeguardError(
            "the library has no aspects, so the tracker's cannot be used; "
            "fit it with --aspect, or leave out --aspect-error"
        )
    is_averaged = library.coherent is False or wanted.coherent is False
    keeps_speckle = not is_averaged and are_single_pulses(known.profiles)
    if unknown is not None:
        unknown = to_common.apply(unknown, keeps_speckle=keeps_speckle)
    if wanted.elevation and known.elevation_deg is not None:
        lengths = np.abs(np.cos(np.radians(known.elevation_deg)))
        if np.nanmax(lengths) > np.nanmin(lengths) * (1 + SAME_LENGTH):
            to_common = to_common.levelled_to(model.elevation_deg)
    is_as_fitted = not model.geometry.differences_from(library)
    if is_as_fitted and to_common.changes_nothing and wanted.aspect_error is None:
        return model
    converted = known.replace(
        profiles=to_common.apply(known.profiles, known.elevation_deg, keeps_speckle=keeps_speckle),
        cell_m=known.cell_m and known.cell_m * to_common.resampling.step,
        channels=known.channels and [known.channels[number] for number in to_common.channels],
        source=f"the library, as {source} would see it",
    )
    return refit(converted, unknown, model.memory.hold_out, wanted.aspect_error)


def _is_calibrated(model: Model) -> bool:
    return [entry["action"] for entry in model.provenance[-1:]] == ["calibrate"]

"""Remakes a model for a radar that differs from the library's.

Both sides are brought to the channels that they share, the longer of their cells and the shorter
of their windows. Where that changes the library, the model is fitted again, which also sets its
threshold there. What changes the field's profiles becomes the scorer's first stage.

What writes a graph or fits is imported where it is used, since scoring needs neither.
"""

import warnings
from dataclasses import replace

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import FACTS
from rangeguard.detectors import detector_class
from rangeguard.model.holdings import Holdings
from rangeguard.model.record import Model
from rangeguard.signal.geometry import Geometry


def remade(
    model: Model, wanted: Geometry, source: str = "the field", *, recalibrating: bool = False
) -> Model:
    """The model for profiles of this geometry: the same object, if it already suits them.

    `recalibrating` says that the threshold is about to be replaced.
    """
    if not recalibrating:
        wanted.require_looks_of(model.geometry, source)
    wanted = _usable(model, wanted, source).completed_by(model.geometry, source)
    if wanted.elevation != model.geometry.elevation:
        geometry = replace(model.geometry, elevation=wanted.elevation)
        model = replace(model, scorer=replace(model.scorer, geometry=geometry))
    if not (differences := wanted.differences_from(model.geometry)):
        return model

    from rangeguard.model.conversion import common_ground

    inner = model.scorer.inner
    is_calibrated = model.calibrator.conformal.is_from_field and not recalibrating
    library = None if is_calibrated else model.library
    basis = inner if library is None else _geometry(library)
    to_common, conversion = common_ground(basis, wanted, source)
    common = replace(to_common.result(basis), aspect_error=wanted.aspect_error)
    needs_fit = bool(replace(common, elevation=inner.elevation).differences_from(inner))
    merges_cells = conversion.resampling.step > 1
    if is_calibrated and (needs_fit or merges_cells):
        raise RangeguardError(
            f"{source}: has {differences}, unlike the profiles that set this model's "
            "threshold; `calibrate` it on profiles like these, or use the model from before"
        )
    if not needs_fit:
        if merges_cells and library is None and not recalibrating:
            warnings.warn(
                "the field's finer cells are merged, but this method's threshold still comes from "
                "the library's radar; `calibrate` it on field profiles",
                stacklevel=2,
            )
        return replace(model, scorer=conversion.in_front_of(model.scorer, wanted))
    if library is None or not detector_class(model.settings.method).cross_validates:
        raise RangeguardError(
            f"{source}: has {differences}, for which the model must be fitted again, and only "
            "match can do that by itself; use match, or fit on profiles from this radar"
        )

    from rangeguard.model.fitting import fit_model

    rows = library.rows.replace(source=f"the library, as {source} would see it")
    return replace(
        fit_model(model.settings, replace(library, rows=rows), wanted, model), library=library
    )


def joined_library(model: Model, new: Holdings) -> Holdings:
    """The model's library and then the new rows, which are the model's radar's unless they say not.

    The library gives up what they do not show, but only as far as the model has done so already.
    """
    from rangeguard.model.conversion import common_ground

    assert model.library is not None
    library, source = model.library, new.rows.source
    field = replace(model.geometry, elevation=False, aspect_error=None)
    given = _geometry(new).completed_by(field, source)
    to_common, conversion = common_ground(_geometry(library), given, source)
    if not to_common.changes_nothing:
        if not common_ground(model.scorer.inner, given, source)[0].changes_nothing:
            raise RangeguardError(
                f"{source}: has {given.differences_from(_geometry(library))}, which shows less "
                "than the library does; fit a model on these profiles, and enroll the library's "
                "into that"
            )
        library = replace(library, rows=to_common.of_library(library.rows, given))
    rows = conversion.apply(new.rows.replace(cell_m=given.cell_m, channels=given.channels))
    rows = rows.replace(**{name: getattr(library.rows, name) for name in FACTS})
    return library.followed_by(replace(new, rows=rows))


def _geometry(library: Holdings) -> Geometry:
    return replace(Geometry.of(library.rows), elevation=False)


def _usable(model: Model, wanted: Geometry, source: str) -> Geometry:
    """Without what the library gives nothing to compare with, which is then said."""
    can_stretch = "elevation" in model.scorer.stages or model.geometry.elevation
    for is_unused, name, option in (
        (wanted.cell_m and not model.geometry.cell_m, "cell size", "--cell-size"),
        (wanted.elevation and not can_stretch, "elevation", "--elevation"),
    ):
        if is_unused and wanted.cells == model.geometry.cells:
            warnings.warn(
                f"{source}: its {name} is not used, since the model knows none for the library; "
                f"fit it with {option}",
                stacklevel=2,
            )
    return replace(wanted, elevation=wanted.elevation and can_stretch)

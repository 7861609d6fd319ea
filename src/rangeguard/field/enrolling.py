"""The life of a library: it is learnt, added to and taken from. Each change is a fresh fit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import FACTS, Array, Profiles
from rangeguard.field.labels import ANY_STRANGER
from rangeguard.field.radar import joined_library
from rangeguard.model.conversion import common_ground
from rangeguard.model.fitting import fit_model
from rangeguard.model.holdings import EXAMPLE, LEARNT, RECORDED, SYNTHETIC, Holdings
from rangeguard.model.originals import are_originals
from rangeguard.model.record import Model
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry
from rangeguard.validation.copies import originals


def fitted(
    settings: Settings,
    known: Profiles,
    examples: Profiles | None,
    synthetic: bool | Profiles = False,
) -> Model:
    _require_types(known)
    # A copy, since the caller may go on to fill the same buffers with other data.
    library = Holdings.of(
        known[are_originals(known)], LEARNT, SYNTHETIC if synthetic is True else RECORDED
    )
    if isinstance(synthetic, Profiles):
        library = library.followed_by(
            Holdings.of(_as_drawings(synthetic, known), LEARNT, SYNTHETIC)
        )
    if examples is not None:
        library = library.followed_by(Holdings.of(_as_examples(examples, known), EXAMPLE))
    return replace(fit_model(settings, library), digest=known.digest()).logged("fit", known)


def enrolled(model: Model, new: Profiles, synthetic: bool = False) -> Model:
    old = library_of(model, "enroll").known
    new = Holdings.of(new).known
    if old.labels is not None and new.labels is None:
        raise RangeguardError(
            f"{new.source}: has no labels but the library has; name its type with --label"
        )
    if old.labels is None and new.labels is not None:
        raise RangeguardError(
            f"{new.source}: has labels but the library has none; fit again with labels for all, "
            "or add these as they are with --labels none"
        )
    _require_types(new)
    model.require_units(new)
    Geometry.of(new).require_looks_of(model.geometry, new.source)
    library = joined_library(model, Holdings.of(new, LEARNT, SYNTHETIC if synthetic else RECORDED))
    library = _without_overruled(library, new, model.types)
    old = library[np.arange(len(library)) < len(library) - len(new)].known
    is_kept = library.roles != LEARNT
    is_kept[~is_kept] = are_originals(library.known, new_from=len(old))
    return refitted(model, library[is_kept]).logged("enroll", new)


def removed(model: Model, names: Sequence[str]) -> Model:
    """Each name is that of a type, or of an adaptation."""
    library = library_of(model, "remove types")
    types = [name for name in model.types.tolist() if name]
    adaptations = [name for name in dict.fromkeys(library.adaptations.tolist()) if name]
    for name in [name for name in names if name not in types + adaptations]:
        choices = f"its types: {', '.join(types)}" if types else "it has no labels"
        choices += f"; its adaptations: {', '.join(adaptations)}" if adaptations else ""
        raise RangeguardError(f"the library has no type {name!r}; {choices}")
    gone = set(names) & set(types)
    if not names or (gone and len(gone) == len(types)):
        raise RangeguardError("name at least one type to remove, and leave at least one")
    is_gone = np.isin(library.adaptations, list(set(names) - gone))
    is_gone |= np.isin(library.rows.columns.get("labels", ""), list(gone))
    changed = refitted(model, library[~is_gone])
    return changed.logged("remove", library.rows[is_gone], ", ".join(sorted(set(names))))


def refitted(model: Model, library: Holdings) -> Model:
    """The model of this library, for the same radar and with the same settings and weights."""
    assert model.library is not None
    if model.calibrator.conformal.is_from_field and not model.library.is_field.any():
        warnings.warn(
            "the model does not hold the field profiles that set its threshold, which now comes "
            "from the library again; repeat `calibrate`",
            stacklevel=4,
        )
    return fit_model(model.settings, library, model.geometry, model)


def library_of(model: Model, action: str) -> Holdings:
    if model.library is None:
        raise RangeguardError(
            f"the method {model.settings.method} cannot {action}; fit it again on the whole "
            "library, or use match or dmmsvdd"
        )
    return model.library


def _without_overruled(library: Holdings, new: Profiles, types: Array) -> Holdings:
    """Without what adaptations made of the new rows, which come last, and of their like."""
    is_adapted = library.adaptations != ""
    if not is_adapted.any():
        return library
    firsts = originals(library.rows.profiles)
    is_overruled = np.isin(firsts, firsts[-len(new) :])
    if len(new_types := np.setdiff1d(new.columns.get("labels", types), types)):
        # Any stranger that nobody named otherwise may be of a new type.
        labels = library.rows.columns["labels"]
        is_nameless = np.isin(np.char.lower(labels), ("", *ANY_STRANGER))
        is_overruled |= (library.roles == EXAMPLE) & (is_nameless | np.isin(labels, new_types))
    return library[~(is_adapted & is_overruled)]


def _as_drawings(drawings: Profiles, known: Profiles) -> Profiles:
    drawings.require_valid()
    _require_types(drawings)
    if (drawings.labels is None) != (known.labels is None):
        raise RangeguardError(
            f"only one of {known.source} and {drawings.source} has labels; name the types of both"
        )
    drawings = _like_library(drawings[are_originals(drawings)], known, "profiles")
    return drawings.replace(source=known.source)


def _as_examples(examples: Profiles, known: Profiles) -> Profiles:
    """Without names, which would be types."""
    profiles = _like_library(examples, known, "examples").profiles
    return Profiles(profiles, **known.facts, source=known.source)


def _like_library(data: Profiles, known: Profiles, noun: str) -> Profiles:
    """In the library's channels, cells and window."""
    library, given = (replace(Geometry.of(each), elevation=False) for each in (known, data))
    given.require_looks_of(library, data.source)
    given = given.completed_by(library, data.source)
    to_common, conversion = common_ground(library, given, data.source)
    if not to_common.changes_nothing:
        raise RangeguardError(
            f"{data.source}: has {given.differences_from(library)}, which shows less than "
            f"the library does; bring {noun} from the library's radar"
        )
    converted = conversion.apply(data.replace(channels=given.channels))
    return converted.replace(**{name: getattr(known, name) for name in FACTS})


def _require_types(known: Profiles) -> None:
    if known.labels is None:
        return
    if (known.labels != "").any() and len(rows := np.flatnonzero(known.labels == "")):
        raise RangeguardError(
            f"{known.source}: row {rows[0]} (from 0) has no label, unlike others; label it, remove "
            "it, or give such tracks to `adapt`"
        )
    if len(np.unique(known.labels)) > max(10, len(known) / 2):
        raise RangeguardError(
            f"{known.source}: its labels name fewer than 2 profiles each, so they are not "
            "types; choose others with --labels, or give --labels none"
        )

"""The life of a library: it is learnt, added to and taken from. Each change is a fresh fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import FACTS, Profiles
from rangeguard.field.radar import joined_library
from rangeguard.model.conversion import common_ground
from rangeguard.model.fitting import fit_model
from rangeguard.model.holdings import EXAMPLE, LEARNT, Holdings
from rangeguard.model.originals import are_originals
from rangeguard.model.record import Model
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry


def fitted(settings: Settings, known: Profiles, examples: Profiles | None) -> Model:
    _require_types(known)
    # A copy, since the caller may go on to fill the same buffers with other data.
    library = Holdings.of(known[are_originals(known)])
    if examples is not None:
        library = library.followed_by(Holdings.of(_as_examples(examples, known), EXAMPLE))
    return replace(fit_model(settings, library), digest=known.digest()).logged("fit", known)


def enrolled(model: Model, new: Profiles) -> Model:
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
    library = joined_library(model, Holdings.of(new))
    is_kept = library.roles != LEARNT
    is_kept[~is_kept] = are_originals(library.known, new_from=len(old))
    return refitted(model, library[is_kept]).logged("enroll", new)


def removed(model: Model, types: Sequence[str]) -> Model:
    library = library_of(model, "remove types")
    names = [name for name in model.types.tolist() if name]
    for name in [name for name in types if name not in names]:
        choices = f"its types: {', '.join(names)}" if names else "it has no labels"
        raise RangeguardError(f"the library has no type {name!r}; {choices}")
    if not 0 < len(set(types)) < len(names):
        raise RangeguardError("name at least one type to remove, and leave at least one")
    is_gone = np.isin(library.rows.columns["labels"], types)
    changed = refitted(model, library[~is_gone])
    return changed.logged("remove", library.rows[is_gone], ", ".join(sorted(set(types))))


def refitted(model: Model, library: Holdings) -> Model:
    """The model of this library, for the same radar and with the same settings and weights."""
    return fit_model(model.settings, library, model.geometry, model)


def library_of(model: Model, action: str) -> Holdings:
    if model.library is None:
        raise RangeguardError(
            f"the method {model.settings.method} cannot {action}; fit it again on the whole "
            "library, or use match or dmmsvdd"
        )
    return model.library


def _as_examples(examples: Profiles, known: Profiles) -> Profiles:
    """In the library's channels, cells and window, and without names that would be types."""
    library, given = (replace(Geometry.of(each), elevation=False) for each in (known, examples))
    given.require_looks_of(library, examples.source)
    given = given.completed_by(library, examples.source)
    to_common, conversion = common_ground(library, given, examples.source)
    if not to_common.changes_nothing:
        raise RangeguardError(
            f"{examples.source}: has {given.differences_from(library)}, which shows less than "
            "the library does; bring examples from the library's radar"
        )
    profiles = conversion.apply(examples.replace(channels=given.channels)).profiles
    return Profiles(profiles, **{name: getattr(known, name) for name in FACTS}, source=known.source)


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

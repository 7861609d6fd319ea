"""The life of a model: a library is learnt, added to and taken from."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import ANGLE_COLUMNS, Array, Profiles, concatenate
from rangeguard.detectors import detector_class
from rangeguard.model.copies import are_originals
from rangeguard.model.field import to_library
from rangeguard.model.fitting import fit_model
from rangeguard.model.record import Memory, Model, Settings, provenance_entry
from rangeguard.validation.blocks import NARROW_SECTOR_DEG, SECTOR_DEG, HoldOut, hold_out


def fitted(settings: Settings, known: Profiles, unknown: Array | None, self_test: bool) -> Model:
    _require_types(known)
    # Copies, since the caller may go on to fill the same buffers with other data.
    library, unknown = known[are_originals(known)], None if unknown is None else unknown.copy()
    held = _held_out(settings, library)
    model = fit_model(settings, library, unknown, held, self_test=self_test)
    return replace(model, provenance=[provenance_entry("fit", known) | {"self_test": self_test}])


def enrolled(settings: Settings, model: Model, new: Profiles) -> Model:
    memory = _memory(settings, model, "enroll")
    if memory.known.labels is not None and new.labels is None:
        raise RangeguardError(
            f"{new.source}: has no labels but the library has; name its type with --label"
        )
    if memory.known.labels is None and new.labels is not None:
        raise RangeguardError(
            f"{new.source}: has labels but the library has none; fit again with labels for all, "
            "or add these as they are with --labels none"
        )
    model.require_units(new)
    known = _joined(memory.known, to_library(new, memory.known))
    _require_types(known)
    is_original = are_originals(known, new_from=len(memory.known))
    if _learns_afresh(settings):
        held = _held_out(settings, known[is_original])
    else:
        added = hold_out(known[len(memory.known) :], settings.seed)
        held = memory.hold_out.followed_by(added)[is_original]
    known = known[is_original]
    return _refitted(settings, model, known, held, provenance_entry("enroll", new))


def without_types(settings: Settings, model: Model, types: Sequence[str]) -> Model:
    memory = _memory(settings, model, "remove types")
    names = [name for name in model.types.tolist() if name]
    for name in [name for name in types if name not in names]:
        choices = f"its types: {', '.join(names)}" if names else "it has no labels"
        raise RangeguardError(f"the library has no type {name!r}; {choices}")
    if not 0 < len(set(types)) < len(names):
        raise RangeguardError("name at least one type to remove, and leave at least one")
    is_kept = ~np.isin(memory.known.columns["labels"], types)
    known = memory.known[is_kept]
    held = _held_out(settings, known) if _learns_afresh(settings) else memory.hold_out[is_kept]
    gone = memory.known[~is_kept].replace(source=", ".join(sorted(set(types))))
    entry = provenance_entry("remove", gone) | {"source": gone.source}
    return _refitted(settings, model, known, held, entry)


def _learns_afresh(settings: Settings) -> bool:
    """A network goes on from its weights, so what it was trained on can never be held out."""
    return detector_class(settings.method).cross_validates


def _held_out(settings: Settings, known: Profiles) -> HoldOut:
    width = NARROW_SECTOR_DEG if _learns_afresh(settings) else SECTOR_DEG
    return hold_out(known, settings.seed, width)


def _refitted(
    settings: Settings, model: Model, known: Profiles, held: HoldOut, entry: dict[str, object]
) -> Model:
    assert model.memory is not None
    unknown, self_test = model.memory.unknown, model.is_self_tested
    changed = fit_model(settings, known, unknown, held, earlier=model, self_test=self_test)
    if model.provenance[-1]["action"] == "calibrate":
        warnings.warn(
            "the threshold now comes from the library again; repeat `calibrate` to use field "
            "profiles",
            stacklevel=4,
        )
    return replace(changed, provenance=[*model.provenance, entry])


def _memory(settings: Settings, model: Model, action: str) -> Memory:
    if model.memory is None:
        raise RangeguardError(
            f"the method {settings.method} cannot {action}; fit it again on the whole library, "
            "or use match or dmmsvdd"
        )
    return model.memory


def _require_types(known: Profiles) -> None:
    if known.labels is not None and len(np.unique(known.labels)) > max(10, len(known) / 2):
        raise RangeguardError(
            f"{known.source}: its labels name fewer than 2 profiles each, so they are not "
            "types; choose others with --labels, or give --labels none"
        )


def _joined(old: Profiles, new: Profiles) -> Profiles:
    """Old and new rows together. A column that only one side has is blank on the other."""
    if old.tracks is not None and new.tracks is not None:
        # Another file's track 1 is another track.
        tracks = np.where(new.tracks == "", "", np.char.add(f"{len(old)}+", new.tracks))
        new = new.replace(tracks=tracks)

    def complete(data: Profiles) -> Profiles:
        missing = (old.columns | new.columns).keys() - data.columns.keys()
        blanks = {n: np.full(len(data), np.nan if n in ANGLE_COLUMNS else "") for n in missing}
        return data.replace(**blanks, **(old.facts | new.facts | data.facts))

    return concatenate([complete(old), complete(new)], new.source)

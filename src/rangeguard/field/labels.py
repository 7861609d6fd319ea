"""What the label of a field track says about it."""

import numpy as np

from rangeguard.core.profiles import Array, Profiles
from rangeguard.tracking.tracks import require_tracks

# Labels that name no type. The first are for a friend, which is all that a transponder may say.
ANY_FRIEND = ("known", "friend", "friendly")
ANY_STRANGER = ("unknown", "stranger", "other")


def labels_by_track(field: Profiles) -> dict[str, str]:
    """Those tracks of which any row has a label."""
    labels = field.columns.get("labels", np.full(len(field), ""))
    pairs = zip(require_tracks(field).tolist(), labels.tolist(), strict=True)
    return {track: label for track, label in pairs if track and label}


def answers_of(labels: Array, types: Array) -> Array:
    """(labels, types + 1): what each label allows its track to be, a stranger last."""
    is_type = (labels[:, None] == types) & (labels != "")[:, None]
    is_type |= (np.isin(np.char.lower(labels), ANY_FRIEND) & ~is_type.any(axis=1))[:, None]
    return np.asarray(np.c_[is_type, (labels != "") & ~is_type.any(axis=1)])

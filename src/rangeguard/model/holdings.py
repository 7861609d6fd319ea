"""The profiles that a model keeps, from which it can be fitted again without any file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rangeguard.core.profiles import ANGLE_COLUMNS, Array, Profiles, concatenate
from rangeguard.validation.blocks import HoldOut

# A row is learnt, is an example of a stranger, or is a known target that only sets the threshold.
LEARNT, EXAMPLE, PROBE = range(3)
# How real a row is. The most real rows that there are set the threshold.
DRAWN, MEASURED, FROM_FIELD = range(3)
# Any other origin names something that was done in the field.
RECORDED, SYNTHETIC = "recorded", "synthetic"
CALIBRATION = "calibration"
# As in "adaptation-2", and "adaptation-2:answered" for a track that came with a label.
ADAPTATION, ANSWERED = "adaptation-", ":answered"


@dataclass(frozen=True, eq=False)
class Holdings:
    rows: Profiles
    roles: Array
    origins: Array
    blocks: HoldOut | None = None
    """Of the learnt rows. A network goes on from its weights, so its blocks must never change."""

    @classmethod
    def of(cls, rows: Profiles, role: int = LEARNT, origin: str = RECORDED) -> Self:
        return cls(rows, np.full(len(rows), role), np.full(len(rows), origin))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, is_kept: Array) -> Self:
        """By a mask. The rows are copies."""
        blocks = (
            self.blocks and self.blocks[is_kept[self.roles == LEARNT][: len(self.blocks.order)]]
        )
        return type(self)(self.rows[is_kept], self.roles[is_kept], self.origins[is_kept], blocks)

    def with_role(self, role: int) -> Profiles | None:
        chosen = self.roles == role
        return self.rows if chosen.all() else self.rows[chosen] if chosen.any() else None

    @cached_property
    def known(self) -> Profiles:
        """The learnt rows. Without labels of their own, they have none."""
        known = self.with_role(LEARNT)
        assert known is not None
        blank = [name for name, values in known.columns.items() if _is_blank(values).all()]
        return known.replace(**dict.fromkeys(blank))

    @property
    def is_field(self) -> Array:
        return ~np.isin(self.origins, (RECORDED, SYNTHETIC))

    @property
    def ranks(self) -> Array:
        return np.select([self.is_field, self.origins == SYNTHETIC], [FROM_FIELD, DRAWN], MEASURED)

    @property
    def adaptations(self) -> Array:
        """The name of the adaptation that brought each row; empty for the others."""
        names = np.char.replace(self.origins, ANSWERED, "")
        return np.where(np.char.startswith(names, ADAPTATION), names, "")

    @property
    def is_answered(self) -> Array:
        return np.asarray(np.char.endswith(self.origins, ANSWERED))

    def followed_by(self, new: Holdings) -> Self:
        """Both in one geometry. The blocks are still only those of the earlier rows."""
        rows = joined(self.rows, new.rows)
        return replace(
            self,
            rows=rows,
            roles=np.r_[self.roles, new.roles],
            origins=np.r_[self.origins, new.origins],
        )


def joined(old: Profiles, new: Profiles) -> Profiles:
    """A column that only one side has is blank on the other."""
    if old.tracks is not None and new.tracks is not None:
        # Another file's track 1 is another track.
        while np.isin(tracks := new.columns["tracks"], old.tracks)[tracks != ""].any():
            new = new.replace(
                tracks=np.where(tracks == "", "", np.char.add(f"{len(old)}+", tracks))
            )

    def complete(data: Profiles) -> Profiles:
        missing = (old.columns | new.columns).keys() - data.columns.keys()
        blanks = {n: np.full(len(data), np.nan if n in ANGLE_COLUMNS else "") for n in missing}
        return data.replace(**blanks, **(old.facts | new.facts | data.facts))

    return concatenate([complete(old), complete(new)], new.source)


def _is_blank(values: Array) -> Array:
    return np.asarray(values == "" if values.dtype.kind == "U" else np.isnan(values))

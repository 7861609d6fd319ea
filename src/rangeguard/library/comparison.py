"""What changes if a second model is fielded in place of a first."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.decisions import Decisions
from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type
from rangeguard.metrics import Evaluation, as_applied, blocks_of, measure, true_labels
from rangeguard.rejector import Data, Rejector

Names = list[int] | list[str]


@dataclass(frozen=True)
class TypeChange:
    """Each pair is (first model, second model)."""

    label: str
    count: int
    known: tuple[bool, bool]
    """Whether the library holds the type."""
    rejected: tuple[float, float]
    newly_rejected: int
    newly_accepted: int
    is_clear: bool
    """Whether `rejected` moved by more than two standard errors, counting a pass as one trial."""


@dataclass(frozen=True)
class Comparison:
    """The lists hold rows, from 0, or the names of tracks."""

    count: int
    types_added: list[str]
    types_removed: list[str]
    newly_rejected: Names
    newly_accepted: Names
    renamed: Names
    """Accepted by both models, as different types."""
    is_labelled: bool
    """If not, `per_type` goes by the first model's closest type."""
    per_type: list[TypeChange]
    before: Evaluation | None
    after: Evaluation | None
    """Each model's own figures, where it and the data have labels."""

    @property
    def changed(self) -> int:
        return len(self.newly_rejected) + len(self.newly_accepted) + len(self.renamed)


def compare(
    first: Rejector,
    second: Rejector,
    data: Data,
    *,
    by_track: bool = False,
    allow_bad: bool = False,
    aspect_error: float | None = None,
) -> Comparison:
    """Show which decisions, and which types' rates, differ between two models.

    Parameters
    ----------
    first, second : Rejector
        The fielded model, and the one that may replace it.
    data : Profiles, or an array (n, cells)
        Recordings that neither has learnt. Labels add each model's false alarms and catches.
    by_track, allow_bad, aspect_error
        As in `Rejector.decide`.

    Examples
    --------
    >>> change = compare(Rejector.load("old.rg"), Rejector.load("new.rg"), read("trial.mat"))
    >>> change.types_added, change.newly_rejected
    (['MQ-9'], [17, 204])
    """
    data = first.respelled(data)
    old, new = (
        each.decide(data, by_track=by_track, allow_bad=allow_bad, aspect_error=aspect_error)
        for each in (first, second)
    )
    names = np.arange(len(old)) if old.tracks is None else old.tracks
    is_labelled = data.labels is not None
    labels = true_labels(second.respelled(data), old) if is_labelled else old.label
    blocks = np.arange(len(old)) if by_track else blocks_of(data)
    moves = new.unknown.astype(int) - old.unknown
    spellings = [{name.casefold() for name in each.types} for each in (first, second)]

    def of_type(rows: Array) -> TypeChange:
        label = str(labels[rows[0]])
        totals = np.bincount(np.unique(blocks[rows], return_inverse=True)[1], moves[rows])
        return TypeChange(
            label,
            len(rows),
            (label.casefold() in spellings[0], label.casefold() in spellings[1]),
            (float(old.unknown[rows].mean()), float(new.unknown[rows].mean())),
            int(np.sum(moves[rows] > 0)),
            int(np.sum(moves[rows] < 0)),
            bool(totals.sum() ** 2 > 4 * (totals @ totals)),
        )

    def measured(rejector: Rejector, decisions: Decisions) -> Evaluation | None:
        if not (is_labelled and rejector.types):
            return None
        return measure(
            as_applied(rejector, data, aspect_error), rejector.respelled(data), decisions
        )

    is_renamed = ~old.unknown & ~new.unknown & (old.label != new.label)
    return Comparison(
        count=len(old),
        types_added=sorted({*second.types} - {*first.types}),
        types_removed=sorted({*first.types} - {*second.types}),
        newly_rejected=names[moves > 0].tolist(),
        newly_accepted=names[moves < 0].tolist(),
        renamed=names[is_renamed & bool(first.types and second.types)].tolist(),
        is_labelled=is_labelled,
        per_type=[of_type(rows) for rows in rows_by_type(labels)],
        before=measured(first, old),
        after=measured(second, new),
    )

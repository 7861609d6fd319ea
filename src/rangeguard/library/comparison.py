"""What changes if a second model is fielded in place of a first."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import rows_by_type
from rangeguard.metrics.evaluation import Evaluation, has_labels, measure
from rangeguard.metrics.trials import Trials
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
    unlabelled: int
    """How many of labelled data had an empty label. They count in no type and no rate."""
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
    is_labelled = has_labels(data)

    def tried(rejector: Rejector) -> tuple[Trials, Evaluation | None]:
        own = rejector.respelled(data)
        decisions = rejector.decide(own, allow_bad=allow_bad, aspect_error=aspect_error)
        model = rejector.model_for(own, aspect_error)
        trials = Trials.of(model, own, decisions, by_track)
        return trials, measure(model, trials) if is_labelled and rejector.types else None

    (earlier, before), (later, after) = tried(first), tried(second)
    old, new, blocks = earlier.decisions, later.decisions, later.groups
    names = np.arange(len(old)) if old.tracks is None else old.tracks
    labels = later.labels if is_labelled else old.label
    is_counted = later.is_labelled | (not is_labelled)
    moves = new.unknown.astype(int) - old.unknown

    def holds(rejector: Rejector, trials: Trials, row: int) -> bool:
        return bool(trials.is_known[row]) if is_labelled else labels[row] in rejector.types

    def of_type(rows: Array) -> TypeChange:
        label = str(labels[rows[0]])
        totals = np.bincount(np.unique(blocks[rows], return_inverse=True)[1], moves[rows])
        return TypeChange(
            label,
            len(rows),
            (holds(first, earlier, rows[0]), holds(second, later, rows[0])),
            (float(old.unknown[rows].mean()), float(new.unknown[rows].mean())),
            int(np.sum(moves[rows] > 0)),
            int(np.sum(moves[rows] < 0)),
            bool(totals.sum() ** 2 > 4 * (totals @ totals)),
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
        unlabelled=int(np.sum(~is_counted)),
        per_type=[of_type(rows) for rows in rows_by_type(labels) if is_counted[rows[0]]],
        before=before,
        after=after,
    )

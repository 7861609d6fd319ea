"""What a rejector makes of a data set: the one record that the figures and the page draw from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangeguard.core.decisions import DEFAULT_COVERAGE, NOVEL, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.metrics.breakdowns import Slice, breakdowns
from rangeguard.metrics.evaluation import Evaluation, has_labels, measure
from rangeguard.metrics.requirements import Outcome, Requirement
from rangeguard.metrics.trials import Trials, are_known
from rangeguard.rejector import Data, Rejector
from rangeguard.signal.geometry import Geometry

# t-SNE takes a few seconds for this many, and more points would only hide each other.
MAP_POINTS = 800
MOST_COMPONENTS = 24


@dataclass(frozen=True)
class Findings:
    rejector: Rejector
    """With the model as it was remade for this data, if it had to be."""
    data: Profiles
    """The rows that are not bad. `rows` and `decisions` have one entry for each."""
    rows: Array
    """Where each profile is in the data as given, from 0."""
    decisions: Decisions
    bad_rows: dict[int, str]
    by_track: bool = False
    """Whether `trials`, `evaluation` and `breakdowns` count tracks."""
    coverage: float = DEFAULT_COVERAGE

    @property
    def unit(self) -> str:
        return "track" if self.by_track else "profile"

    @property
    def has_truth(self) -> bool:
        return self.data.labels is not None and bool(self.rejector.types)

    @cached_property
    def is_known(self) -> Array | None:
        """Which profiles are truly of a library type; None unless both have labels."""
        if not self.has_truth:
            return None
        names, numbers = np.unique(self.data.columns["labels"], return_inverse=True)
        return np.asarray(are_known(names, self.rejector.model_.types)[numbers])

    @cached_property
    def is_unknown(self) -> Array | None:
        """Which are truly outside the library. One with an empty label is neither."""
        return None if self.is_known is None else ~self.is_known & (self.data.labels != "")

    @cached_property
    def trials(self) -> Trials:
        model = self.rejector.model_
        return Trials.of(model, self.data, self.decisions, self.by_track, self.coverage)

    @cached_property
    def evaluation(self) -> Evaluation | None:
        return measure(self.rejector.model_, self.trials, self.coverage) if self.has_truth else None

    @cached_property
    def breakdowns(self) -> dict[str, list[Slice]]:
        """The evaluation's or, without one, the share `rejected` under each condition."""
        if self.evaluation:
            return self.evaluation.breakdowns
        rejected = self.trials.decisions.unknown
        return breakdowns(self.trials, {"rejected": (rejected, np.ones_like(rejected))})

    def outcomes(self, requirements: Sequence[Requirement]) -> list[Outcome]:
        if self.evaluation:
            return [each.judge(self.evaluation) for each in requirements]
        if requirements:
            raise RangeguardError(
                f"{self.data.source}: a requirement needs labels in the data and in the library; "
                "name them with --labels, or leave it out"
            )
        return []

    @cached_property
    def feature_map(self) -> tuple[Array, Array]:
        """The indices of a sample of the profiles, and their places in a plane by t-SNE."""
        from sklearn.manifold import TSNE

        chosen = sample(len(self.data), MAP_POINTS)
        features = self.features(chosen)
        if len(np.unique(features, axis=0)) < 3 or features.shape[1] < 2:
            return chosen, np.pad(features, ((0, 0), (0, 1)))[:, :2]
        tsne = TSNE(perplexity=min(30, len(chosen) / 4), max_iter=400, angle=0.8, random_state=0)
        return chosen, tsne.fit_transform(features)

    def features(self, indices: Array) -> Array:
        """The leading principal components of the method's features for these profiles."""
        features = self.rejector.model_.scorer.run(self.data[indices], "features")["features"]
        # A profile far from the library can overflow a model that does not normalise.
        features = np.clip(np.nan_to_num(features.reshape(len(indices), -1)), -1e12, 1e12)
        basis = features[sample(len(features), MAP_POINTS)].astype(float)
        directions = np.linalg.svd(basis - basis.mean(axis=0), full_matrices=False).Vh
        return np.asarray(features @ directions[:MOST_COMPONENTS].T.astype(np.float32), float)

    def most_novel(self, count: int) -> Array:
        """The indices of the most novel judged profiles, each from another track if any."""
        order = np.argsort(-self.decisions.novelty, kind="stable")
        order = order[np.isin(self.decisions.reason[order], ["", NOVEL])]
        if self.data.tracks is not None:
            order = order[np.sort(np.unique(self.data.tracks[order], return_index=True)[1])]
        return order[:count]


def examine(
    rejector: Rejector,
    data: Data,
    *,
    by_track: bool = False,
    aspect_error: float | None = None,
    coverage: float = DEFAULT_COVERAGE,
) -> Findings:
    """Decide on the data, as `Rejector.decide` does. Bad rows are listed, and count in no rate."""
    data = rejector.respelled(data)
    bad_rows = data.bad_rows()
    if len(bad_rows) == len(data):
        data.require_valid()
    rows = np.delete(np.arange(len(data)), list(bad_rows))
    good = data[rows] if bad_rows else data
    good = good if has_labels(good) else good.replace(labels=None)
    decisions = rejector.decide(good, aspect_error=aspect_error, coverage=coverage)
    applied = rejector.for_field(**vars(Geometry.of(good, aspect_error)))
    return Findings(applied, good, rows, decisions, bad_rows, by_track, coverage)


def sample(count: int, most: int) -> Array:
    """At most `most` of `count` indices, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))

"""Weighs the two views by what the library shows of itself."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.progress import track
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.match.detail import Detail
from rangeguard.detectors.match.front import FrontEnd
from rangeguard.detectors.match.outline import Outline
from rangeguard.detectors.match.view import Entries, View, evenly, run_tagged
from rangeguard.graph import Value
from rangeguard.thresholds.holdout import hold_out, type_numbers

LEAST_TEMPLATES_PER_TYPE = 500
STRETCH = 1.15
# The share of stretches noticed at which the outline view has all of the weight, and none of it.
FAMILIES, INDIVIDUALS = 0.57, 0.67
# The same for the detail view's lead in the share of held-out profiles given their own type.
NO_LEAD, CLEAR_LEAD = 0.02, 0.08


class Match(Detector):
    """Template matching on log amplitudes, judged against local scale, rival types and noise.

    `outline_weight` is the share of the outline view; by default the library decides it.
    The other weights scale the terms of the detail view.
    """

    preprocessing = "none"
    learns_from_unknown = True
    can_enroll = True
    cross_validates = True

    def __init__(
        self,
        templates: int = 4096,
        outline_weight: float | None = None,
        radius_weight: float = 0.55,
        rival_weight: float = 0.45,
        noise_weight: float = 1.0,
        echo_weight: float = 1.0,
    ) -> None:
        self.templates = templates
        self.outline_weight = outline_weight
        self.radius_weight = radius_weight
        self.rival_weight = rival_weight
        self.noise_weight = noise_weight
        self.echo_weight = echo_weight

    def _fit(self, library: Library) -> None:
        self._check_options()
        known, held = library.known, library.hold_out or hold_out(library.known)
        types = type_numbers(known)
        self.folds_, self.types_ = held.folds, types
        entries = Entries(known.profiles, types, held.blocks, held.folds)[held.order]
        entries = entries[_first_copies(entries)]
        quota = max(self.templates // (types.max() + 1), LEAST_TEMPLATES_PER_TYPE)
        front = FrontEnd.suited_to(known.profiles)
        weights = (self.radius_weight, self.rival_weight, self.noise_weight, self.echo_weight)
        self.detail_ = Detail(front, entries, library.unknown, quota, *weights)

        outline = cache(lambda: Outline(front, entries, library.unknown, quota))
        share = self.outline_weight
        if share is None:
            share = _outline_share(self.detail_, outline, entries)
        self.outline_weight_ = share
        views: list[tuple[View, float]] = [(self.detail_, 1 - share)] if share < 1 else []
        if share > 0:
            views.append((outline(), share))

        self.terms_: list[tuple[View, float, float]] = []
        self.held_out_novelty_ = np.zeros(len(known), dtype=np.float32)
        for view, weight in track(views, "Scoring held-out profiles"):
            novelty = run_tagged(view.rule, known.profiles, _tags(held.folds), "novelty")[0]
            centre, scale = float(np.median(novelty)), weight / (float(novelty.std()) + 1e-6)
            self.terms_.append((view, centre, scale))
            self.held_out_novelty_ += (novelty - centre) * scale

    def held_out(
        self, profiles: Array, rows: Array, *, as_strangers: bool = False
    ) -> tuple[Array, Array]:
        tags = _tags(self.folds_[rows], self.types_[rows] if as_strangers else -1)
        novelty, closest = run_tagged(self.rule, profiles, tags, "novelty", "type")
        return novelty, closest

    def rule(self, x: Value, tag: Value | None = None) -> dict[str, Value]:
        detail = self.detail_.rule(x, tag)
        results = [
            detail if view is self.detail_ else view.rule(x, tag) for view, _, _ in self.terms_
        ]
        first, *rest = (
            (result["novelty"] - centre) * scale
            for result, (_, centre, scale) in zip(results, self.terms_, strict=True)
        )
        leading = results[-1] if self.outline_weight_ > 0.5 else detail
        return {**detail, **leading, "novelty": sum(rest, first)}

    def _check_options(self) -> None:
        if self.templates < 1:
            raise RangeguardError(f"templates must be positive, not {self.templates}")
        for name, value in self.get_params().items():
            is_share = value is None or (isinstance(value, int | float) and 0 <= value <= 1)
            if name.endswith("_weight") and not is_share:
                raise RangeguardError(f"{name} must be from 0 to 1, not {value!r}")


def _tags(folds: Array, types: Array | int = -1) -> Array:
    return np.column_stack(np.broadcast_arrays(folds, types))


def _first_copies(entries: Entries) -> Array:
    """The rows without repeats, which would crowd out the other neighbours."""
    rows = range(len(entries))
    first = {(entries.types[row], hash(entries.values[row].tobytes())): row for row in rows[::-1]}
    return np.sort(list(first.values()))


def _outline_share(detail: Detail, outline: Callable[[], Outline], entries: Entries) -> float:
    sample = entries[evenly(np.arange(len(entries)), 600)]
    share = float(np.interp(_stretches_noticed(detail, sample), [FAMILIES, INDIVIDUALS], [1, 0]))
    if share == 0:
        return share
    # Heavy speckle hides a stretch too, but there the details still tell the types apart best.
    by_detail, by_outline = (
        np.mean(
            run_tagged(view.rule, sample.values, _tags(sample.folds), "type")[0] == sample.types
        )
        for view in (detail, outline())
    )
    return share * float(np.interp(by_detail - by_outline, [NO_LEAD, CLEAR_LEAD], [1, 0]))


def _stretches_noticed(detail: Detail, sample: Entries) -> float:
    """How often the detail view finds a longer or shorter copy of a held-out profile more novel.

    Near 1, the types are individuals of one size. Near 1/2, they are families of many sizes.
    """
    count, cells = sample.values.shape
    peaks = sample.values.argmax(axis=1)[:, None]

    def resampled(factor: Array) -> Array:
        # Both sets are interpolated, so that its smoothing cannot tell them apart.
        places = peaks + (np.arange(cells) - cells // 2) * factor[:, None] + 0.25
        left = np.floor(places).astype(int)
        below, above = (np.take_along_axis(sample.values, (left + k) % cells, 1) for k in (0, 1))
        return np.asarray(below + (above - below) * (places - left))

    signs = np.resize([1.0, -1.0], count)
    copies = np.concatenate([resampled(1.005**signs), resampled(STRETCH**signs)])
    # The echo term notices a stretch of any ship that the library has met, even in a family.
    rule = partial(detail.rule, echoes=False)
    novelty = run_tagged(rule, copies, _tags(np.tile(sample.folds, 2)), "novelty")[0]
    return float(np.mean(novelty[count:] > novelty[:count]))

"""Puts `match` together: the templates, the comparator, the outline and the judge."""

from functools import cached_property, reduce
from operator import or_

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly, evenly_per_type, type_numbers
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.match.comparator import compare, inputs, shipped_weights
from rangeguard.detectors.match.episodes import Episodes
from rangeguard.detectors.match.framing import FLOOR, Framing
from rangeguard.detectors.match.judge import NOVELTIES, Judge
from rangeguard.detectors.match.outline import Outline
from rangeguard.detectors.match.templates import KEPT, SHORTLIST, Bank
from rangeguard.graph import Value, compile_rule, concatenate, stack, where
from rangeguard.graph.runtime import Program
from rangeguard.validation.blocks import hold_out

LEAST_TEMPLATES_PER_TYPE = 500
# The library is searched this many of the tracker's errors, and degrees more, around its aspect.
ASPECT_ERRORS, ASPECT_MARGIN_DEG = 2.5, 3.0
# The pairs of episodes that fit the judge, and each of the judges that stand for a refit.
EPISODES, REFIT_EPISODES, REFITS = 1500, 300, 6
# Log odds of being the type, for each unit of log distance in the search and in the outline: round
# figures, checked by the naming on the development libraries.
SEARCH_ODDS, OUTLINE_ODDS = 4.0, 8.0
# The judge also sees the two odds and the two measures of noise.
CONTEXT_FEATURES = 4
UNLISTED, LONGEST_LEAD = -1e4, 30.0
NONE = -1
SCORES, FOR_THE_JUDGE = ("novelty", "shortlist", "affinity", "clarity"), ("evidence", "closest")


class Match(Detector):
    """Template matching, judged by a learned comparator and by the outline.

    Parameters
    ----------
    templates : int
        How many library profiles are compared with, over all types. Each type keeps at least 500,
        and as many again from the field.
    """

    preprocessing = "none"
    learns_from_unknown = True
    can_enroll = True
    cross_validates = True
    uses_labels = True
    takes_channels = True
    takes_aspect = True

    def __init__(self, templates: int = 4096) -> None:
        self.templates = templates

    def state(self) -> dict[str, Array]:
        return dict(self.weights_)

    def _fit(self, library: Library) -> None:
        if self.templates < 1:
            raise RangeguardError(f"templates must be positive, not {self.templates}")
        known, held = library.known, library.hold_out or hold_out(library.known)
        self.weights_ = library.previous or shipped_weights()
        self.profiles_, self.aspect_error_ = known.profiles, library.aspect_error
        self.types_, self.folds_ = type_numbers(known), held.folds
        self.type_count_ = int(self.types_.max()) + 1
        self.aspects_ = known.columns.get("aspect_deg", np.full(len(known), np.nan))
        self._deal(library, held.order)
        for name in ("_program", "_refits"):
            self.__dict__.pop(name, None)
        self.judge_ = self._fit_judge(np.arange(len(known)), EPISODES)

    def _deal(self, library: Library, order: Array) -> None:
        """Choose the templates: real profiles, since averages are smoother than the field's."""
        profiles, types = self.profiles_, self.types_
        is_field = np.zeros(len(types), bool) if library.from_field is None else library.from_field
        quota = max(self.templates // self.type_count_, LEAST_TEMPLATES_PER_TYPE)
        order = order[_first_copies(profiles[order], types[order])]
        rows = order[evenly_per_type((2 * types + is_field)[order], lambda _: quota)]
        framing = Framing.suited_to(profiles[rows])

        # Unknown examples are one more type, which is never named.
        examples = profiles[:0] if library.unknown is None else library.unknown
        examples = examples[evenly(len(examples), 2 * quota)]

        def tagged(values: Array, for_examples: float) -> Array:
            return np.append(values[rows], np.full(len(examples), for_examples, values.dtype))

        templates = np.concatenate([profiles[rows], examples])
        types, folds = tagged(types, self.type_count_), tagged(self.folds_, NONE - 1)
        self.bank_ = bank = Bank(framing, templates, types)
        self.outline_ = Outline(bank, templates, types, folds)
        self.slot_types_, self.slot_folds_ = types[bank.slots], folds[bank.slots]
        self.slot_is_field_ = tagged(is_field, False)[bank.slots]
        self.slot_aspects_ = tagged(self.aspects_.astype(float), np.nan)[bank.slots]

    def rule(self, x: Value, aspect_deg: Value | None = None) -> dict[str, Value]:
        weights = x.graph.constant(self.judge_.weights[:1])
        share = self.judge_.outline_share
        scores = self._scores(x, self._left_out(aspect_deg), weights, share or None)
        return {name: value for name, value in scores.items() if name not in FOR_THE_JUDGE}

    def held_out(
        self, profiles: Array, rows: Array, *, as_strangers: bool = False, as_absent: bool = False
    ) -> dict[str, Array]:
        """`as_absent` scores each copy without its own type's rows from the field."""
        types, folds = self.types_[rows], self.folds_[rows]
        if as_strangers:
            weights = np.array([judge.weights[0] for judge in self._refits])[types % REFITS]
            return self._run(profiles, rows, SCORES, weights, lost_types=self._as_mask(types))
        if as_absent:
            return self._run(profiles, rows, SCORES, self.judge_.without(folds), absent=types)
        return self._run(profiles, rows, SCORES, self.judge_.without(folds), fold=folds)

    def _scores(
        self, x: Value, is_left_out: Value | None, weights: Value, share: Value | float | None
    ) -> dict[str, Value]:
        """`share` is the outline's, which is not worked out without one."""
        framing = self.bank_.framing
        echo = self.bank_.echo(x)
        found = self.bank_.search(echo, is_left_out)
        given = inputs(found)
        levels = given["levels"].transpose(0, 2, 1, 3)
        odds, features = self._compared(given)

        # A type that the comparator did not see gets the lower odds, and falls by its distance.
        affinity = concatenate([odds, odds.min(keepdims=True).broadcast(SHORTLIST - 2)])
        affinity = affinity - (found.distances - found.distances[:, :1]) * SEARCH_ODDS
        outline = odds[:, 0] * 0.0
        if share is not None:
            outline, distances = self.outline_.judge(echo, found.types, is_left_out)
            affinity = affinity * (1.0 - share) - distances * share * OUTLINE_ODDS
        evidence = concatenate([stack([-odds.reduce("LogSumExp"), outline]), features])
        novelty = (evidence * weights[:, :-1]).sum() + weights[:, -1]

        is_named = found.is_usable & (found.types < self.type_count_)
        named, order = where(is_named, affinity, UNLISTED).top(min(self.type_count_, SHORTLIST))
        if self.bank_.type_count > self.type_count_:
            example = where(found.is_usable & ~is_named, affinity, UNLISTED).max()
            novelty = _with_examples(novelty, (example - named[:, 0]).minimum(LONGEST_LEAD))
        shape = (-1, *self.profiles_.shape[1:-1], framing.cells)
        return {
            "novelty": novelty,
            "shortlist": where(is_named, found.types, 0).take_along(order),
            "affinity": named,
            "clarity": (echo.grounds[..., 0].mean() + FLOOR).log() * float(-10 / np.log(10)),
            "features": found.point,
            "seen": levels[:, 0].reshape(*shape),
            "expected": levels.per_row(odds.argmax() * KEPT + 1).reshape(*shape),
            "places": (echo.start + np.arange(framing.cells)).astype(np.float32),
            "evidence": evidence,
            "closest": found.types.per_row(odds.argmax()),
        }

    def _compared(self, given: dict[str, Value]) -> tuple[Value, Value]:
        """Over all channels: the two candidates' odds, and the likelier one's features."""
        channels, cells = self.bank_.framing.channels, self.bank_.framing.cells
        compared = compare(given, cells, self.weights_)
        odds, features = (
            compared[name].reshape(-1, channels, 2, size).mean(axis=1)
            for name, size in (("odds", 1), ("features", self._feature_count))
        )
        likelier = odds.softmax(axis=1).transpose(0, 2, 1) @ features
        context = [odds.max(axis=1), odds.min(axis=1), given["noise"].mean(axis=1)]
        return odds[..., 0], concatenate([likelier[:, 0], *context])

    @property
    def _feature_count(self) -> int:
        return int(self.weights_["single.weight"].shape[1])

    def _left_out(self, aspect_deg: Value | None, *masks: Value) -> Value | None:
        """(n, slots): the masks, and templates far from the profile's aspect, if both are known."""
        reach = ASPECT_ERRORS * (self.aspect_error_ or 0) + ASPECT_MARGIN_DEG
        if aspect_deg is not None and reach < 180:
            own, theirs = aspect_deg * (np.pi / 180), np.radians(self.slot_aspects_)
            cosines = stack([own.cos(), own.sin()]) @ np.array([np.cos(theirs), np.sin(theirs)])
            masks = (*masks, cosines < float(np.cos(np.radians(reach))))
        return reduce(or_, masks) if masks else None

    def _fit_judge(self, among: Array, count: int) -> Judge:
        """As if the library held only the types of these rows."""
        played = Episodes.of(self.profiles_, self.types_, among, count)
        lost = self._as_mask(played.lost_types) | self._all_but(among)
        types, folds = self.types_[played.rows], self.folds_[played.rows]
        found = self._run(played.profiles, played.rows, FOR_THE_JUDGE, fold=folds, lost_types=lost)
        return Judge.fit(found["evidence"], played.is_stranger, folds, types, found["closest"])

    @cached_property
    def _refits(self) -> list[Judge]:
        """For each group of types, the judge of a library that never had them, on this one's scale.

        The library's own judge would flatter it. Where types come in twins, it learns that a
        profile without a close rival is a stranger. A refit's known targets have lost theirs too.
        """

        def known(judge: Judge, among: Array) -> Array:
            rows = among[evenly(len(among), REFIT_EPISODES)]
            folds, lost = self.folds_[rows], np.tile(self._all_but(among), (len(rows), 1))
            given = {"fold": folds, "lost_types": lost}
            return self._run(self.profiles_[rows], rows, SCORES, judge.without(folds), **given)[
                "novelty"
            ]

        usual, judges = known(self.judge_, np.arange(len(self.types_))), []
        for group in range(min(self.type_count_, REFITS)):
            among = np.flatnonzero(self.types_ % REFITS != group)
            judge = self._fit_judge(among, REFIT_EPISODES)
            judges.append(judge.rescaled(known(judge, among), usual))
        return judges

    def _as_mask(self, types: Array) -> Array:
        return np.asarray(types[:, None] == np.arange(self.bank_.type_count))

    def _all_but(self, rows: Array) -> Array:
        return ~np.isin(np.arange(self.bank_.type_count), self.types_[rows])

    def _run(
        self,
        profiles: Array,
        rows: Array,
        outputs: tuple[str, ...],
        weights: Array | None = None,
        **left_out: Array,
    ) -> dict[str, Array]:
        """Score copies of library rows, each by its own weights and without what is left out."""
        given = self._nothing_left_out(len(rows)) | left_out
        if weights is not None:
            given |= {
                "weights": weights,
                "share": np.full((len(rows), 1), self.judge_.outline_share),
            }
        if self.aspect_error_ is not None:
            errors = np.random.default_rng(0).normal(0, self.aspect_error_, len(rows))
            given["aspect_deg"] = self.aspects_[rows] + errors
        return dict(zip(outputs, self._program.run(profiles, *outputs, **given), strict=True))

    def _nothing_left_out(self, count: int) -> dict[str, Array]:
        none = np.full(count, NONE)
        return {"fold": none, "absent": none, "lost_types": self._as_mask(none)}

    @cached_property
    def _program(self) -> Program:
        def rule(x: Value, **given: Value) -> dict[str, Value]:
            field_types = np.where(self.slot_is_field_, self.slot_types_, NONE - 1)
            slots = len(field_types) // self.bank_.type_count
            masks = [given["lost_types"][..., None].broadcast(slots).reshape(0, -1)]
            for name, theirs in (("fold", self.slot_folds_), ("absent", field_types)):
                masks.append(given[name].astype(np.int32)[:, None].equals(theirs.astype(np.int32)))
            is_left_out = self._left_out(given.get("aspect_deg"), *masks)
            return self._scores(x, is_left_out, given["weights"], given["share"])

        width = NOVELTIES + self._feature_count + CONTEXT_FEATURES + 1
        examples: dict[str, Array] = {"weights": np.zeros((0, width)), "share": np.zeros((0, 1))}
        examples |= {} if self.aspect_error_ is None else {"aspect_deg": np.zeros(0)}
        return compile_rule(rule, self.profiles_.shape[1:], **self._nothing_left_out(0), **examples)


def _with_examples(novelty: Value, lead: Value) -> Value:
    """The log odds of no known type: of none at all, or of the examples', which have this lead."""
    return stack([novelty, lead, novelty + lead]).reduce("LogSumExp")


def _first_copies(profiles: Array, types: Array) -> Array:
    """The rows without repeats, which would crowd out the other neighbours."""
    rows = range(len(profiles))
    first = {(types[row], hash(profiles[row].tobytes())): row for row in rows[::-1]}
    return np.sort(list(first.values()))

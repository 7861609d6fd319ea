"""Fits the views to a library, weighs them by a self-test, and sums them."""

from functools import cached_property
from typing import TypeVar

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly_per_type, type_numbers
from rangeguard.detectors.base import Detector, Library
from rangeguard.detectors.match import weighing
from rangeguard.detectors.match.comparator import compare, shipped_weights
from rangeguard.detectors.match.detail import Detail
from rangeguard.detectors.match.episodes import Episodes
from rangeguard.detectors.match.front import FLOOR, FrontEnd
from rangeguard.detectors.match.learned import Adapted, Comparator
from rangeguard.detectors.match.outline import Outline
from rangeguard.detectors.match.residual import Residual, gaps_of
from rangeguard.detectors.match.templates import Bank, evenly
from rangeguard.detectors.match.view import NONE, Evidence, LeftOut, Tags, View
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.validation.blocks import hold_out

Scores = TypeVar("Scores", Array, Value)

VIEWS = ("comparator", "adapted", "detail", "residual", "outline")
LEAST_TEMPLATES_PER_TYPE = 500
# The library is searched this many of the tracker's errors, and degrees more, around its aspect.
ASPECT_ERRORS, ASPECT_MARGIN_DEG = 2.5, 3.0


class Match(Detector):
    """Template matching, judged by a learned comparator, by details and by the outline.

    Parameters
    ----------
    templates : int
        How many library profiles are compared with, over all types. Each type keeps at least 500.
    views : str
        Which of comparator, adapted, detail, residual and outline may have weight, with commas.

    Attributes
    ----------
    shares_ : dict
        Each view's share of the novelty, as the self-test set it.
    """

    preprocessing = "none"
    learns_from_unknown = True
    can_enroll = True
    cross_validates = True
    uses_labels = True
    takes_channels = True
    takes_aspect = True

    def __init__(self, templates: int = 4096, views: str = ",".join(VIEWS)) -> None:
        self.templates = templates
        self.views = views

    def _fit(self, library: Library) -> None:
        allowed = self._checked_views()
        known, held = library.known, library.hold_out or hold_out(library.known)
        aspects = known.columns.get("aspect_deg", np.full(len(known), np.nan))
        types = type_numbers(known)
        field_types = np.where(
            False if library.from_field is None else library.from_field, types, NONE - 1
        )
        self.tags_ = Tags(types, held.blocks, held.folds, aspects, field_types)
        self.shape_, self.aspect_error_ = known.shape, library.aspect_error
        self._fit_views(library, held.order)
        self._weigh(known.profiles, allowed)
        self.__dict__.pop("_held_out_program", None)

    def _fit_views(self, library: Library, order: Array) -> None:
        profiles, types = library.known.profiles, self.tags_.types
        # Evenly spaced profiles, since averages would be smoother than any in the field.
        quota = max(self.templates // (types.max() + 1), LEAST_TEMPLATES_PER_TYPE)
        order = order[_first_copies(profiles[order], types[order])]
        rows = order[evenly_per_type(types[order], lambda _: quota)]
        templates, tags = profiles[rows], self.tags_[rows]
        front = FrontEnd.suited_to(templates)
        self.bank_ = Bank(front, templates, tags.types)
        self.slot_tags_ = tags[self.bank_.slots]
        examples = unknown = None
        if library.unknown is not None:
            examples = library.unknown[evenly(np.arange(len(library.unknown)), 4 * quota)]
            unknown = Bank(front, examples, np.zeros(len(examples), dtype=np.int64))
        self.views_: dict[str, View] = {
            "comparator": Comparator(),
            "detail": Detail(self.bank_, templates, tags, unknown),
            "outline": Outline(front, templates, tags, examples),
        }

    def _weigh(self, profiles: Array, allowed: list[str]) -> None:
        """Let each type play the stranger, and see what each view makes of it."""

        def unweighed(x: Value, **left_out: Value) -> dict[str, Value]:
            evidence = self._evidence(x, **left_out)
            outputs = {"features": evidence.features}
            outputs |= {"gaps": gaps_of(evidence, values), "types": evidence.candidates.types}
            for name, view in self.views_.items():
                judged = view.judge(evidence)
                outputs |= {name: judged["novelty"]}
                outputs |= {f"{name} type": judged["type"]} if "type" in judged else {}
            return outputs

        values = self.bank_.front.channels * self.bank_.front.cells
        played = Episodes.of(profiles, self.tags_, self.bank_.front.is_speckled)
        left_out = self._left_out(played.rows, played.folds, played.types)
        program = compile_rule(unweighed, self.shape_, **left_out)
        names = program.outputs
        found = dict(zip(names, program.run(played.profiles, *names, **left_out), strict=True))
        scores = {name: found[name] for name in self.views_}
        is_stranger, tags = played.is_stranger, self.tags_[played.rows]
        is_plain = ~is_stranger & ~played.is_noisy
        is_right = is_plain & (found["types"][:, 0] == tags.types)
        self.views_["residual"] = residual = Residual(
            found["gaps"][is_right, 0], tags.folds[is_right]
        )
        scores["residual"] = residual.on_other_folds(found["gaps"], tags.folds)
        if is_stranger.any():
            adapted = Adapted(found["features"], is_stranger, tags.folds, tags.types)
            self.views_["adapted"] = adapted
            scores["adapted"] = adapted.on_other_types(found["features"], tags.types)
            shares = weighing.by_separation({name: scores[name] for name in allowed}, is_stranger)
        else:
            shares = weighing.by_familiarity(scores["comparator"][is_plain])
        shares = {name: share + 1e-9 for name, share in shares.items() if name in allowed}
        if not shares:
            raise RangeguardError(f"views {self.views} need two types or more; allow another")
        self.shares_ = weighing.normalised(shares)

        self.centres_ = {name: float(np.median(each[is_plain])) for name, each in scores.items()}
        self.spreads_ = {name: weighing.spread(each, is_stranger) for name, each in scores.items()}

    def held_out(
        self, profiles: Array, rows: Array, *, as_strangers: bool = False, as_absent: bool = False
    ) -> dict[str, Array]:
        none, tags = np.full(len(rows), NONE), self.tags_[rows]
        left_out = self._left_out(
            rows, *((none, tags.types) if as_strangers else (tags.folds, none))
        )
        if as_absent:
            left_out |= {"fold": none, "absent_type": tags.types}
        names = "novelty", "shortlist", "affinity", "clarity"
        return dict(
            zip(names, self._held_out_program.run(profiles, *names, **left_out), strict=True)
        )

    def rule(self, x: Value, **left_out: Value) -> dict[str, Value]:
        evidence, front = self._evidence(x, **left_out), self.bank_.front
        judged = {name: view.judge(evidence) for name, view in self.views_.items()}
        novelty = x.graph.constant(0.0)
        for name, share in self.shares_.items():
            novelty = novelty + self._term(name, judged[name]["novelty"])
            # The comparator has no place for unknown examples, so the detail view speaks for it.
            speaker = name if "lead" in judged[name] else "detail"
            if "lead" in judged[speaker]:
                novelty = novelty + judged[speaker]["lead"] * (share / self.spreads_[speaker])

        found, shape = evidence.candidates, (-1, *self.shape_[:-1], front.cells)
        likelier = found.templates[:, :, 0].per_row(evidence.odds.argmax())
        places = evidence.echo.start + np.arange(0, front.window, front.oversampling)
        return {
            "novelty": novelty,
            "shortlist": found.types.take_along(evidence.odds.top(2)[1]),
            "affinity": evidence.odds.top(2)[0],
            "clarity": (evidence.echo.noise.mean((1, 2)) + FLOOR).log() * float(-10 / np.log(10)),
            "features": self.bank_.features(evidence.echo),
            "seen": found.seen.reshape(*shape),
            "expected": likelier.reshape(*shape),
            "places": places.astype(np.float32),
        }

    def _evidence(self, x: Value, **given: Value) -> Evidence:
        front, error = self.bank_.front, self.aspect_error_
        reach = 180 if error is None else ASPECT_ERRORS * error + ASPECT_MARGIN_DEG
        left_out = LeftOut(reach, **given)
        echo = front.echo(x)
        found = self.bank_.search(echo, left_out.penalty(self.slot_tags_))
        odds, features = compare(found, front.channels, front.cells, shipped_weights())
        return Evidence(echo, left_out, found, odds, features)

    def _term(self, name: str, novelty: Scores) -> Scores:
        return (novelty - self.centres_[name]) * (self.shares_[name] / self.spreads_[name])

    def _left_out(self, rows: Array, folds: Array, types: Array) -> dict[str, Array]:
        given = {"fold": folds, "type_number": types, "absent_type": np.full(len(rows), NONE)}
        if self.aspect_error_ is not None:
            errors = np.random.default_rng(0).normal(0, self.aspect_error_, len(rows))
            given["aspect_deg"] = self.tags_.aspect_deg[rows] + errors
        return given

    @cached_property
    def _held_out_program(self) -> Program:
        none = np.zeros(0, dtype=np.int64)
        return compile_rule(self.rule, self.shape_, **self._left_out(none, none, none))

    def _checked_views(self) -> list[str]:
        if self.templates < 1:
            raise RangeguardError(f"templates must be positive, not {self.templates}")
        names = set(str(self.views).lower().replace(" ", "").split(","))
        for name in sorted(names - set(VIEWS)):
            raise RangeguardError(f"views has {name!r}; choose from {', '.join(VIEWS)}")
        return [view for view in VIEWS if view in names]


def _first_copies(profiles: Array, types: Array) -> Array:
    """The rows without repeats, which would crowd out the other neighbours."""
    rows = range(len(profiles))
    first = {(types[row], hash(profiles[row].tobytes())): row for row in rows[::-1]}
    return np.sort(list(first.values()))

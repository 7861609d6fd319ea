"""The rejector: preprocessing, a detector and a calibrated threshold."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.checkpoints import resumable
from rangeguard.core.decisions import Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Array, Profiles, as_profiles, concatenate
from rangeguard.detectors import make_detector
from rangeguard.model.file import load_model, save_model
from rangeguard.model.record import Model
from rangeguard.signal.levels import mismatches
from rangeguard.thresholds.calibration import Calibration, needed_for
from rangeguard.thresholds.holdout import HoldOut, hold_out
from rangeguard.thresholds.tracks import TrackScore, add_to_tracks, require_tracks

if TYPE_CHECKING:
    from rangeguard.preprocess import Step

Data = Profiles | ArrayLike


class Rejector:
    """Learns a library of known targets and rejects others at a chosen false-alarm rate.

    `preset` ("paper-a" or "paper-b") takes that paper's hyperparameters and preprocessing,
    `options` sets single hyperparameters, and `preprocess` replaces the preprocessing.
    """

    model_: Model

    def __init__(
        self,
        method: str = "match",
        false_alarm: float = 0.05,
        *,
        preset: str | None = None,
        options: Mapping[str, Any] | None = None,
        preprocess: "str | Sequence[Step] | None" = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.false_alarm = false_alarm
        self.preset = preset
        self.options = options
        self.preprocess = preprocess
        self.seed = seed
        self.device = device

    def fit(
        self, known: Data, unknown: Data | None = None, *, checkpoints: StrPath | None = None
    ) -> Self:
        """Learn `known`; `unknown` holds examples of other targets.

        With a `checkpoints` folder, the same call after an interruption resumes the training.
        """
        needed_for(self.false_alarm)
        if self.seed < 0:
            raise RangeguardError(f"the seed must not be negative, as {self.seed} is")
        known = as_profiles(known)
        known.require_valid()
        if known.labels is not None and len(np.unique(known.labels)) > max(10, len(known) / 2):
            raise RangeguardError(
                f"{known.source}: its labels name fewer than 2 profiles each, so they are not "
                "types; choose others with --labels, or give --labels none"
            )
        examples = None if unknown is None else _checked(unknown, known.cells).profiles
        with resumable(checkpoints):
            model = self._fit(known, examples, hold_out(known, self.seed))
        self.model_ = replace(model, provenance=[_record("fit", known)])
        return self

    def decide(self, data: Data, *, by_track: bool = False, allow_bad: bool = False) -> Decisions:
        """Decide on each profile, or on each track.

        A non-finite, negative or all-zero profile is an error; with `allow_bad` it is unknown.
        """
        model = self._model
        data = _with_cells(data, model.cells)
        if not allow_bad:
            data.require_valid()
        novelty, closest = model.program.run(data.profiles, "novelty", "type")
        label = model.types[closest]
        # A score that overflowed belongs to a profile unlike any in the library.
        novelty[~np.isfinite(novelty)] = np.inf
        if allow_bad and (bad := list(data.bad_rows())):
            novelty[bad], label[bad] = np.inf, ""
        p_value = model.calibration.p_values(novelty)
        decisions = Decisions(novelty, p_value, self._rejects(p_value), label)
        if not by_track:
            return decisions
        tracks: dict[str, TrackScore] = {}
        add_to_tracks(tracks, require_tracks(data), decisions)
        return self.decide_tracks(tracks)

    def decide_tracks(self, tracks: Mapping[str, TrackScore]) -> Decisions:
        """Decide on tracks whose scores were gathered piece by piece."""
        novelty = np.array([track.novelty for track in tracks.values()])
        lengths = np.array([max(track.length, 1) for track in tracks.values()])
        p_value = self._model.calibration.track_p_values(novelty, lengths, self.false_alarm)
        label = np.array([track.label for track in tracks.values()])
        return Decisions(novelty, p_value, self._rejects(p_value), label, np.array(list(tracks)))

    def explain(self, data: Data) -> dict[str, Array]:
        """The views behind the scores, one row per profile.

        `seen` is the profile as the method sees it and `expected` its closest library match or
        reconstruction; `features` is the method's feature vector; `step0`, `step1`, ... follow
        the preprocessing; attention networks add `attention`.
        """
        program = self._model.program
        views = [name for name in program.outputs if name not in ("novelty", "type")]
        results = program.run(_checked(data, self.cells).profiles, *views)
        return dict(zip(views, results, strict=True))

    def check(self, data: Data) -> list[str]:
        """Sentences on how the data's units or noise level are far from the library's, if so."""
        model = self._model
        data = _with_cells(data, model.cells)
        good = np.delete(data.profiles, list(data.bad_rows()), axis=0)
        return mismatches(model.levels, good, model.depends_on_gain) if len(good) else []

    def calibrate(self, known: Data, false_alarm: float | None = None) -> Self:
        """Reset the threshold from field profiles of known targets, without retraining."""
        known = self.respelled(_checked(known, self.cells))
        rate = self.false_alarm if false_alarm is None else false_alarm
        if len(known) < needed_for(rate):
            raise RangeguardError(
                f"{known.source}: a false-alarm rate of {rate:g} needs {needed_for(rate)} "
                f"profiles and this has {len(known)}; bring more, or ask for a higher rate"
            )
        if self.types and known.labels is not None:
            for stranger in np.setdiff1d(known.labels, self.types).tolist():
                raise RangeguardError(
                    f"{known.source}: the type {stranger!r} is not in the library; "
                    "calibrate on known targets only, or `enroll` it first"
                )
        for row in self._model.learnt_rows(known):
            raise RangeguardError(
                f"{known.source}: row {row} (from 0) is in the library, so it would set the "
                "threshold far too low; calibrate on other recordings, or choose the rate in `fit`"
            )
        held = hold_out(known, self.seed)
        novelty = self.decide(known).novelty
        if not np.isfinite(novelty).all():
            raise RangeguardError(
                f"{known.source}: row {np.argmax(novelty)} (from 0) is too far from the library "
                "to score; check its units"
            )
        self.model_ = replace(
            self._model,
            calibration=Calibration(novelty[held.order], held.blocks[held.order], held.kind),
            provenance=[*self._model.provenance, _record("calibrate", known)],
        )
        self.false_alarm = rate
        return self

    def enroll(self, new: Data) -> Self:
        """Add types or profiles to the library and recalibrate, without the original files."""
        model = self._model
        if model.memory is None:
            raise RangeguardError(
                f"the method {self.method} cannot enroll; fit it again on all the data, "
                "or use match or dmmsvdd"
            )
        new, memory = self.respelled(_checked(new, model.cells)), model.memory
        if self.types and new.labels is None:
            raise RangeguardError(
                f"{new.source}: has no labels but the library has; name its type with --label"
            )
        held = memory.hold_out.followed_by(hold_out(new, self.seed))
        extended = self._fit(_joined(memory.known, new), memory.unknown, held, memory.state)
        if [entry["action"] for entry in model.provenance[-1:]] == ["calibrate"]:
            warnings.warn(
                "the threshold now comes from the library again; repeat `calibrate` to use field "
                "profiles",
                stacklevel=2,
            )
        self.model_ = replace(extended, provenance=[*model.provenance, _record("enroll", new)])
        return self

    def respelled(self, data: Profiles) -> Profiles:
        """The data with each label that differs from a library type only in case spelt as it."""
        if data.labels is None:
            return data
        spellings: dict[str, list[str]] = {}
        for name in self.types:
            spellings.setdefault(name.strip().casefold(), []).append(name)
        names, numbers = np.unique(data.labels, return_inverse=True)
        found = ((name, spellings.get(name.strip().casefold(), [])) for name in names.tolist())
        labels = np.array([same[0] if len(same) == 1 else name for name, same in found])[numbers]
        return data.replace(labels=labels)

    def save(self, path: StrPath) -> None:
        settings = {
            "method": self.method,
            "false_alarm": self.false_alarm,
            "preset": self.preset,
            "options": dict(self.options or {}),
            "seed": self.seed,
        }
        save_model(path, settings, self._model)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        settings, model = load_model(path)
        try:
            rejector = cls(**settings)
            needed_for(rejector.false_alarm)
        except (TypeError, RangeguardError) as error:
            raise RangeguardError(f"{path}: its settings are damaged ({error})") from error
        rejector.model_ = model
        return rejector

    def export(self, path: StrPath) -> None:
        """Write one ONNX graph from raw profile to novelty, p-value, decision and type."""
        from rangeguard.model.export import export_model

        export_model(path, self._model, self.false_alarm)

    @property
    def cells(self) -> int:
        return self._model.cells

    @property
    def types(self) -> list[str]:
        """The library's type names; empty if it had no labels."""
        names: list[str] = self._model.types.tolist()
        return [] if names == [""] else names

    @property
    def threshold(self) -> float:
        """Profiles with a higher novelty are unknown."""
        return self._model.calibration.threshold(self.false_alarm)

    @property
    def false_alarm_interval(self) -> tuple[float, float]:
        """A 95% interval on the true rate, for targets like those that set the threshold."""
        return self._model.calibration.interval(self.false_alarm)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise RangeguardError("this rejector has no model yet; call fit or load") from None

    def _rejects(self, p_value: Array) -> Array:
        if self.false_alarm * (len(self.model_.calibration.novelty) + 1) < 1 - 1e-9:
            raise RangeguardError(
                f"a false-alarm rate of {self.false_alarm:g} needs {needed_for(self.false_alarm)} "
                "held-out profiles, more than this model has; calibrate it on more"
            )
        return p_value <= self.false_alarm

    def _fit(
        self,
        known: Profiles,
        unknown: Array | None,
        held: HoldOut,
        previous: Mapping[str, Array] | None = None,
    ) -> Model:
        # Imported here, so that scoring never waits for scikit-learn.
        from rangeguard.model.fitting import fit_model
        from rangeguard.preprocess import STEPS, make_steps

        options = {"seed": self.seed, "device": self.device, **(self.options or {})}
        if previous is not None:
            options |= self.model_.parameters
        detector = make_detector(self.method, self.preset, **options)
        if unknown is not None and not detector.learns_from_unknown:
            raise RangeguardError(
                f"the method {self.method} cannot learn from unknown examples; "
                "leave them out, or use match, dmmsad or deep-sad"
            )
        if self.preprocess is not None:
            steps = make_steps(self.preprocess)
        elif previous is not None:
            steps = [STEPS[name](**arguments) for name, arguments in self.model_.steps]
        else:
            steps = make_steps(self.preset or detector.preprocessing)
        return fit_model(detector, steps, known, unknown, held, self.false_alarm, previous)


def _with_cells(data: Data, cells: int) -> Profiles:
    data = as_profiles(data)
    if data.cells != cells:
        raise RangeguardError(
            f"{data.source}: has {data.cells} cells per profile, from row {data.first_row}, but "
            f"the library has {cells}; use the same range window, or fit on this one"
        )
    return data


def _checked(data: Data, cells: int) -> Profiles:
    data = _with_cells(data, cells)
    data.require_valid()
    return data


def _joined(old: Profiles, new: Profiles) -> Profiles:
    """Old and new rows together. Tracks and aspects that only one side has become blanks."""

    def complete(data: Profiles, side: str) -> Profiles:
        tracks = np.full(len(data), "") if data.tracks is None else np.char.add(side, data.tracks)
        aspects = np.full(len(data), np.nan) if data.aspect_deg is None else data.aspect_deg
        labels = None if old.labels is None else data.labels
        return data.replace(labels=labels, tracks=tracks, aspect_deg=aspects)

    return concatenate([complete(old, "old "), complete(new, "new ")], new.source)


def _record(action: str, data: Profiles) -> dict[str, Any]:
    from importlib.metadata import version
    from pathlib import PurePath

    return {
        "action": action,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "rangeguard": version("rangeguard"),
        "source": PurePath(data.source).name,
        "profiles": len(data),
        "sha256": data.digest(),
    }

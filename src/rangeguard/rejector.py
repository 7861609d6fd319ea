"""The rejector: preprocessing, a detector and a calibrated threshold.

What changes a library is imported where it is used, so that scoring never waits for scikit-learn.
"""

# `inspect.signature`, and so `help`, would look up the names that only type checkers import.
from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.calibration.conformal import needed_for
from rangeguard.calibration.forecast import NoiseLevel, TypeRate
from rangeguard.core.checkpoints import resumable
from rangeguard.core.decisions import DEFAULT_COVERAGE, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Array, Profiles, as_profiles
from rangeguard.field.adaptation import Adaptation
from rangeguard.field.mismatch import misread_axes, unlike_library
from rangeguard.field.radar import remade
from rangeguard.model.file import load_model, save_model
from rangeguard.model.record import Model
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry
from rangeguard.tracking.tracks import TrackNames, require_tracks
from rangeguard.validation.table import SCORES

if TYPE_CHECKING:
    from sklearn.utils import Tags

    from rangeguard.field.survey import Survey
    from rangeguard.preprocess import Step

Data = Profiles | ArrayLike
PARAMETERS = ("method", "false_alarm", "preset", "options", "preprocess", "seed", "device")


class Rejector:
    """Learns a library of known targets and rejects others at a chosen false-alarm rate.

    Parameters
    ----------
    method : str
        "match", or another name from `rangeguard.detectors.METHODS`.
    false_alarm : float
        The share of known targets that may be rejected; 0.05 is 5%.
    preset : "paper-a" or "paper-b", optional
        Takes that paper's hyperparameters and preprocessing.
    options : mapping, optional
        Single hyperparameters of the method, by name.
    preprocess : str or sequence of steps, optional
        Replaces the method's preprocessing, as in "paper-a,compress:0.5".
    seed : int
        Chooses what is held out, and seeds the method.
    device : str
        Where a deep method trains: "auto", "cpu", "cuda" or "mps".

    Examples
    --------
    >>> rejector = Rejector(false_alarm=0.05).fit(read("known.mat"))
    >>> rejector.decide(read("field.mat")).unknown
    array([False,  True, False])
    """

    _fitted: Model
    _remade: dict[Geometry, Model]
    """The models made from that one so far, for other geometries."""
    _surveyed: tuple[str, Survey] | None
    """The evidence on the last day's tracks, which each round of questions would gather again."""
    _adaptation: Adaptation | None

    def __init__(
        self,
        method: str = "match",
        false_alarm: float = 0.05,
        *,
        preset: str | None = None,
        options: Mapping[str, Any] | None = None,
        preprocess: str | Sequence[Step] | None = None,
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
        self,
        known: Data,
        unknown: Data | None = None,
        *,
        y: ArrayLike | None = None,
        synthetic: bool | Profiles = False,
        self_test: bool = True,
        checkpoints: StrPath | None = None,
    ) -> Self:
        """Learn a library, set the threshold on held-out profiles, and run the self-test.

        Parameters
        ----------
        known : Profiles, or an array (n, cells)
        unknown : Profiles, or an array (m, cells), optional
            Examples of other targets. One value per known profile here is taken for `y`, so that
            `fit(X, y)` means what it does in scikit-learn.
        y : (n,), optional
            The type of each known profile.
        synthetic : bool or Profiles
            True if a solver made `known`, or else a solver's profiles to learn beside them. No
            rate is promised for a type that has only those, until real profiles show the gap.
        self_test : bool
            Without it, as when methods are only compared, `expected_catch` is not known, no profile
            is too faint, and a model that catches nothing is no error.
        checkpoints : folder, optional
            With it, the same call after an interruption resumes the training.
        """
        from rangeguard.field.enrolling import fitted

        settings, known = self._settings(self_test), as_profiles(known)
        if y is None and _are_labels(unknown, known):
            unknown, y = None, cast(ArrayLike, unknown)
        if y is not None:
            known = known.replace(labels=y)
        known.require_valid()
        examples = None if unknown is None else _examples(unknown, known)
        with resumable(checkpoints):
            self.model_ = fitted(settings, known, examples, synthetic)
        return self

    def decide(
        self,
        data: Data,
        *,
        by_track: bool = False,
        allow_bad: bool = False,
        aspect_error: float | None = None,
        check_units: bool = True,
        coverage: float = DEFAULT_COVERAGE,
    ) -> Decisions:
        """Decide on each profile, or on each track.

        Parameters
        ----------
        data : Profiles, or an array (n, cells) or (n, channels, cells)
            From another radar, it is decided by the model that `for_field` gives.
        by_track : bool
            Give one decision for each track of `data`, in order of first appearance.
        allow_bad : bool
            Call a non-finite, negative or all-zero profile unknown; otherwise it is an error.
        aspect_error : float, optional
            Use the data's `aspect_deg`, a tracker's estimate with this RMS error in degrees.
        check_units : bool
            Refuse data that is clearly in other units than the library.
        coverage : float
            How often `candidates` must hold a known target's own type.
        """
        data = self._as_profiles(data)
        if not allow_bad:
            data.require_valid()
        model = self.model_for(data, aspect_error)
        if check_units:
            model.require_units(data)
        if not by_track:
            return model.decide(data, coverage, is_valid=not allow_bad)
        names, tracks = TrackNames().of(data), model.new_tracks()
        tracks.add(names, model.decide(data, is_valid=not allow_bad))
        return model.decide_tracks(*tracks.all, coverage)

    def model_for(self, data: Profiles, aspect_error: float | None = None) -> Model:
        """The model that decides on this data. A note says so if it had to be fitted again."""
        wanted, model = Geometry.of(data, aspect_error), self.model_
        is_new = wanted not in self._remade
        found = self._model_for(wanted, data.source)
        if is_new and found.calibrator is not model.calibrator:
            warnings.warn(
                f"{data.source}: has {found.geometry.differences_from(model.geometry)}, so it is "
                "decided by a model fitted again for that, with a threshold of its own",
                stacklevel=3,
            )
        return found

    def for_field(
        self,
        cells: int | None = None,
        cell_m: float | None = None,
        channels: Sequence[str] | None = None,
        pulses: int | None = None,
        coherent: bool | None = None,
        elevation: bool = False,
        aspect_error: float | None = None,
    ) -> Self:
        """A rejector whose model and threshold are made for another radar. This one stays as it is.

        Parameters
        ----------
        cells, cell_m, channels, pulses, coherent : optional
            What the field's profiles are, as in `Profiles`; by default, what the model takes.
        elevation : bool
            Whether each profile comes with `elevation_deg`.
        aspect_error : float, optional
            If each comes with a tracker's `aspect_deg`, its RMS error in degrees.
        """
        names = self.model_.geometry.channels if channels is None else tuple(channels)
        cells = cells or self.cells
        wanted = Geometry(cells, cell_m, names, pulses, coherent, elevation, aspect_error)
        other, model = copy(self), self._model_for(wanted, "the field")
        if model is not self.model_:
            other.model_ = model
        return other

    def explain(self, data: Data) -> dict[str, Array]:
        """The views behind the scores, one row per profile.

        `seen` is the profile as the method sees it and `expected` its closest library match or
        reconstruction; `features` is the method's feature vector; `step0`, `step1`, ... follow
        the preprocessing; `clarity` is its height above its noise in dB; attention networks add
        `attention`.
        """
        data = self._valid(data)
        scorer = self.model_for(data).scorer
        views = scorer.run(data, *(n for n in scorer.outputs if n not in SCORES or n == "clarity"))
        if (kept := views.pop("kept", None)) is not None:
            views["places"] = _raw_places(views.get("places"), kept)
        return views

    def check(self, data: Data, *, aspect_error: float | None = None) -> list[str]:
        """Sentences on what makes the data unlike the library, and cannot be undone.

        They name other units, noise, clipping, sidelobes, elevations and a misread range axis.
        With `aspect_error`, as in `decide`, they also name aspects by another convention.
        """
        data = self._as_profiles(data)
        model = self.model_for(data, aspect_error)
        return misread_axes(model, data) + unlike_library(model, data)

    def calibrate(
        self, known: Data, false_alarm: float | None = None, *, aspect_error: float | None = None
    ) -> Self:
        """Reset the threshold, without retraining. Data that the model cannot judge is refused.

        Parameters
        ----------
        known : Profiles, or an array (n, cells) or (n, channels, cells)
            Field profiles of known targets, from many passes, and none of them in the library.
            Tracks without labels are checked for strangers; the label "known" vouches for one.
        false_alarm : float, optional
            A new rate.
        aspect_error : float, optional
            As in `decide`. The model then always takes the tracker's aspect.
        """
        from rangeguard.field.calibrating import calibrated

        known = self.respelled(self._valid(known))
        model = self._to_refit.at_rate(self.false_alarm if false_alarm is None else false_alarm)
        model = remade(model, Geometry.of(known, aspect_error), known.source, recalibrating=True)
        self.model_, self.false_alarm = calibrated(model, known), model.false_alarm
        return self

    def adapt(self, field: Data) -> Self:
        """Learn a site from a day of its tracks, with all, some or none of their labels.

        Tracks that are safely of a known type join the library, clear strangers become examples,
        and the threshold is set on the day's friends. `adaptation` then says what was done.

        Parameters
        ----------
        field : Profiles
            With tracks. An empty label means not known, "known" a friend of any type, and any
            other label outside the library a stranger.
        """
        from rangeguard.field.adapting import adapted, recalibrated
        from rangeguard.field.survey import can_survey

        field, model = self._at_site(field)
        if can_survey(model):
            changed, adaptation = adapted(model, self._survey(model, field), field)
        else:
            changed, adaptation = recalibrated(model, field)
        if changed is not None:
            self.model_ = changed
        self._adaptation = adaptation
        return self

    def questions(self, field: Data, count: int = 10) -> list[str]:
        """The names of the unlabelled tracks whose labels would help `adapt` most, best first.

        Labels that the field already has are allowed for, so questions can come in rounds.
        """
        from rangeguard.field.adapting import questions, random_questions
        from rangeguard.field.survey import can_survey

        if not isinstance(count, Integral) or count < 0:
            raise RangeguardError(f"the count must be whole and not negative, unlike {count!r}")
        field, model = self._at_site(field)
        if not can_survey(model):
            return random_questions(model, field, count)
        return questions(model, self._survey(model, field), field, count)

    def enroll(self, new: Data, *, synthetic: bool = False) -> Self:
        """Add types or profiles to the library and recalibrate, without the original files.

        Parameters
        ----------
        new : Profiles, or an array (n, cells) or (n, channels, cells)
            With labels if the library has them, and otherwise without.
        synthetic : bool
            Whether a solver made them.
        """
        from rangeguard.field.enrolling import enrolled

        self.model_ = enrolled(self._to_refit, self.respelled(self._valid(new)), synthetic)
        return self

    def remove(self, *types: str | Sequence[str]) -> Self:
        """Take the named types, or adaptations, out of the library, and recalibrate."""
        from rangeguard.field.enrolling import removed

        names = self._spelt([str(name) for each in types for name in np.ravel(each)])
        self.model_ = removed(self._to_refit, names)
        return self

    def respelled(self, data: Data) -> Profiles:
        """The data with each label that differs from a library type only in case spelt as it."""
        data = self._as_profiles(data)
        if data.labels is None:
            return data
        names, numbers = np.unique(data.labels, return_inverse=True)
        return data.replace(labels=np.array(self._spelt(names.tolist()))[numbers])

    def save(self, path: StrPath) -> None:
        """Write the model, with the settings that it was fitted with, to one file."""
        save_model(path, self.model_)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that this or an earlier release saved. It runs no code from the file."""
        model = load_model(path)
        rejector = cls(**{name: getattr(model.settings, name) for name in PARAMETERS})
        rejector.model_ = model
        return rejector

    def export(
        self,
        path: StrPath,
        *,
        by_track: bool = False,
        pulses: int | None = None,
        iq: bool = False,
        coverage: float = DEFAULT_COVERAGE,
    ) -> None:
        """Write one ONNX graph from raw profile to decision.

        With `by_track` it also decides on tracks, and with `pulses` it takes bursts of that
        many, as I and Q if `iq`. `coverage` is as in `decide`.
        """
        from rangeguard.model.export import export_model

        export_model(path, self.model_, by_track=by_track, pulses=pulses, iq=iq, coverage=coverage)

    @property
    def model_(self) -> Model:
        """The fitted model, at this rejector's false-alarm rate. The other settings need a fit."""
        if not self.__sklearn_is_fitted__():
            raise _NotFittedError("this rejector has no model yet; call fit or load")
        if self._fitted.false_alarm != self.false_alarm:
            needed_for(self.false_alarm)
            self.model_ = self._fitted.at_rate(self.false_alarm)
        return self._fitted

    @model_.setter
    def model_(self, model: Model) -> None:
        self._fitted, self._remade = model, {}
        self._surveyed, self._adaptation = None, None

    @property
    def adaptation(self) -> Adaptation | None:
        """What `adapt` did, until the model next changes. A file does not keep it."""
        return self._adaptation if self.__sklearn_is_fitted__() else None

    @property
    def cells(self) -> int:
        """The length of the profiles that the model was made for."""
        return self.model_.geometry.cells

    @property
    def types(self) -> list[str]:
        """The library's type names; empty if it had no labels."""
        names: list[str] = self.model_.types.tolist()
        return [] if names == [""] else names

    @property
    def threshold(self) -> float:
        """Profiles with a higher novelty are unknown."""
        return self.model_.threshold

    @property
    def false_alarm_interval(self) -> tuple[float, float]:
        """A 95% interval on the true rate, for targets like those that set the threshold."""
        return self.model_.false_alarm_interval

    @property
    def type_rates(self) -> list[TypeRate]:
        """Each type's own false-alarm rate, and how many more profiles a thin one needs."""
        return self.model_.type_rates

    @property
    def expected_catch(self) -> float | None:
        """The share of unknown targets that the self-test expects to catch; None without one."""
        return self.model_.expected_catch

    @property
    def catch_by_noise(self) -> list[NoiseLevel]:
        """The self-test's rates as noise is added, weakest noise first."""
        return [] if self.expected_catch is None else self.model_.forecast.by_noise

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, which lets scikit-learn clone a rejector."""
        return {name: getattr(self, name) for name in PARAMETERS}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        for name in params.keys() - self.get_params().keys():
            choices = ", ".join(self.get_params())
            raise RangeguardError(f"a rejector has no parameter {name!r}; it has {choices}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = Rejector().get_params()
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != defaults[k])
        return f"Rejector({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _settings(self, self_test: bool) -> Settings:
        needed_for(self.false_alarm)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise RangeguardError(f"the seed must be whole and not negative, unlike {self.seed!r}")
        options = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in (self.options or {}).items()
        }
        plain = {"options": options, "seed": int(self.seed), "false_alarm": float(self.false_alarm)}
        return Settings(**self.get_params() | plain, self_test=self_test)

    @property
    def _to_refit(self) -> Model:
        """The model, with what a file cannot hold: the device, and a user's own steps."""
        model = self.model_
        is_text = isinstance(self.preprocess, str | None)
        steps = model.settings.preprocess if is_text else self.preprocess
        return replace(
            model, settings=replace(model.settings, device=self.device, preprocess=steps)
        )

    def _spelt(self, names: list[str]) -> list[str]:
        spellings: dict[str, list[str]] = {}
        for name in self.types:
            spellings.setdefault(name.strip().casefold(), []).append(name)
        found = ((name, spellings.get(name.strip().casefold(), [])) for name in names)
        return [same[0] if len(same) == 1 else name for name, same in found]

    def _as_profiles(self, data: Data) -> Profiles:
        """A bare array has the model's channels."""
        if isinstance(data, Profiles):
            return data
        geometry = self.model_.geometry
        is_one = len(geometry.shape) > 1 and np.shape(data) == geometry.shape
        values = np.asanyarray(data)[None] if is_one else data
        return Profiles(values, channels=geometry.channels if np.ndim(values) == 3 else None)

    def _valid(self, data: Data) -> Profiles:
        data = self._as_profiles(data)
        data.require_valid()
        return data

    def _at_site(self, field: Data) -> tuple[Profiles, Model]:
        """A day's tracks, checked, and the model for their radar."""
        field = self.respelled(self._valid(field))
        is_tracked = require_tracks(field, "since a site is learnt from whole tracks") != ""
        if not is_tracked.any():
            raise RangeguardError(f"{field.source}: its tracks are all blank; name each profile's")
        field = field if is_tracked.all() else field[is_tracked]
        TrackNames().of(field)
        model = remade(self._to_refit, Geometry.of(field), field.source, recalibrating=True)
        model.require_units(field)
        return field, model

    def _survey(self, model: Model, field: Profiles) -> Survey:
        from rangeguard.field.survey import fingerprint, surveyed

        key = fingerprint(field)
        if self._surveyed is None or self._surveyed[0] != key:
            self._surveyed = key, surveyed(model, field)
        return self._surveyed[1]

    def _model_for(self, wanted: Geometry, source: str) -> Model:
        model = self.model_
        if wanted not in self._remade:
            self._remade[wanted] = remade(model, wanted, source)
        return self._remade[wanted]


class _NotFittedError(RangeguardError, AttributeError):
    pass


def _raw_places(places: Array | None, kept: Array) -> Array:
    """From places among the cells that the front end kept, which may run on past their end."""
    if places is None:
        return kept
    turns = places.mean(axis=1, keepdims=True) // kept.shape[1]
    return np.asarray(kept[:, :1] + (places - turns * kept.shape[1]) * np.diff(kept[:, :2]))


def _are_labels(second: Data | None, known: Profiles) -> bool:
    """Whether `fit`'s second argument has one value per profile, and is not itself one profile."""
    if second is None or isinstance(second, Profiles):
        return False
    values = np.asarray(second)
    is_profile = (
        values.shape == known.shape
        and values.dtype.kind in "fc"
        and (values != values.round()).any()
    )
    return values.shape in ((len(known),), (len(known), 1)) and not is_profile


def _examples(unknown: Data, known: Profiles) -> Profiles:
    if not isinstance(unknown, Profiles):
        unknown = Profiles(unknown, channels=known.channels, source="the unknown examples")
    unknown.require_valid()
    return unknown

"""The rejector: preprocessing, a detector and a calibrated threshold.

What changes a library is imported where it is used, so that scoring never waits for scikit-learn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from rangeguard.core.checkpoints import resumable
from rangeguard.core.decisions import JUDGED, Decisions
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Array, Profiles, as_profiles
from rangeguard.model.file import load_model, save_model
from rangeguard.model.record import DECIDING_OUTPUTS, Model, Settings
from rangeguard.model.selftest import NoiseLevel
from rangeguard.signal.levels import mismatches
from rangeguard.thresholds.calibration import needed_for
from rangeguard.thresholds.tracks import Tracks

if TYPE_CHECKING:
    from rangeguard.preprocess import Step

Data = Profiles | ArrayLike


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
        self,
        known: Data,
        unknown: Data | None = None,
        *,
        y: ArrayLike | None = None,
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
        self_test : bool
            Without it, as when methods are only compared, `expected_catch` is not known, no profile
            is too faint, and a model that catches nothing is no error.
        checkpoints : folder, optional
            With it, the same call after an interruption resumes the training.
        """
        from rangeguard.model.changes import fitted

        settings, known = self._settings, as_profiles(known)
        if y is None and _are_labels(unknown, known):
            unknown, y = None, cast(ArrayLike, unknown)
        if y is not None:
            known = known.replace(labels=y)
        known.require_valid()
        examples = (
            None if unknown is None else _checked(unknown, known.shape, known.channels).profiles
        )
        with resumable(checkpoints):
            self.model_ = fitted(settings, known, examples, self_test)
        return self

    def decide(self, data: Data, *, by_track: bool = False, allow_bad: bool = False) -> Decisions:
        """Decide on each profile, or on each track.

        Parameters
        ----------
        data : Profiles, or an array (n, cells) or (n, channels, cells)
        by_track : bool
            Give one decision for each track of `data`, in order of first appearance.
        allow_bad : bool
            Call a non-finite, negative or all-zero profile unknown; otherwise it is an error.
        """
        model = self._model
        data = _shaped(data, model.geometry.shape, model.geometry.channels)
        if not allow_bad:
            data.require_valid()
        novelty, label, set_aside = model.score(data)
        p_value = model.calibration.p_values(novelty)
        unknown = self._rejects(p_value) | (set_aside != JUDGED)
        decisions = Decisions(novelty, p_value, unknown, label, set_aside=set_aside)
        if by_track:
            return Tracks().add(data, decisions).decide(model.calibration, self.false_alarm)
        return decisions

    def explain(self, data: Data) -> dict[str, Array]:
        """The views behind the scores, one row per profile.

        `seen` is the profile as the method sees it and `expected` its closest library match or
        reconstruction; `features` is the method's feature vector; `step0`, `step1`, ... follow
        the preprocessing; attention networks add `attention`.
        """
        model = self._model
        views = [name for name in model.program.outputs if name not in DECIDING_OUTPUTS]
        data = _checked(data, model.geometry.shape, model.geometry.channels)
        return dict(zip(views, model.run(data, *views), strict=True))

    def check(self, data: Data) -> list[str]:
        """Sentences on how the data's units or noise level are far from the library's, if so."""
        model = self._model
        data = _shaped(data, model.geometry.shape, model.geometry.channels)
        good = np.delete(data.profiles, list(data.bad_rows()), axis=0).reshape(-1, data.cells)
        return mismatches(model.levels, good, model.depends_on_gain) if len(good) else []

    def calibrate(self, known: Data, false_alarm: float | None = None) -> Self:
        """Reset the threshold, without retraining.

        Parameters
        ----------
        known : Profiles, or an array (n, cells)
            Field profiles of known targets, from many passes, and none of them in the library.
        false_alarm : float, optional
            A new rate.
        """
        from rangeguard.model.recalibration import recalibrated

        model = self._model
        known = self.respelled(_checked(known, model.geometry.shape, model.geometry.channels))
        rate = self.false_alarm if false_alarm is None else false_alarm
        self.model_ = recalibrated(model, known, rate, self._settings.seed)
        self.false_alarm = rate
        return self

    def enroll(self, new: Data) -> Self:
        """Add types or profiles to the library and recalibrate, without the original files.

        Parameters
        ----------
        new : Profiles, or an array (n, cells)
            With labels if the library has them, and otherwise without.
        """
        from rangeguard.model.changes import enrolled

        model = self._model
        new = self.respelled(_checked(new, model.geometry.shape, model.geometry.channels))
        self.model_ = enrolled(self._settings, model, new)
        return self

    def remove(self, *types: str | Sequence[str]) -> Self:
        """Take the named types and their profiles out of the library, and recalibrate."""
        from rangeguard.model.changes import without_types

        names = self._spelt([str(name) for each in types for name in np.ravel(each)])
        self.model_ = without_types(self._settings, self._model, names)
        return self

    def respelled(self, data: Profiles) -> Profiles:
        """The data with each label that differs from a library type only in case spelt as it."""
        if data.labels is None:
            return data
        names, numbers = np.unique(data.labels, return_inverse=True)
        return data.replace(labels=np.array(self._spelt(names.tolist()))[numbers])

    def save(self, path: StrPath) -> None:
        """Write the settings and the model to one file."""
        save_model(path, self._settings, self._model)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that this or an earlier release saved. It runs no code from the file."""
        settings, model = load_model(path)
        rejector = cls(**vars(settings))
        rejector.model_ = model
        return rejector

    def export(self, path: StrPath) -> None:
        """Write one ONNX graph from raw profile to novelty, p-value, decision and type."""
        from rangeguard.model.export import export_model

        export_model(path, self._model, self.false_alarm)

    @property
    def cells(self) -> int:
        """The length of the profiles that the model was made for."""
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
    def expected_catch(self) -> float | None:
        """The share of unknown targets that the self-test expects to catch; None without one."""
        test = self._model.self_test
        return None if test is None else test.catch(self.threshold)

    @property
    def catch_by_noise(self) -> list[NoiseLevel]:
        """The self-test's rates as noise is added, weakest noise first."""
        test = self._model.self_test
        return [] if test is None else test.by_noise(self.threshold)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, which lets scikit-learn clone a rejector."""
        return {each.name: getattr(self, each.name) for each in fields(Settings)}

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

    @property
    def _settings(self) -> Settings:
        needed_for(self.false_alarm)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise RangeguardError(f"the seed must be whole and not negative, unlike {self.seed!r}")
        options = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in (self.options or {}).items()
        }
        plain = {"options": options, "seed": int(self.seed), "false_alarm": float(self.false_alarm)}
        return Settings(**self.get_params() | plain)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise RangeguardError("this rejector has no model yet; call fit or load") from None

    def _spelt(self, names: list[str]) -> list[str]:
        spellings: dict[str, list[str]] = {}
        for name in self.types:
            spellings.setdefault(name.strip().casefold(), []).append(name)
        found = ((name, spellings.get(name.strip().casefold(), [])) for name in names)
        return [same[0] if len(same) == 1 else name for name, same in found]

    def _rejects(self, p_value: Array) -> Array:
        if len(self.model_.calibration.novelty) < needed_for(self.false_alarm):
            raise RangeguardError(
                f"a false-alarm rate of {self.false_alarm:g} needs {needed_for(self.false_alarm)} "
                "held-out profiles, more than this model has; calibrate it on more"
            )
        return p_value <= self.false_alarm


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


def _shaped(data: Data, shape: tuple[int, ...], channels: Sequence[str] | None = None) -> Profiles:
    if not isinstance(data, Profiles):
        data = Profiles(data, channels=channels if np.ndim(data) == 3 else None)
    if data.shape != shape:
        found, wanted = (" x ".join(map(str, each)) for each in (data.shape, shape))
        raise RangeguardError(
            f"{data.source}: has {found} cells per profile, from row {data.first_row}, but "
            f"the library has {wanted}; use the same range window, or fit on this one"
        )
    return data


def _checked(data: Data, shape: tuple[int, ...], channels: Sequence[str] | None = None) -> Profiles:
    data = _shaped(data, shape, channels)
    data.require_valid()
    return data

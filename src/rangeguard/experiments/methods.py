"""The contestants of a benchmark: Rangeguard's methods, their variants, and users' detectors."""

import ast
import inspect
import pkgutil
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pickle import PicklingError
from typing import Any

import joblib

from rangeguard.core.errors import RangeguardError
from rangeguard.detectors import METHODS, detector_class, make_detector
from rangeguard.detectors.base import Detector
from rangeguard.experiments.peers import Peer, fresh_copy, takes_labels
from rangeguard.preprocess import make_steps
from rangeguard.rejector import Rejector

# Without examples of unknown targets, these two would only repeat dmmsvdd and deep-svdd.
DEFAULT_EXAMPLES = {"dmmsad": 0.05, "deep-sad": 0.05}

_CLASSIFIER = "rangeguard.experiments.classifier.Classifier"
# What a researcher would try first, from other libraries: each name's class and its options.
PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "sklearn-lof": ("sklearn.neighbors.LocalOutlierFactor", {"n_neighbors": 5, "novelty": True}),
    "pyod-knn": ("pyod.models.knn.KNN", {"n_neighbors": 1}),
    **{
        f"cnn-{scorer}": (_CLASSIFIER, {"scorer": scorer})
        for scorer in ("max-logit", "knn", "mahalanobis", "openmax")
    },
}
GROUPS: dict[str, Iterable[str]] = {"all": METHODS, "peers": PEERS}

_SPEC = re.compile(r"(?:(?P<name>[^=(]+)=)?\s*(?P<detector>[\w.-]+)(?P<call>\(.*\))?", re.DOTALL)
_OWN_KEYWORDS = ("preset", "preprocess", "examples", "calibrate", "whole_library")
GIVEN = ("Library", "Type labels", "Unknown examples", "Preprocessing", "Threshold")


@dataclass(frozen=True)
class Method:
    """One row of a table. `detector` is a method's name, or a scikit-learn or PyOD detector."""

    name: str
    detector: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    preset: str | None = None
    preprocess: str | None = None
    examples: float | None = None
    """The share of labelled unknown profiles that it gets, where the protocol does not set one."""
    calibrate: bool = True
    """False leaves it without a threshold, which saves most methods a fit."""
    whole_library: bool = True
    """False ranks it by the fit that has the threshold, which lacks a fifth of the library."""

    def __post_init__(self) -> None:
        share = self.example_share
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise RangeguardError(f"{self.name}: examples must be a share such as 0.05")
        if not all(isinstance(text, str | None) for text in (self.preset, self.preprocess)):
            raise RangeguardError(f"{self.name}: preset and preprocess must be text, as 'paper-a'")
        if not self.calibrate and not self.whole_library:
            raise RangeguardError(f"{self.name}: needs calibrate or whole_library to be True")

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.detector, str)

    @property
    def learns_from_unknown(self) -> bool:
        return self.is_built_in and detector_class(self.detector).learns_from_unknown

    @property
    def cross_validates(self) -> bool:
        return self.is_built_in and detector_class(self.detector).cross_validates

    @property
    def example_share(self) -> float:
        if self.examples is not None:
            return self.examples
        return DEFAULT_EXAMPLES.get(self.detector, 0.0) if self.is_built_in else 0.0

    def adjusted(self, preset: str | None, options: Mapping[str, Any], calibrate: bool) -> Method:
        """With as much of a run's choices as applies to it and it does not set itself."""
        needs_second_fit = self.whole_library and not self.cross_validates
        method = replace(self, calibrate=False) if needs_second_fit and not calibrate else self
        if not self.is_built_in:
            return method
        kind = detector_class(self.detector)
        shared = {name: options[name] for name in kind().get_params() if name in options}
        return replace(
            method,
            preset=self.preset or (preset if preset in kind.presets else None),
            options={**shared, **self.options},
        )

    def fits(self) -> list[Method]:
        """The first ranks the test profiles, and the last has the threshold.

        A threshold needs scores of profiles that the same model has not learnt.
        """
        if self.whole_library and self.calibrate and not self.cross_validates:
            return [replace(self, calibrate=False), replace(self, whole_library=False)]
        return [self]

    def given(self, examples: bool) -> list[str]:
        """What it learns from, under the headings `GIVEN`."""
        estimator = self._estimator(0, "auto")
        if isinstance(estimator, Detector):
            labels = "used" if estimator.uses_labels else "given, not used"
        else:
            labels = "given" if takes_labels(estimator) else "it takes none"
        threshold = "cross-validation" if self.cross_validates else "a fit without a fifth"
        steps = self._recipe(estimator)
        return [
            "whole" if self.whole_library or self.cross_validates else "four fifths",
            labels,
            "given" if examples else "none",
            "front end" + ("" if steps in ("", "none") else f", {steps}"),
            threshold if self.calibrate else "none",
        ]

    def build(self, false_alarm: float, seed: int, device: str) -> Rejector | Peer:
        """The unfitted model of one of the `fits`."""
        estimator = self._estimator(seed, device)
        if self.is_built_in and self.calibrate:
            return Rejector(
                self.detector,
                false_alarm,
                preset=self.preset,
                options=self.options,
                preprocess=self.preprocess,
                seed=seed,
                device=device,
            )
        return Peer(estimator, self._recipe(estimator), false_alarm, seed, self.calibrate)

    def identity(self) -> dict[str, Any]:
        """All that decides its scores, defaults included, and not its name. Checks its settings."""
        if self.example_share and not self.learns_from_unknown:
            raise RangeguardError(f"{self.name} cannot learn from examples; leave them out")
        estimator = self._estimator(0, "auto")
        make_steps(self._recipe(estimator))
        if self.is_built_in:
            detector, parameters = self.detector, estimator.get_params()
        else:
            detector, parameters = _definition(type(estimator)), _digest_of_parameters(estimator)
        return {
            "detector": detector,
            "parameters": parameters,
            "preprocess": self._recipe(estimator),
            "calibrate": self.calibrate,
            "whole_library": self.whole_library,
        }

    def _estimator(self, seed: int, device: str) -> Any:
        if self.is_built_in:
            options = {"seed": seed, "device": device, **self.options}
            return make_detector(self.detector, self.preset, **options)
        return fresh_copy(self.detector, self.options, seed)

    def _recipe(self, estimator: Any) -> str:
        if self.preprocess is not None:
            return self.preprocess
        return self.preset or str(getattr(estimator, "preprocessing", Detector.preprocessing))


def as_methods(given: Any) -> list[Method]:
    """From a `Method`, a detector, "all", "peers", or text such as "Near=lof(neighbours=5)"."""
    if isinstance(given, Method):
        return [given]
    if not isinstance(given, str):
        return [Method(type(given).__name__, given)]
    return [_parse(text.strip()) for text in GROUPS.get(given, [given])]


def _parse(text: str) -> Method:
    parts = _SPEC.fullmatch(text)
    options = _keywords(parts["call"] or "()") if parts else None
    if parts is None or options is None:
        raise RangeguardError(
            f'{text!r} is not a method; write it like lof, "lof(neighbours=5)" or '
            "\"KNN=pyod.models.knn.KNN(method='mean')\""
        )
    own = {name: options.pop(name) for name in _OWN_KEYWORDS if name in options}
    path = parts["detector"]
    name = (parts["name"] or path.rpartition(".")[2] + (parts["call"] or "")).strip()
    if path in PEERS:
        path, options = PEERS[path][0], PEERS[path][1] | options
    if "." not in path:
        return Method(name, path, options, **own)
    try:
        return Method(name, pkgutil.resolve_name(path)(**options), **own)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise RangeguardError(
            f"{path} cannot be made ({error}); check its arguments, and that Python can import it"
        ) from error


def _keywords(arguments: str) -> dict[str, Any] | None:
    with suppress(SyntaxError, ValueError):
        call = ast.parse(f"f{arguments}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    return None


def _definition(kind: type) -> str:
    """A class's name and source, so that editing a detector outdates its stored cells."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    try:
        return f"{name} {joblib.hash(inspect.getsource(kind))}"
    except OSError, TypeError:
        return name


def _digest_of_parameters(estimator: Any) -> str:
    try:
        return str(joblib.hash(estimator.get_params()))
    except (PicklingError, TypeError, AttributeError) as error:
        raise RangeguardError(
            f"{type(estimator).__name__} has a parameter that cannot be identified between runs, "
            "such as a lambda; define it at the top of a module"
        ) from error

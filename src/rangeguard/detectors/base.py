"""What every method shares: the scikit-learn interface over one scoring rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rangeguard.core.profiles import Array, Profiles
from rangeguard.graph import Value, compile_rule
from rangeguard.validation.blocks import HoldOut

# The share of its own training profiles that a bare detector's `predict` calls unknown.
TRAINING_SHARE_REJECTED = 0.1


@dataclass(frozen=True)
class Library:
    """What a method learns from, already preprocessed."""

    known: Profiles
    unknown: Array | None = None
    """Examples of targets outside the library."""
    hold_out: HoldOut | None = None
    """The blocks of `known`, for a method that cross-validates."""
    previous: Mapping[str, Array] | None = None
    """The `state()` of the model that is being fitted again; `known` holds old and new."""
    from_field: Array | None = None
    """Which rows of `known` are the most real: the site's, or else recordings among drawings."""
    aspect_error: float | None = None
    """If set, `rule` also takes `aspect_deg` (n,), a tracker's aspect with this error (RMS)."""


class Detector(OutlierMixin, BaseEstimator):
    """A method supplies `_fit` and `rule`. Those that need them take `seed` and `device`."""

    preprocessing: ClassVar[str] = "paper-a,compress:0.3"
    """The steps that a `Rejector` puts in front by default."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Constructor arguments as a paper gives them, under "paper-a" or "paper-b"."""
    learns_from_unknown: ClassVar[bool] = False
    can_enroll: ClassVar[bool] = False
    """Whether `_fit` continues quickly from `Library.previous`."""
    cross_validates: ClassVar[bool] = False
    """Whether `_fit` takes the whole library within seconds, and `held_out` scores its rows."""
    trains_slowly: ClassVar[bool] = False
    """Whether a fit takes too long to be repeated without each type."""
    uses_labels: ClassVar[bool] = False
    """Whether the types of the known profiles matter to `_fit`."""
    takes_channels: ClassVar[bool] = False
    """Whether profiles may be (n, channels, cells)."""
    takes_aspect: ClassVar[bool] = False
    """Whether `_fit` heeds `Library.aspect_error`."""

    def _fit(self, library: Library) -> None:
        raise NotImplementedError

    def rule(self, x: Value) -> dict[str, Value]:
        """The scoring rule: `novelty` (n,), higher for unknown targets.

        Optionally also `features` (n, d), `expected` (n, cells), what x would look like if it were
        known, `attention` (n, positions, positions), and the types as indices into the sorted
        labels: `shortlist` (n, k), likeliest first, with each one's `affinity`, or just `type`.
        A `clarity` (n,), in dB, replaces the front end's, and must come from `held_out` too.
        """
        raise NotImplementedError

    def held_out(
        self, profiles: Array, rows: Array, *, as_strangers: bool = False, as_absent: bool = False
    ) -> dict[str, Array]:
        """If it cross-validates: `novelty`, `shortlist` and `affinity` of copies of library rows.

        The copies may be degraded. Each is scored without its row's fold or, `as_strangers`,
        without its row's type or, `as_absent`, without that type's rows from the field.
        """
        raise NotImplementedError

    def state(self) -> dict[str, Array]:
        """What `enroll` needs to continue from this fit."""
        return {}

    def fit_library(self, library: Library) -> Self:
        """Learn the rule. `history_` maps the name of each training curve to its values."""
        self.n_features_in_ = library.known.cells
        self.history_: dict[str, list[float]] = {}
        self._fit(library)
        return self

    def fit(
        self, X: Profiles | ArrayLike, y: ArrayLike | None = None, unknown: ArrayLike | None = None
    ) -> Self:
        """Fit as scikit-learn does. For a threshold at a false-alarm rate, use `Rejector`.

        Parameters
        ----------
        X : Profiles or (n, cells)
            Known targets.
        y : (n,), optional
            Their types, for a method that uses them.
        unknown : (m, cells), optional
            Examples of other targets, for a method that learns from them.
        """
        profiles = self._validate(X, reset=True)
        known = X if isinstance(X, Profiles) else Profiles(profiles)
        if y is not None and self.uses_labels:
            known = known.replace(labels=np.asanyarray(y))
        self.fit_library(Library(known, None if unknown is None else self._validate(unknown)))
        self.program_ = compile_rule(self.rule, known.shape)
        if self.cross_validates:
            novelty = self.held_out(profiles, np.arange(len(profiles)))["novelty"]
        else:
            novelty = self._novelty(profiles)
        self.offset_ = float(np.nanquantile(-novelty, TRAINING_SHARE_REJECTED))
        return self

    def score_samples(self, X: Profiles | ArrayLike) -> Array:
        """High for known targets."""
        check_is_fitted(self, "program_")
        return -self._novelty(self._validate(X))

    def decision_function(self, X: Profiles | ArrayLike) -> Array:
        """Negative for unknown targets."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Profiles | ArrayLike) -> Array:
        """1 for known targets and -1 for unknown ones."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _novelty(self, profiles: Array) -> Array:
        return self.program_.run(profiles, "novelty")[0].astype(np.float64)

    def _validate(self, X: Profiles | ArrayLike, reset: bool = False) -> Array:
        values = X.profiles if isinstance(X, Profiles) else X
        if isinstance(X, Profiles) and len(X.shape) > 1 and self.takes_channels:
            return X.profiles
        least = 2 if reset else 1
        return np.asarray(
            validate_data(self, values, dtype=np.float32, reset=reset, ensure_min_samples=least)
        )

"""Preprocessing steps: scikit-learn transformers whose rule also goes into the model's graph.

The modulus of complex samples is taken earlier, by `Profiles`.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.graph import Value, compile_rule
from rangeguard.signal.window import centre_cell


class Step(TransformerMixin, BaseEstimator):
    keeps_cells: ClassVar[bool] = True
    """Whether the output is still a profile, one value per range cell."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._fit(validate_data(self, X, dtype=np.float32))
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        profiles = validate_data(self, X, dtype=np.float32, reset=False)
        program = compile_rule(lambda x: {"result": self.apply(x)}, self.n_features_in_)
        return program.run(profiles, "result")[0]

    def apply(self, x: Value) -> Value:
        """The step's rule."""
        raise NotImplementedError

    def selects(self, profiles: Array) -> Array:
        """Which of these profiles are fit to train on."""
        return np.ones(len(profiles), dtype=bool)

    def _fit(self, profiles: Array) -> None:
        pass

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Normalise(Step):
    """x / ||x||, paper A's eq. 5."""

    def apply(self, x: Value) -> Value:
        return normalise(x)


class Align(Step):
    """Roll the circular centre of gravity of the power to the middle cell (paper A's eq. 6).

    `circular=False` is the equation as printed, which misplaces a target that wraps around.
    """

    def __init__(self, circular: bool = True) -> None:
        self.circular = circular

    def apply(self, x: Value) -> Value:
        return align(x, self.n_features_in_, bool(self.circular))


class Compress(Step):
    """x ** exponent, renormalised, so that weak scatterers count."""

    def __init__(self, exponent: float = 0.3) -> None:
        self.exponent = exponent

    def _fit(self, profiles: Array) -> None:
        if not 0 < self.exponent <= 2:
            raise RangeguardError(f"the exponent must lie in (0, 2], not {self.exponent}")

    def apply(self, x: Value) -> Value:
        return normalise(power(x, self.exponent))


class MinMax(Step):
    """Map the one range of all training values to [0, 1], without clipping."""

    def _fit(self, profiles: Array) -> None:
        self.lowest_ = float(profiles.min())
        self.range_ = float(profiles.max()) - self.lowest_ or 1.0

    def apply(self, x: Value) -> Value:
        return (x - self.lowest_) / self.range_


class Pca(Step):
    """Project on the fewest principal components that hold more than `variance` of it."""

    keeps_cells = False

    def __init__(self, variance: float = 0.95) -> None:
        self.variance = variance

    def _fit(self, profiles: Array) -> None:
        from sklearn.decomposition import PCA

        if not 0 < self.variance < 1:
            raise RangeguardError(f"the variance to keep must lie in (0, 1), not {self.variance}")
        pca = PCA(self.variance, svd_solver="covariance_eigh").fit(profiles.astype(np.float64))
        self.mean_: Array = pca.mean_
        self.components_: Array = pca.components_

    def apply(self, x: Value) -> Value:
        return (x - self.mean_) @ self.components_.T


class EnergySelect(Step):
    """Train only on profiles whose energy lies between two training quantiles (paper B, 3.2).

    Scoring never drops a row, so the rule itself changes nothing.
    """

    def __init__(self, low: float = 0.05, high: float = 0.95) -> None:
        self.low = low
        self.high = high

    def _fit(self, profiles: Array) -> None:
        if not 0 <= self.low < self.high <= 1:
            raise RangeguardError(f"energy quantiles {self.low}, {self.high} must rise in [0, 1]")
        self.limits_ = np.quantile(_energy(profiles), [self.low, self.high])

    def apply(self, x: Value) -> Value:
        return x

    def selects(self, profiles: Array) -> Array:
        energy = _energy(profiles)
        return np.asarray((self.limits_[0] <= energy) & (energy <= self.limits_[1]))


STEPS: dict[str, type[Step]] = {
    "normalise": Normalise,
    "align": Align,
    "compress": Compress,
    "minmax": MinMax,
    "pca": Pca,
    "energy": EnergySelect,
}
RECIPES = {"none": "", "paper-a": "normalise,align", "paper-b": "minmax"}


def make_steps(recipe: str | Sequence[Step]) -> list[Step]:
    """Unfitted steps from text such as "paper-a,compress:0.5,pca"; numbers are the arguments."""
    if not isinstance(recipe, str):
        return [clone(step) for step in recipe]
    steps = []
    for word in filter(None, recipe.lower().replace(" ", "").split(",")):
        if word in RECIPES:
            steps += make_steps(RECIPES[word])
            continue
        name, *arguments = word.split(":")
        try:
            steps.append(STEPS[name](*map(float, arguments)))
        except (KeyError, TypeError, ValueError) as error:
            raise RangeguardError(
                f"{word!r} is not a preprocessing step; choose from {', '.join(STEPS | RECIPES)}"
            ) from error
    return steps


def normalise(x: Value) -> Value:
    # Dividing by the peak first keeps the squares of extreme amplitudes within float32.
    return (x / abs(x).max(keepdims=True).maximum(1e-44)).unit()


def power(x: Value, exponent: float) -> Value:
    # Exp and Log are vectorised in ONNX Runtime and Pow is not.
    return (x.maximum(1e-37).log() * float(exponent)).exp()


def align(x: Value, cells: int, circular: bool = True) -> Value:
    weights = normalise(x)
    start = window_start(weights * weights, cells, circular)
    # Negative indices count from the end, which wraps the window without a Mod per cell.
    return x.take_along(start + np.arange(-cells, 0), axis=1)


def window_start(weights: Value, cells: int, circular: bool = True) -> Value:
    """(n, 1): the cell that comes first once the centre of the weights is rolled to the middle.

    `weights` (n, cells) are powers that sum to 1.
    """
    if circular:
        centre = centre_cell(weights, cells)
    else:
        # Just over a half, so that a symmetric target centred between two cells always rounds up.
        centre = (weights @ np.arange(cells, dtype=float)[:, None] + 0.503).floor()
        # The clip keeps the index of a profile with NaN inside the window.
        centre = centre.astype(np.int64).clip(0, cells - 1)
    aligned: Value = (centre + (cells - cells // 2)) % cells
    return aligned


def _energy(profiles: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", profiles, profiles, dtype=np.float64))

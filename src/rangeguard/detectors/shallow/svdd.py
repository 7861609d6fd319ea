"""Support vector data description."""

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.detectors.base import Library
from rangeguard.detectors.shallow.geometry import squared_distances
from rangeguard.detectors.shallow.ocsvm import OcSvm
from rangeguard.detectors.shallow.support_vectors import kernel_sums
from rangeguard.graph import Value


class Svdd(OcSvm):
    """Kernel SVDD (Tax and Duin, 2004): the smallest sphere that leaves out at most a share nu.

    Its centre c = Σ a_i φ(x_i) maximises Σ a_i K_ii - aᵀKa subject to 0 ≤ a_i ≤ 1 / (nu n) and
    Σ a_i = 1, and novelty = |φ(x) - c|² = k(x, x) - 2 Σ a_i k(x, x_i) + aᵀKa.

    With the "rbf" kernel K_ii is constant, so the weights and the ranking are OC-SVM's. With
    "linear" it is a ball among the profiles themselves, where OC-SVM would be a half-space; that
    distance is measured in units of the library's spread.
    """

    def __init__(self, nu: float = 0.1, gamma: float | None = None, kernel: str = "rbf") -> None:
        super().__init__(nu, gamma)
        self.kernel = kernel

    def _fit(self, library: Library) -> None:
        if self.kernel not in ("rbf", "linear"):
            raise RangeguardError(f"the option kernel must be rbf or linear, not {self.kernel!r}")
        super()._fit(library)
        self.weights_ /= self.weights_.sum()

    def rule(self, x: Value) -> dict[str, Value]:
        support, weights = self.support_, self.weights_
        if self.kernel == "linear":
            return {"novelty": (self.frame_.apply(x) - weights @ support).reduce("SumSquare")}
        centre_square = weights @ kernel_sums(support, support, weights, self._kernel)
        return {"novelty": 1 + centre_square - self._kernel_sum(x) * 2.0}

    def _kernel(self, rows: Array, columns: Array) -> Array:
        if self.kernel == "rbf":
            return super()._kernel(rows, columns)
        # K_ij - (K_ii + K_jj) / 2, which folds the dual's linear term into its quadratic one.
        return squared_distances(rows, columns) / -2

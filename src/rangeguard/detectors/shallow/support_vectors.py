"""The dual problem of OC-SVM and SVDD, solved in bounded memory.

LIBSVM has no SVDD, and computes its kernel one pair at a time. This is its pairwise descent (Fan
et al., 2005), run on a working set so that the kernel comes from matrix products.
"""

from collections.abc import Callable

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.detectors.shallow.geometry import blocks, require_positive

Kernel = Callable[[Array, Array], Array]

WORKING_SET = 512
# LIBSVM's limit on the optimality gap, for weights that sum to nu n.
TOLERANCE = 1e-3


def solve_dual(points: Array, kernel: Kernel, nu: float) -> Array:
    """The weights a that minimise aᵀKa subject to 0 ≤ a_i ≤ 1 and Σ a_i = nu n."""
    require_positive(nu=nu)
    if nu > 1:
        raise RangeguardError(f"the option nu is a share and must be at most 1, not {nu}")
    # Most support vectors lie on the outskirts, so the weight starts there.
    weights = np.empty(len(points))
    outermost_first = np.argsort(-np.linalg.norm(points, axis=1))
    weights[outermost_first] = np.clip(nu * len(points) - np.arange(len(points)), 0, 1)
    gradient = kernel_sums(points, points, weights, kernel)
    while True:
        takers = np.where(weights < 1, gradient, np.inf)
        givers = np.where(weights > 0, gradient, -np.inf)
        gap = givers.max() - takers.min()
        if not gap > TOLERANCE:
            return weights
        active = np.union1d(*(np.argsort(side)[: WORKING_SET // 2] for side in (takers, -givers)))
        members = points[active]
        improved = _descend(kernel(members, members), gradient[active], weights[active], gap / 10)
        gradient += kernel_sums(points, members, improved - weights[active], kernel)
        weights[active] = improved


def kernel_sums(queries: Array, points: Array, weights: Array, kernel: Kernel) -> Array:
    """Σ_i weights_i k(query, points_i) for each query."""
    points, weights = points[weights != 0], weights[weights != 0].astype(np.float32)
    sums = np.zeros(len(queries))
    for rows in blocks(len(queries)):
        for columns in blocks(len(points)):
            sums[rows] += kernel(queries[rows], points[columns]) @ weights[columns]
    return sums


def _descend(kernel: Array, gradient: Array, weights: Array, tolerance: float) -> Array:
    """Move weight within the most rewarding pair until no pair's gradients differ by much."""
    diagonal = kernel.diagonal()
    for _ in range(10 * len(weights)):
        taker = np.where(weights < 1, gradient, np.inf).argmin()
        slope = (gradient - gradient[taker]).clip(min=0) * (weights > 0)
        if slope.max() <= tolerance:
            break
        curvature = (diagonal[taker] + diagonal - 2 * kernel[taker]).clip(min=1e-12)
        giver = (slope**2 / curvature).argmax()
        step = min(slope[giver] / curvature[giver], weights[giver], 1 - weights[taker])
        weights[taker] += step
        weights[giver] -= step
        gradient += step * (kernel[taker] - kernel[giver])
    return weights

"""Two kinds of bound: on the optimum of problem (3), and on the distance from the truth."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from hapwec_cli.completion.checks import Matrix, as_matrix, check_delta, observed_weights
from hapwec_cli.completion.steps import Floats, Problem
from hapwec_cli.errors import HapwecError

_MOST_DENSE_ENTRIES = 40_000  # up to here, sparse products cost more to set up than they save
_LARGEST_DENSE_GRAM = 500
_LANCZOS_VECTORS = 100  # near the optimum the top singular values are all but equal


def error_bound(weights: Matrix, delta: float, alpha: float = 0.5) -> float:
    """Theorem 1's bound on the Frobenius distance from NuWeC's estimate to the true matrix.

    It assumes that the truth meets the constraint, and that entries were sampled at random.
    """
    if not 0 < alpha < 1:
        raise HapwecError(f"alpha must lie between 0 and 1, not {alpha!r}")
    weights = as_matrix(weights, "weights")
    _, _, values = observed_weights(weights)
    rate = len(values) / math.prod(weights.shape)
    spread = (rate + 2) / rate * min(weights.shape) / (1 - alpha) ** 2 + 1
    return 2 * check_delta(delta) * math.sqrt(spread * np.sum(values**-2.0))


def dual_value(problem: Problem, dual: Floats) -> float:
    """The least inner product of `dual` with a feasible matrix.

    As <D, X> ≤ ‖D‖₂·‖X‖∗, this over the spectral norm of `dual` is at most the optimum.
    """
    reach = math.sqrt(np.sum(dual * dual / problem.squared_weights))
    return float(dual @ problem.values) - problem.delta * reach


def spectral_norm(matrix: sparse.coo_array, tolerance: float) -> float:
    """Exact to rounding, or for a large matrix a Lanczos estimate raised by its `tolerance`."""
    small = math.prod(matrix.shape) <= _MOST_DENSE_ENTRIES
    stored = matrix.toarray() if small else matrix.tocsr()
    tall = stored if matrix.shape[0] >= matrix.shape[1] else stored.T
    side = tall.shape[1]
    if side <= _LARGEST_DENSE_GRAM:
        square = tall.T @ tall
        return math.sqrt(np.linalg.eigvalsh(square if small else square.toarray())[-1])
    gram = LinearOperator((side, side), lambda vector: tall.T @ (tall @ vector), dtype=float)
    start = np.random.default_rng(0).standard_normal(side)
    (largest,) = eigsh(
        gram, 1, v0=start, ncv=_LANCZOS_VECTORS, tol=tolerance, return_eigenvectors=False
    )
    return math.sqrt(largest * (1 + tolerance))

"""NuWeC: the matrix of least nuclear norm within a weighted distance of what was observed."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import numpy as np
from scipy import sparse

from hapwec_cli.completion.checks import (
    Matrix,
    as_matrix,
    check_delta,
    mask_of,
    observed_weights,
    require,
    values_at,
    without,
)
from hapwec_cli.completion.descent import STEPS_BETWEEN_CHECKS
from hapwec_cli.completion.steps import Floats, Problem
from hapwec_cli.completion.whole import Factors, Shrinkage, WholeSolve
from hapwec_cli.errors import HapwecError

_LEAST_WEIGHT_SHARE = 1e-50  # the projection takes the fourth power of a weight
_NEGLIGIBLE_DELTA_SHARE = 1e-15  # of the least weight: closer than floats can tell from δ = 0


@dataclass(frozen=True, eq=False)
class Completion:
    """A feasible matrix, `factors` plus `repair`, and the proof of how near it is to optimal.

    lower_bound ≤ the optimum ≤ the nuclear norm of `estimate` ≤ upper_bound, converged or not.
    """

    factors: Factors = field(repr=False)
    repair: sparse.coo_array = field(repr=False)
    lower_bound: float
    upper_bound: float
    iterations: int
    converged: bool

    @cached_property
    def estimate(self) -> Floats:
        """The completed matrix. It is dense, so it is built only when asked for."""
        return self.factors.dense() + self.repair

    @property
    def gap(self) -> float:
        """The duality gap, relative to the upper bound."""
        return max(0.0, 1.0 - self.lower_bound / self.upper_bound) if self.upper_bound else 0.0


def nuwec(
    observed: Matrix,
    weights: Matrix,
    delta: float,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
    shrinkage: Shrinkage = "auto",
) -> Completion:
    """Minimise ‖X‖∗ subject to ‖weights ⊙ (X − observed)‖ ≤ delta, in the Frobenius norm.

    Either matrix may be dense or scipy sparse. An entry is unobserved, and its value ignored, if
    its weight is 0 or if it is masked. The solver stops once the relative duality gap is within
    `tolerance`.
    """
    _check_options(tolerance, max_iterations, shrinkage)
    values = as_matrix(observed, "observed")
    weights = without(as_matrix(weights, "weights", values.shape), mask_of(observed))
    problem, scale = _scaled_problem(values, weights, check_delta(delta))
    solve = WholeSolve(problem, values.shape, shrinkage)
    if solve.upper_bound() == 0.0:  # X = 0 is feasible
        return _completion(solve, scale, 0.0, 0, True)

    iterations = next_proof = 0
    while True:
        steps = min(STEPS_BETWEEN_CHECKS, max_iterations - iterations)
        solve.advance(steps)
        iterations += steps
        needed = (1.0 - tolerance) * solve.upper_bound()
        last = iterations == max_iterations
        if last or (iterations >= next_proof and solve.hoped_lower_bound() >= needed):
            lower_bound = solve.lower_bound(tolerance / 10)
            if last or lower_bound >= needed:
                return _completion(solve, scale, lower_bound, iterations, lower_bound >= needed)
            next_proof = iterations + iterations // 8  # a spectral norm can cost many steps


def _check_options(tolerance: float, max_iterations: int, shrinkage: str) -> None:
    if not 0 < tolerance < 1:
        raise HapwecError(f"tolerance must lie between 0 and 1, not {tolerance!r}")
    if not isinstance(max_iterations, int | np.integer) or max_iterations < 1:
        raise HapwecError(f"max_iterations must be an integer, 1 or more, not {max_iterations!r}")
    if shrinkage not in get_args(Shrinkage):
        raise HapwecError(f"shrinkage must be one of {get_args(Shrinkage)}, not {shrinkage!r}")


def _scaled_problem(observed: Matrix, weights: Matrix, delta: float) -> tuple[Problem, float]:
    """The problem with values and weights of at most 1, so that no square overflows."""
    rows, columns, entry_weights = observed_weights(weights)
    values = values_at(observed, "observed", rows, columns)
    scale = float(np.abs(values).max()) or 1.0
    heaviest = float(entry_weights.max())
    shares = entry_weights / heaviest
    rule = f"a weight must be 0 or at least {_LEAST_WEIGHT_SHARE:g} of the largest"
    require(shares >= _LEAST_WEIGHT_SHARE, rule, entry_weights, rows, columns)
    delta = min(delta / heaviest / scale, 2 * math.sqrt(len(values)))
    if delta < _NEGLIGIBLE_DELTA_SHARE * shares.min():
        delta = 0.0
    indices = rows.astype(np.uint32), columns.astype(np.uint32)
    return Problem(*indices, values / scale, shares**2, delta), scale


def _completion(
    solve: WholeSolve, scale: float, lower_bound: float, iterations: int, converged: bool
) -> Completion:
    left, singular, right = solve.factors()
    return Completion(
        factors=Factors(left, scale * singular, right),
        repair=solve.on_entries(scale * solve.repair()),
        lower_bound=scale * lower_bound,
        upper_bound=scale * solve.upper_bound(),
        iterations=iterations,
        converged=converged,
    )

"""The solver's state on a matrix of any size: its rank, its threshold and its duality gap."""

import math
from typing import Literal

import numpy as np
from scipy import sparse

from hapwec_cli.completion.bounds import dual_value, spectral_norm
from hapwec_cli.completion.steps import (
    Factors,
    Floats,
    Problem,
    correct,
    project,
    shrink_truncated,
)
from hapwec_cli.kernels import kernel

Shrinkage = Literal["auto", "exact", "truncated"]

_PROJECTION_TOLERANCE = 1e-8  # before a last Newton step, which about squares it
_FIRST_THRESHOLD_SHARE = 0.1  # of the Frobenius norm that the whole matrix is likely to have
_SPARE_VECTORS = 4
_BALANCING_HALF_LIFE = 40  # in calls; changes that die away keep ADMM's proof of convergence


class Iterate:
    """Z = L + S, with L as `factors` and S as `correction`; see `steps` for the iteration."""

    def __init__(self, problem: Problem, shape: tuple[int, int], shrinkage: Shrinkage) -> None:
        self.problem = problem
        self.shape = shape
        self.shrinkage = shrinkage
        self.factors = self._previous = _blank_factors(0, shape)
        self.fitted = np.zeros(len(problem.values))
        self.correction = np.zeros(len(problem.values))
        self._previous_correction = self.correction.copy()
        self.threshold = _FIRST_THRESHOLD_SHARE * math.sqrt(
            np.mean(problem.values**2) * math.prod(shape)
        )
        self._multiplier = 0.0
        self._balancings = 0
        self._random = np.random.default_rng(0)
        self._correct()

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.factors.singular))

    def advance(self, steps: int) -> None:
        side = min(self.shape)
        width = min(side, self.rank + _SPARE_VECTORS + self.rank // 4)
        exact = self.shrinkage == "exact" or (self.shrinkage == "auto" and 2 * width > side)
        if not exact:
            self._resize(width)
        spare = _blank_factors(width, self.shape)
        for step in range(steps):
            if step == steps - 1:
                self._previous = Factors(*(part.copy() for part in self.factors))
                self._previous_correction = self.correction.copy()
            if exact:
                self.factors = shrink_exact(
                    self.problem, self.factors, self.correction, self.threshold
                )
            else:
                _shrink_truncated(
                    self.problem, self.factors, self.correction, self.threshold, spare
                )
            self._correct()

    def balance(self) -> None:
        """Move the threshold so that L and S change equally fast, which is when ADMM is quickest.

        S is the threshold times the dual variable, so it is scaled along with it.
        """
        primal = _distance(self.factors, self._previous)
        dual = float(np.linalg.norm(self.correction - self._previous_correction))
        ratio = math.sqrt(primal / dual) if dual > 0.0 else math.inf
        factor = min(max(ratio, 0.5), 2.0) ** (0.5 ** (self._balancings / _BALANCING_HALF_LIFE))
        self._balancings += 1
        self.threshold *= factor
        self.correction *= factor

    def repair(self) -> Floats:
        """The least change to L's observed entries that makes it feasible."""
        residual = self.fitted - self.problem.values
        _project(self.problem, residual)
        return residual

    def upper_bound(self) -> float:
        """At least the nuclear norm of L with its repair, and so at least the optimum."""
        repair_norm = math.sqrt(min(self.shape)) * np.linalg.norm(self.repair())
        return float(self.factors.singular.sum() + repair_norm)

    def lower_bound(self, tolerance: float) -> float:
        """At most the optimum, whatever state the iteration is in."""
        value = dual_value(self.problem, self.correction)
        if value <= 0.0:
            return 0.0
        return value / spectral_norm(self.on_entries(self.correction), tolerance)

    def hoped_lower_bound(self) -> float:
        """A cheap guess at `lower_bound`: S tends to a spectral norm equal to the threshold."""
        return dual_value(self.problem, self.correction) / self.threshold

    def on_entries(self, values: Floats) -> sparse.coo_array:
        return sparse.coo_array((values, (self.problem.rows, self.problem.columns)), self.shape)

    def _correct(self) -> None:
        self._multiplier = _correct(
            self.problem, self.factors, self.fitted, self.correction, self._multiplier
        )

    def _resize(self, width: int) -> None:
        """Keep the leading vectors; fill new places, and any that fell to zero, at random."""
        resized = _blank_factors(width, self.shape)
        for new, old in zip(resized, self.factors.leading(width), strict=True):
            new[: len(old)] = old
        empty = ~resized.right.any(axis=1)
        resized.right[empty] = self._random.standard_normal((empty.sum(), self.shape[1]))
        self.factors = resized


def shrink_exact(
    problem: Problem, factors: Factors, correction: Floats, threshold: float
) -> Factors:
    matrix = factors.dense()
    matrix[problem.rows, problem.columns] += correction
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(singular > threshold)
    return Factors(left.T[:rank].copy(), singular[:rank] - threshold, right[:rank].copy())


def _blank_factors(width: int, shape: tuple[int, int]) -> Factors:
    return Factors(np.zeros((width, shape[0])), np.zeros(width), np.zeros((width, shape[1])))


def _distance(one: Factors, other: Factors) -> float:
    """‖one − other‖ without forming either, and without the cancellation of inner products."""
    left = np.vstack([one.left, other.left]).T * np.concatenate([one.singular, -other.singular])
    triangle = np.linalg.qr(left, mode="r")
    return float(np.linalg.norm(triangle @ np.vstack([one.right, other.right])))


# Helpers cannot be called from Python, so each has a kernel as its door.


@kernel
def _shrink_truncated(
    problem: Problem, factors: Factors, correction: Floats, threshold: float, spare: Factors
) -> None:
    shrink_truncated(problem, factors, correction, threshold, spare)


@kernel
def _correct(
    problem: Problem, factors: Factors, fitted: Floats, correction: Floats, multiplier: float
) -> float:
    return correct(problem, factors, fitted, correction, multiplier, _PROJECTION_TOLERANCE)


@kernel
def _project(problem: Problem, residual: Floats) -> float:
    return project(problem, residual, 0.0, _PROJECTION_TOLERANCE)

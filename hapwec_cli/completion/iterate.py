"""The solver's state on a matrix of any size: its rank, its stage and its duality gap."""

import math
from typing import Literal

import numpy as np
from scipy import sparse

from hapwec_cli.completion.bounds import dual_value, spectral_norm
from hapwec_cli.completion.steps import (
    Factors,
    Floats,
    Problem,
    blank_factors,
    correct,
    evaluate,
    extrapolate,
    project,
    recentre,
    shrink_truncated,
)
from hapwec_cli.runtime.kernels import kernel

Shrinkage = Literal["auto", "exact", "truncated"]

_PROJECTION_TOLERANCE = 1e-8  # before a last Newton step, which about squares it
_FIRST_THRESHOLD_SHARE = 0.1  # of the Frobenius norm that the whole matrix is likely to have
_SPARE_VECTORS = 4
_LONGEST_STAGE = 32  # in steps
_BALANCE = 2.0  # the lead of L over the centre that took the fewest steps on test problems
_BALANCING_HALF_LIFE = 100  # in stages; the threshold must settle for the stages to converge


class Iterate:
    """L as `factors`, S as `correction` and τ as `threshold`; see `steps` for the iteration."""

    def __init__(self, problem: Problem, shape: tuple[int, int], shrinkage: Shrinkage) -> None:
        self.problem = problem
        self.shape = shape
        self.shrinkage = shrinkage
        self.factors = self._previous = self._point = blank_factors(0, *shape)
        self.correction, self._centre, self._fitted = np.zeros((3, len(problem.values)))
        self.threshold = _FIRST_THRESHOLD_SHARE * math.sqrt(
            np.mean(problem.values**2) * math.prod(shape)
        )
        self._multiplier = 0.0
        self._age = self._stages = self._stage_steps = 0
        self._random = np.random.default_rng(0)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.factors.singular))

    def advance(self, steps: int) -> None:
        side = min(self.shape)
        width = min(side, self.rank + _SPARE_VECTORS + self.rank // 4)
        exact = self.shrinkage == "exact" or (self.shrinkage == "auto" and 2 * width > side)
        self._resize(side if exact else width)
        shrink = shrink_exact if exact else _shrink_truncated
        for _ in range(steps):
            self._multiplier = _gradient_step(
                self.problem,
                self.factors,
                self._previous,
                self._age,
                self._point,
                self._centre,
                self._fitted,
                self.correction,
                self._multiplier,
            )
            shrink(self.problem, self._point, self.correction, self.threshold, self.factors)
            self._age += 1
        self._stage_steps += steps

    def steer(self) -> None:
        """Restart momentum that points uphill, and end a stage that is solved well enough.

        That is when the step from V is shorter than the centre's next move, which would undo
        any further accuracy.
        """
        new, old, point = _in_one_basis(self.factors, self._previous, self._point)
        if np.vdot(point - new, new - old) > 0.0:
            self._age = 0
        centre_move = float(np.linalg.norm(self.correction - self._centre))
        if np.linalg.norm(new - point) <= centre_move or self._stage_steps >= _LONGEST_STAGE:
            self._begin_stage(float(np.linalg.norm(new - old)), centre_move)

    def repair(self) -> Floats:
        """The least change to L's observed entries that makes it feasible."""
        residual = np.empty(len(self.correction))
        _evaluate(self.problem, self.factors, residual)
        residual -= self.problem.values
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

    def _begin_stage(self, pace: float, centre_move: float) -> None:
        """A larger threshold speeds L and slows the centre, so move it to keep them in step.

        In the duality gap the pace of L counts against τ, and the centre's move against ‖L‖∗.
        Going halfway to those units keeps τ from sinking when the rows differ widely in size.
        """
        units = self.factors.singular.sum() / self.threshold / math.sqrt(min(self.shape))
        lead = pace * math.sqrt(units) / centre_move if centre_move > 0.0 else math.inf
        ratio = math.sqrt(lead / _BALANCE)
        scale = min(max(ratio, 0.5), 2.0) ** (0.5 ** (self._stages / _BALANCING_HALF_LIFE))
        self.threshold *= scale
        self._age = _recentre(self.correction, scale, self._centre, self._age)
        self._stages += 1
        self._stage_steps = 0

    def _resize(self, width: int) -> None:
        """Keep the leading vectors; fill new places, and any that fell to zero, at random."""
        if width != len(self.factors.singular):
            self.factors = self._padded(self.factors, width)
            self._previous = self._padded(self._previous, width)
            self._point = blank_factors(2 * width, *self.shape)
        empty = ~self.factors.right.any(axis=1)
        self.factors.right[empty] = self._random.standard_normal((empty.sum(), self.shape[1]))

    def _padded(self, factors: Factors, width: int) -> Factors:
        padded = blank_factors(width, *self.shape)
        for new, old in zip(padded, factors.leading(width), strict=True):
            new[: len(old)] = old
        return padded


def shrink_exact(
    problem: Problem, point: Factors, correction: Floats, threshold: float, factors: Factors
) -> None:
    """As `shrink_truncated`, for `factors` with room for every singular value."""
    matrix = point.dense()
    matrix[problem.rows, problem.columns] += correction
    left, singular, factors.right[:] = np.linalg.svd(matrix, full_matrices=False)
    factors.left[:] = left.T
    factors.singular[:] = np.maximum(singular - threshold, 0.0)


def _in_one_basis(new: Factors, old: Factors, point: Factors) -> list[Floats]:
    """Small matrices with the same inner products as these three, which are never formed.

    Their differences escape the cancellation that inner products of the factors would suffer.
    """
    matrices = new, old, point
    left, singular, right = (np.concatenate(parts) for parts in zip(*matrices, strict=True))
    owners = np.repeat(range(3), [len(matrix.singular) for matrix in matrices])
    used = singular != 0.0
    triangle = np.linalg.qr(left[used].T, mode="r")
    return [(triangle * (singular * (owners == owner))[used]) @ right[used] for owner in range(3)]


# Helpers cannot be called from Python, so each has a kernel as its door.


@kernel
def _gradient_step(
    problem: Problem,
    factors: Factors,
    previous: Factors,
    age: int,
    point: Factors,
    centre: Floats,
    fitted: Floats,
    correction: Floats,
    multiplier: float,
) -> float:
    momentum = extrapolate(factors, previous, age, point)
    return correct(
        problem, factors, momentum, centre, fitted, correction, multiplier, _PROJECTION_TOLERANCE
    )


@kernel
def _shrink_truncated(
    problem: Problem, point: Factors, correction: Floats, threshold: float, factors: Factors
) -> None:
    shrink_truncated(problem, point, correction, threshold, factors)


@kernel
def _recentre(correction: Floats, scale: float, centre: Floats, age: int) -> int:
    return recentre(correction, scale, centre, age)


@kernel
def _evaluate(problem: Problem, factors: Factors, fitted: Floats) -> None:
    evaluate(problem, factors, fitted)


@kernel
def _project(problem: Problem, residual: Floats) -> float:
    return project(problem, residual, 0.0, _PROJECTION_TOLERANCE)

"""The steps of the NuWeC solver, which is accelerated proximal gradient, run in stages.

A stage minimises τ·‖L‖∗ + ½·distance²(L − C, ellipsoid), for a fixed centre C that lies on the
observed entries. The second term has a 1-Lipschitz gradient, so each step has length 1:

    extrapolate:  V ← L + β·(L − the L before), with Nesterov's β
    correct:      S ← project(V − C) − (V − C), which is minus the gradient at V
    shrink:       L ← V + S with every singular value lowered by the threshold τ

With C = 0 this is L ← shrink(project(V), τ), which reaches the optimum only as τ → 0. So each
stage takes the last S as its centre, which is the method of multipliers. Then τ can stay large,
L tends to the optimum, and S/τ to the dual optimum.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.runtime.kernels import helper, kernel

Floats = NDArray[np.float64]

_MOST_NEWTON_STEPS = 100
_CARRIED_AGE = 5  # a new centre moves the minimum, so a stage inherits only this much momentum
_DEPENDENT = 1e-16  # a vector that keeps less of its squared length adds no new direction


class Problem(NamedTuple):
    """The observed entries. Indices are unsigned, which spares numba a test for negative ones."""

    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: Floats
    squared_weights: Floats
    delta: float


class Factors(NamedTuple):
    """The matrix Σ singular[k]·outer(left[k], right[k]); each vector has length 1 or 0.

    An extrapolated point is two matrices stacked, and some of its `singular` are negative.
    """

    left: Floats  # (rank, rows)
    singular: Floats  # (rank,)
    right: Floats  # (rank, columns)

    def leading(self, rank: int) -> "Factors":
        """The `rank` largest components, largest first."""
        order = np.argsort(-self.singular, kind="stable")[:rank]
        return Factors(self.left[order], self.singular[order], self.right[order])

    def dense(self) -> Floats:
        return (self.left.T * self.singular) @ self.right


@kernel
def blank_factors(rank: int, rows: int, columns: int) -> Factors:
    return Factors(zeros(rank, rows), zeros(1, rank)[0], zeros(rank, columns))


@kernel
def zeros(rows: int, columns: int) -> Floats:
    """np.zeros takes several times as long to compile."""
    array = np.empty((rows, columns), np.float64)
    for row in range(rows):
        for column in range(columns):
            array[row, column] = 0.0
    return array


@helper
def dot(first: Floats, first_row: int, second: Floats, second_row: int) -> float:
    total = 0.0
    for index in range(first.shape[1]):
        total += first[first_row, index] * second[second_row, index]
    return total


@helper
def _multiply(
    inner: Floats,
    singular: Floats,
    outer: Floats,
    inner_index: NDArray[np.uint32],
    outer_index: NDArray[np.uint32],
    correction: Floats,
    vectors: Floats,
    product: Floats,
) -> None:
    """Apply V + S, or its transpose, to each of `vectors`, which lie on the `inner` side."""
    for vector in range(len(product)):
        for index in range(product.shape[1]):
            product[vector, index] = 0.0
        for component in range(len(singular)):
            if singular[component] != 0.0:
                share = singular[component] * dot(inner, component, vectors, vector)
                for index in range(product.shape[1]):
                    product[vector, index] += share * outer[component, index]
        for entry in range(len(correction)):
            product[vector, outer_index[entry]] += (
                correction[entry] * vectors[vector, inner_index[entry]]
            )


@helper
def _orthonormalise(vectors: Floats) -> None:
    for vector in range(len(vectors)):
        before = dot(vectors, vector, vectors, vector)
        for earlier in range(vector):
            share = dot(vectors, vector, vectors, earlier)
            for index in range(vectors.shape[1]):
                vectors[vector, index] -= share * vectors[earlier, index]
        after = dot(vectors, vector, vectors, vector)
        scale = 1.0 / math.sqrt(after) if after > _DEPENDENT * before else 0.0
        for index in range(vectors.shape[1]):
            vectors[vector, index] *= scale


@helper
def _rotate(vectors: Floats, first: int, second: int, cosine: float, sine: float) -> None:
    for index in range(vectors.shape[1]):
        one, other = vectors[first, index], vectors[second, index]
        vectors[first, index] = cosine * one + sine * other
        vectors[second, index] = cosine * other - sine * one


@helper
def _jacobi_sweep(left: Floats, right: Floats) -> None:
    """Turn each pair of `right` vectors orthogonal, the longer first, keeping leftᵀ·right."""
    for first in range(len(right)):
        for second in range(first + 1, len(right)):
            difference = dot(right, first, right, first) - dot(right, second, right, second)
            angle = 0.5 * math.atan2(2.0 * dot(right, first, right, second), difference)
            cosine, sine = math.cos(angle), math.sin(angle)
            _rotate(left, first, second, cosine, sine)
            _rotate(right, first, second, cosine, sine)


@helper
def shrink_truncated(
    problem: Problem, point: Factors, correction: Floats, threshold: float, factors: Factors
) -> None:
    """Write `point` plus `correction`, shrunk, to `factors`.

    It works in the span that one step of subspace iteration finds from the vectors in `factors`,
    and equals the exact step once those span every singular value above the threshold.
    """
    left, singular, right = factors
    rows, columns = problem.rows, problem.columns
    _multiply(point.right, point.singular, point.left, columns, rows, correction, right, left)
    _orthonormalise(left)
    _multiply(point.left, point.singular, point.right, rows, columns, correction, left, right)
    _jacobi_sweep(left, right)
    for component in range(len(singular)):
        length = math.sqrt(dot(right, component, right, component))
        singular[component] = length - threshold if length > threshold else 0.0
        scale = 1.0 / length if length > 0.0 else 0.0
        for column in range(right.shape[1]):
            right[component, column] *= scale


@helper
def project(problem: Problem, residual: Floats, multiplier: float, tolerance: float) -> float:
    """Replace a point's `residual` from the values by its shortest move into the constraint.

    The projection has the residual r/(1 + λW²). Newton's method finds λ from the `multiplier`
    given, working on 1/norm, which is concave and nearly linear in λ. Returns λ.
    """
    if problem.delta == 0.0:
        for entry in range(len(residual)):
            residual[entry] = -residual[entry]
        return 0.0
    for _ in range(_MOST_NEWTON_STEPS):
        squared_norm = slope = 0.0
        for entry in range(len(residual)):
            weight = problem.squared_weights[entry]
            kept = 1.0 / (1.0 + multiplier * weight)
            term = weight * (residual[entry] * kept) * (residual[entry] * kept)
            squared_norm += term
            slope += term * weight * kept
        excess = math.sqrt(squared_norm) / problem.delta - 1.0
        if excess <= 0.0 and multiplier == 0.0:
            break  # already inside
        multiplier += excess * squared_norm / slope
        if not multiplier > 0.0:
            multiplier = 0.0
        if -tolerance <= excess <= tolerance:
            break
    for entry in range(len(residual)):
        pull = multiplier * problem.squared_weights[entry]
        residual[entry] *= -pull / (1.0 + pull)
    return multiplier


@helper
def evaluate(problem: Problem, factors: Factors, fitted: Floats) -> None:
    """Write the low-rank matrix's values at the observed entries."""
    left, singular, right = factors
    for entry in range(len(fitted)):
        fitted[entry] = 0.0
    for component in range(len(singular)):
        size = singular[component]
        if size > 0.0:
            for entry in range(len(fitted)):
                row, column = problem.rows[entry], problem.columns[entry]
                fitted[entry] += size * left[component, row] * right[component, column]


@helper
def _copy(source: Factors, scale: float, target: Factors, first: int) -> None:
    for component in range(len(source.singular)):
        target.singular[first + component] = scale * source.singular[component]
        for row in range(source.left.shape[1]):
            target.left[first + component, row] = source.left[component, row]
        for column in range(source.right.shape[1]):
            target.right[first + component, column] = source.right[component, column]


@helper
def extrapolate(factors: Factors, previous: Factors, age: int, point: Factors) -> float:
    """Write V to `point`, which has twice the rank, and L to `previous`. Returns β.

    `age` counts the steps since the momentum was restarted.
    """
    momentum = age / (age + 3)
    _copy(factors, 1.0 + momentum, point, 0)
    _copy(previous, -momentum, point, len(factors.singular))
    _copy(factors, 1.0, previous, 0)
    return momentum


@helper
def correct(
    problem: Problem,
    factors: Factors,
    momentum: float,
    centre: Floats,
    fitted: Floats,
    correction: Floats,
    multiplier: float,
    tolerance: float,
) -> float:
    """Write S to `correction`, and return the projection's λ.

    `fitted` holds the L before on the observed entries, and is brought up to date.
    """
    for entry in range(len(fitted)):
        correction[entry] = -momentum * fitted[entry] - centre[entry] - problem.values[entry]
    evaluate(problem, factors, fitted)
    for entry in range(len(fitted)):
        correction[entry] += (1.0 + momentum) * fitted[entry]
    return project(problem, correction, multiplier, tolerance)


@helper
def recentre(correction: Floats, scale: float, centre: Floats, age: int) -> int:
    """Begin a stage whose threshold is `scale` times the last. Returns the momentum's age."""
    for entry in range(len(centre)):
        centre[entry] = scale * correction[entry]
    return age if age < _CARRIED_AGE else _CARRIED_AGE

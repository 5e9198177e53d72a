"""The two steps of the NuWeC solver, which is Douglas-Rachford splitting (ADMM).

The iterate Z is a low-rank matrix L plus a correction S on the observed entries:

    shrink:   L ← Z with every singular value lowered by the threshold τ
    correct:  S ← project(2L − Z) − (2L − Z), and Z ← L + S

For any τ > 0, L tends to the optimum and S/τ to the dual optimum.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.kernels import helper

Floats = NDArray[np.float64]

_MOST_NEWTON_STEPS = 100
_DEPENDENT = 1e-16  # a vector that keeps less of its squared length adds no new direction


class Problem(NamedTuple):
    """The observed entries. Indices are unsigned, which spares numba a test for negative ones."""

    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: Floats
    squared_weights: Floats
    delta: float


class Factors(NamedTuple):
    """The matrix Σ singular[k]·outer(left[k], right[k]); each vector has length 1 or 0."""

    left: Floats  # (rank, rows)
    singular: Floats  # (rank,)
    right: Floats  # (rank, columns)

    def leading(self, rank: int) -> "Factors":
        """The `rank` largest components, largest first."""
        order = np.argsort(-self.singular, kind="stable")[:rank]
        return Factors(self.left[order], self.singular[order], self.right[order])

    def dense(self) -> Floats:
        return (self.left.T * self.singular) @ self.right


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
    """Apply Z, or its transpose, to each of `vectors`, which lie on the `inner` side."""
    for vector in range(len(singular)):
        for index in range(product.shape[1]):
            product[vector, index] = 0.0
        for component in range(len(singular)):
            if singular[component] > 0.0:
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
    problem: Problem, factors: Factors, correction: Floats, threshold: float, spare: Factors
) -> None:
    """Shrink within the span that one step of subspace iteration finds from the last vectors.

    It equals the exact step once those vectors span every singular value above the threshold.
    `spare` is working space of the shape of `factors`.
    """
    left, singular, right = factors
    rows, columns = problem.rows, problem.columns
    _multiply(right, singular, left, columns, rows, correction, right, spare.left)
    _orthonormalise(spare.left)
    _multiply(left, singular, right, rows, columns, correction, spare.left, spare.right)
    _jacobi_sweep(spare.left, spare.right)
    for component in range(len(singular)):
        length = math.sqrt(dot(spare.right, component, spare.right, component))
        singular[component] = length - threshold if length > threshold else 0.0
        scale = 1.0 / length if length > 0.0 else 0.0
        for row in range(left.shape[1]):
            left[component, row] = spare.left[component, row]
        for column in range(right.shape[1]):
            right[component, column] = scale * spare.right[component, column]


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
def correct(
    problem: Problem,
    factors: Factors,
    fitted: Floats,
    correction: Floats,
    multiplier: float,
    tolerance: float,
) -> float:
    """Bring `fitted` (L on the observed entries) and `correction` up to date after a shrink."""
    for entry in range(len(fitted)):
        correction[entry] += fitted[entry]
    evaluate(problem, factors, fitted)
    for entry in range(len(fitted)):
        correction[entry] = 2.0 * fitted[entry] - correction[entry] - problem.values[entry]
    return project(problem, correction, multiplier, tolerance)

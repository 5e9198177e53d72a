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

from hapwec_cli.runtime.kernels import helper

Floats = NDArray[np.float64]

GENERATIONS = 3  # of L that are kept
_MOST_NEWTON_STEPS = 100
_DEPENDENT = 1e-16  # a vector that keeps less of its squared length adds no new direction


class Problem(NamedTuple):
    """The observed entries. Indices are unsigned, which spares numba a test for negative ones."""

    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: Floats
    squared_weights: Floats
    delta: float


class Iterate(NamedTuple):
    """All that the solver keeps from one step to the next.

    A matrix is a sum of components, size·outer(left[k], right[k]), whose vectors have length
    1 or 0. The first third of the components are L's, the next those of the L before, and the
    last those of the one before that.
    """

    left: Floats  # (GENERATIONS · rank, rows)
    right: Floats  # (GENERATIONS · rank, columns)
    singular: Floats  # each component's size in its own L
    point: Floats  # each component's size in V
    correction: Floats  # S, on the observed entries
    centre: Floats  # C
    fitted: Floats  # the L before


@helper
def dot(first: Floats, first_row: int, second: Floats, second_row: int) -> float:
    total = 0.0
    for index in range(first.shape[1]):
        total += first[first_row, index] * second[second_row, index]
    return total


@helper
def extrapolate(iterate: Iterate, momentum: float) -> None:
    """Make L the L before, and set V. L's vectors stay, for the next L is sought from them."""
    left, right, singular = iterate.left, iterate.right, iterate.singular
    rank = len(singular) // GENERATIONS
    for newer in range(2 * rank - 1, -1, -1):
        older = newer + rank
        singular[older] = singular[newer]
        iterate.point[older] = singular[newer] * (1.0 + momentum if newer < rank else -momentum)
        for row in range(left.shape[1]):
            left[older, row] = left[newer, row]
        for column in range(right.shape[1]):
            right[older, column] = right[newer, column]


@helper
def correct(
    problem: Problem, iterate: Iterate, momentum: float, multiplier: float, tolerance: float
) -> float:
    """Set S, and return the λ of its projection, which is sought from `multiplier`."""
    residual, fitted = iterate.correction, iterate.fitted
    for entry in range(len(fitted)):
        residual[entry] = -momentum * fitted[entry] - iterate.centre[entry] - problem.values[entry]
    evaluate(problem, iterate, fitted)
    for entry in range(len(fitted)):
        residual[entry] += (1.0 + momentum) * fitted[entry]
    return project(problem, residual, multiplier, tolerance)


@helper
def evaluate(problem: Problem, iterate: Iterate, fitted: Floats) -> None:
    """Write L's values at the observed entries."""
    for entry in range(len(fitted)):
        fitted[entry] = 0.0
    for component in range(len(iterate.singular) // GENERATIONS):
        size = iterate.singular[component]
        if size > 0.0:
            for entry in range(len(fitted)):
                row_part = size * iterate.left[component, problem.rows[entry]]
                fitted[entry] += row_part * iterate.right[component, problem.columns[entry]]


@helper
def project(problem: Problem, residual: Floats, multiplier: float, tolerance: float) -> float:
    """Replace a point's `residual` from the values by its shortest move into the constraint.

    The projection has the residual r/(1 + λW²). Newton's method finds λ from the `multiplier`
    given, working on 1/norm, which is concave and nearly linear in λ. One more step follows
    that which meets the `tolerance`, and about squares it. Returns λ.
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
def shrink_truncated(problem: Problem, iterate: Iterate, threshold: float) -> None:
    """Set L to V + S, shrunk.

    It works in the span that one step of subspace iteration finds from L's right vectors,
    and equals the exact step once those span every singular value above the threshold.
    """
    left, right = iterate.left, iterate.right
    rank = len(iterate.singular) // GENERATIONS
    _multiply(iterate, right, problem.columns, left, problem.rows)
    _orthonormalise(left, rank)
    _multiply(iterate, left, problem.rows, right, problem.columns)
    _jacobi_sweep(left, right, rank)
    for component in range(rank):
        length = math.sqrt(dot(right, component, right, component))
        iterate.singular[component] = length - threshold if length > threshold else 0.0
        scale = 1.0 / length if length > 0.0 else 0.0
        for column in range(right.shape[1]):
            right[component, column] *= scale


@helper
def _multiply(
    iterate: Iterate,
    source: Floats,
    source_index: NDArray[np.uint32],
    target: Floats,
    target_index: NDArray[np.uint32],
) -> None:
    """Set L's vectors on the `target` side to V + S, or its transpose, times those opposite."""
    rank = len(source) // GENERATIONS
    for vector in range(rank):
        for index in range(target.shape[1]):
            target[vector, index] = 0.0
        for component in range(rank, len(source)):
            if iterate.point[component] != 0.0:
                share = iterate.point[component] * dot(source, component, source, vector)
                for index in range(target.shape[1]):
                    target[vector, index] += share * target[component, index]
        for entry in range(len(source_index)):
            term = iterate.correction[entry] * source[vector, source_index[entry]]
            target[vector, target_index[entry]] += term


@helper
def _orthonormalise(vectors: Floats, count: int) -> None:
    """Gram and Schmidt's method, on the first `count`."""
    for vector in range(count):
        removed = 0.0
        for earlier in range(vector):
            share = dot(vectors, vector, vectors, earlier)
            removed += share * share
            for index in range(vectors.shape[1]):
                vectors[vector, index] -= share * vectors[earlier, index]
        kept = dot(vectors, vector, vectors, vector)
        scale = 1.0 / math.sqrt(kept) if kept > _DEPENDENT * removed else 0.0
        for index in range(vectors.shape[1]):
            vectors[vector, index] *= scale


@helper
def _jacobi_sweep(left: Floats, right: Floats, count: int) -> None:
    """Turn each pair of `right` vectors orthogonal, the longer first, keeping leftᵀ·right."""
    for first in range(count):
        for second in range(first + 1, count):
            difference = overlap = 0.0
            for column in range(right.shape[1]):
                one, other = right[first, column], right[second, column]
                difference += one * one - other * other
                overlap += one * other
            angle = 0.5 * math.atan2(2.0 * overlap, difference)
            cosine, sine = math.cos(angle), math.sin(angle)
            for vectors in (left, right):
                for index in range(vectors.shape[1]):
                    one, other = vectors[first, index], vectors[second, index]
                    vectors[first, index] = cosine * one + sine * other
                    vectors[second, index] = cosine * other - sine * one

"""Each step of the solver against its definition."""

import numpy as np
import pytest

from hapwec_cli.completion.iterate import (
    Iterate,
    _gradient_step,
    _project,
    _shrink_truncated,
    shrink_exact,
)
from hapwec_cli.completion.steps import Factors, Problem, blank_factors

SHAPE = (13, 9)


def random_state(seed, rank=3, delta=1.0):
    random = np.random.default_rng(seed)
    rows, columns = (index.astype(np.uint32) for index in np.nonzero(random.random(SHAPE) < 0.6))
    values, correction = random.standard_normal((2, len(rows)))
    problem = Problem(rows, columns, values, 10 ** random.uniform(-4, 0, len(rows)), delta)
    left, right = (np.linalg.qr(random.normal(size=(side, rank)))[0].T.copy() for side in SHAPE)
    return problem, Factors(left, random.uniform(5, 9, rank), right), correction


def move_inside(problem, matrix, centre=0.0):
    move = matrix[problem.rows, problem.columns] - centre - problem.values
    _project(problem, move)
    return move


def shrunk_exactly(problem, point, correction, threshold):
    factors = blank_factors(min(SHAPE), *SHAPE)
    shrink_exact(problem, point, correction, threshold, factors)
    return factors.dense()


@pytest.mark.parametrize("delta", [1e-6, 0.01, 0.5])
@pytest.mark.parametrize("seed", range(10))
def test_projection_meets_its_optimality_conditions(seed, delta):
    problem, _, residual = random_state(seed, delta=delta)
    move = residual.copy()
    multiplier = _project(problem, move)
    after = residual + move
    assert multiplier > 0
    assert np.sqrt(problem.squared_weights @ after**2) == pytest.approx(delta, rel=1e-8)
    normal = problem.squared_weights * after
    np.testing.assert_allclose(move, -multiplier * normal, rtol=1e-6)


def test_projection_leaves_a_feasible_point_and_reaches_the_values_at_delta_zero():
    problem, _, residual = random_state(0)
    for delta, expected in [(100.0, 0 * residual), (0.0, -residual)]:
        move = residual.copy()
        _project(problem._replace(delta=delta), move)
        np.testing.assert_array_equal(move, expected)


@pytest.mark.parametrize("last_multiplier", [0.0, 3.0, 1e9])
@pytest.mark.parametrize("delta", [0.3, 100.0])
@pytest.mark.parametrize("age, momentum", [(0, 0.0), (1, 0.25), (9, 0.75)])
def test_the_gradient_is_taken_at_the_extrapolated_point(age, momentum, delta, last_multiplier):
    problem, factors, centre = random_state(1, delta=delta)
    _, previous, _ = random_state(2)
    expected = factors.dense() + momentum * (factors.dense() - previous.dense())
    fitted = previous.dense()[problem.rows, problem.columns]
    point, correction = blank_factors(6, *SHAPE), np.empty(len(centre))
    _gradient_step(
        problem, factors, previous, age, point, centre, fitted, correction, last_multiplier
    )
    np.testing.assert_allclose(point.dense(), expected, atol=1e-12)
    np.testing.assert_allclose(correction, move_inside(problem, expected, centre), atol=1e-10)
    np.testing.assert_array_equal(previous.dense(), factors.dense())
    np.testing.assert_allclose(fitted, factors.dense()[problem.rows, problem.columns], atol=1e-12)


def test_a_stage_converges_at_the_accelerated_rate_and_far_faster_than_plain_steps():
    problem, _, _ = random_state(3, delta=0.01)
    threshold, steps = 0.001, 300

    def solve(count, accelerated):
        iterate = Iterate(problem, SHAPE, "exact")
        iterate.threshold = threshold
        for _ in range(count):
            iterate.advance(1)
            iterate._age *= accelerated
        matrix = iterate.factors.dense()
        move = move_inside(problem, matrix)
        return matrix, threshold * np.linalg.norm(matrix, "nuc") + move @ move / 2

    best, least = solve(3000, True)
    guarantee = 2 * np.linalg.norm(best) ** 2 / (steps + 1) ** 2
    accelerated, plain = (solve(steps, choice)[1] - least for choice in (True, False))
    assert accelerated < min(guarantee, plain / 10)


def test_momentum_restarts_just_when_it_points_uphill():
    iterate = Iterate(random_state(4)[0], SHAPE, "exact")
    outcomes = set()
    for _ in range(40):
        iterate.advance(1)
        new, old, point = (f.dense() for f in (iterate.factors, iterate._previous, iterate._point))
        uphill = np.vdot(point - new, new - old) > 0
        iterate.steer()
        assert (iterate._age == 0) == uphill
        outcomes.add(uphill)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(5))
def test_exact_shrinkage_is_the_proximal_point_of_the_nuclear_norm(seed):
    problem, factors, correction = random_state(seed)
    shrunk = shrunk_exactly(problem, factors, correction, 2.0)
    subgradient = factors.dense() - shrunk
    subgradient[problem.rows, problem.columns] += correction
    assert np.linalg.norm(subgradient, 2) == pytest.approx(2.0)
    assert np.vdot(subgradient, shrunk) == pytest.approx(2.0 * np.linalg.norm(shrunk, "nuc"))


@pytest.mark.parametrize("seed", range(5))
def test_truncated_shrinkage_settles_on_the_exact_one(seed):
    problem, factors, _ = random_state(seed, rank=5)
    rows, columns = (index.ravel().astype(np.uint32) for index in np.indices(SHAPE))
    problem = problem._replace(rows=rows, columns=columns)
    target = np.random.default_rng(seed).standard_normal(SHAPE)
    threshold = np.linalg.svd(target, compute_uv=False)[3]
    _, point, _ = random_state(seed + 1, rank=6)
    point.singular[3:] *= -0.5
    correction = (target - point.dense()).ravel()
    for _ in range(100):
        _shrink_truncated(problem, point, correction, threshold, factors)
    expected = shrunk_exactly(problem, point, correction, threshold)
    np.testing.assert_allclose(factors.dense(), expected, atol=1e-8)

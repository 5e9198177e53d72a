"""Each step of the solver against its definition."""

import numpy as np
import pytest

from hapwec_cli.completion.descent import PROGRESS, blank_iterate
from hapwec_cli.completion.steps import Problem, project, shrink_truncated
from hapwec_cli.completion.whole import Factors, WholeSolve, _descend, shrink_exact
from hapwec_cli.runtime.kernels import kernel

SHAPE = (13, 9)


@kernel
def _project(problem, residual):
    return project(problem, residual, 0.0, 1e-8)


@kernel
def _shrink_truncated(problem, iterate, threshold):
    shrink_truncated(problem, iterate, threshold)


def random_state(seed, rank=3, delta=1.0):
    """A problem, an iterate with three random generations of L, and a vector on the entries."""
    random = np.random.default_rng(seed)
    rows, columns = (index.astype(np.uint32) for index in np.nonzero(random.random(SHAPE) < 0.6))
    values, vector = random.standard_normal((2, len(rows)))
    problem = Problem(rows, columns, values, 10 ** random.uniform(-4, 0, len(rows)), delta)
    iterate = blank_iterate(rank, *SHAPE, len(rows))
    for vectors in (*np.split(iterate.left, 3), *np.split(iterate.right, 3)):
        vectors[:] = np.linalg.qr(random.normal(size=vectors.T.shape))[0].T
    iterate.singular[:] = random.uniform(5, 9, 3 * rank)
    iterate.point[rank:] = random.uniform(-9, 9, 2 * rank)
    return problem, iterate, vector


def matrices(iterate):
    """L, the L before, and V."""
    parts = zip(
        *(np.split(part, 3) for part in (iterate.left, iterate.singular, iterate.right)),
        strict=True,
    )
    new, old, _ = (Factors(*part).dense() for part in parts)
    return new, old, Factors(iterate.left, iterate.point, iterate.right).dense()


def move_inside(problem, matrix, centre=0.0):
    move = matrix[problem.rows, problem.columns] - centre - problem.values
    _project(problem, move)
    return move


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
    problem, iterate, centre = random_state(1, delta=delta)
    new, old, _ = matrices(iterate)
    expected = new + momentum * (new - old)
    iterate.centre[:], iterate.fitted[:] = centre, old[problem.rows, problem.columns]
    progress = np.zeros(1, PROGRESS)
    progress["age"], progress["multiplier"] = age, last_multiplier
    _descend(problem, iterate, progress, 1, False)
    _, before, point = matrices(iterate)
    np.testing.assert_allclose(point, expected, atol=1e-12)
    np.testing.assert_allclose(
        iterate.correction, move_inside(problem, expected, centre), atol=1e-10
    )
    np.testing.assert_array_equal(before, new)
    np.testing.assert_allclose(iterate.fitted, new[problem.rows, problem.columns], atol=1e-12)


def test_a_stage_converges_at_the_accelerated_rate_and_far_faster_than_plain_steps():
    problem, _, _ = random_state(3, delta=0.01)
    threshold, steps = 0.001, 300

    def solve(count, accelerated):
        whole = WholeSolve(problem, SHAPE, "exact")
        whole.progress["threshold"], whole.progress["checked_at"] = threshold, count  # one stage
        for _ in range(count):
            whole.advance(1)
            whole.progress["age"] *= accelerated
        matrix = whole.factors().dense()
        move = move_inside(problem, matrix)
        return matrix, threshold * np.linalg.norm(matrix, "nuc") + move @ move / 2

    best, least = solve(3000, True)
    guarantee = 2 * np.linalg.norm(best) ** 2 / (steps + 1) ** 2
    accelerated, plain = (solve(steps, choice)[1] - least for choice in (True, False))
    assert accelerated < min(guarantee, plain / 10)


def test_momentum_restarts_just_when_it_points_uphill():
    whole = WholeSolve(random_state(4)[0], SHAPE, "exact")
    whole.advance(1)
    outcomes = set()
    for _ in range(40):
        new, old, point = matrices(whole.iterate)
        uphill = np.vdot(point - new, new - old) > 0
        whole.progress["checked_at"] = -4  # a check is due
        whole.advance(1)
        assert (whole.progress[0].age == 1) == uphill
        outcomes.add(uphill)
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(5))
def test_exact_shrinkage_is_the_proximal_point_of_the_nuclear_norm(seed):
    problem, iterate, iterate.correction[:] = random_state(seed, rank=min(SHAPE))
    shrink_exact(problem, iterate, 2.0)
    shrunk, _, point = matrices(iterate)
    subgradient = point - shrunk
    subgradient[problem.rows, problem.columns] += iterate.correction
    assert np.linalg.norm(subgradient, 2) == pytest.approx(2.0)
    assert np.vdot(subgradient, shrunk) == pytest.approx(2.0 * np.linalg.norm(shrunk, "nuc"))


@pytest.mark.parametrize("seed", range(5))
def test_truncated_shrinkage_settles_on_the_exact_one(seed):
    problem, iterate, _ = random_state(seed, rank=5)
    rows, columns = (index.ravel().astype(np.uint32) for index in np.indices(SHAPE))
    problem = problem._replace(rows=rows, columns=columns)
    target = np.random.default_rng(seed).standard_normal(SHAPE)
    left, singular, right = np.linalg.svd(target, full_matrices=False)
    iterate = iterate._replace(correction=(target - matrices(iterate)[2]).ravel())
    for _ in range(100):
        _shrink_truncated(problem, iterate, singular[3])
    expected = (left * np.maximum(singular - singular[3], 0)) @ right
    np.testing.assert_allclose(matrices(iterate)[0], expected, atol=1e-8)

"""Each step of the solver against its definition."""

import numpy as np
import pytest

from hapwec_cli.completion.iterate import _correct, _project, _shrink_truncated, shrink_exact
from hapwec_cli.completion.steps import Factors, Problem

SHAPE = (13, 9)


def random_state(seed, rank=3, delta=1.0):
    random = np.random.default_rng(seed)
    rows, columns = (index.astype(np.uint32) for index in np.nonzero(random.random(SHAPE) < 0.6))
    values, correction = random.standard_normal((2, len(rows)))
    problem = Problem(rows, columns, values, 10 ** random.uniform(-4, 0, len(rows)), delta)
    left, right = (np.linalg.qr(random.normal(size=(side, rank)))[0].T.copy() for side in SHAPE)
    return problem, Factors(left, random.uniform(5, 9, rank), right), correction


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
def test_correction_projects_the_reflection_from_any_last_multiplier(delta, last_multiplier):
    problem, factors, correction = random_state(1, delta=delta)
    fitted = np.linspace(-1, 1, len(correction))
    low_rank = factors.dense()[problem.rows, problem.columns]
    expected = 2 * low_rank - (fitted + correction) - problem.values
    _project(problem, expected)
    _correct(problem, factors, fitted, correction, last_multiplier)
    np.testing.assert_allclose(fitted, low_rank, atol=1e-12)
    np.testing.assert_allclose(correction, expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_exact_shrinkage_is_the_proximal_point_of_the_nuclear_norm(seed):
    problem, factors, correction = random_state(seed)
    shrunk = shrink_exact(problem, factors, correction, 2.0).dense()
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
    expected = shrink_exact(problem, factors, (target - factors.dense()).ravel(), threshold)
    spare = Factors(*(np.empty_like(part) for part in factors))
    for _ in range(100):
        _shrink_truncated(problem, factors, (target - factors.dense()).ravel(), threshold, spare)
    np.testing.assert_allclose(factors.dense(), expected.dense(), atol=1e-8)

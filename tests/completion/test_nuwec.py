"""The solver against cvxpy, against closed forms, and on bad input."""

import cvxpy
import numpy as np
import pytest
from scipy import sparse

from hapwec_cli import HapwecError, error_bound, nuwec
from hapwec_cli.completion.bounds import spectral_norm

WEIGHTS = {
    "flat": lambda random, shape: np.ones(shape),
    "mild": lambda random, shape: random.uniform(0.2, 1, shape),
    "wild": lambda random, shape: 10 ** random.uniform(-2, 1, shape),
}


def make_problem(seed, shape=(14, 11), weighting="mild", noise=0.1, sampling=0.6):
    random = np.random.default_rng(seed)
    truth = random.standard_normal((shape[0], 2)) @ random.standard_normal((2, shape[1]))
    weights = WEIGHTS[weighting](random, shape) * (random.random(shape) < sampling)
    errors = noise * random.standard_normal(shape)
    return truth, (truth + errors, weights, float(np.linalg.norm(weights * errors)))


def cvxpy_optimum(observed, weights, delta):
    seen = np.nonzero(weights)
    matrix = cvxpy.Variable(observed.shape)
    misfit = cvxpy.multiply(weights[seen], matrix[seen] - observed[seen])
    constraint = cvxpy.norm(misfit) <= delta if delta else misfit == 0
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.normNuc(matrix)), [constraint])
    return problem.solve(solver=cvxpy.SCS, eps_abs=1e-8, eps_rel=1e-8)


def assert_certified(result, observed, weights, delta):
    misfit = np.linalg.norm(weights * (result.estimate - observed))
    assert misfit <= delta + 1e-12 * np.linalg.norm(weights * observed)
    objective = np.linalg.norm(result.estimate, "nuc")
    assert result.lower_bound * (1 - 1e-9) <= objective <= result.upper_bound * (1 + 1e-9)
    return objective


@pytest.mark.parametrize("noise", [0.0, 0.02, 0.8])
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("shape", [(1, 9), (16, 16), (6, 25), (22, 9)])
def test_agrees_with_cvxpy(shape, weighting, noise):
    _, problem = make_problem(sum(shape), shape, weighting, noise)
    optimum = cvxpy_optimum(*problem)
    for shrinkage in ("auto", "exact", "truncated"):
        result = nuwec(*problem, shrinkage=shrinkage)
        assert result.converged and result.gap <= 1e-4
        assert assert_certified(result, *problem) == pytest.approx(optimum, rel=1e-4)
        assert result.lower_bound <= optimum * (1 + 1e-6)


@pytest.mark.parametrize("steps", [1, 3, 12])
def test_an_unfinished_solve_says_so_and_its_bounds_hold(steps):
    _, problem = make_problem(1)
    result = nuwec(*problem, max_iterations=steps)
    assert (result.iterations, result.converged) == (steps, False)
    assert result.gap > 1e-4
    assert result.lower_bound <= cvxpy_optimum(*problem) <= assert_certified(result, *problem)


def test_random_problems_converge_with_a_true_certificate():
    random = np.random.default_rng(0)
    for _ in range(150):
        shape = random.integers(1, 13, 2)
        observed = random.standard_normal(shape) * 10 ** random.uniform(-3, 3)
        weights = random.random(shape) * (random.random(shape) < random.uniform(0.1, 1))
        weights[0, 0] = 1
        share = random.choice([0, 1e-9, 1e-3, 0.3, 0.9, 0.9999])
        delta = share * np.linalg.norm(weights * observed)
        result = nuwec(observed, weights, delta)
        assert result.converged
        assert_certified(result, observed, weights, delta)


@pytest.mark.parametrize("seed", range(6))
def test_rows_of_very_different_sizes_converge(seed):
    _, (observed, weights, _) = make_problem(seed, (30, 33), noise=0, sampling=0.4)
    observed *= 10 ** np.random.default_rng(seed).uniform(-3, 3, (30, 1))
    result = nuwec(observed, weights, 0)
    assert result.converged
    assert_certified(result, observed, weights, 0)


def test_flat_weights_on_a_full_matrix_shrink_its_singular_values():
    observed = np.random.default_rng(2).standard_normal((12, 9))
    left, singular, right = np.linalg.svd(observed, full_matrices=False)
    expected = (left * np.maximum(singular - 2.5, 0)) @ right
    delta = np.linalg.norm(expected - observed)
    result = nuwec(observed, np.ones((12, 9)), delta, tolerance=1e-10)
    np.testing.assert_allclose(result.estimate, expected, atol=1e-5)


def test_exact_and_truncated_shrinkage_give_one_estimate():
    _, problem = make_problem(3, (60, 45))
    exact, truncated = (
        nuwec(*problem, tolerance=1e-8, shrinkage=form) for form in ("exact", "truncated")
    )
    np.testing.assert_allclose(truncated.estimate, exact.estimate, atol=1e-4)


def test_a_large_sparse_matrix_is_recovered_from_clean_entries():
    truth, (observed, weights, _) = make_problem(4, (600, 520), noise=0, sampling=0.12)
    result = nuwec(sparse.coo_matrix(observed * (weights > 0)), sparse.csc_array(weights), 0)
    assert result.converged and len(result.factors.singular) == 2
    assert np.linalg.norm(result.estimate - truth) < 1e-3 * np.linalg.norm(truth)
    assert result.lower_bound <= np.linalg.norm(truth, "nuc")


@pytest.mark.parametrize("shape", [(30, 7), (150, 400), (510, 540)])
def test_spectral_norm_is_not_underestimated_when_top_values_cluster(shape):
    left, singular, right = np.linalg.svd(np.random.default_rng(5).normal(size=shape), False)
    capped = np.minimum(singular / singular[len(singular) // 10 + 2], 1)
    matrix = (left * (capped - 1e-6 * np.arange(len(capped)))) @ right
    assert 1 - 1e-12 <= spectral_norm(sparse.coo_array(matrix), 1e-5) <= 1 + 1e-5


def test_sparse_and_dense_agree_and_an_unstored_value_is_an_observed_zero():
    _, (observed, weights, delta) = make_problem(6)
    observed[observed < 0] = 0
    expected = nuwec(observed, weights, delta).estimate
    for forms in [(sparse.csr_array, np.array), (np.ndarray.tolist, sparse.dok_array)]:
        result = nuwec(forms[0](observed), forms[1](weights), delta)
        np.testing.assert_array_equal(result.estimate, expected)


def test_unobserved_values_are_ignored_even_if_nan():
    _, (observed, weights, delta) = make_problem(7)
    masked = np.where(weights > 0, observed, np.nan)
    np.testing.assert_array_equal(
        nuwec(masked, weights, delta).estimate, nuwec(observed, weights, delta).estimate
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_masked_entry_is_unobserved(form):
    _, (observed, weights, delta) = make_problem(7)
    hidden = np.random.default_rng(0).random(observed.shape) < 0.2
    expected = nuwec(observed, weights * ~hidden, delta).estimate
    masked = np.ma.array(np.where(hidden, 1e6, observed), mask=hidden)
    np.testing.assert_array_equal(nuwec(masked, form(weights), delta).estimate, expected)
    masked_weights = np.ma.array(weights, mask=hidden)
    np.testing.assert_array_equal(nuwec(masked.data, masked_weights, delta).estimate, expected)


@pytest.mark.parametrize("values, weighting", [(1e200, 1e-180), (1e-200, 1), (1, 1e200)])
def test_units_do_not_matter(values, weighting):
    _, (observed, weights, delta) = make_problem(8)
    scaled = nuwec(observed * values, weights * weighting, delta * values * weighting)
    expected = nuwec(observed, weights, delta).estimate
    np.testing.assert_allclose(scaled.estimate / values, expected, atol=1e-8)


@pytest.mark.parametrize("value, delta", [(1, 2.5), (1, 1e300), (0, 0), (0, 1)])
def test_zero_is_the_answer_when_it_is_feasible(value, delta):
    result = nuwec(np.full((2, 3), value), np.ones((2, 3)), delta)
    assert (result.converged, result.iterations, result.gap) == (True, 0, 0)
    np.testing.assert_array_equal(result.estimate, np.zeros((2, 3)))


@pytest.mark.parametrize(
    "change, message",
    [
        ({"observed": [1, 2]}, "two dimensions"),
        ({"observed": [[1, 2], [3]]}, "rows of one length"),
        ({"observed": [[1j, 2], [3, 4]]}, "real numbers"),
        ({"observed": [[1, 2], [np.nan, 4]]}, r"observed must be finite: entry \(1, 0\) is nan"),
        ({"weights": np.ones((2, 3))}, r"shape \(2, 2\), not \(2, 3\)"),
        ({"weights": [[1, -1], [1, 1]]}, r"negative: entry \(0, 1\)"),
        ({"weights": [[1, np.nan], [1, 1]]}, "weights must be finite"),
        ({"weights": [[1, 1e-80], [1, 1]]}, "of the largest"),
        ({"weights": sparse.csr_array((2, 2))}, "nothing is observed"),
        ({"observed": np.ones((0, 2)), "weights": np.ones((0, 2))}, "nothing is observed"),
        ({"delta": -1}, "delta"),
        ({"delta": np.nan}, "delta"),
        ({"delta": None}, "delta"),
        ({"tolerance": 0}, "tolerance"),
        ({"max_iterations": 0}, "max_iterations"),
        ({"shrinkage": "fast"}, "shrinkage"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"observed": np.ones((2, 2)), "weights": np.ones((2, 2)), "delta": 0.1}
    with pytest.raises(HapwecError, match=message):
        nuwec(**arguments | change)


def test_error_bound_is_equation_4():
    weights = np.array([[1, 0], [0.5, 0], [0, 0.25]])  # p = 1/2, N = 2, Σ 1/W² = 21
    assert error_bound(weights, 3) == pytest.approx(2 * 3 * np.sqrt(5 * 2 * 4 + 1) * np.sqrt(21))
    with pytest.raises(HapwecError, match="alpha"):
        error_bound(weights, 3, alpha=1)

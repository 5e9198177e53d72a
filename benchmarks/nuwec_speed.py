"""Time `nuwec` against cvxpy with SCS, on one thread: `python -m benchmarks.nuwec_speed`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cvxpy
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.paper.markdown import table
from benchmarks.paper.simulate import QUALITY_MODELS, uniform_sample
from hapwec_cli.completion.algorithm import quality_weights
from hapwec_cli.completion.solver import nuwec

ACCURACY = 1e-4
SCS_TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6)
SMALL_PROBLEMS = ((40, 0.5), (200, 0.3))
LARGE_SIZE, LARGE_SAMPLING = 2000, 0.05
REPEATS = 3


class Case(NamedTuple):
    observed: Any
    weights: Any
    delta: float


def allele_case(size: int, sampling: float) -> Case:
    sample = uniform_sample(np.random.default_rng(0), size, sampling, 0.1, QUALITY_MODELS["wide"])
    return Case(sample.reads, *quality_weights(sample.reads, sample.qualities))


def gaussian_case(size: int, sampling: float, deviation: float = 0.1) -> Case:
    random = np.random.default_rng(0)
    truth = random.standard_normal((size, 2)) @ random.standard_normal((2, size))
    weights = random.uniform(0.2, 1.0, truth.shape) * (random.random(truth.shape) < sampling)
    noise = deviation * random.standard_normal(truth.shape)
    return Case((truth + noise) * (weights > 0), weights, float(np.linalg.norm(weights * noise)))


CASES = {"±1, 10% flipped": allele_case, "Gaussian, noise 0.1": gaussian_case}
LARGE_CASES = CASES | {"Gaussian, no noise": partial(gaussian_case, deviation=0.0)}


def solve_with_scs(case: Case, tolerance: float) -> tuple[np.ndarray, float]:
    """The estimate, and the seconds spent in SCS itself."""
    seen = np.nonzero(case.weights)
    matrix = cvxpy.Variable(case.observed.shape)
    misfit = cvxpy.multiply(case.weights[seen], matrix[seen] - case.observed[seen])
    problem = cvxpy.Problem(
        cvxpy.Minimize(cvxpy.normNuc(matrix)), [cvxpy.norm(misfit) <= case.delta]
    )
    problem.solve(solver=cvxpy.SCS, eps_abs=tolerance, eps_rel=tolerance)
    return matrix.value, problem.solver_stats.solve_time


def inaccuracy(case: Case, estimate: np.ndarray, optimum: float) -> float:
    """The relative error of the objective or the relative breach of the constraint, if larger."""
    breach = np.linalg.norm(case.weights * (estimate - case.observed)) / case.delta - 1
    return max(abs(np.linalg.norm(estimate, "nuc") / optimum - 1), breach)


def timed(run: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        runs.append((result, time.perf_counter() - start))
    return min(runs, key=lambda pair: pair[1])


def race(case: Case) -> list[str]:
    """SCS gets the loosest tolerance that turns out accurate enough; nuwec gets its default."""
    optimum = nuwec(*case, tolerance=ACCURACY / 1000).upper_bound
    ours, our_seconds = timed(lambda: nuwec(*case).estimate, REPEATS)
    repeats = REPEATS if len(case.observed) < 100 else 1
    for tolerance in SCS_TOLERANCES:
        (theirs, inside), seconds = timed(partial(solve_with_scs, case, tolerance), repeats)
        if inaccuracy(case, theirs, optimum) <= ACCURACY:
            break
    return [
        f"{our_seconds:.4f}",
        f"{inaccuracy(case, ours, optimum):.0e}",
        f"{seconds:.3f} ({inside:.3f})",
        f"{inaccuracy(case, theirs, optimum):.0e}",
        f"{seconds / our_seconds:.0f} ({inside / our_seconds:.0f})",
    ]


def solve_large(case: Case) -> list[str]:
    observed, weights = sparse.csr_array(case.observed), sparse.csr_array(case.weights)
    result, seconds = timed(lambda: nuwec(observed, weights, case.delta))
    return [f"{seconds:.1f}", f"gap {result.gap:.0e}", "not run", "", ""]


def main() -> None:
    rows = []
    with threadpool_limits(1):
        for size, sampling in (*SMALL_PROBLEMS, (LARGE_SIZE, LARGE_SAMPLING)):
            cases, measure = (LARGE_CASES, solve_large) if size == LARGE_SIZE else (CASES, race)
            for name, make in cases.items():
                cells = measure(make(size, sampling))
                rows.append([f"{size:,} × {size:,}", f"{sampling:.0%}", name, *cells])
    header = ["size", "observed", "rank-two matrix", "nuwec, s", "its error"]
    print(table([*header, "cvxpy (SCS alone), s", "its error", "times as fast"], rows))


if __name__ == "__main__":
    main()

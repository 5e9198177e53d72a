"""A solve of one whole matrix, whose rank is found as it goes, and the bounds that prove it."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from hapwec_cli.completion.bounds import dual_value, spectral_norm
from hapwec_cli.completion.descent import PROGRESS, blank_iterate, descend, first_threshold
from hapwec_cli.completion.steps import GENERATIONS, Floats, Iterate, Problem, evaluate, project
from hapwec_cli.runtime.kernels import kernel

Shrinkage = Literal["auto", "exact", "truncated"]

_TOLERANCE = 1e-8  # of each projection, and of the driver, since the bounds say when to stop
_SPARE_VECTORS = 4  # and one for every four in use, so that the rank can grow


class Factors(NamedTuple):
    """The matrix Σ singular[k]·outer(left[k], right[k]), largest first."""

    left: Floats  # (rank, rows)
    singular: Floats  # (rank,)
    right: Floats  # (rank, columns)

    def leading(self, rank: int) -> "Factors":
        return Factors(self.left[:rank], self.singular[:rank], self.right[:rank])

    def dense(self) -> Floats:
        return (self.left.T * self.singular) @ self.right


class WholeSolve:
    """The driver's state from L = 0 on; `steps` explains the letters."""

    def __init__(self, problem: Problem, shape: tuple[int, int], shrinkage: Shrinkage) -> None:
        self.problem = problem
        self.shape = shape
        self.shrinkage = shrinkage
        self.iterate = blank_iterate(0, *shape, len(problem.values))
        self.progress = np.zeros(1, PROGRESS)
        self.progress["threshold"] = first_threshold(float(np.mean(problem.values**2)), *shape)
        self._random = np.random.default_rng(0)

    @property
    def singular(self) -> Floats:
        """Of L."""
        return self.iterate.singular[: len(self.iterate.singular) // GENERATIONS]

    def factors(self) -> Factors:
        used = np.argsort(-self.singular, kind="stable")[: np.count_nonzero(self.singular)]
        return Factors(self.iterate.left[used], self.singular[used], self.iterate.right[used])

    def advance(self, steps: int) -> None:
        side, rank = min(self.shape), int(np.count_nonzero(self.singular))
        room = min(side, rank + _SPARE_VECTORS + rank // 4)
        exact = self.shrinkage == "exact" or (self.shrinkage == "auto" and 2 * room > side)
        self._make_room(side if exact else room)
        if not exact:
            _descend(self.problem, self.iterate, self.progress, steps, True)
            return
        for _ in range(steps):
            _descend(self.problem, self.iterate, self.progress, 1, False)
            shrink_exact(self.problem, self.iterate, self.progress[0].threshold)

    def repair(self) -> Floats:
        """The least change to L's observed entries that makes it feasible."""
        repair = np.empty(len(self.problem.values))
        _repair(self.problem, self.iterate, repair)
        return repair

    def upper_bound(self) -> float:
        """At least the nuclear norm of L with its repair, and so at least the optimum."""
        repair_norm = math.sqrt(min(self.shape)) * np.linalg.norm(self.repair())
        return float(self.singular.sum() + repair_norm)

    def lower_bound(self, tolerance: float) -> float:
        """At most the optimum, whatever state the iteration is in."""
        value = dual_value(self.problem, self.iterate.correction)
        if value <= 0.0:
            return 0.0
        return value / spectral_norm(self.on_entries(self.iterate.correction), tolerance)

    def hoped_lower_bound(self) -> float:
        """A cheap guess at `lower_bound`: S tends to a spectral norm equal to the threshold."""
        return dual_value(self.problem, self.iterate.correction) / self.progress[0].threshold

    def on_entries(self, values: Floats) -> sparse.coo_array:
        return sparse.coo_array((values, (self.problem.rows, self.problem.columns)), self.shape)

    def _make_room(self, rank: int) -> None:
        """Keep each L's largest components. New vectors, and any that fell to 0, are random."""
        old, old_rank = self.iterate, len(self.singular)
        if rank != old_rank:
            new = blank_iterate(rank, *self.shape, 0)
            largest = np.argsort(-old.singular.reshape(GENERATIONS, old_rank), kind="stable")
            generations = np.arange(GENERATIONS)[:, None]
            sources = generations * old_rank + largest[:, :rank]
            targets = generations * rank + np.arange(sources.shape[1])
            for name in "left", "right", "singular", "point":
                getattr(new, name)[targets] = getattr(old, name)[sources]
            self.iterate = new._replace(
                correction=old.correction, centre=old.centre, fitted=old.fitted
            )
        right = self.iterate.right[:rank]
        empty = ~right.any(axis=1)
        right[empty] = self._random.standard_normal((empty.sum(), self.shape[1]))


def shrink_exact(problem: Problem, iterate: Iterate, threshold: float) -> None:
    """As `shrink_truncated`, for an iterate with room for every singular value."""
    used = iterate.point != 0.0
    matrix = Factors(iterate.left[used], iterate.point[used], iterate.right[used]).dense()
    matrix[problem.rows, problem.columns] += iterate.correction
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    rank = len(singular)
    iterate.left[:rank], iterate.right[:rank] = left.T, right
    iterate.singular[:rank] = np.maximum(singular - threshold, 0.0)


@kernel
def _descend(
    problem: Problem, iterate: Iterate, progress: np.ndarray, steps: int, shrinks: bool
) -> None:
    descend(problem, iterate, progress[0], _TOLERANCE, steps, shrinks)


@kernel
def _repair(problem: Problem, iterate: Iterate, repair: Floats) -> None:
    evaluate(problem, iterate, repair)
    for entry in range(len(repair)):
        repair[entry] -= problem.values[entry]
    project(problem, repair, 0.0, _TOLERANCE)

"""Alternating minimisation, the baseline that the paper takes from Cai, Sanghavi and Vikalo."""

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.completion.algorithm import extract_haplotypes
from hapwec_cli.completion.whole import Factors

MOST_ROUNDS = 100


def alternating_minimisation(reads: NDArray[np.int64]) -> NDArray[np.int8]:
    """Fit reads ≈ U·V on the observed entries, where each row of U picks one of V's two rows.

    V starts from the rank-two SVD of the reads. Each half-step is an exact least-squares fit.
    """
    left, singular, right = np.linalg.svd(reads, full_matrices=False)
    haplotypes = extract_haplotypes(Factors(left.T[:2], singular[:2], right[:2])).astype(float)
    seen = np.abs(reads)
    for _ in range(MOST_ROUNDS):
        misfit = seen @ (haplotypes**2).T - 2 * reads @ haplotypes.T
        membership = np.eye(2)[misfit.argmin(axis=1)].T
        depth = membership @ seen
        fitted = np.where(depth > 0, membership @ reads / np.maximum(depth, 1), haplotypes)
        if np.array_equal(fitted, haplotypes):
            break
        haplotypes = fitted
    return np.where(haplotypes < 0, -1, 1).astype(np.int8)

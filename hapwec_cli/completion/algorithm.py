"""HapWeC, the paper's Algorithm 1, on one whole read matrix."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hapwec_cli.completion.checks import (
    Matrix,
    as_matrix,
    mask_of,
    nonzero_entries,
    require,
    values_at,
    without,
)
from hapwec_cli.completion.fitting import determined_part, grow_haplotypes, misfit, refit
from hapwec_cli.completion.solver import nuwec
from hapwec_cli.completion.weights import expected_noise, noise_budget, search_weights
from hapwec_cli.completion.whole import Factors
from hapwec_cli.errors import HapwecError
from hapwec_cli.model.matrix import MAX_PLOIDY

_MOST_REGROUPINGS = 50
_LEAST_ODDS = 0.01  # in phred: a call of quality 3 or less still beats no call


def hapwec(reads: Matrix, qualities: Matrix, ploidy: int = 2) -> NDArray[np.int8]:
    """The haplotypes as a (ploidy, sites) array of ±1, with 0 where the reads do not tell.

    `reads` is (reads, sites) in {0, ±1}, and `qualities` holds the phred score of each ±1.
    It warns that the matrix is not determined if it leaves a 0 at a site that has reads.
    """
    if not isinstance(ploidy, int | np.integer) or not 2 <= ploidy <= MAX_PLOIDY:
        raise HapwecError(f"ploidy must be an integer from 2 to {MAX_PLOIDY}, not {ploidy!r}")
    calls, phreds = _calls(reads, qualities)
    factors = nuwec(calls, *_weights(calls, phreds)).factors.leading(ploidy)

    odds = np.maximum(phreds + 10 * np.log10(1 - 10 ** (np.maximum(phreds, 3) / -10)), _LEAST_ODDS)
    evidence = sparse.csr_array((calls.data * odds, (calls.row, calls.col)), calls.shape)
    starts = extract_haplotypes(factors, ploidy), grow_haplotypes(evidence, ploidy)
    fits = [refit(evidence, start) for start in starts]
    haplotypes = determined_part(evidence, min(fits, key=lambda fit: misfit(evidence, fit)))

    if open_count := np.count_nonzero(haplotypes[:, np.unique(calls.col)] == 0):
        message = f"the matrix is not determined: {open_count} alleles at sites with reads are 0"
        warnings.warn(message, stacklevel=2)
    return haplotypes


def quality_weights(reads: Matrix, qualities: Matrix) -> tuple[Matrix, float]:
    """The weights and δ for `nuwec`. The weights are sparse if `reads` is."""
    weights, delta = _weights(*_calls(reads, qualities))
    return weights if sparse.issparse(reads) else weights.toarray(), delta


def extract_haplotypes(factors: Factors, ploidy: int = 2) -> NDArray[np.int8]:
    """Steps 7 and 8: the distinct rows of a completed matrix, rounded to ±1.

    Every row is a noisy, shrunken copy of one haplotype, so rows are grouped by direction
    (spherical k-means) and each group is summed. The seeds are the longest row and then, each
    time, the row that points furthest away from those taken.
    """
    points = factors.left.T * factors.singular
    lengths = np.linalg.norm(points, axis=1)
    seeds = [np.argmax(lengths)]
    while len(seeds) < ploidy:
        distances = np.outer(lengths, lengths[seeds]) - points @ points[seeds].T
        seeds.append(np.argmax(distances.min(axis=1)))
    centres = points[seeds]
    for _ in range(_MOST_REGROUPINGS):
        directions = centres.T / np.linalg.norm(centres, axis=1).clip(np.finfo(float).tiny)
        members = np.argmax(points @ directions, axis=1) == np.arange(ploidy)[:, None]
        previous, centres = centres, np.where(members.any(1)[:, None], members @ points, centres)
        if np.array_equal(centres, previous):
            break
    return np.where(centres @ factors.right < 0, -1, 1).astype(np.int8)


def _calls(reads: Matrix, qualities: Matrix) -> tuple[sparse.coo_array, NDArray[np.float64]]:
    """The checked alleles, and the quality of each. A masked quality hides its call."""
    alleles = as_matrix(reads, "reads")
    scores = as_matrix(qualities, "qualities", alleles.shape)
    rows, columns, values = nonzero_entries(without(alleles, mask_of(qualities)), "reads")
    require(np.abs(values) == 1, "reads must hold only 0, 1 and -1", values, rows, columns)
    phreds = values_at(scores, "qualities", rows, columns)
    require(phreds >= 0, "qualities must not be negative", phreds, rows, columns)
    return sparse.coo_array((values, (rows, columns)), alleles.shape), phreds


def _weights(
    calls: sparse.coo_array, phreds: NDArray[np.float64]
) -> tuple[sparse.csr_array, float]:
    levels, level_of_entry, counts = np.unique(phreds, return_inverse=True, return_counts=True)
    values = search_weights(levels, counts)[level_of_entry]
    delta = noise_budget(float(values**2 @ expected_noise(phreds)), float(values @ values))
    return sparse.csr_array((values, (calls.row, calls.col)), calls.shape), delta

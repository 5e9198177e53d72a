"""HapWeC, the paper's Algorithm 1, on one whole read matrix."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hapwec_cli.completion.checks import Matrix, as_matrix, nonzero_entries, require, values_at
from hapwec_cli.completion.solver import nuwec
from hapwec_cli.completion.steps import Factors
from hapwec_cli.completion.weights import MOST_NOISE_SHARE, expected_noise, search_weights

_MOST_REGROUPINGS = 50


def hapwec(reads: Matrix, qualities: Matrix) -> NDArray[np.int8]:
    """Both haplotypes as a (2, sites) array of ±1, with 0 at a site that no read covers.

    `reads` is (reads, sites) in {0, ±1}, and `qualities` holds the phred score of each ±1.
    """
    weights, delta = quality_weights(reads, qualities)
    haplotypes = extract_haplotypes(nuwec(reads, weights, delta).factors.leading(2))
    haplotypes[:, weights.sum(axis=0) == 0] = 0
    return haplotypes


def quality_weights(reads: Matrix, qualities: Matrix) -> tuple[Matrix, float]:
    """The weights and δ for `nuwec`. The weights are sparse if `reads` is."""
    reads = as_matrix(reads, "reads")
    qualities = as_matrix(qualities, "qualities", reads.shape)
    rows, columns, alleles = nonzero_entries(reads, "reads")
    require(np.abs(alleles) == 1, "reads must hold only 0, 1 and -1", alleles, rows, columns)
    phreds = values_at(qualities, "qualities", rows, columns)
    require(phreds >= 0, "qualities must not be negative", phreds, rows, columns)

    levels, level_of_entry, counts = np.unique(phreds, return_inverse=True, return_counts=True)
    values = search_weights(levels, counts)[level_of_entry]
    noise = min(values**2 @ expected_noise(phreds), MOST_NOISE_SHARE * (values @ values))
    weights = sparse.csr_array((values, (rows, columns)), reads.shape)
    return weights if sparse.issparse(reads) else weights.toarray(), math.sqrt(noise)


def extract_haplotypes(factors: Factors) -> NDArray[np.int8]:
    """Steps 7 and 8: the two distinct rows of a completed matrix, rounded to ±1.

    Every row is a noisy, shrunken copy of one haplotype, so rows are grouped by direction
    (spherical 2-means) and each group is summed. The seeds are the longest row and the row
    that points furthest away from it.
    """
    points = factors.left.T * factors.singular
    lengths = np.linalg.norm(points, axis=1)
    longest = np.argmax(lengths)
    furthest = np.argmax(lengths * lengths[longest] - points @ points[longest])
    centres = points[[longest, furthest]]
    for _ in range(_MOST_REGROUPINGS):
        first_length, second_length = np.linalg.norm(centres, axis=1)
        in_first = points @ centres[0] * second_length >= points @ centres[1] * first_length
        if in_first.all() or not in_first.any():
            break
        previous = centres
        centres = np.array([points[in_first].sum(axis=0), points[~in_first].sum(axis=0)])
        if np.array_equal(centres, previous):
            break
    return np.where(centres @ factors.right < 0, -1, 1).astype(np.int8)

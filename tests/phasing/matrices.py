"""Random read matrices with a known haplotype."""

import numpy as np


def random_reads(rng, sites, rows, length, error=0.0, holes=0.0):
    """Returns the haplotype and the matrix, whose rows each span `length` sites."""
    haplotype = rng.choice([-1, 1], sites)
    reads = np.zeros((rows, sites), int)
    for row, start in zip(reads, rng.integers(1 - length, sites, rows), strict=True):
        span = slice(max(start, 0), start + length)
        row[span] = haplotype[span] * rng.choice([-1, 1])
    reads *= rng.choice([-1, 0, 1], reads.shape, p=[error, holes, 1 - error - holes])
    return haplotype, reads


def switches(phasing, haplotype):
    """For each tie between neighbours in a block: the later site, and whether it is wrong."""
    phased = np.flatnonzero(phasing.reasons == 0)
    phased = phased[np.argsort(phasing.blocks[phased], kind="stable")]
    tied = np.diff(phasing.blocks[phased]) == 0
    return phased[1:][tied], (np.diff((phasing.alleles[:, 0] == (haplotype > 0))[phased]) != 0)[
        tied
    ]

"""The default pipeline on a plain matrix, for comparing it with other methods."""

import numpy as np
from numpy.typing import ArrayLike

from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.stretches import LEARNING_SITES
from hapwec_cli.model.matrix import MAX_PLOIDY, MAX_QUALITY, Phasing, ReadMatrix
from hapwec_cli.model.observations import OBSERVATION
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.solve import Settings, solve


def dense_matrix(reads: np.ndarray, qualities: np.ndarray) -> ReadMatrix:
    """`reads` is molecules by sites in {0, ±1}, and `qualities` has their phred qualities."""
    genotypes = np.tile([[0], [1]], reads.shape[1])
    return allele_matrix(np.where(reads == 0, -1, reads > 0), qualities, genotypes)


def allele_matrix(reads: np.ndarray, qualities: ArrayLike, genotypes: np.ndarray) -> ReadMatrix:
    """`reads` has the numbers of alleles, or -1; `genotypes` is ploidy by sites, in any order."""
    columns, rows = np.nonzero(reads.T >= 0)
    errors = np.minimum(10 ** (np.broadcast_to(qualities, reads.shape)[rows, columns] / -10), 0.5)
    scores = np.minimum(np.rint(10 * np.log10((1 - errors) / errors)), MAX_QUALITY)
    seen = np.zeros(len(rows), OBSERVATION)
    seen["molecule"], seen["site"], seen["quality"] = rows, columns, scores
    seen["allele"] = reads[rows, columns]
    seen["mapping_quality"] = seen["insertion_quality"] = seen["deletion_quality"] = MAX_QUALITY
    sites = np.arange(reads.shape[1])
    copies = (genotypes[:, :, None] == np.arange(MAX_PLOIDY)).sum(axis=0)
    return build_matrix(seen, sites, sites, copies)


def solve_dense(reads: np.ndarray, qualities: np.ndarray, settings: Settings) -> Phasing:
    learn = reads.shape[1] >= LEARNING_SITES
    return solve(dense_matrix(reads, qualities), settings, learn)


def phase_dense(reads: np.ndarray, qualities: np.ndarray) -> np.ndarray:
    """Both haplotypes, in ±1: equal where a site looks homozygous, and 0 where it is unphased."""
    phasing = solve_dense(reads, qualities, Settings())
    phased = (2 * phasing.alleles[:, 0].astype(int) - 1) * (phasing.reasons == Reason.PHASED)
    shared = np.sign((reads * qualities).sum(0)) * (phasing.reasons == Reason.LOOKS_HOMOZYGOUS)
    return np.array([shared + phased, shared - phased], np.int8)

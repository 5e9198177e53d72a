"""What the sites around a cluster's private ones say of the kind of cluster that it is.

Beside a haplotype, the other rows are one haplotype, with the opposite allele. Beside a third copy
they are two. A subclone shows the same allele as one haplotype, at site after site.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import SUBSTITUTION, ReadMatrix
from hapwec_cli.phasing.clusters import (
    ALL_ALT,
    ALL_REF,
    BOTH_ALLELES,
    MEMBERS,
    OTHERS,
    Tracing,
    fit_site,
    reset_rows,
    tempered,
)
from hapwec_cli.phasing.levels import combine
from hapwec_cli.runtime.kernels import helper

HAPLOTYPE, THIRD_COPY, SUBCLONE = range(3)
_BESIDE_SUBCLONE = 3  # a haplotype too, but a subclone of the other one splits the other rows

# For each kind, how often a true site shows each pattern. Rows: what the members show; columns:
# what the others show; both as ALL_REF, ALL_ALT, BOTH_ALLELES. Real haplotypes have long runs of
# ALT, so the members' own allele is no evidence: each of the first two rows sums to 1/2.
_TRUE_SITES = np.array(
    [
        [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]],
        [[0, 0.1, 0.4], [0.44, 0, 0.06], [0, 0, 0]],  # a copy mostly has the ancestral REF
        [[0.2, 0, 0.3], [0.25, 0.1, 0.15], [0, 0, 0]],  # the other haplotype may be lost
        [[0, 0.25, 0.25], [0.5, 0, 0], [0, 0, 0]],
    ]
)
# A false site may show anything, but mostly REF alone or both alleles in both groups.
_FALSE_SITES = np.array([[0.3, 0.02, 0.15], [0.02, 0.1, 0.06], [0.1, 0.05, 0.2]])
_FALSE_SHARES = np.array([0.1, 0.25])[:, None, None, None]  # of substitutions, and of indels
_PATTERNS = (1 - _FALSE_SHARES) * _TRUE_SITES + _FALSE_SHARES * _FALSE_SITES

_ODD_ROW = 0.5  # one row may be a chimera, which would look like a haplotype at site after site
_SUREST_VOTE = 0.99  # a subclone leaves its haplotype only where a site is misread altogether
_INDEPENDENT_DISTANCE = 100  # nearer sites may share one misalignment, and count for less


class SiteEvidence(NamedTuple):
    """Per column, for the current cluster. Log odds are against its being a haplotype."""

    for_copy: np.ndarray
    for_subclone: np.ndarray
    for_beside_subclone: np.ndarray
    others_split: np.ndarray
    kinships: np.ndarray  # work space, per row: the lean that it is on a subclone's haplotype


def new_site_evidence(matrix: ReadMatrix) -> SiteEvidence:
    for_copy, for_subclone, for_beside = np.zeros((3, len(matrix.columns)))
    others_split = np.zeros(len(matrix.columns), bool)
    return SiteEvidence(
        for_copy, for_subclone, for_beside, others_split, np.zeros(len(matrix.rows))
    )


@helper
def weigh_sites(
    matrix: ReadMatrix,
    leans: np.ndarray,
    first: int,
    last: int,
    ignored: np.ndarray,
    tracing: Tracing,
    out: SiteEvidence,
) -> None:
    """Fill in the columns from `first` to `last`, for the cluster that `tracing` has enrolled."""
    previous_locus = -_INDEPENDENT_DISTANCE
    for column in range(first, last + 1):
        out.for_copy[column] = out.for_subclone[column] = out.for_beside_subclone[column] = 0.0
        out.others_split[column] = False
        if ignored[column] or not fit_site(matrix, leans, column, tracing):
            continue
        site, others = matrix.columns[column], tracing.fits[OTHERS]
        weight = min((site.locus - previous_locus) / _INDEPENDENT_DISTANCE, 1.0)
        previous_locus = site.locus
        patterns = _PATTERNS[int(site.context != SUBSTITUTION)]
        haplotype = _likelihood(patterns[HAPLOTYPE], tracing, _ODD_ROW)
        copy = _likelihood(patterns[THIRD_COPY], tracing, 0.0)
        subclone = _likelihood(patterns[SUBCLONE], tracing, 0.0)
        beside = _likelihood(patterns[_BESIDE_SUBCLONE], tracing, 0.0)
        kinship = 1.0
        if others[BOTH_ALLELES] > others[ALL_REF] + others[ALL_ALT]:
            out.others_split[column] = True
            kinship = _kinship_odds(matrix, leans, column, tracing, out.kinships)
        out.for_copy[column] = weight * math.log(copy / haplotype)
        out.for_subclone[column] = weight * math.log(kinship * subclone / haplotype)
        out.for_beside_subclone[column] = weight * math.log(kinship * beside / haplotype)
    for column in range(first, last + 1):
        if out.others_split[column]:
            reset_rows(matrix, column, out.kinships)


@helper
def _likelihood(patterns: np.ndarray, tracing: Tracing, odd_row: float) -> float:
    """The worst fit among the others counts as at least `odd_row`."""
    total = 0.0
    for others_show in range(3):
        others_fit = tracing.fits[OTHERS, others_show]
        if others_show != BOTH_ALLELES:
            others_fit *= max(odd_row / tracing.worst_fits[others_show], 1.0)
        for members_show in range(3):
            members_fit = tracing.fits[MEMBERS, members_show]
            total += patterns[members_show, others_show] * members_fit * others_fit
    return total


@helper
def _kinship_odds(
    matrix: ReadMatrix, leans: np.ndarray, column: int, tracing: Tracing, kinships: np.ndarray
) -> float:
    """The odds, against chance, that the members side with the same other rows as before."""
    members = tracing.fits[MEMBERS]
    any_pattern = members[ALL_ALT] + members[ALL_REF] + members[BOTH_ALLELES]
    allele = (members[ALL_ALT] - members[ALL_REF]) / any_pattern
    start, end = matrix.column_starts[column], matrix.column_starts[column + 1]
    vote = 0.0
    for index in range(start, end):
        vote += allele * tempered(leans[index]) * kinships[matrix.entries[index].row]
    # A site that contradicts the earlier ones still sorts the other rows, but the other way round.
    kin_allele = allele if vote >= 0 else -allele
    for index in range(start, end):
        row = matrix.entries[index].row
        if tracing.memberships[row] < 0:
            kinships[row] = tempered(combine(kinships[row], kin_allele * tempered(leans[index])))
    return 1 + min(max(vote, -_SUREST_VOTE), _SUREST_VOTE)

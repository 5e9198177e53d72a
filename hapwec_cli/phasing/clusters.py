"""Tracing clusters: sets of molecules, each with the private sites where only they carry ALT.

Most clusters are pieces of a haplotype. `third_copy` finds those that are not.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.levels import combine
from hapwec_cli.runtime.kernels import helper, kernel

NO_CLUSTER = -1
# What a group of rows shows at a site.
ALL_REF, ALL_ALT, BOTH_ALLELES = range(3)
MEMBERS, OTHERS = range(2)
LONGEST_PAUSE = 30  # columns between private sites; it keeps the work linear under very long rows

_CLEAR_LEAN = 0.5
_STRONGEST_LEAN = 0.9  # rates are not learned yet, so no one call is trusted beyond this
_SUREST_MEMBER = 0.9999  # so that a row can still leave the cluster
_MOST_ROWS = 256  # of a column, for a product to stay in range
_PRIVATE_ODDS = 2  # over all other patterns together


class Tracing(NamedTuple):
    """Work space."""

    memberships: np.ndarray  # per row: the lean that it is in the current cluster; 0 if unknown
    fits: np.ndarray  # (MEMBERS or OTHERS, what they show): likelihoods at the current site
    worst_fits: np.ndarray  # the least factor of one of the others in ALL_REF, and in ALL_ALT


def new_tracing(matrix: ReadMatrix) -> Tracing:
    return Tracing(np.zeros(len(matrix.rows)), np.empty((2, 3)), np.empty(2))


def trace_clusters(matrix: ReadMatrix, leans: np.ndarray) -> np.ndarray:
    """For each column, the first private site of the cluster that it is private to, if any."""
    clusters = np.full(len(matrix.columns), NO_CLUSTER)
    last_columns = np.empty(len(matrix.rows), np.int32)
    _trace(matrix, leans, last_columns, new_tracing(matrix), clusters)
    return clusters


@kernel
def _trace(
    matrix: ReadMatrix,
    leans: np.ndarray,
    last_columns: np.ndarray,
    tracing: Tracing,
    clusters: np.ndarray,
) -> None:
    entries, starts = matrix.entries, matrix.column_starts
    for index in range(len(entries)):
        last_columns[entries[index].row] = entries[index].column
    for seed in range(len(clusters)):
        if clusters[seed] != NO_CLUSTER or not _shows_both(leans[starts[seed] : starts[seed + 1]]):
            continue
        column = last_private = reach = seed
        while column <= reach and column - last_private <= LONGEST_PAUSE:
            if column == seed or _is_private(matrix, leans, column, tracing):
                if clusters[column] != NO_CLUSTER:
                    break  # an earlier cluster has traced on from here
                clusters[column] = seed
                last_private = column
                enrol(matrix, leans, column, tracing)
                for index in range(starts[column], starts[column + 1]):
                    reach = max(reach, last_columns[entries[index].row])
            column += 1
        for column in range(seed, last_private + 1):
            if clusters[column] == seed:
                reset_rows(matrix, column, tracing.memberships)


@helper
def _shows_both(leans: np.ndarray) -> bool:
    """Each allele twice, since once may be an error."""
    alt = ref = 0
    for lean in leans:
        alt += lean > _CLEAR_LEAN
        ref += lean < -_CLEAR_LEAN
    return alt >= 2 and ref >= 2


@helper
def _is_private(matrix: ReadMatrix, leans: np.ndarray, column: int, tracing: Tracing) -> bool:
    if not fit_site(matrix, leans, column, tracing):
        return False
    members, others = tracing.fits[MEMBERS], tracing.fits[OTHERS]
    private = members[ALL_ALT] * others[ALL_REF]
    any_others = others[ALL_REF] + others[ALL_ALT] + others[BOTH_ALLELES]
    # A member's ALT is as likely beside a second haplotype as a site is false.
    shared = members[ALL_ALT] * (others[ALL_ALT] + others[BOTH_ALLELES]) / 6
    return private > _PRIVATE_ODDS * (
        shared + (members[ALL_REF] + members[BOTH_ALLELES] / 3) * any_others
    )


@helper
def tempered(lean: float) -> float:
    return min(max(lean, -_STRONGEST_LEAN), _STRONGEST_LEAN)


@helper
def enrol(matrix: ReadMatrix, leans: np.ndarray, column: int, tracing: Tracing) -> None:
    """Add what a private site says of who is in the cluster."""
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        row = matrix.entries[index].row
        membership = combine(tracing.memberships[row], tempered(leans[index]))
        tracing.memberships[row] = _SUREST_MEMBER * membership


@helper
def reset_rows(matrix: ReadMatrix, column: int, values: np.ndarray) -> None:
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        values[matrix.entries[index].row] = 0.0


@helper
def fit_site(matrix: ReadMatrix, leans: np.ndarray, column: int, tracing: Tracing) -> bool:
    """Fill in the fits, each against that of a coin's toss. False if no member covers the site."""
    member_ref = member_alt = other_ref = other_alt = worst_ref = worst_alt = 1.0
    covered = False
    start = matrix.column_starts[column]
    for index in range(start, min(matrix.column_starts[column + 1], start + _MOST_ROWS)):
        membership = tracing.memberships[matrix.entries[index].row]
        lean = tempered(leans[index]) * abs(membership)
        if membership > 0:
            covered = True
            member_ref *= 1 - lean
            member_alt *= 1 + lean
        else:
            other_ref *= 1 - lean
            other_alt *= 1 + lean
            worst_ref = min(worst_ref, 1 - lean)
            worst_alt = min(worst_alt, 1 + lean)
    fits = tracing.fits
    fits[MEMBERS, ALL_REF], fits[MEMBERS, ALL_ALT] = member_ref, member_alt
    fits[OTHERS, ALL_REF], fits[OTHERS, ALL_ALT] = other_ref, other_alt
    fits[MEMBERS, BOTH_ALLELES] = fits[OTHERS, BOTH_ALLELES] = 1.0
    tracing.worst_fits[ALL_REF], tracing.worst_fits[ALL_ALT] = worst_ref, worst_alt
    return covered

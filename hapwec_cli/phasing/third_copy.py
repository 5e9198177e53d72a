"""Telling which clusters of molecules are no haplotype, but a third copy or a subclone.

Their private sites tie their molecules together as firmly as a haplotype's do, so the solver would
take them for one. They show themselves at the sites between. Beside a haplotype, the other rows are
one haplotype, with the opposite allele. Beside a third copy they are two. A subclone shows the same
allele as one haplotype at every site, and adds neither depth nor clipped reads.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import SUBSTITUTION, ReadMatrix
from hapwec_cli.phasing.clusters import (
    ALL_ALT,
    ALL_REF,
    BOTH_ALLELES,
    LONGEST_PAUSE,
    MEMBERS,
    NO_CLUSTER,
    OTHERS,
    Tracing,
    enrol,
    fit_site,
    new_tracing,
    reset_rows,
    tempered,
    trace_clusters,
)
from hapwec_cli.phasing.levels import combine
from hapwec_cli.runtime.kernels import helper, kernel

HAPLOTYPE, THIRD_COPY, SUBCLONE = range(3)
# Taking a haplotype for a copy loses its sites. Taking it for a subclone loses only some evidence.
_PRIOR_LOG_ODDS = np.array([0.0, -8.0, -6.0])

# How often a site shows each pattern. Rows: what the members show; columns: what the others show,
# both in the order ALL_REF, ALL_ALT, BOTH_ALLELES. Real haplotypes have long runs of ALT, so
# private sites are as common, 1 in 2, beside every kind of cluster.
_TRUE_SITES = np.array(
    [
        [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]],
        [[0, 0.08, 0.35], [0.5, 0, 0.07], [0, 0, 0]],  # a copy mostly has the ancestral REF
        [[0.1, 0, 0.15], [0.5, 0.1, 0.15], [0, 0, 0]],  # the other haplotype may be lost
    ]
)
_FALSE_SITES = np.array([[0.3, 0.02, 0.15], [0.02, 0.1, 0.06], [0.1, 0.05, 0.2]])
_FALSE_SHARES = np.array([0.1, 0.25])[:, None, None, None]  # of substitutions, and of indels
_PATTERNS = (1 - _FALSE_SHARES) * _TRUE_SITES + _FALSE_SHARES * _FALSE_SITES

_LEAST_PRIVATE_SITES = 3  # fewer cannot outvote the true sites, and the states of sites suffice
_LEAST_OTHER_ROWS = 3.5  # on average; fewer cannot show two haplotypes twice each
_ODD_ROW = 0.5  # one row may be a chimera, which would look like a haplotype at site after site
_EVEN_DEPTH = 0.35  # most median deviation of depth, as a share of it, for depth to mean copies
_MOST_DEPTH_EVIDENCE = 5.0  # less than the prior, so that depth alone makes no copy
_MOST_CLIP_EVIDENCE = 8.0  # at each end; one end alone may be a structural variant
_CLIPPED_IN_COPY = 0.7  # of a copy's reads at its outermost private site, if its flanks differ


class Strays(NamedTuple):
    foreign_rows: np.ndarray  # whether a row is from a third copy
    column_kinds: np.ndarray  # the kind of the cluster that a column is private to


class _Cluster(NamedTuple):
    first: int  # of its private sites, and its name
    last: int
    size: int


def find_strays(matrix: ReadMatrix, leans: np.ndarray, use_depth: bool) -> Strays:
    """`leans` are those of molecules, and 0 for other rows."""
    clusters = trace_clusters(matrix, leans)
    private = np.flatnonzero(clusters != NO_CLUSTER)[::-1]
    firsts, last_seen, sizes = np.unique(clusters[private], return_index=True, return_counts=True)
    lasts = private[last_seen]
    # The densest first: once a copy is set aside, the haplotypes beside it look as they should.
    order = np.argsort((lasts - firsts + _LEAST_PRIVATE_SITES) / sizes, kind="stable")
    candidates = np.column_stack([firsts, lasts, sizes])[
        order[sizes[order] >= _LEAST_PRIVATE_SITES]
    ]
    strays = Strays(np.zeros(len(matrix.rows), bool), np.full(len(clusters), HAPLOTYPE, np.uint8))
    depth = _typical_depth(matrix, leans) if use_depth else 0.0
    kinships, log_odds = np.zeros(len(matrix.rows)), np.empty(3)
    _classify(
        matrix,
        leans.copy(),
        clusters,
        candidates,
        depth,
        new_tracing(matrix),
        kinships,
        log_odds,
        strays,
    )
    return strays


def _typical_depth(matrix: ReadMatrix, leans: np.ndarray) -> float:
    """The median depth, or 0 if depth is too uneven to count copies by."""
    depths = np.diff(np.searchsorted(np.flatnonzero(leans), matrix.column_starts))
    depths = depths[depths > 0]
    if not len(depths):
        return 0.0
    median = float(np.median(depths))
    return median if np.median(np.abs(depths - median)) <= _EVEN_DEPTH * median else 0.0


@kernel
def _classify(
    matrix: ReadMatrix,
    leans: np.ndarray,
    clusters: np.ndarray,
    candidates: np.ndarray,
    typical_depth: float,
    tracing: Tracing,
    kinships: np.ndarray,
    log_odds: np.ndarray,
    strays: Strays,
) -> None:
    """`kinships` is work space: per row, the lean that it is on a subclone's own haplotype."""
    entries, starts = matrix.entries, matrix.column_starts
    for number in range(len(candidates)):
        cluster = _Cluster(candidates[number, 0], candidates[number, 1], candidates[number, 2])
        first = max(cluster.first - LONGEST_PAUSE, 0)
        last = min(cluster.last + LONGEST_PAUSE, len(clusters) - 1)
        for index in range(starts[first], starts[last + 1]):
            if strays.foreign_rows[entries[index].row]:
                leans[index] = 0.0
        for column in range(cluster.first, cluster.last + 1):
            if clusters[column] == cluster.first:
                enrol(matrix, leans, column, tracing)

        for kind in range(len(log_odds)):
            log_odds[kind] = _PRIOR_LOG_ODDS[kind]
        split_sites = 0
        for column in range(first, last + 1):
            if clusters[column] != cluster.first and fit_site(matrix, leans, column, tracing):
                _weigh_pattern(
                    tracing, int(matrix.columns[column].context != SUBSTITUTION), log_odds
                )
                if _others_are_split(tracing):
                    log_odds[SUBCLONE] += _weigh_kinship(matrix, leans, column, tracing, kinships)
                    split_sites += cluster.first < column < cluster.last
        verdict = _verdict(
            matrix, leans, clusters, cluster, split_sites, typical_depth, tracing, log_odds
        )

        for column in range(first, last + 1):
            reset_rows(matrix, column, kinships)
            if clusters[column] == cluster.first:
                strays.column_kinds[column] = verdict
                for index in range(starts[column], starts[column + 1]):
                    if verdict == THIRD_COPY and tracing.memberships[entries[index].row] > 0:
                        strays.foreign_rows[entries[index].row] = True
                reset_rows(matrix, column, tracing.memberships)


@helper
def _weigh_pattern(tracing: Tracing, is_indel: int, log_odds: np.ndarray) -> None:
    fits = tracing.fits
    for kind in range(len(log_odds)):
        likelihood = 0.0
        for others_show in range(3):
            others_fit = fits[OTHERS, others_show]
            if kind == HAPLOTYPE and others_show != BOTH_ALLELES:
                others_fit *= max(_ODD_ROW / tracing.worst_fits[others_show], 1.0)
            for members_show in range(3):
                prior = _PATTERNS[is_indel, kind, members_show, others_show]
                likelihood += prior * fits[MEMBERS, members_show] * others_fit
        log_odds[kind] += math.log(likelihood)


@helper
def _others_are_split(tracing: Tracing) -> bool:
    others = tracing.fits[OTHERS]
    return others[BOTH_ALLELES] > others[ALL_REF] + others[ALL_ALT]


@helper
def _weigh_kinship(
    matrix: ReadMatrix, leans: np.ndarray, column: int, tracing: Tracing, kinships: np.ndarray
) -> float:
    """Log odds, against chance, that the members side with the same other rows as before."""
    members = tracing.fits[MEMBERS]
    allele = (members[ALL_ALT] - members[ALL_REF]) / (members[ALL_ALT] + members[ALL_REF] + 1)
    vote = 0.0
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        row = matrix.entries[index].row
        if tracing.memberships[row] < 0:
            likeness = allele * tempered(leans[index])
            vote += likeness * kinships[row]
            kinships[row] = tempered(combine(kinships[row], likeness))
    return math.log(1 + tempered(vote))


@helper
def _verdict(
    matrix: ReadMatrix,
    leans: np.ndarray,
    clusters: np.ndarray,
    cluster: _Cluster,
    split_sites: int,
    typical_depth: float,
    tracing: Tracing,
    log_odds: np.ndarray,
) -> int:
    """Add what depth and clipping say to `log_odds`, and choose."""
    other_rows = 0
    for column in range(cluster.first, cluster.last + 1):
        if clusters[column] == cluster.first:
            for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
                membership = tracing.memberships[matrix.entries[index].row]
                other_rows += membership < 0 and leans[index] != 0
    other_depth = other_rows / cluster.size
    if other_depth < _LEAST_OTHER_ROWS:
        log_odds[THIRD_COPY] = min(
            log_odds[THIRD_COPY], log_odds[HAPLOTYPE] + _PRIOR_LOG_ODDS[THIRD_COPY]
        )
    if typical_depth:
        # Poisson odds of full against half depth, halved since real depth varies more.
        by_depth = (other_depth * math.log(2) - typical_depth / 2) / 2
        log_odds[THIRD_COPY] += min(by_depth, _MOST_DEPTH_EVIDENCE)
    by_clips = _clip_evidence(matrix, cluster.first, tracing.memberships, False)
    by_clips += _clip_evidence(matrix, cluster.last, tracing.memberships, True)
    log_odds[THIRD_COPY] += by_clips
    # Beside a copy, each haplotype sees two others too. The copy is the furthest from REF.
    furthest = cluster.size * (4 if by_clips > _MOST_CLIP_EVIDENCE else 1) > split_sites
    if furthest and log_odds[THIRD_COPY] > max(log_odds[HAPLOTYPE], log_odds[SUBCLONE]):
        return THIRD_COPY
    if log_odds[SUBCLONE] > max(log_odds[HAPLOTYPE], log_odds[THIRD_COPY]):
        return SUBCLONE
    return HAPLOTYPE


@helper
def _clip_evidence(matrix: ReadMatrix, column: int, memberships: np.ndarray, at_end: bool) -> float:
    """Log odds from the rows at one end of a cluster: are its own clipped, unlike the others?"""
    members = clipped_members = others = clipped_others = 0
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        number = matrix.entries[index].row
        clipped = matrix.rows[number].clipped_end if at_end else matrix.rows[number].clipped_start
        if memberships[number] > 0:
            members += 1
            clipped_members += clipped
        else:
            others += 1
            clipped_others += clipped
    usual = (clipped_others + 0.25) / (others + 3)  # a prior of one read in twelve
    raised = usual + _CLIPPED_IN_COPY * (1 - usual)
    log_odds = clipped_members * math.log(raised / usual)
    log_odds += (members - clipped_members) * math.log(1 - _CLIPPED_IN_COPY)
    return min(max(log_odds, 0.0), _MOST_CLIP_EVIDENCE)

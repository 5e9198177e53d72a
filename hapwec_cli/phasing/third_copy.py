"""Telling which clusters of molecules are no haplotype, but a third copy or a subclone.

Their private sites hold their molecules together as firmly as a haplotype's do, so the solver would
take them for one. Both show at the sites between. A copy also adds depth, and often clipped reads.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.cluster_patterns import (
    HAPLOTYPE,
    SUBCLONE,
    THIRD_COPY,
    SiteEvidence,
    new_site_evidence,
    weigh_sites,
)
from hapwec_cli.phasing.clusters import (
    LONGEST_PAUSE,
    NO_CLUSTER,
    Tracing,
    enrol,
    new_tracing,
    reset_rows,
    trace_clusters,
)
from hapwec_cli.runtime.kernels import helper, kernel

# Log odds against a haplotype, in nats.
_COPY_PRIOR = -8.0
_SUBCLONE_PRIOR = -6.0  # a mistake here loses only some evidence, not the sites
_RUNS_ON = -3.0  # that a copy's reads go on into a haplotype at one end, as those of a tandem do
_ONE_HAPLOTYPE_UNSEEN = -8.0  # then the sites between look just as they do beside a haplotype
_MOST_DEPTH_EVIDENCE = 5.0  # less than the prior, so that depth alone makes no copy
_MOST_CLIP_EVIDENCE = 8.0  # at each end; one end alone may be a structural variant

_LEAST_PRIVATE_SITES = 3  # fewer cannot outvote the true sites, and the states of sites suffice
_LEAST_ROWS = 3.5  # on average; fewer cannot show two haplotypes twice each, and may be chimeras
_EVEN_DEPTH = 0.35  # most median deviation of depth, as a share of it, for depth to mean copies
_COPY_DEPTH = 1.75  # of the typical depth, between a copy on one haplotype and on both
_CLIPPED_IN_COPY = 0.7  # of a copy's reads at its outermost private site, if its flanks differ


class Strays(NamedTuple):
    foreign_rows: np.ndarray  # whether a row is from a third copy
    column_kinds: np.ndarray  # the kind of the cluster that a column is private to


class _Cluster(NamedTuple):
    """Columns."""

    first: int  # of its private sites, and its name
    last: int
    flank_first: int
    flank_last: int


class _Segment(NamedTuple):
    """A run of a cluster's private sites, and the log odds that it is a copy."""

    first: int
    last: int
    log_odds: float
    clip_evidence: float  # the part of them that is from clipping


class _Counts(NamedTuple):
    """Of a segment. Depths are means over its private sites."""

    private_sites: int
    split_sites: int  # where the other rows show both alleles
    depth: float
    other_depth: float


def find_strays(matrix: ReadMatrix, leans: np.ndarray, use_depth: bool) -> Strays:
    """`leans` are those of molecules, and 0 for other rows. They are overwritten."""
    clusters = trace_clusters(matrix, leans)
    strays = Strays(np.zeros(len(matrix.rows), bool), np.full(len(clusters), HAPLOTYPE, np.uint8))
    depth = _typical_depth(matrix, leans) if use_depth else 0.0
    work = new_tracing(matrix), new_site_evidence(matrix), np.zeros(len(clusters), bool)
    _classify(matrix, leans, clusters, _candidates(clusters), depth, *work, strays)
    return strays


def _candidates(clusters: np.ndarray) -> np.ndarray:
    """Each one's first and last private site. The densest come first: once a copy is set aside,
    the haplotypes beside it look as they should."""
    private = np.flatnonzero(clusters != NO_CLUSTER)[::-1]
    firsts, last_seen, sizes = np.unique(clusters[private], return_index=True, return_counts=True)
    lasts = private[last_seen]
    order = np.argsort((lasts - firsts + _LEAST_PRIVATE_SITES) / sizes, kind="stable")
    return np.column_stack([firsts, lasts])[order[sizes[order] >= _LEAST_PRIVATE_SITES]]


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
    sites: SiteEvidence,
    ignored: np.ndarray,
    strays: Strays,
) -> None:
    entries, starts, memberships = matrix.entries, matrix.column_starts, tracing.memberships
    for number in range(len(candidates)):
        first, last = candidates[number, 0], candidates[number, 1]
        flank_last = min(last + LONGEST_PAUSE, len(clusters) - 1)
        cluster = _Cluster(first, last, max(first - LONGEST_PAUSE, 0), flank_last)
        for index in range(starts[cluster.flank_first], starts[flank_last + 1]):
            if strays.foreign_rows[entries[index].row]:
                leans[index] = 0.0
        for column in range(cluster.flank_first, flank_last + 1):
            ignored[column] = clusters[column] == first or strays.column_kinds[column] != HAPLOTYPE
            if clusters[column] == first:
                enrol(matrix, leans, column, tracing)
        weigh_sites(matrix, leans, cluster.flank_first, flank_last, ignored, tracing, sites)

        segment = _likeliest_segment(matrix, clusters, cluster, sites, memberships)
        counts = _count(matrix, leans, clusters, segment, sites, memberships)
        kind = _judge(cluster, segment, counts, typical_depth, sites)

        for column in range(first, last + 1):
            if clusters[column] != first:
                continue
            if kind == SUBCLONE or segment.first <= column <= segment.last:
                strays.column_kinds[column] = kind
            if strays.column_kinds[column] == THIRD_COPY:
                for index in range(starts[column], starts[column + 1]):
                    strays.foreign_rows[entries[index].row] |= memberships[entries[index].row] > 0
            reset_rows(matrix, column, memberships)


@helper
def _total(values: np.ndarray, first: int, last: int) -> float:
    total = 0.0
    for column in range(first, last + 1):
        total += values[column]
    return total


@helper
def _likeliest_segment(
    matrix: ReadMatrix,
    clusters: np.ndarray,
    cluster: _Cluster,
    sites: SiteEvidence,
    memberships: np.ndarray,
) -> _Segment:
    """By its sites and its clipped ends, in one pass (Kadane's algorithm)."""
    left_flank = max(_total(sites.for_copy, cluster.flank_first, cluster.first), _RUNS_ON)
    right_flank = max(_total(sites.for_copy, cluster.last, cluster.flank_last), _RUNS_ON)
    best = _Segment(cluster.first, cluster.first, -math.inf, 0.0)
    open_first, open_log_odds, open_clips = cluster.first, -math.inf, 0.0
    outer_clips = 0.0
    for column in range(cluster.first, cluster.last + 1):
        open_log_odds += sites.for_copy[column]
        if clusters[column] != cluster.first:
            continue
        start_clips, end_clips = _clip_evidence(matrix, column, memberships)
        starting = start_clips + (left_flank if column == cluster.first else _RUNS_ON)
        ending = end_clips + (right_flank if column == cluster.last else _RUNS_ON)
        if starting > open_log_odds:
            open_first, open_log_odds, open_clips = column, starting, start_clips
        if open_log_odds + ending >= best.log_odds:
            best = _Segment(open_first, column, open_log_odds + ending, open_clips + end_clips)
        outer_clips += start_clips * (column == cluster.first) + end_clips * (
            column == cluster.last
        )
    if outer_clips > _MOST_CLIP_EVIDENCE:  # clipped at both ends, so all of it or none is a copy
        by_sites = left_flank + _total(sites.for_copy, cluster.first, cluster.last) + right_flank
        log_odds = outer_clips + max(by_sites, _ONE_HAPLOTYPE_UNSEEN)
        return _Segment(cluster.first, cluster.last, log_odds, outer_clips)
    return best


@helper
def _count(
    matrix: ReadMatrix,
    leans: np.ndarray,
    clusters: np.ndarray,
    segment: _Segment,
    sites: SiteEvidence,
    memberships: np.ndarray,
) -> _Counts:
    private_sites = split_sites = rows = other_rows = 0
    for column in range(segment.first, segment.last + 1):
        split_sites += sites.others_split[column]
        if clusters[column] == clusters[segment.first]:
            private_sites += 1
            for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
                rows += leans[index] != 0
                other_rows += leans[index] != 0 and memberships[matrix.entries[index].row] < 0
    return _Counts(private_sites, split_sites, rows / private_sites, other_rows / private_sites)


@helper
def _judge(
    cluster: _Cluster, segment: _Segment, counts: _Counts, typical_depth: float, sites: SiteEvidence
) -> int:
    """Whether the segment is a copy, or the whole cluster a subclone."""
    by_sites = segment.log_odds - segment.clip_evidence
    by_reads = segment.clip_evidence
    subclone = _total(sites.for_subclone, cluster.flank_first, cluster.flank_last)
    if counts.other_depth < _LEAST_ROWS:
        by_sites = min(by_sites, 0.0)
    if min(counts.other_depth, counts.depth - counts.other_depth) < _LEAST_ROWS:
        subclone = 0.0
    if typical_depth:
        # Poisson odds of the raised depth against the typical, halved since real depth varies more.
        by_depth = counts.depth * math.log(_COPY_DEPTH) - typical_depth * (_COPY_DEPTH - 1)
        by_reads += min(by_depth / 2, _MOST_DEPTH_EVIDENCE)
    copy = _COPY_PRIOR + by_sites + by_reads
    if _SUBCLONE_PRIOR + subclone > max(copy, 0.0):
        return SUBCLONE
    # Beside a copy, each haplotype sees two others too. The copy is the furthest from REF.
    clipped_at_both_ends = segment.clip_evidence > _MOST_CLIP_EVIDENCE
    furthest = counts.private_sites * (4 if clipped_at_both_ends else 1) > counts.split_sites
    enough = counts.private_sites >= _LEAST_PRIVATE_SITES
    likeliest = copy > max(_beside_subclone(cluster, segment, sites.for_beside_subclone), 0.0)
    return THIRD_COPY if likeliest and furthest and enough else HAPLOTYPE


@helper
def _beside_subclone(cluster: _Cluster, segment: _Segment, log_odds: np.ndarray) -> float:
    """The rival of a copy: a subclone of the other haplotype, that may reach into either flank."""
    first = max(segment.first - LONGEST_PAUSE, cluster.flank_first)
    last = min(segment.last + LONGEST_PAUSE, cluster.flank_last)
    left = max(_total(log_odds, first, segment.first), 0.0)
    right = max(_total(log_odds, segment.last, last), 0.0)
    return _SUBCLONE_PRIOR + left + _total(log_odds, segment.first, segment.last) + right


@helper
def _clip_evidence(matrix: ReadMatrix, column: int, memberships: np.ndarray) -> tuple[float, float]:
    """Log odds that a copy starts at this private site, and that it ends there."""
    members = member_starts = member_ends = others = other_starts = other_ends = 0
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        row = matrix.rows[matrix.entries[index].row]
        if memberships[matrix.entries[index].row] > 0:
            members += 1
            member_starts += row.clipped_start
            member_ends += row.clipped_end
        else:
            others += 1
            other_starts += row.clipped_start
            other_ends += row.clipped_end
    return (
        _odds_of_clips(member_starts, members, other_starts, others),
        _odds_of_clips(member_ends, members, other_ends, others),
    )


@helper
def _odds_of_clips(clipped: int, members: int, clipped_others: int, others: int) -> float:
    """Are the members clipped, unlike the others? Unclipped ones are no evidence against a copy."""
    if not clipped:
        return 0.0
    usual = (clipped_others + 0.25) / (others + 3)  # a prior of one read in twelve
    raised = usual + _CLIPPED_IN_COPY * (1 - usual)
    log_odds = clipped * math.log(raised / usual)
    log_odds += (members - clipped) * math.log(1 - _CLIPPED_IN_COPY)
    return min(max(log_odds, 0.0), _MOST_CLIP_EVIDENCE)

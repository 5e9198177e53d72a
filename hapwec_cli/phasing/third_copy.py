"""Finding reads from a copy of a segment that the reference lacks.

Such reads share a run of false calls, which ties them together as firmly as a haplotype. So we
trace every strand, a set of rows and the sites where just they carry ALT, and look at the other
rows there. Beside a haplotype they are one haplotype; beside a third copy they are two, and are
as deep as the genome is. The copy's own reads are often clipped where it ends.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import DNA, SUBSTITUTION, ReadMatrix
from hapwec_cli.phasing.levels import combine
from hapwec_cli.runtime.kernels import helper, kernel

# What a site shows, for the strand's rows against the others.
OWN, OPPOSITE, OTHERS_SPLIT, UNINFORMATIVE = range(4)
# Real haplotypes have long runs of ALT, so a strand's own sites count for neither side.
_BESIDE_HAPLOTYPE = np.array([[0.5, 0.40, 0.02, 0.08], [0.5, 0.25, 0.10, 0.15]])  # SNV, indel
_BESIDE_THIRD_COPY = np.array([[0.5, 0.08, 0.33, 0.09], [0.5, 0.06, 0.28, 0.16]])
_PRIOR_LOG_ODDS = -8.0
_MOST_DEPTH_EVIDENCE, _MOST_CLIP_EVIDENCE = 5.0, 8.0
_ROBUST_BIAS = 0.9
_ODD_ROW = 0.5  # one row may be a chimera, which would look like a haplotype at site after site
_SUREST_ROW = 0.9999
_LEAST_SITES, _LONGEST_PAUSE = 3, 30
_LEAST_OTHER_ROWS = 3.5  # on average; fewer cannot show two haplotypes twice each
_MOST_ROWS = 256  # of a column, for a product to stay in range
_EVEN_DEPTH = 0.35  # most median deviation of depth, as a share of it, for depth to mean copies
_DOUBLED, _OUTLYING = 1.6, 3.2  # as a multiple of the median, and in standard deviations


class ThirdCopies(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray


def find_third_copies(matrix: ReadMatrix, biases: np.ndarray, use_depth: bool) -> ThirdCopies:
    found = ThirdCopies(np.zeros(len(matrix.rows), bool), np.zeros(len(matrix.columns), bool))
    depths = np.diff(matrix.column_starts)
    typical, deep = _even_depth(depths[depths > 0]) if use_depth and depths.any() else (0.0, np.inf)
    # Short reads form no strands, so only their depth gives a copy away. Fragments have no ends.
    for column in np.flatnonzero(depths > deep):
        entries = matrix.entries[matrix.column_starts[column] : matrix.column_starts[column + 1]]
        rows = matrix.rows[entries["row"]]
        found.columns[column] = (
            (rows["end"] > 0) & (rows["end"] - rows["start"] < 1000) & (rows["source"] == DNA)
        ).all()
    strand_of = np.full(len(depths), -1)
    spans = np.full((len(matrix.rows), 2), -1, np.int32)
    _search(
        matrix, biases, typical, spans, np.zeros(len(matrix.rows)), strand_of, np.empty(4), found
    )
    return found


def _even_depth(depths: np.ndarray) -> tuple[float, float]:
    """The typical depth and one too great for chance; or 0 and infinity if depth is uneven."""
    median = float(np.median(depths))
    if np.median(np.abs(depths - median)) > _EVEN_DEPTH * median:
        return 0.0, np.inf
    # The root of a Poisson count has a standard deviation of 1/2.
    deviation = max(1.48 * float(np.median(np.abs(np.sqrt(depths) - math.sqrt(median)))), 0.5)
    return median, max(_DOUBLED * median, (math.sqrt(median) + _OUTLYING * deviation) ** 2)


@kernel
def _search(
    matrix: ReadMatrix,
    biases: np.ndarray,
    typical_depth: float,
    spans: np.ndarray,
    members: np.ndarray,
    strand_of: np.ndarray,
    fits: np.ndarray,
    found: ThirdCopies,
) -> None:
    """`members` is the bias that each row is on the current strand; `spans` gets its extent."""
    entries, starts = matrix.entries, matrix.column_starts
    for index in range(len(entries)):
        entry = entries[index]
        spans[entry.row, 1] = entry.column
        if entry.previous < 0:
            spans[entry.row, 0] = entry.column
    for seed in range(len(strand_of)):
        carriers = others = 0
        for index in range(starts[seed], starts[seed + 1] if strand_of[seed] < 0 else 0):
            if not found.rows[entries[index].row]:
                carriers, others = carriers + (biases[index] > 0.5), others + (biases[index] < -0.5)
        if carriers < 2 or others < 2:
            continue
        _enrol(matrix, biases, seed, members, found)
        strand_of[seed] = seed
        last = _trace(matrix, biases, seed, 1, spans, members, strand_of, fits, found)
        first = _trace(matrix, biases, seed, -1, spans, members, strand_of, fits, found)
        foreign = last - first + 1 >= _LEAST_SITES and _is_third_copy(
            matrix, biases, typical_depth, seed, first, last, members, strand_of, fits
        )
        for column in range(first, last + 1):
            if strand_of[column] == seed:
                found.columns[column] |= foreign
                for index in range(starts[column], starts[column + 1]):
                    row = entries[index].row
                    found.rows[row] |= foreign and members[row] > 0
                    members[row] = 0.0


@helper
def _robust(bias: float) -> float:
    return _ROBUST_BIAS if bias > _ROBUST_BIAS else -_ROBUST_BIAS if bias < -_ROBUST_BIAS else bias


@helper
def _enrol(
    matrix: ReadMatrix, biases: np.ndarray, column: int, members: np.ndarray, found: ThirdCopies
) -> None:
    for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
        row = matrix.entries[index].row
        if not found.rows[row]:
            members[row] = _SUREST_ROW * combine(members[row], _robust(biases[index]))


@helper
def _fit(
    matrix: ReadMatrix, biases: np.ndarray, column: int, members: np.ndarray, fits: np.ndarray
) -> bool:
    """The likelihood of each kind of site, from rows of known side. False if none is a member."""
    own = opposite = split_ref = split_alt = all_ref = all_alt = few_alt = 1.0
    worst = 1.0
    start, present = matrix.column_starts[column], False
    for index in range(start, min(matrix.column_starts[column + 1], start + _MOST_ROWS)):
        member = members[matrix.entries[index].row]
        bias = _robust(biases[index]) if member else 0.0
        present |= member > 0
        own, opposite = own * (1 + bias * member), opposite * (1 - bias * member)
        if member < 0 and 1 - bias * member < worst:
            worst = 1 - bias * member
        inside = bias * (1 + member) / 2
        split_ref, split_alt = split_ref * (1 - inside), split_alt * (1 + inside)
        all_ref, all_alt, few_alt = (
            all_ref * (1 - bias),
            all_alt * (1 + bias),
            few_alt * (1 - bias / 2),
        )
    opposite *= 1 + _ODD_ROW / worst
    fits[OWN], fits[OPPOSITE], fits[OTHERS_SPLIT] = own, opposite, 0.8 * split_ref + 0.2 * split_alt
    fits[UNINFORMATIVE] = 0.3 * all_ref + 0.1 * all_alt + 0.3 * few_alt + 0.3
    return present


@helper
def _trace(
    matrix: ReadMatrix,
    biases: np.ndarray,
    seed: int,
    direction: int,
    spans: np.ndarray,
    members: np.ndarray,
    strand_of: np.ndarray,
    fits: np.ndarray,
    found: ThirdCopies,
) -> int:
    """Extend the strand one way, and return its last site. It ends at another strand's site."""
    column = end = seed
    reach = seed * direction
    while abs(column - end) < _LONGEST_PAUSE:
        for index in range(matrix.column_starts[end], matrix.column_starts[end + (column == end)]):
            furthest = spans[matrix.entries[index].row, (direction + 1) >> 1] * direction
            reach = furthest if furthest > reach else reach
        column += direction
        if column * direction > reach:
            break
        present = _fit(matrix, biases, column, members, fits)
        if present and fits[OWN] > 2 * (fits[OPPOSITE] + fits[OTHERS_SPLIT] + fits[UNINFORMATIVE]):
            if strand_of[column] >= 0:
                break
            _enrol(matrix, biases, column, members, found)
            strand_of[column], end = seed, column
    return end


@helper
def _is_third_copy(
    matrix: ReadMatrix,
    biases: np.ndarray,
    typical_depth: float,
    seed: int,
    first: int,
    last: int,
    members: np.ndarray,
    strand_of: np.ndarray,
    fits: np.ndarray,
) -> bool:
    entries, starts = matrix.entries, matrix.column_starts
    log_odds, own_sites, other_sites, other_rows = _PRIOR_LOG_ODDS, 0, 0.0, 0
    for column in range(first, last + 1):
        if strand_of[column] == seed:
            own_sites += 1
            for index in range(starts[column], starts[column + 1]):
                other_rows += members[entries[index].row] < 0
        elif _fit(matrix, biases, column, members, fits):
            kind = int(matrix.columns[column].context != SUBSTITUTION)
            haplotype = third_copy = 0.0
            for fit in range(4):
                haplotype += _BESIDE_HAPLOTYPE[kind, fit] * fits[fit]
                third_copy += _BESIDE_THIRD_COPY[kind, fit] * fits[fit]
            log_odds += math.log(third_copy / haplotype)
            other_sites += (fits[OPPOSITE] + fits[OTHERS_SPLIT]) > fits[UNINFORMATIVE] + fits[OWN]
    if other_rows < _LEAST_OTHER_ROWS * own_sites:
        log_odds = min(log_odds, _PRIOR_LOG_ODDS)
    if typical_depth:
        # Poisson odds of full against half depth, halved since real depth varies more.
        depth = (other_rows / own_sites * math.log(2) - typical_depth / 2) / 2
        log_odds += min(depth, _MOST_DEPTH_EVIDENCE)
    clips = _clip_evidence(entries[starts[first] : starts[first + 1]], matrix.rows, members, False)
    clips += _clip_evidence(entries[starts[last] : starts[last + 1]], matrix.rows, members, True)
    # Each haplotype also sees two others here. The copy is the one furthest from the reference.
    outgroup = own_sites > other_sites or (
        clips > _MOST_CLIP_EVIDENCE and 4 * own_sites > other_sites
    )
    return outgroup and own_sites >= _LEAST_SITES and log_odds + clips > 0


@helper
def _clip_evidence(
    entries: np.ndarray, rows: np.ndarray, members: np.ndarray, at_end: bool
) -> float:
    """Log odds from the rows at one end of the strand: are its own clipped, unlike the others?"""
    own = own_clipped = others = others_clipped = 0
    for index in range(len(entries)):
        row = rows[entries[index].row]
        clipped = row.clipped_end if at_end else row.clipped_start
        if members[entries[index].row] > 0:
            own, own_clipped = own + 1, own_clipped + clipped
        else:
            others, others_clipped = others + 1, others_clipped + clipped
    usual = (others_clipped + 0.25) / (others + 3)
    raised = usual + 0.7 * (1 - usual)
    log_odds = own_clipped * math.log(raised / usual) + (own - own_clipped) * math.log(0.3)
    return min(max(log_odds, 0.0), _MOST_CLIP_EVIDENCE)

"""Finding the joins that chimeras make between amplicons or captured targets.

Real molecules that join two sites are a fair share of those that could, and they agree. Chimeras
are few beside the molecules that stop short, and they pair haplotypes at random. Those that stop
short count against a join only where chance does not explain them, as it does for the last few
reads that reach across a gap in a whole genome.
"""

import numpy as np

from hapwec_cli.evidence.molecules.agreement import agreement, number_site_pairs
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import NO_ENTRY, RNA, SAME_ALIGNMENT, SAME_TEMPLATE, ReadMatrix
from hapwec_cli.model.observations import FAR_PART, SHORT_FRAGMENT

_FAIR_SHARE = 0.25  # of the molecules at a structural variant, a mate pair or a bridging amplicon
_DEVIATIONS = 2.5  # of a Poisson count, by which a pile of ends must exceed those around it
_SMALLEST_PILE = _DEVIATIONS**2
# How far the ends of one amplicon's reads stray, by trimming: bases, and a share of the length.
_LEAST_STRAY, _STRAY_SHARE, _MOST_STRAY = 5, 0.06, 60
# A whole genome scatters its chimeras over all chromosomes. Only a library that is concentrated on
# targets, and so deeper than this, puts both parts of one within reach of each other.
_GENOME_DEPTH = 80
_NEGLIGIBLE = 1e-4  # a doubt below what any reported quality shows
_NO_LINK = 0.5


def weigh_chimeras(
    matrix: ReadMatrix, seen: np.ndarray, previous: np.ndarray, first_seen: np.ndarray
) -> None:
    """Raise the switch chance of the joins that may be chimeric.

    `first_seen` is each entry's first observation, and `previous` what that is linked to.
    """
    joins, absent = _thin_joins(matrix)
    if not len(joins):
        return
    later = first_seen[joins]
    earlier = previous[later]
    entries = matrix.entries
    rna = matrix.rows["source"][entries["row"][joins]] == RNA
    rivals = np.minimum(_amplicon_reads(seen, earlier, later, rna), absent)
    leaps = _leaps(matrix, joins, seen, earlier, later) & ~rna
    if leaps.any():
        excess = _depth_excess(seen, absent, earlier), _depth_excess(seen, absent, later)
        rivals = np.where(leaps, np.maximum(rivals, np.minimum(*excess)), rivals)
    if rivals.max() <= 0:
        return

    pairs = number_site_pairs(seen, earlier, later)
    crossing = np.bincount(pairs)
    mean_rivals = np.bincount(pairs, np.maximum(rivals, 0)) / crossing
    # The share of chimeras is of any order of magnitude (density 1/s), and that of real molecules
    # is seldom small (density s), so the odds go with the square. They are even at a fair share.
    odds_by_share = (_FAIR_SHARE * mean_rivals / crossing) ** 2
    log_agreement = np.bincount(pairs, agreement(seen, earlier, later))
    odds = odds_by_share * np.exp(-np.maximum(log_agreement, np.log(_NEGLIGIBLE)))
    chances = _switch_chances(odds, crossing)[pairs]
    entries["switch_chance"][joins] = np.maximum(entries["switch_chance"][joins], chances)


def _thin_joins(matrix: ReadMatrix) -> tuple[np.ndarray, np.ndarray]:
    """The entries whose join passes many ends of rows and many starts, and the lesser number."""
    entries, column_count = matrix.entries, len(matrix.columns)
    columns, previous = entries["column"].copy(), entries["previous"].copy()
    joins = np.flatnonzero(previous != NO_ENTRY)
    from_columns, to_columns = columns[previous[joins]], columns[joins]
    depths = np.diff(matrix.column_starts)
    ending = depths - np.bincount(from_columns, minlength=column_count)
    starting = depths - np.bincount(to_columns, minlength=column_count)
    ended_before, started_by = np.cumsum(ending) - ending, np.cumsum(starting)
    absent = np.minimum(
        ended_before[to_columns] - ended_before[from_columns],
        started_by[to_columns] - started_by[from_columns],
    )
    thin = np.flatnonzero(absent > _SMALLEST_PILE)
    # Barcodes and Hi-C contacts join few of the molecules at any two sites.
    thin = thin[np.isin(entries["join"][joins[thin]], (SAME_ALIGNMENT, SAME_TEMPLATE))]
    return joins[thin], absent[thin]


def _amplicon_reads(
    seen: np.ndarray, earlier: np.ndarray, later: np.ndarray, rna: np.ndarray
) -> np.ndarray:
    """For a join of two amplicons, the reads of the thinner one; for any other, 0 or less.

    A chimera starts where the first amplicon's reads do, and ends with the second's. Either will
    do, since a read may be cut short; but not in RNA, where whole transcripts end together too.
    """
    at_start, largest_at_start = _piles(seen, earlier, "start")
    at_end, largest_at_end = np.zeros((2, len(later)))
    if (piled := largest_at_start > 0).any():  # seldom, in a whole genome
        at_end[piled], largest_at_end[piled] = _piles(seen, later[piled], "end")
    own = np.where(rna, np.minimum(at_start, at_end), np.maximum(at_start, at_end))
    return np.minimum(own, np.minimum(largest_at_start, largest_at_end))


def _piles(seen: np.ndarray, chosen: np.ndarray, edge: str) -> tuple[np.ndarray, np.ndarray]:
    """How many alignments at its site share a chosen one's start or end, and the most that any do.

    Both count beyond those around, since sheared molecules end beside a spot as often as on it.
    """
    sites = seen["site"].copy()
    wanted = np.flatnonzero(np.isin(sites, sites[chosen], kind="table"))
    edges = locus_at(sites[wanted], seen[edge][wanted])
    ordered = np.sort(edges)
    lengths = seen["end"][wanted] - seen["start"][wanted]
    stray = np.clip(_STRAY_SHARE * lengths, _LEAST_STRAY, _MOST_STRAY).astype(np.int64)

    def count_within(reach: np.ndarray) -> np.ndarray:
        past = np.searchsorted(ordered, edges + reach, "right")
        return past - np.searchsorted(ordered, edges - reach)

    together, nearby = count_within(stray), count_within(3 * stray)
    around = nearby - together
    sizes = (together - around - _DEVIATIONS * np.sqrt(nearby)) * (lengths > 0)
    first_of_site = np.flatnonzero(np.diff(sites[wanted], prepend=-1))
    largest = np.maximum.reduceat(sizes, first_of_site)
    own = np.searchsorted(wanted, chosen)
    return sizes[own], largest[np.searchsorted(first_of_site, own, "right") - 1]


def _leaps(
    matrix: ReadMatrix, joins: np.ndarray, seen: np.ndarray, earlier: np.ndarray, later: np.ndarray
) -> np.ndarray:
    """Which joins pass over more unread DNA than lies between the mates of a short fragment."""
    entries, loci = matrix.entries, matrix.columns["locus"]
    distances = loci[entries["column"][joins]] - loci[entries["column"][entries["previous"][joins]]]
    ends = seen["end"][earlier]
    unread = np.where(ends > 0, seen["start"][later] - ends, distances)  # fragment files lack ends
    return unread > SHORT_FRAGMENT


def _depth_excess(seen: np.ndarray, absent: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The molecules at each chosen site that neither a genome nor its far parts account for."""
    sites = seen["site"] - seen["site"][0]
    depths = np.bincount(sites)[sites[chosen]]
    far = np.bincount(sites, seen["flags"] & FAR_PART != 0)[sites[chosen]]
    return np.minimum(depths, absent) - _GENOME_DEPTH - far / _FAIR_SHARE


def _switch_chances(odds: np.ndarray, crossing: np.ndarray) -> np.ndarray:
    """From the odds that a pair's joins are chimeras, a switch chance for each of them.

    The solver multiplies their odds, so each gets the root that keeps the whole as sure as it is.
    """
    wrong = odds / (1 + odds) / 2
    odds_each = (wrong / (1 - wrong)) ** (1 / crossing)
    return np.select([odds >= 1, wrong < _NEGLIGIBLE], [_NO_LINK, 0], odds_each / (1 + odds_each))

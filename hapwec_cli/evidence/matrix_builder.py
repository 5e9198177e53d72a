"""The read matrix: molecules by sites, with entries in {0, ±1} and a quality for each."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.observations import BARCODED, HI_C_MATES, SECOND_READ
from hapwec_cli.runtime.kernels import Row, helper, kernel

# How far apart two neighbouring sites of one molecule may be. Hi-C mates have no limit.
MAX_GAP = 1_000_000
_MAX_SPLIT_GAP, MAX_BARCODE_GAP = 100_000, 50_000

# What ties an entry to the one before it in its row. Each can fail at its own rate.
SAME_ALIGNMENT, SAME_TEMPLATE, SAME_BARCODE, HI_C_CONTACT = range(4)
TIES = 4

ENTRY = np.dtype(
    [
        ("column", np.int32),
        ("row", np.int32),
        ("previous", np.int32),  # the entry before it in its row, or -1
        ("end", np.int32),  # of its alignment
        ("score", np.int8),  # the sign is the allele, the size its phred odds
        ("tie", np.uint8),
        ("flags", np.uint8),
        ("context", np.uint8),
        ("gap_quality", np.uint8),
        ("mapping_quality", np.uint8),
        ("spare", np.uint16),
    ]
)


class ReadMatrix(NamedTuple):
    """Entries column by column; those of column j start at `column_starts[j]`."""

    entries: np.ndarray
    column_starts: np.ndarray
    loci: np.ndarray  # (contig << 32) + position of each column
    rows: int


def build_matrix(observations: np.ndarray, sites: np.ndarray, loci: np.ndarray) -> ReadMatrix:
    """`observations` are sorted by site, and the columns are `sites`, which index `loci`."""
    entries, column_starts = np.empty(len(observations), ENTRY), np.empty(len(sites) + 1, np.int64)
    rows = _fill(observations, link_observations(observations, loci), sites, entries, column_starts)
    return ReadMatrix(entries[: column_starts[-1]], column_starts, loci[sites], rows)


def link_observations(observations: np.ndarray, loci: np.ndarray) -> np.ndarray:
    """For each observation, the one before it on the same molecule, or -1."""
    previous = np.empty(len(observations), np.int32)
    _link(observations, loci, np.full(2 << len(observations).bit_length(), -1, np.int32), previous)
    return previous


@helper
def _tie(earlier: Row, later: Row) -> int:
    if earlier.start == later.start and not (earlier.flags ^ later.flags) & SECOND_READ:
        return SAME_ALIGNMENT
    if later.flags & BARCODED:
        return SAME_BARCODE
    return HI_C_CONTACT if later.flags & HI_C_MATES else SAME_TEMPLATE


@kernel
def _link(
    observations: np.ndarray, loci: np.ndarray, latest: np.ndarray, previous: np.ndarray
) -> None:
    """`latest` is a hash table of each molecule's last observation so far."""
    mask = len(latest) - 1
    for index in range(len(observations)):
        seen = observations[index]
        slot = (seen.molecule * 0x2545F4914F6CDD1D >> 32) & mask
        while latest[slot] >= 0 and observations[latest[slot]].molecule != seen.molecule:
            slot = (slot + 1) & mask
        previous[index], latest[slot] = latest[slot], index
        if previous[index] >= 0:
            earlier = observations[previous[index]]
            tie, limit = _tie(earlier, seen), 2**31
            if tie != HI_C_CONTACT:
                limit = MAX_BARCODE_GAP if tie == SAME_BARCODE else _MAX_SPLIT_GAP
                limit = MAX_GAP if tie == SAME_ALIGNMENT else limit
            if loci[seen.site] - loci[earlier.site] > limit:
                previous[index] = -1


@kernel
def _fill(
    observations: np.ndarray,
    links: np.ndarray,
    sites: np.ndarray,
    entries: np.ndarray,
    column_starts: np.ndarray,
) -> int:
    """Returns the number of rows. On the way, `links` turns into each observation's entry."""
    index = count = rows = 0
    for column in range(len(sites)):
        column_starts[column] = count
        while index < len(observations) and observations[index].site == sites[column]:
            seen, before = observations[index], links[index]
            previous = links[before] if before >= 0 else -1
            if previous >= column_starts[column]:
                # Overlapping mates copy the same molecule's errors, so agreement adds nothing.
                entry, links[index] = entries[previous], previous
                if entry.score * seen.score < 0:
                    entry.score += seen.score
                elif abs(seen.score) > abs(entry.score):
                    entry.score = seen.score
            else:
                entry, links[index] = entries[count], count
                entry.column, entry.previous, entry.score = column, previous, seen.score
                entry.end, entry.flags, entry.context = seen.end, seen.flags, seen.context
                entry.gap_quality = min(seen.insertion_quality, seen.deletion_quality)
                entry.mapping_quality = seen.mapping_quality
                entry.row = entries[previous].row if previous >= 0 else rows
                entry.tie = _tie(observations[before], seen) if previous >= 0 else SAME_ALIGNMENT
                count, rows = count + 1, rows + (previous < 0)
            index += 1
    column_starts[len(sites)] = count
    return rows

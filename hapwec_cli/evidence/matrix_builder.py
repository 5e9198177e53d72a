"""From what alignments show at sites to the read matrix, with a row for each molecule."""

import math

import numpy as np

from hapwec_cli.model.matrix import (
    COLUMN,
    DNA,
    ENTRY,
    HI_C_CONTACT,
    NO_ENTRY,
    RNA,
    ROW,
    SAME_ALIGNMENT,
    SAME_BARCODE,
    SAME_TEMPLATE,
    ReadMatrix,
)
from hapwec_cli.model.observations import (
    BARCODED,
    CLIPPED_LEFT,
    CLIPPED_RIGHT,
    HI_C_MATES,
    SECOND_READ,
    SPLICED,
)
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

# How far apart two neighbouring sites of one molecule may be. Hi-C mates have no limit.
MAX_GAP = 1_000_000
_MAX_SPLIT_GAP, MAX_BARCODE_GAP = 100_000, 50_000
_DIPLOID = np.array([1, 1, 0, 0, 0, 0, 0, 0])


def build_matrix(
    observations: np.ndarray, sites: np.ndarray, loci: np.ndarray, copies: np.ndarray = _DIPLOID
) -> ReadMatrix:
    """`observations` are sorted by site, and the columns are `sites`, which index `loci`.

    `copies` has a row for each column, or one for all.
    """
    columns = np.zeros(len(sites), COLUMN)
    columns["locus"] = loci[sites]
    columns["copies"] = copies
    rows, entries = np.zeros(len(observations), ROW), np.empty(len(observations), ENTRY)
    matrix = ReadMatrix(columns, rows, entries, np.empty(len(sites) + 1, np.int64))
    row_count = _fill(observations, link_observations(observations, loci), sites, matrix)
    return matrix._replace(rows=rows[:row_count], entries=entries[: matrix.column_starts[-1]])


def link_observations(observations: np.ndarray, loci: np.ndarray) -> np.ndarray:
    """For each observation, the one before it on the same molecule, or -1."""
    previous = np.empty(len(observations), np.int32)
    _link(observations, loci, np.full(2 << len(observations).bit_length(), -1, np.int32), previous)
    return previous


@helper
def _join(earlier: Row, later: Row) -> int:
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
            join, limit = _join(earlier, seen), 2**31
            if join != HI_C_CONTACT:
                limit = MAX_BARCODE_GAP if join == SAME_BARCODE else _MAX_SPLIT_GAP
                limit = MAX_GAP if join == SAME_ALIGNMENT else limit
            if loci[seen.site] - loci[earlier.site] > limit:
                previous[index] = -1


@helper
def _switch_chance(join: int, distance: int) -> float:
    """Where learning starts: chimeras, shared barcodes and trans contacts grow with distance."""
    if join == SAME_ALIGNMENT:
        return min(1e-4 + 5e-8 * distance, 0.01)
    if join == SAME_TEMPLATE:
        return min(1e-3 + 1e-6 * distance, 0.05)
    if join == SAME_BARCODE:
        return min(3e-3 + 3e-7 * distance, 0.05)
    return min(0.01 + 2e-5 * math.sqrt(distance), 0.4)


@helper
def _merge_overlap(entry: Row, seen: Row) -> None:
    """Overlapping mates copy the same molecule's errors, so agreement adds nothing."""
    allele, quality = seen.allele, widen(seen.quality)
    if allele == entry.allele:
        entry.quality = max(widen(entry.quality), quality)
    elif quality > entry.quality:
        entry.allele, entry.quality = allele, quality - entry.quality
    else:
        entry.quality -= quality


@helper
def _extend_row(row: Row, seen: Row) -> None:
    if row.end == 0 or seen.start < row.start:
        row.start = seen.start
        row.clipped_start = seen.flags & CLIPPED_LEFT != 0
    if seen.end > row.end:
        row.end = seen.end
        row.clipped_end = seen.flags & CLIPPED_RIGHT != 0
    row.source = RNA if seen.flags & SPLICED or row.source == RNA else DNA


@kernel
def _fill(
    observations: np.ndarray, links: np.ndarray, sites: np.ndarray, matrix: ReadMatrix
) -> int:
    """Returns the number of rows. On the way, `links` turns into each observation's entry."""
    columns, rows, entries, column_starts = matrix
    index = count = row_count = 0
    for column in range(len(sites)):
        column_starts[column] = count
        while index < len(observations) and observations[index].site == sites[column]:
            seen, before = observations[index], links[index]
            previous = links[before] if before >= 0 else NO_ENTRY
            columns[column].context = seen.context
            if previous >= column_starts[column]:
                links[index] = previous
                _merge_overlap(entries[previous], seen)
            else:
                links[index] = count
                entry = entries[count]
                count += 1
                entry.column, entry.previous = column, previous
                entry.allele, entry.quality = seen.allele, seen.quality
                entry.gap_quality = min(seen.insertion_quality, seen.deletion_quality)
                entry.mapping_quality = seen.mapping_quality
                if previous == NO_ENTRY:
                    entry.row, entry.join, entry.switch_chance = row_count, SAME_ALIGNMENT, 0.0
                    row_count += 1
                else:
                    entry.row, entry.join = entries[previous].row, _join(observations[before], seen)
                    distance = columns[column].locus - columns[entries[previous].column].locus
                    entry.switch_chance = _switch_chance(widen(entry.join), distance)
            _extend_row(rows[entries[links[index]].row], seen)
            index += 1
    column_starts[len(sites)] = count
    return row_count

"""From what alignments show at sites to the read matrix, with a row for each molecule."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.molecules.chimeras import weigh_chimeras
from hapwec_cli.evidence.molecules.libraries import is_rna, without_umis
from hapwec_cli.evidence.molecules.links import NO_LINK, join_between, link_observations
from hapwec_cli.model.matrix import (
    COLUMN,
    ENTRY,
    NO_ENTRY,
    RNA,
    ROW,
    SAME_ALIGNMENT,
    SAME_BARCODE,
    SAME_TEMPLATE,
    ReadMatrix,
)
from hapwec_cli.model.observations import CLIPPED_LEFT, CLIPPED_RIGHT
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

_DIPLOID = np.array([1, 1, 0, 0, 0, 0, 0, 0])

# Where learning starts for each kind of join: the switch chance at no distance, what each base
# adds, and the most. Chimeras, barcodes that two molecules share and contacts between homologues
# all grow more likely with distance; for contacts it is the root of the distance that counts.
_ALIGNMENT_SWITCHES = 1e-4, 5e-8, 0.01
_TEMPLATE_SWITCHES = 1e-3, 1e-6, 0.05
_BARCODE_SWITCHES = 3e-3, 3e-7, 0.05
_CONTACT_SWITCHES = 0.01, 2e-5, 0.4


class TracedMatrix(NamedTuple):
    """A matrix, and what it was made from."""

    matrix: ReadMatrix
    observations: np.ndarray  # with only the barcodes that joined reads
    entry_of_observation: np.ndarray


def build_matrix(
    observations: np.ndarray, sites: np.ndarray, loci: np.ndarray, copies: np.ndarray = _DIPLOID
) -> ReadMatrix:
    """`observations` are sorted by site, and the columns are `sites`, which index `loci`.

    `copies` has a row for each column, or one for all.
    """
    return trace_matrix(observations, sites, loci, copies).matrix


def trace_matrix(
    observations: np.ndarray, sites: np.ndarray, loci: np.ndarray, copies: np.ndarray = _DIPLOID
) -> TracedMatrix:
    """As `build_matrix`, for those who must find their way back from an entry to its reads."""
    seen = without_umis(observations, loci)
    previous = link_observations(seen, loci)
    columns = np.zeros(len(sites), COLUMN)
    columns["locus"], columns["copies"] = loci[sites], copies
    rows, entries = np.zeros(len(seen), ROW), np.empty(len(seen), ENTRY)
    matrix = ReadMatrix(columns, rows, entries, np.empty(len(sites) + 1, np.int64))
    entry_of, first_seen = np.empty((2, len(seen)), np.int32)
    row_count = _fill(seen, previous, sites, matrix, entry_of, first_seen)
    matrix = matrix._replace(rows=rows[:row_count], entries=entries[: matrix.column_starts[-1]])
    rows["source"][entries["row"][entry_of[is_rna(seen, loci)]]] = RNA
    weigh_chimeras(matrix, seen, previous, first_seen)
    return TracedMatrix(matrix, seen, entry_of)


@kernel
def _fill(
    observations: np.ndarray,
    previous: np.ndarray,
    sites: np.ndarray,
    matrix: ReadMatrix,
    entry_of: np.ndarray,
    first_seen: np.ndarray,
) -> int:
    """Also fills in each observation's entry, and each entry's first observation.

    Returns the number of rows.
    """
    columns, rows, entries, column_starts = matrix
    index = entry_count = row_count = 0
    for column in range(len(sites)):
        column_starts[column] = entry_count
        while index < len(observations) and observations[index].site == sites[column]:
            seen, link = observations[index], previous[index]
            earlier_entry = NO_ENTRY if link == NO_LINK else entry_of[link]
            columns[column].context = seen.context
            if earlier_entry >= column_starts[column]:
                entry_of[index] = earlier_entry
                _merge_overlap(entries[earlier_entry], seen)
            else:
                entry = entries[entry_count]
                entry_of[index], first_seen[entry_count] = entry_count, index
                entry_count += 1
                _start_entry(entry, seen, column, earlier_entry)
                if earlier_entry == NO_ENTRY:
                    entry.row = row_count
                    row_count += 1
                else:
                    earlier = entries[earlier_entry]
                    join = join_between(observations[link], seen)
                    distance = columns[column].locus - columns[earlier.column].locus
                    entry.row, entry.join = earlier.row, join
                    entry.switch_chance = _switch_chance(join, distance)
            _extend_row(rows[entries[entry_of[index]].row], seen)
            index += 1
    column_starts[len(sites)] = entry_count
    return row_count


@helper
def _start_entry(entry: Row, seen: Row, column: int, previous: int) -> None:
    entry.column, entry.previous = column, previous
    entry.join, entry.switch_chance = SAME_ALIGNMENT, 0.0
    entry.allele, entry.quality = seen.allele, seen.quality
    entry.gap_quality = min(seen.insertion_quality, seen.deletion_quality)
    entry.mapping_quality = seen.mapping_quality


@helper
def _switch_chance(join: int, distance: int) -> float:
    if join == SAME_ALIGNMENT:
        return _growing(_ALIGNMENT_SWITCHES, float(distance))
    if join == SAME_TEMPLATE:
        return _growing(_TEMPLATE_SWITCHES, float(distance))
    if join == SAME_BARCODE:
        return _growing(_BARCODE_SWITCHES, float(distance))
    return _growing(_CONTACT_SWITCHES, math.sqrt(distance))


@helper
def _growing(switches: tuple[float, float, float], steps: float) -> float:
    least, per_step, most = switches
    return min(least + per_step * steps, most)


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

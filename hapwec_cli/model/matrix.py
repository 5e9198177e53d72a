"""The read matrix: all that any source of evidence says, and all that the solvers see."""

from typing import NamedTuple

import numpy as np

MAX_PLOIDY = 8
MAX_QUALITY = 60
NO_ENTRY = -1

# The context of a column: calls of each kind have error rates of their own.
SUBSTITUTION, INDEL, SHORT_REPEAT, LONG_REPEAT = range(4)
CONTEXTS = 4

# The source of a row. Those before RELATIVE are molecules, and only they count as depth.
DNA, RNA, RELATIVE, SCAFFOLD, PANEL = range(5)

# What joins an entry to the one before it in its row. Each kind fails at rates of its own.
SAME_ALIGNMENT, SAME_TEMPLATE, SAME_BARCODE, HI_C_CONTACT = range(4)
SAME_RELATIVE, SAME_SCAFFOLD, SAME_PANEL_PATH = range(4, 7)
JOINS = 7

# A call. Its distinct alleles are numbered from 0, in the order of the VCF.
COLUMN = np.dtype(
    [
        ("locus", np.int64),
        ("copies", np.uint8, MAX_PLOIDY),  # of each allele in the genotype; they sum to the ploidy
        ("context", np.uint8),
    ],
    align=True,
)

# Anything that tends to stay on one haplotype.
ROW = np.dtype(
    [
        ("start", np.int32),  # of a molecule's alignments; `end` is 0 if they are not known
        ("end", np.int32),
        ("source", np.uint8),
        ("clipped_start", np.bool_),
        ("clipped_end", np.bool_),
    ],
    align=True,
)

# What one row says of one column.
ENTRY = np.dtype(
    [
        ("column", np.int32),
        ("row", np.int32),
        ("previous", np.int32),  # the entry before it in its row, or NO_ENTRY
        ("switch_chance", np.float32),  # that the row has changed haplotype since `previous`
        ("join", np.uint8),
        ("allele", np.uint8),  # the likeliest of the column's alleles
        ("quality", np.uint8),  # its phred odds against the next; 0 says nothing
        ("gap_quality", np.uint8),  # the read's own rate of gaps, as phred
        ("mapping_quality", np.uint8),
    ],
    align=True,
)


class ReadMatrix(NamedTuple):
    """Entries are stored column by column; those of column j start at `column_starts[j]`."""

    columns: np.ndarray
    rows: np.ndarray
    entries: np.ndarray
    column_starts: np.ndarray


class Phasing(NamedTuple):
    """What a solver makes of each column. Only the reason of an unphased one has meaning."""

    alleles: np.ndarray  # (columns, ploidy): the allele on each haplotype
    blocks: np.ndarray  # numbered by their first column
    site_qualities: np.ndarray
    junction_qualities: np.ndarray
    reasons: np.ndarray

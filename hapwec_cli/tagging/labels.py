"""Finding, for each BAM record, the vote that it is to follow."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.molecules.links import MAX_BARCODE_GAP, MIDPOINT_SLACK
from hapwec_cli.evidence.molecules.naming import Molecule, identify_molecule, split_length
from hapwec_cli.evidence.reads.walking import ReadFilter, measure_cigar, sample_of, shape_flags
from hapwec_cli.formats.bam.records import (
    SECONDARY,
    SUPPLEMENTARY,
    UNMAPPED,
    cigar_range,
    find_tags,
    record_at,
)
from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.model.observations import HAS_MIDPOINT, NO_BARCODE
from hapwec_cli.runtime.kernels import Row, helper, kernel
from hapwec_cli.tagging.votes import ALIGNMENT, BARCODE, MATES, UNTAGGED, is_near_mate

LABEL = np.dtype(
    [
        ("at", np.int64),  # where the record starts in its buffer
        ("end", np.int64),
        ("contig", np.int32),
        ("start", np.int32),
        ("size", np.int32),
        ("phase_set", np.int32),
        ("quality", np.int32),
        ("haplotype", np.uint8),
        ("mapped", np.bool_),
        ("primary", np.bool_),
    ],
    align=True,
)
_SMALLEST_RECORD = 37
_BARCODE_REACH = MAX_BARCODE_GAP // 2  # so that two molecules of one barcode never claim a read

# How well a vote fits an alignment. The best fit wins, and among equals the highest quality.
_NOT_AT_ALL, _BY_BARCODE, _BY_TEMPLATE, _BY_MATE, _BY_OWN_ALLELES = range(5)
_QUALITY_BITS = 32


class Decisions(NamedTuple):
    votes: np.ndarray  # sorted by contig and key
    blocks: np.ndarray


def label_records(
    data: np.ndarray, reads: ReadFilter, decisions: Decisions, name: str
) -> np.ndarray:
    """A `LABEL` for each record."""
    labels = np.empty(len(data) // _SMALLEST_RECORD, LABEL)
    if (count := _label(data, reads, decisions, labels)) < 0:
        raise corrupt(name, "a record is damaged")
    return labels[:count]


@kernel
def _label(data: np.ndarray, reads: ReadFilter, decisions: Decisions, labels: np.ndarray) -> int:
    at = count = 0
    while at < len(data):
        record, label = record_at(data, at), labels[count]
        tags = find_tags(data, record)
        if not tags.intact:
            return -1
        cigar, cigar_end = cigar_range(data, record)
        extent = measure_cigar(data, cigar, cigar_end, record.position)
        label.at, label.size, label.haplotype = at, record.end - at, UNTAGGED
        label.contig, label.start = record.contig, record.position
        label.mapped = not record.flag & UNMAPPED
        label.end = extent.end if label.mapped else record.position + 1
        label.primary = not record.flag & (SECONDARY | SUPPLEMENTARY)
        at, count = record.end, count + 1
        # A secondary alignment is another guess at where the read belongs, not another part of it.
        if record.contig < 0 or record.flag & SECONDARY:
            continue
        shape, hard_clipped = shape_flags(data, cigar, cigar_end, extent, record.length)
        length = split_length(record, tags, shape, extent.read_bases + hard_clipped)
        molecule = identify_molecule(data, record, tags, length, reads.salt, reads.hi_c)
        contig, sample = reads.contig_numbers[record.contig], sample_of(data, record, reads)
        _follow_best_vote(label, molecule, contig, sample, decisions)
    return count


@helper
def _follow_best_vote(
    label: Row, molecule: Molecule, contig: int, sample: int, decisions: Decisions
) -> None:
    votes, blocks = decisions
    near_mate = is_near_mate(molecule.flags, molecule.key, label.start)
    best = _NOT_AT_ALL
    for by_barcode in range(1 if molecule.barcode == NO_BARCODE else 2):
        key = molecule.barcode if by_barcode else molecule.key
        slack = MIDPOINT_SLACK if molecule.flags & HAS_MIDPOINT and not by_barcode else 0
        for index in range(_first_vote(votes, contig, key - slack), len(votes)):
            vote = votes[index]
            if vote.contig != contig or vote.key > key + slack:
                break
            block = blocks[vote.block]
            fit = _fit(label, near_mate, vote, block) if block.sample == sample else _NOT_AT_ALL
            # Where a name is used twice, a midpoint that matches exactly tells the two apart.
            rank = ((2 * fit + (vote.key == key)) << _QUALITY_BITS) + vote.quality
            if fit != _NOT_AT_ALL and rank > best:
                best = rank
                label.haplotype, label.quality = vote.haplotype, vote.quality
                label.phase_set = block.phase_set


@helper
def _fit(label: Row, near_mate: bool, vote: Row, block: Row) -> int:
    """An alignment that shows no allele of a block follows others only if it lies in that block.

    A near mate may also lie beside it, short of any other block, so that a fragment stays whole.
    """
    if vote.kind == ALIGNMENT:
        return _BY_OWN_ALLELES if label.start == vote.start else _NOT_AT_ALL
    in_block = label.start < block.end and label.end > block.start
    if vote.kind == MATES:
        if not near_mate:
            return _NOT_AT_ALL
        if label.start == vote.start or label.end == vote.end:
            return _BY_OWN_ALLELES
        beside = block.room_start <= label.start and label.end <= block.room_end
        return _BY_MATE if in_block or beside or not label.mapped else _NOT_AT_ALL
    if vote.kind == BARCODE:
        in_reach = vote.start - _BARCODE_REACH < label.start < vote.end + _BARCODE_REACH
        return _BY_BARCODE if in_block and in_reach else _NOT_AT_ALL
    return _BY_TEMPLATE if in_block else _NOT_AT_ALL


@helper
def _first_vote(votes: np.ndarray, contig: int, key: int) -> int:
    """The first at or after this contig and key."""
    low, high = 0, len(votes)
    while low < high:
        middle = (low + high) >> 1
        vote = votes[middle]
        if vote.contig < contig or (vote.contig == contig and vote.key < key):
            low = middle + 1
        else:
            high = middle
    return low

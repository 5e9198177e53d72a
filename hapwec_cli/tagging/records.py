"""Finding each BAM record's haplotype, and writing it into the record or into a list."""

import numpy as np

from hapwec_cli.evidence.links import MAX_BARCODE_GAP
from hapwec_cli.evidence.reads.molecules import identify_molecule, split_length
from hapwec_cli.evidence.reads.walking import ReadFilter, measure_cigar, sample_of, shape_flags
from hapwec_cli.formats.bam.records import (
    SECONDARY,
    SUPPLEMENTARY,
    UNMAPPED,
    cigar_range,
    find_tags,
    record_at,
    tag_end,
)
from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.formats.files.binary import NEWLINE, TAB, ZERO, load_uint16, put_bytes, put_count
from hapwec_cli.runtime.kernels import helper, kernel

ROW = np.dtype(
    [
        ("at", np.int64),
        ("end", np.int64),
        ("contig", np.int32),
        ("start", np.int32),
        ("size", np.int32),
        ("phase_set", np.int32),
        ("quality", np.int32),
        ("haplotype", np.uint8),  # 0 if untagged
        ("mapped", np.bool_),
        ("primary", np.bool_),
    ],
    align=True,
)
LIST_HEADER = b"#readname\thaplotype\tphaseset\tchromosome\n"
_SMALLEST_RECORD, _ADDED_BYTES, _LINE_BYTES = 37, 18, 256 + 20
_NEAR_MATE = 5_000
_HP, _PS, _PC = (int.from_bytes(tag, "little") for tag in (b"HP", b"PS", b"PC"))
_BYTE, _INTEGER, _H = b"CiH"
_NONE = np.frombuffer(b"none\tnone", np.uint8)


def label_records(
    data: np.ndarray, reads: ReadFilter, decisions: np.ndarray, name: str
) -> np.ndarray:
    """A row for each record. `decisions` are those of `decide`."""
    rows = np.empty(len(data) // _SMALLEST_RECORD, ROW)
    if (count := _label(data, reads, decisions, rows)) < 0:
        raise corrupt(name, "a record is damaged")
    return rows[:count]


def retag(data: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records of `rows` with their new tags for any old ones; their starts, and their end."""
    out = np.empty(int(rows["size"].sum()) + _ADDED_BYTES * len(rows), np.uint8)
    offsets = np.zeros(len(rows) + 1, np.int64)
    _retag(data, rows, out, offsets)
    return out[: offsets[-1]], offsets


def list_lines(data: np.ndarray, rows: np.ndarray, names: np.ndarray, starts: np.ndarray) -> bytes:
    """A line per primary record. Contig k's name starts at `starts[k + 1]`, after that of none."""
    contigs = rows["contig"] + 1
    out = np.empty(int((starts[contigs + 1] - starts[contigs] + _LINE_BYTES).sum()), np.uint8)
    return out[: _list(data, rows, names, starts, out)].tobytes()


@kernel
def _label(data: np.ndarray, reads: ReadFilter, decisions: np.ndarray, rows: np.ndarray) -> int:
    at = count = 0
    while at < len(data):
        record, row = record_at(data, at), rows[count]
        tags = find_tags(data, record)
        if not tags.intact:
            return -1
        cigar, cigar_end = cigar_range(data, record)
        extent = measure_cigar(data, cigar, cigar_end, record.position)
        row.at, row.size, row.haplotype = at, record.end - at, 0
        row.contig, row.start, row.mapped = (
            record.contig,
            record.position,
            not record.flag & UNMAPPED,
        )
        row.end = extent.end if row.mapped else record.position + 1
        row.primary = not record.flag & (SECONDARY | SUPPLEMENTARY)
        at, count = record.end, count + 1
        # A secondary alignment is another guess at where the read belongs, not another part of it.
        if record.contig < 0 or record.flag & SECONDARY:
            continue
        shape, hard_clipped = shape_flags(data, cigar, cigar_end, extent, record.length)
        length = split_length(record, tags, shape, extent.read_bases + hard_clipped)
        found_molecule = identify_molecule(data, record, tags, length, reads.salt, reads.hi_c)
        molecule = found_molecule.barcode or found_molecule.key
        position = record.position
        if (
            record.mate_contig == record.contig
            and abs(position - record.mate_position) < _NEAR_MATE
        ):
            position = min(position, record.mate_position)  # so that both mates find the same
        contig, sample = reads.contig_numbers[record.contig], sample_of(data, record, reads)
        found = _find(decisions, contig, molecule, sample, position)
        if found >= 0:
            vote = decisions[found]
            row.haplotype = 1 if vote.evidence > 0 else 2
            row.phase_set, row.quality = vote.phase_set, abs(vote.evidence)
    return count


@helper
def _find(decisions: np.ndarray, contig: int, molecule: int, sample: int, position: int) -> int:
    low, high, reach = 0, len(decisions), MAX_BARCODE_GAP // 2
    while low < high:
        middle = (low + high) >> 1
        vote = decisions[middle]
        if vote.contig < contig or (vote.contig == contig and vote.molecule < molecule):
            low = middle + 1
        else:
            high = middle
    for index in range(low, len(decisions)):
        vote = decisions[index]
        if vote.contig != contig or vote.molecule != molecule:
            break
        if (
            vote.sample == sample
            and position + reach >= vote.first
            and position - reach <= vote.last
        ):
            return index
    return -1


@helper
def _put_integer(out: np.ndarray, at: int, value: int, size: int) -> int:
    for place in range(size):
        out[at + place] = value >> 8 * place & 255
    return at + size


@kernel
def _retag(data: np.ndarray, rows: np.ndarray, out: np.ndarray, offsets: np.ndarray) -> None:
    at = 0
    for index in range(len(rows)):
        row = rows[index]
        record, kept = record_at(data, row.at), row.at
        tag = record.tags
        while tag < record.end:
            name, following = load_uint16(data, tag), tag_end(data, tag, record.end)
            if name == _HP or name == _PS or name == _PC:
                at, kept = put_bytes(out, at, data, kept, tag), following
            tag = following
        at = put_bytes(out, at, data, kept, record.end)
        if row.haplotype:
            at = _put_integer(out, at, _HP | _BYTE << 16 | row.haplotype << 24, 4)
            at = _put_integer(out, at, _PS | _INTEGER << 16 | row.phase_set << 24, 7)
            at = _put_integer(out, at, _PC | _INTEGER << 16 | row.quality << 24, 7)
        _put_integer(out, offsets[index], at - offsets[index] - 4, 4)
        offsets[index + 1] = at


@kernel
def _list(
    data: np.ndarray, rows: np.ndarray, names: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> int:
    at = 0
    for index in range(len(rows)):
        row = rows[index]
        if not row.primary:
            continue
        record = record_at(data, row.at)
        at = put_bytes(out, at, data, record.name, record.cigar)
        out[at - 1] = TAB
        if row.haplotype:
            out[at], out[at + 1], out[at + 2] = _H, ZERO + row.haplotype, TAB
            at = put_count(out, at + 3, row.phase_set)
        else:
            at = put_bytes(out, at, _NONE, 0, len(_NONE))
        out[at] = TAB
        at = put_bytes(out, at + 1, names, starts[row.contig + 1], starts[row.contig + 2])
        out[at], at = NEWLINE, at + 1
    return at

"""The layout of a BAM record, for kernels. numba checks no bounds, so every length is checked."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.bam.conversion import CONVERSION_TAGS, conversion_flags
from hapwec_cli.formats.files.binary import (
    find_byte,
    load_int32,
    load_int64,
    load_uint8,
    load_uint16,
    load_uint32,
    prefetch,
)
from hapwec_cli.model.loci import locus_at
from hapwec_cli.runtime.kernels import helper, kernel

PAIRED, UNMAPPED, REVERSE, SECOND_MATE = 0x1, 0x4, 0x10, 0x80
SECONDARY, QC_FAILED, DUPLICATE, SUPPLEMENTARY = 0x100, 0x200, 0x400, 0x800
MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)
# Bit n is set if operation n uses up reference bases, or bases of the read.
USES_REFERENCE, USES_READ = 0b110001101, 0b110010011
MISSING_QUALITY = 0xFF
MAX_RECORD_BYTES = 1 << 29
UNPLACED = 2**63 - 1
INTACT, DAMAGED, UNSORTED = range(3)
_FIXED_BYTES = 36
_LOW_BITS, _HIGH_BITS = 0x0101010101010101, ~0x7F7F7F7F7F7F7F7F  # of each byte in a word
_STRING, _HEX, _ARRAY = b"ZHB"
USED_TAGS = ("RG", "BX", "SA", "CG", "MI", "VX", "dx", *CONVERSION_TAGS)
_READ_GROUP, _BARCODE, _OTHER_PARTS, _LONG_CIGAR, _MOLECULE = (
    int.from_bytes(tag, "little") for tag in (b"RGZ", b"BXZ", b"SAZ", b"CGB", b"MIZ")
)
# Integers of any width, whose first byte tells the values that matter.
_VALID_BARCODE, _DUPLEX = (int.from_bytes(name, "little") for name in (b"VX", b"dx"))
_MINUS_ONE = 0xFF
_VALUE_BYTES = np.zeros(256, np.uint8)
_VALUE_BYTES[list(b"AcCsSiIfd")] = [1, 1, 1, 2, 2, 4, 4, 4, 8]


class Record(NamedTuple):
    """Fixed fields, and where in the buffer the variable ones start."""

    contig: int
    position: int
    mapping_quality: int
    flag: int
    mate_contig: int
    mate_position: int
    length: int
    operations: int
    name: int
    cigar: int
    bases: int
    qualities: int
    tags: int
    end: int


class Tags(NamedTuple):
    """Of the first five tags, where the value starts, or 0 if the record lacks it."""

    intact: bool
    read_group: int
    barcode: int  # 0 too if VX marks it as invalid
    other_parts: int
    long_cigar: int
    molecule: int
    duplex_parent: bool  # one strand of a Nanopore molecule that another record has whole
    conversion: int  # as observation flags


@helper
def record_at(data: np.ndarray, at: int) -> Record:
    length, operations = load_uint32(data, at + 20), load_uint16(data, at + 16)
    cigar = at + _FIXED_BYTES + load_uint8(data, at + 12)
    bases = cigar + 4 * operations
    qualities = bases + ((length + 1) >> 1)
    return Record(
        load_int32(data, at + 4),
        load_int32(data, at + 8),
        load_uint8(data, at + 13),
        load_uint16(data, at + 18),
        load_int32(data, at + 24),
        load_int32(data, at + 28),
        length,
        operations,
        at + _FIXED_BYTES,
        cigar,
        bases,
        qualities,
        qualities + length,
        at + 4 + load_uint32(data, at),
    )


@kernel
def scan_records(data: np.ndarray, contigs: int) -> tuple[int, int, int, int]:
    """Check the whole records in `data`, which `record_at` may then be trusted on.

    Returns where they end, the first and last locus of POS, and any fault.
    """
    at, first, last = 0, -1, -1
    while at + _FIXED_BYTES <= len(data):
        record = record_at(data, at)
        if record.tags > record.end or record.end - at > MAX_RECORD_BYTES:
            return at, first, last, DAMAGED
        if not -1 <= record.contig < contigs or record.cigar == record.name or record.position < -1:
            return at, first, last, DAMAGED
        prefetch(data, at + 16 * (record.end - at))  # short reads are all about one size
        if record.end > len(data):
            break
        locus = UNPLACED if record.contig < 0 else locus_at(record.contig, record.position + 1)
        # Tools disagree on where unmapped reads belong, and they carry no evidence.
        if locus < last and not record.flag & UNMAPPED:
            return at, first, last, UNSORTED
        if not record.flag & UNMAPPED:
            first, last = locus if first < 0 else first, locus
        at = record.end
    return at, first, last, INTACT


@helper
def _string_end(data: np.ndarray, at: int, end: int) -> int:
    """Eight bytes at a time, since a read's methylation tag has thousands."""
    while at + 8 <= end:
        word = load_int64(data, at)
        if (word - _LOW_BITS) & ~word & _HIGH_BITS:  # only a zero byte borrows its high bit
            break
        at += 8
    return find_byte(data, at, end, 0)


@helper
def tag_end(data: np.ndarray, at: int, end: int) -> int:
    """Where the tag at `at` ends; past `end` if it is damaged."""
    if at + 4 > end:
        return end + 1
    kind = load_uint8(data, at + 2)
    if kind == _STRING or kind == _HEX:
        return _string_end(data, at + 3, end) + 1
    if kind == _ARRAY:
        size = _VALUE_BYTES[load_uint8(data, at + 3)]
        return at + 8 + size * load_uint32(data, at + 4) if size and at + 8 <= end else end + 1
    return at + 3 + _VALUE_BYTES[kind] if _VALUE_BYTES[kind] else end + 1


@helper
def find_tags(data: np.ndarray, record: Record) -> Tags:
    read_group = barcode = other_parts = long_cigar = molecule = conversion = 0
    valid_barcode, duplex_parent = True, False
    at = record.tags
    while at < record.end:
        following = tag_end(data, at, record.end)
        if following > record.end:
            return Tags(False, 0, 0, 0, 0, 0, False, 0)
        name, tag = load_uint16(data, at), load_uint32(data, at) & 0xFFFFFF  # the tag has its type
        if tag == _READ_GROUP:
            read_group = at + 3
        elif tag == _BARCODE:
            barcode = at + 3
        elif tag == _OTHER_PARTS:
            other_parts = at + 3
        elif tag == _LONG_CIGAR and _VALUE_BYTES[load_uint8(data, at + 3)] == 4:
            long_cigar = at + 4
        elif tag == _MOLECULE:
            molecule = at + 3
        elif name == _VALID_BARCODE:
            valid_barcode = load_uint8(data, at + 3) != 0
        elif name == _DUPLEX:
            duplex_parent = load_uint8(data, at + 3) == _MINUS_ONE
        else:
            conversion |= conversion_flags(data, at, following, record.flag & REVERSE != 0)
        at = following
    barcode = barcode if valid_barcode else 0
    return Tags(
        True, read_group, barcode, other_parts, long_cigar, molecule, duplex_parent, conversion
    )


@helper
def cigar_range(data: np.ndarray, record: Record) -> tuple[int, int]:
    """The CIGAR's bytes. Past 65,535 operations it is in the CG tag, behind a placeholder."""
    if record.operations == 2 and load_uint32(data, record.cigar) == record.length << 4 | SOFT_CLIP:
        count_at = find_tags(data, record).long_cigar
        if count_at:
            return count_at + 4, count_at + 4 + 4 * load_uint32(data, count_at)
    return record.cigar, record.bases

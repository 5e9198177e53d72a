"""Telling which alignments come from one piece of DNA."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.bam.records import PAIRED, SECOND_MATE, SUPPLEMENTARY, Record, Tags
from hapwec_cli.formats.barcodes import barcode_hash
from hapwec_cli.formats.files.binary import find_byte, hash_bytes, load_uint8, mix, parse_count
from hapwec_cli.model.loci import contig_of, locus_at
from hapwec_cli.model.observations import (
    CLIPPED_LEFT,
    CLIPPED_RIGHT,
    FAR_PART,
    HAS_MIDPOINT,
    HI_C_MATES,
    NO_BARCODE,
    SECOND_READ,
    SHORT_FRAGMENT,
)
from hapwec_cli.runtime.kernels import helper

_TELLING_OPERATIONS = 12
_UUID_LENGTH, _UUID_FIRST_DASH = 36, 8
_COMMA, _SLASH, _COLON, _DASH = b",/:-"


class Molecule(NamedTuple):
    """The fields of an observation that say what its alignment is part of."""

    key: int
    barcode: int
    library: int
    flags: int


@helper
def identify_molecule(
    data: np.ndarray, record: Record, tags: Tags, full_length: int, salt: int, hi_c: bool
) -> Molecule:
    """Names alone will not do, since merged runs repeat them.

    `full_length` is from `split_length`, and `salt` keeps files apart.
    """
    library = hash_bytes(salt, data, tags.read_group, _value_end(data, tags.read_group, record))
    if record.flag & PAIRED:
        key, flags = _identify_mate(data, record, tags, library)
        flags |= HI_C_MATES if hi_c else 0
    else:
        key, flags = _identify_single(data, record, tags, full_length, library, hi_c)
    flags |= FAR_PART if tags.other_parts else 0
    barcode = NO_BARCODE
    if tags.barcode:
        barcode = barcode_hash(data, tags.barcode, _value_end(data, tags.barcode, record))
    return Molecule(key, barcode, library & 0xFFFF, flags)


@helper
def split_length(record: Record, tags: Tags, shape: int, length: int) -> int:
    """The read's `length`, hard clips included, if it may have other parts; otherwise 0."""
    clipped = shape & (CLIPPED_LEFT | CLIPPED_RIGHT)
    return max(length, 1) if clipped or tags.other_parts or record.flag & SUPPLEMENTARY else 0


@helper
def _value_end(data: np.ndarray, start: int, record: Record) -> int:
    """Of a string tag. One that the record lacks is empty."""
    return find_byte(data, start, record.end, 0) if start else 0


@helper
def _identify_mate(data: np.ndarray, record: Record, tags: Tags, library: int) -> tuple[int, int]:
    flags = SECOND_READ if record.flag & SECOND_MATE else 0
    name_end = record.cigar - 1
    if name_end - 2 > record.name and load_uint8(data, name_end - 2) == _SLASH:
        name_end -= 2
    name = hash_bytes(library, data, record.name, name_end)
    if record.mate_contig != record.contig or record.mate_position < 0:
        return mix(name, flags if record.mate_contig >= 0 else 0), flags
    position = record.position
    if record.flag & SUPPLEMENTARY and tags.other_parts:  # SA names the primary alignment first
        start = find_byte(data, tags.other_parts, record.end, _COMMA) + 1
        position = parse_count(data, start, find_byte(data, start, record.end, _COMMA)) - 1
    flags |= FAR_PART if abs(position - record.mate_position) > SHORT_FRAGMENT else 0
    midpoint = (position + record.mate_position) >> 1
    return locus_at(contig_of(name), max(midpoint, 0) & 0x7FFFFFFF), flags | HAS_MIDPOINT


@helper
def _identify_single(
    data: np.ndarray, record: Record, tags: Tags, full_length: int, library: int, hi_c: bool
) -> tuple[int, int]:
    name_start, name_end = record.name, record.cigar - 1
    is_part = full_length > 0
    if hi_c and tags.molecule:  # Pore-C tools cut a read up, and name it in MI
        name_start, name_end = tags.molecule, _value_end(data, tags.molecule, record)
        is_part = True
    elif hi_c and _is_named_as_part(data, name_start, name_end):
        name_end, is_part = name_start + _UUID_LENGTH, True
    name = hash_bytes(library, data, name_start, name_end)
    if is_part:
        return (name, HI_C_MATES) if hi_c else (mix(name, full_length), 0)
    # A CIGAR of many operations tells reads apart as well as their bases do, in far fewer bytes.
    start, end = record.bases, record.qualities
    if record.operations >= _TELLING_OPERATIONS:
        start, end = record.cigar, record.cigar + 4 * _TELLING_OPERATIONS
    return hash_bytes(mix(mix(name, record.position), record.length), data, start, end), 0


@helper
def _is_named_as_part(data: np.ndarray, start: int, end: int) -> bool:
    """Whether a name is a Nanopore read's UUID, a colon, and which part of the read this is."""
    return (
        end - start > _UUID_LENGTH
        and load_uint8(data, start + _UUID_LENGTH) == _COLON
        and load_uint8(data, start + _UUID_FIRST_DASH) == _DASH
    )

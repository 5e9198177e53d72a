"""Telling which alignments come from one piece of DNA."""

import numpy as np

from hapwec_cli.formats.bam.records import PAIRED, SECOND_MATE, SUPPLEMENTARY, Record, Tags
from hapwec_cli.formats.files.binary import (
    ZERO,
    find_byte,
    hash_bytes,
    load_uint8,
    mix,
    parse_count,
)
from hapwec_cli.model.observations import BARCODED, HI_C_MATES, SECOND_READ
from hapwec_cli.runtime.kernels import helper

MAX_INSERT = 50_000  # above any mate-pair library; further apart, only Hi-C mates are trusted
_TELLING_OPERATIONS = 12
_COMMA, _SLASH, _UNDERSCORE, _DASH, _A, _D = b",/_-AD"


@helper
def identify_molecule(
    data: np.ndarray, record: Record, tags: Tags, full_length: int, salt: int, hi_c: bool
) -> tuple[int, int]:
    """A hash that the molecule's alignments share, and their observation flags.

    Names alone will not do, since merged runs repeat them. `full_length` counts hard clips, and
    `salt` keeps files apart.
    """
    flags = SECOND_READ if record.flag & SECOND_MATE else 0
    if tags.read_group:
        salt = hash_bytes(
            salt, data, tags.read_group, find_byte(data, tags.read_group, record.end, 0)
        )
    if tags.barcode:
        end = find_byte(data, tags.barcode, record.end, 0)
        if _is_real_barcode(data, tags.barcode, end):
            return hash_bytes(1, data, tags.barcode, end), flags | BARCODED
    name_end = record.cigar - 1
    if record.flag & PAIRED and name_end - 2 > record.name and data[name_end - 2] == _SLASH:
        name_end -= 2
    molecule = hash_bytes(salt, data, record.name, name_end)
    if record.flag & PAIRED:
        flags |= HI_C_MATES if hi_c else 0
        if record.mate_contig != record.contig or record.mate_position < 0:
            return mix(molecule, flags if record.mate_contig >= 0 else 0), flags
        position = record.position
        if record.flag & SUPPLEMENTARY and tags.other_parts:
            start = find_byte(data, tags.other_parts, record.end, _COMMA) + 1
            position = parse_count(data, start, find_byte(data, start, record.end, _COMMA)) - 1
        if abs(position - record.mate_position) > MAX_INSERT and not hi_c:
            return mix(molecule, flags), flags
        return mix(molecule, position + record.mate_position), flags
    if tags.other_parts:
        return mix(molecule, full_length), flags
    # A CIGAR of many operations tells reads apart as well as their bases do, in far fewer bytes.
    start, end = record.bases, record.qualities
    if record.operations >= _TELLING_OPERATIONS:
        start, end = record.cigar, record.cigar + 4 * _TELLING_OPERATIONS
    molecule = mix(mix(molecule, record.position), record.length)
    return hash_bytes(molecule, data, start, end), flags


@helper
def _is_real_barcode(data: np.ndarray, start: int, end: int) -> bool:
    """stLFR writes 0 and haplotagging writes 00 for a segment that could not be read."""
    digits = nonzero = 0
    for at in range(start, end + 1):
        byte = load_uint8(data, at)
        if byte == 0 or byte == _UNDERSCORE or byte == _DASH or _A <= byte <= _D:
            if digits and not nonzero:
                return False
            if byte == _DASH:
                break
            digits = nonzero = 0
        else:
            digits, nonzero = digits + 1, nonzero + (byte != ZERO)
    return end > start + 1

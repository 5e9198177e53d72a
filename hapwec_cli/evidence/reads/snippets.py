"""Cutting out a read's bases around a site that it covers.

Alleles are called later, when all of a site's snippets can vote on its flanks.
"""

from typing import Any, NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import MAX_ALLELE
from hapwec_cli.formats.bam.records import (
    DELETION,
    MISSING_QUALITY,
    SKIP,
    SOFT_CLIP,
    USES_READ,
    USES_REFERENCE,
    Record,
    cigar_range,
)
from hapwec_cli.formats.files.binary import (
    load_uint8,
    load_uint32,
)
from hapwec_cli.model.observations import C_TO_T, G_TO_A
from hapwec_cli.runtime.kernels import Row, formula, helper, widen

# A site's window: its REF and margins. Indels are left-aligned, so their repeats run to the right.
MARGIN, REPEAT_MARGIN = 11, 43
MAX_WINDOW = MARGIN + MAX_ALLELE + REPEAT_MARGIN
MAX_SNIPPET = 2 * MAX_WINDOW
BREAKPOINT_MARGIN = 100  # an alignment that stops this near a structural call may be clipped by it

# A snippet's base is 16 bits: offset in the window (8), inserted (1), quality / 2 (5), base (2).
OFFSET_SHIFT, INSERTED, QUALITY_SHIFT, QUALITY_MASK, BASE_MASK = 8, 0x80, 2, 0x1F, 3
NO_QUALITY = QUALITY_MASK
UNREAD, AS_REFERENCE = 0, 1  # the base when the quality bits are 0
DELETED = 0xFF << OFFSET_SHIFT | INSERTED  # the whole snippet of a read with a long gap at the site
_C_OR_T, _G_OR_A = 0b1010, 0b0101  # a bit for each base code
_LEVELS = np.append(np.clip((np.arange(MISSING_QUALITY) + 1) // 2, 1, NO_QUALITY - 1), NO_QUALITY)
_PACKED = np.full((256, 16), UNREAD, np.uint8)  # by BAM's quality and base code
_PACKED[:, 0] = AS_REFERENCE
_PACKED[:, [1, 2, 4, 8]] = (_LEVELS[:, None] << QUALITY_SHIFT) + np.arange(4)
_PACKED_FLAT = _PACKED.ravel()


class Snippets(NamedTuple):
    observations: np.ndarray
    pool: np.ndarray


@helper
def window_width(site: Row) -> int:
    """A larger change tends to lie in a longer repeat."""
    after = REPEAT_MARGIN + 2 * abs(widen(site.gain)) if site.near_gap else MARGIN
    return min(MARGIN + site.ref_length + after, MAX_WINDOW)


@helper
def possible_bases(base: int, flags: int) -> int:
    """A bit for each base that a read's base may stand for, given the observation's flags."""
    possible = 1 << base
    if flags & C_TO_T and possible & _C_OR_T:
        return _C_OR_T
    return _G_OR_A if flags & G_TO_A and possible & _G_OR_A else possible


@helper
def store_number(snippet: np.ndarray, index: int, number: int) -> None:
    """The snippet of a structural site holds numbers of 32 bits, each in place of two bases."""
    snippet[2 * index + 1], snippet[2 * index] = divmod(number, 1 << 16)


@formula
def load_number(snippet: Any, index: int) -> Any:
    return snippet[2 * index] + snippet[2 * index + 1] * np.int64(1 << 16)


@helper
def advance_cigar(
    data: np.ndarray, cigar: int, cigar_end: int, position: int, base: int, target: int
) -> tuple[int, int, int]:
    """Move to the operation that covers reference position `target`."""
    while cigar < cigar_end:
        word = load_uint32(data, cigar)
        operation, size = word & 15, word >> 4
        following = position + (size & -(USES_REFERENCE >> operation & 1))
        if following > target:
            break
        cigar, position, base = cigar + 4, following, base + (size & -(USES_READ >> operation & 1))
    return cigar, position, base


@helper
def cut_snippet(
    data: np.ndarray,
    record: Record,
    cigar: int,
    cigar_end: int,
    position: int,
    base: int,
    site: Row,
    out: np.ndarray,
) -> int:
    """Write the bases of the exon that covers the site, within its window; return their number."""
    if site.structure:  # only where the CIGAR is, for `measure_gaps`
        for index, offset in enumerate(cigar_range(data, record)):
            store_number(out, index, offset)
        return 4
    if site.position + site.prefix < record.position:
        return 0
    origin, width = site.position - MARGIN, window_width(site)
    anchor = MARGIN + site.prefix - (site.prefix == site.ref_length)
    offset, length = position - origin, 0
    while cigar < cigar_end and offset < width:
        word = load_uint32(data, cigar)
        operation, size = word & 15, word >> 4
        on_reference, on_read = USES_REFERENCE >> operation & 1, USES_READ >> operation & 1
        if operation == SKIP:
            if offset > anchor:
                break
            if offset + size > anchor:
                return 0
            length = 0
        elif operation == DELETION:
            if site.deletable and size > MARGIN and offset <= anchor < offset + size:
                out[0] = DELETED
                return 1
        elif on_read and operation != SOFT_CLIP and (on_reference or length):
            first, last = (
                (max(-offset, 0), min(size, width - offset)) if on_reference else (0, size)
            )
            if length + last - first > MAX_SNIPPET:
                return 0
            where = (offset + first) << OFFSET_SHIFT | (0 if on_reference else INSERTED)
            for index in range(base + first, base + last):
                code = load_uint8(data, record.bases + (index >> 1)) >> (~index & 1) * 4 & 15
                quality = load_uint8(data, record.qualities + index)
                out[np.uint64(length)] = where | load_uint8(_PACKED_FLAT, quality << 4 | code)
                where, length = where + (on_reference << OFFSET_SHIFT), length + 1
        cigar, offset, base = cigar + 4, offset + size * on_reference, base + size * on_read
    return length if offset > anchor else 0

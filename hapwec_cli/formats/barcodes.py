"""The barcodes of linked reads, as BAM tags and fragment files spell them."""

import numpy as np

from hapwec_cli.formats.files.binary import NINE, ZERO, find_byte, hash_bytes, load_uint8
from hapwec_cli.model.observations import NO_BARCODE
from hapwec_cli.runtime.kernels import helper

SHAPED_LIKE_UMI = 1  # the lowest bit of a hash
_LONGEST_UMI = 12  # linked reads have 14 bases or more, a library number, or no bases at all
_DASH, _N = b"-N"
_IS_BASE = np.zeros(256, np.bool_)
_IS_BASE[list(b"ACGTN+_-")] = True  # with what stands between the segments of a barcode


@helper
def barcode_hash(text: np.ndarray, start: int, end: int) -> int:
    """32 bits, or `NO_BARCODE` for one that was not read whole, which many molecules share."""
    suffix = end - 1  # as in ACGT-1, where the number is the library's
    while suffix > start and ZERO <= load_uint8(text, suffix) <= NINE:
        suffix -= 1
    proper_end = suffix if suffix > start and load_uint8(text, suffix) == _DASH else end
    too_short = end - start < 2  # a placeholder, such as *
    if too_short or _has_unread_base(text, start, proper_end):
        return NO_BARCODE
    if _has_unread_segment(text, start, proper_end):
        return NO_BARCODE
    hashed = max(hash_bytes(1, text, start, end) >> 32 & 0xFFFFFFFE, 2)
    short = proper_end == end and end - start <= _LONGEST_UMI and _is_bases(text, start, end)
    return hashed | SHAPED_LIKE_UMI if short else hashed


@helper
def _has_unread_base(text: np.ndarray, start: int, end: int) -> bool:
    """10x and TELL-seq barcodes are bases, with N for one that could not be read."""
    return find_byte(text, start, end, _N) < end and _is_bases(text, start, end)


@helper
def _is_bases(text: np.ndarray, start: int, end: int) -> bool:
    while start < end and _IS_BASE[load_uint8(text, start)]:
        start += 1
    return start == end


@helper
def _has_unread_segment(text: np.ndarray, start: int, end: int) -> bool:
    """stLFR (12_0_7) and haplotagging (A12C00B07D33) number an unread segment 0."""
    in_number = all_zero = False
    for at in range(start, end):
        byte = load_uint8(text, at)
        if ZERO <= byte <= NINE:
            all_zero = byte == ZERO and (all_zero or not in_number)
            in_number = True
        elif all_zero:
            return True
        else:
            in_number = False
    return all_zero

"""HapCUT2's fragment files: one molecule a line, with its alleles by VCF record number."""

import re
from codecs import BOM_UTF8
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.barcodes import barcode_hash
from hapwec_cli.formats.files.binary import (
    NEWLINE,
    NINE,
    SPACE,
    ZERO,
    as_array,
    find_byte,
    load_int32,
    load_uint8,
    parse_count,
)
from hapwec_cli.formats.files.opening import display_name, own_path, spool
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces, whole_lines
from hapwec_cli.model.observations import NO_BARCODE
from hapwec_cli.runtime.kernels import helper, kernel

ORDINARY, HI_C, LINKED = range(3)
FRAGMENT_CALL = np.dtype(
    [
        ("record", np.int64),  # counted from 0 over all the VCF's records
        ("barcode", np.uint32),  # a hash, or NO_BARCODE
        ("line", np.int32),
        ("allele", np.uint8),
        ("quality", np.uint8),
        ("kind", np.uint8),
        ("second_mate", np.uint8),
    ]
)
_FIRST_LINE = re.compile(rb"\s*\d+[ \t]+\S+[ \t]+\d+[ \t]+[^\s]")
_SAM_LINE = re.compile(rb"([^\t\n]*\t){5}(\*|\d+[MIDNSHP=X])")
_NULL = int.from_bytes(b"NULL", "little")
_PHRED_ZERO = ord("!")  # there is no highest: summed qualities run past "~"


@dataclass(frozen=True)
class Fragments:
    name: str
    calls: np.ndarray  # in the order of the VCF's records
    records: np.ndarray  # their `record` field, contiguous for searching


def looks_like_fragments(content: bytes) -> bool:
    content = content.removeprefix(BOM_UTF8)
    return bool(_FIRST_LINE.match(content) and not _SAM_LINE.match(content))


def read_fragments(path: FilePath, file: BinaryIO, start: bytes, cleanup: ExitStack) -> Fragments:
    """`start` is what was read of `file` already."""
    name, stored = display_name(path), own_path(path, file) or spool(file, start, cleanup)
    parts, line = [], 1
    for text in whole_lines(read_pieces(stored, name), name):
        calls = np.empty(len(text), FRAGMENT_CALL)
        count, line = parse_fragments(as_array(text.removeprefix(BOM_UTF8)), line, calls)
        if count < 0:
            raise HapwecError(
                f"{name}, line {line}: not a whole fragment; expected a count of runs, a name,"
                " each run's index and alleles, and one quality for each allele"
            )
        parts.append(calls[:count].copy())
    calls = np.concatenate(parts)
    calls = calls.take(np.argsort(calls["record"], kind="stable"))
    return Fragments(name, calls, calls["record"].copy())


@helper
def _next_word(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end and load_uint8(text, start) <= SPACE:
        start += 1
    stop = start
    while stop < end and load_uint8(text, stop) > SPACE:
        stop += 1
    return start, stop


@kernel
def parse_fragments(text: np.ndarray, line: int, calls: np.ndarray) -> tuple[int, int]:
    """Returns the number of calls and the next line's number, or -1 and the faulty line's."""
    count = at = 0
    while at < len(text):
        end = find_byte(text, at, len(text), NEWLINE)
        count = _parse_line(text, at, end, line, calls, count)
        if count < 0:
            break
        at, line = end + 1, line + 1
    return count, line


@helper
def _parse_line(
    text: np.ndarray, at: int, end: int, line: int, calls: np.ndarray, count: int
) -> int:
    words = quality = quality_end = 0
    start, stop = _next_word(text, at, end)
    runs = parse_count(text, start, stop)
    while start < end:
        words, quality, quality_end = words + 1, start, stop
        start, stop = _next_word(text, stop, end)
    if words == 0:
        return count
    leading = words - 1 - 2 * runs  # the two formats differ in this alone
    if runs < 1 or (leading != 2 and leading != 5):
        return -1
    kind = barcode = record = 0
    second_mate, stop = -1, at
    for word in range(words - 1):
        start, stop = _next_word(text, stop, end)
        if word >= leading and (word - leading) & 1:
            for digit in range(start, stop):
                if quality == quality_end or not ZERO <= text[digit] <= NINE:
                    return -1
                call = calls[count]
                call.record, call.line, call.kind, call.barcode = record - 1, line, kind, barcode
                call.allele, call.quality = text[digit] - ZERO, text[quality] - _PHRED_ZERO
                call.second_mate = 0 < second_mate <= record
                count, record, quality = count + 1, record + 1, quality + 1
        elif word >= leading:
            record = parse_count(text, start, stop)
            if record < 1:
                return -1
        elif word == 2:
            kind = parse_count(text, start, stop)
            if not ORDINARY <= kind <= LINKED:
                return -1
        elif word == 3 and kind == LINKED:
            missing = stop - start == 4 and load_int32(text, start) == _NULL
            barcode = NO_BARCODE if missing else barcode_hash(text, start, stop)
        elif word == 3:
            second_mate = parse_count(text, start, stop)
    return count if quality == quality_end else -1

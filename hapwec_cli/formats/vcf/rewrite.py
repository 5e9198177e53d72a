"""Writing phase into VCF records, leaving every other byte as it was."""

import numpy as np

from hapwec_cli.formats.files.binary import (
    NEWLINE,
    TAB,
    find_byte,
    load_uint8,
    put_bytes,
    put_count,
)
from hapwec_cli.formats.vcf.lines import (
    BAR,
    CHROM,
    COLON,
    DOT,
    FORMAT,
    LINE_END,
    SAMPLES,
    SLASH,
    VcfBatch,
)
from hapwec_cli.model.phase import NO_JUNCTION, NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

# The keys that we write, in the order in which they are added; then GT, and keys of older phase.
_KEYS = [b"PS", b"PQ", b"JQ", b"UR", b"GT", b"PSL", b"PSO", b"PSQ", b"HP"]
_KEY_CODES = np.array([int.from_bytes(key) for key in _KEYS])
_SET, _QUALITY, _JUNCTION, _REASON, _GENOTYPE = range(5)
_OTHER = -1
_MOST_ADDED = 48  # bytes, for one call
_NAMES = [b"." if reason == Reason.PHASED else reason.name.lower().encode() for reason in Reason]
REASON_TEXT = np.frombuffer(b"".join(_NAMES), np.uint8)
REASON_STARTS = np.cumsum([0, *map(len, _NAMES)])


def rewrite_records(
    batch: VcfBatch,
    slot_of_column: np.ndarray,
    sites: np.ndarray,
    phases: np.ndarray,
    clear_hp: bool,
) -> np.ndarray:
    """`sites` and `phases` are the batch's, in file order. Wanted samples lose any older phase."""
    key_bytes = batch.fields[:, SAMPLES] - batch.fields[:, FORMAT]
    # A call may have each value padded or emptied to ":.", and a site gains our keys and values.
    padding = 2 * int(key_bytes.sum()) * int((slot_of_column >= 0).sum())
    out = np.empty(len(batch.text) + 1 + padding + 2 * _MOST_ADDED * len(sites), np.uint8)
    known = len(_KEYS) - (not clear_hp)
    size = _rewrite(
        batch.text,
        batch.fields,
        batch.ordinals,
        slot_of_column,
        sites,
        phases,
        known,
        np.empty(int(key_bytes.max()) + len(_KEYS), np.int64),
        out,
    )
    return out[:size]


@helper
def _put_genotype(out: np.ndarray, at: int, site: Row, phase: Row) -> int:
    for haplotype in range(site.ploidy):
        if haplotype:
            out[at] = BAR
            at += 1
        at = put_count(out, at, widen(site.numbers[phase.alleles[haplotype]]))
    return at


@helper
def put_value(out: np.ndarray, at: int, phase: Row, key: int) -> int:
    """Write one of our four fields, or a dot."""
    if key == _REASON:
        return put_bytes(
            out, at, REASON_TEXT, REASON_STARTS[phase.reason], REASON_STARTS[phase.reason + 1]
        )
    if phase.reason or (key == _JUNCTION and phase.junction_quality == NO_JUNCTION):
        out[at] = DOT
        return at + 1
    value = (
        phase.phase_set
        if key == _SET
        else phase.site_quality
        if key == _QUALITY
        else phase.junction_quality
    )
    return put_count(out, at, widen(value))


@helper
def _read_keys(
    text: np.ndarray, start: int, end: int, known: int, keys: np.ndarray
) -> tuple[int, int]:
    """Classify a record's FORMAT keys. Returns their number, and a bit for each known one."""
    count = present = 0
    while start < end:
        stop, code = find_byte(text, start, end, COLON), 0
        for at in range(start, stop if stop - start <= 3 else start):
            code = code << 8 | load_uint8(text, at)
        keys[count] = _OTHER
        for key in range(known):
            if code == _KEY_CODES[key] and not present >> key & 1:
                keys[count], present = key, present | 1 << key
        start, count = stop + 1, count + 1
    return count, present


@kernel
def _rewrite(
    text: np.ndarray,
    fields: np.ndarray,
    ordinals: np.ndarray,
    slot_of_column: np.ndarray,
    sites: np.ndarray,
    phases: np.ndarray,
    known: int,
    keys: np.ndarray,
    out: np.ndarray,
) -> int:
    at = row = 0
    for record in range(len(fields)):
        line, last, needed = fields[record], row, 0
        while last < len(sites) and sites[last].record == ordinals[record]:
            if phases[last].reason != NOT_HETEROZYGOUS:
                needed |= 1 << _REASON if phases[last].reason else (1 << _REASON) - 1
            last += 1
        end = line[SAMPLES] - 1
        at = put_bytes(out, at, text, line[CHROM], end)
        count, present = _read_keys(text, line[FORMAT], end, known, keys)
        for key in range(_GENOTYPE):
            if (needed & ~present) >> key & 1:
                out[at], out[at + 1], out[at + 2] = (
                    COLON,
                    _KEY_CODES[key] >> 8,
                    _KEY_CODES[key] & 255,
                )
                keys[count], count, at = key, count + 1, at + 3
        for column in range(len(slot_of_column)):
            start, end = end, find_byte(text, end + 1, line[LINE_END] - 1, TAB)
            if slot_of_column[column] < 0:
                at = put_bytes(out, at, text, start, end)
                continue
            found = row < last and sites[row].sample == slot_of_column[column]
            ours = row if found and phases[row].reason != NOT_HETEROZYGOUS else -1
            at = _rewrite_call(text, start + 1, end, keys[:count], sites, phases, ours, out, at)
            row += found
        at = put_bytes(out, at, text, end, line[LINE_END] - 1)
        out[at], at, row = NEWLINE, at + 1, last
    return at


@helper
def _rewrite_call(
    text: np.ndarray,
    start: int,
    end: int,
    keys: np.ndarray,
    sites: np.ndarray,
    phases: np.ndarray,
    row: int,
    out: np.ndarray,
    at: int,
) -> int:
    """One sample's column, with the tab before it. `row` is its result, or -1."""
    for index in range(len(keys)):
        if start > end and row < 0:
            break
        key, stop = keys[index], find_byte(text, start, end, COLON)
        out[at], at = COLON if index else TAB, at + 1
        if key == _GENOTYPE and row >= 0 and not phases[row].reason:
            at = _put_genotype(out, at, sites[row], phases[row])
        elif key == _GENOTYPE:
            for source in range(start, stop):
                out[at], at = SLASH if text[source] == BAR else text[source], at + 1
        elif key == _OTHER and start <= end:
            at = put_bytes(out, at, text, start, stop)
        elif _OTHER < key < _GENOTYPE and row >= 0:
            at = put_value(out, at, phases[row], key)
        else:
            out[at], at = DOT, at + 1
        start = stop + 1
    if start <= end:  # more values than keys: they stay, behind ours
        at = put_bytes(out, at, text, start - 1, end)
    return at

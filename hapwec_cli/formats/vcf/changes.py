"""Reading what an ALT allele changes, whether it is spelled out or symbolic."""

import numpy as np

from hapwec_cli.formats.files.binary import find_byte, load_uint8, mix, parse_count, put_bytes
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.lines import (
    ALT,
    COLON,
    COMMA,
    DOT,
    FORMAT,
    INFO,
    QUAL,
    REF,
    VcfBatch,
    nth_part,
)
from hapwec_cli.formats.vcf.words import code_of, read_word
from hapwec_cli.model.alleles import is_sequence, trim
from hapwec_cli.model.changes import (
    BREAKEND,
    CHANGE,
    DELETION,
    DUPLICATION,
    INSERTION,
    INVERSION,
    SPANNED,
    SPELLED,
    UNKNOWN,
)
from hapwec_cli.model.loci import position_of
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.runtime.kernels import Row, helper, kernel

_SEMICOLON, _EQUALS, _MINUS, _STAR, _OPEN, _LEFT_JOIN, _RIGHT_JOIN, _N = b";=-*<][n"
_LOWER_CASE = 0x20
_SVLEN, _END, _DEL, _INS, _DUP, _INV = map(code_of, ("SVLEN", "END", "DEL", "INS", "DUP", "INV"))
_TRID, _PERIOD = map(code_of, ("TRID", "PERIOD"))  # of TRGT; of HipSTR, LongTR and GangSTR
_LONGEST = MAX_POSITION // 2  # so that a duplication's length can be stored


def read_changes(batch: VcfBatch, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A change for each ALT of each of the batch's `calls`, and the pool of their texts."""
    lines = batch.fields[np.searchsorted(batch.ordinals, calls["record"])]
    alt_sizes = lines[:, QUAL] - lines[:, ALT]  # with a comma or tab after each allele
    changes = np.empty(alt_sizes.sum(), CHANGE)
    pool = np.empty((calls["ploidy"] * (lines[:, ALT] - lines[:, REF]) + alt_sizes).sum(), np.uint8)
    count, used = _read_all(batch.text, lines, calls, changes, pool)
    return changes[:count], pool[:used]


@kernel
def _read_all(
    text: np.ndarray, lines: np.ndarray, calls: np.ndarray, changes: np.ndarray, pool: np.ndarray
) -> tuple[int, int]:
    count = used = 0
    for row in range(len(calls)):
        line, call = lines[row], calls[row]
        alt, allele = line[ALT], 1
        while alt < line[QUAL]:
            alt_end = find_byte(text, alt, line[QUAL] - 1, COMMA)
            change = changes[count]
            change.call = row
            change.carriers = _carriers(call, allele)
            added = describe_change(text, line, call.locus, allele, alt, alt_end, change)
            change.text = used
            if change.kind == SPELLED and change.carriers:
                used = put_bytes(pool, used, text, line[REF], line[ALT] - 1)
                used = put_bytes(pool, used, text, added, added + change.added)
            if change.carriers or change.kind != UNKNOWN:  # such as a gVCF's <NON_REF>
                count += 1
            alt, allele = alt_end + 1, allele + 1
    return count, used


@helper
def _carriers(call: Row, allele: int) -> int:
    carriers = 0
    for haplotype in range(min(call.ploidy, MAX_PLOIDY)):
        if call.alleles[haplotype] == allele:
            carriers |= 1 << haplotype
    return carriers


@helper
def describe_change(
    text: np.ndarray, line: np.ndarray, locus: int, allele: int, alt: int, alt_end: int, change: Row
) -> int:
    """Fill in a CHANGE for ALT number `allele`, whose text is given, of the record at POS `locus`.

    Returns where the text has the bases that it adds.
    """
    change.removed = change.added = change.after = 0
    change.before = 1
    change.repeat = False
    added = alt
    if is_sequence(text, alt, alt_end):
        added = _describe_spelled(text, line, allele, alt, alt_end, change)
    elif alt < alt_end and text[alt] == _OPEN:
        _describe_symbolic(text, line, position_of(locus), allele, alt, alt_end, change)
    elif alt_end == alt + 1 and text[alt] == _STAR:
        change.kind = SPANNED
    else:
        change.kind = BREAKEND if _is_breakend(text, alt, alt_end) else UNKNOWN
    change.start = locus + max(change.before - 1, -position_of(locus))  # POS may be 0
    key = mix(mix(1, change.removed), change.added)
    if change.kind == SPELLED:
        key = _mix_letters(key, text, added, added + change.added)
    elif change.kind != DELETION:
        key = _mix_letters(key, text, alt, alt_end)
    change.key = key
    return added


@helper
def _describe_spelled(
    text: np.ndarray, line: np.ndarray, allele: int, alt: int, alt_end: int, change: Row
) -> int:
    ref, ref_end = line[REF], line[ALT] - 1
    ref_size, alt_size = ref_end - ref, alt_end - alt
    before, after = trim(text, ref, ref_end, alt, alt_end)
    added = alt + before
    change.kind = SPELLED
    # Callers that have no reference write N for the anchor base, or for "nothing" beside a REF or
    # ALT without an anchor. SVLEN tells which.
    if before == 0 and ref_size == 1 and alt_size > 1 and _is_n(text, ref):
        before, after = 1, 0
        added = alt + (_declared_size(text, line, allele) == alt_size - 1)
    elif before == 0 and ref_size > 1 and alt_size == 1 and _is_n(text, alt):
        change.kind = DELETION
        before, after = int(_declared_size(text, line, allele) == ref_size - 1), 0
        added = alt_end
    elif before == 0 and ref_size == 1 and alt_size > 1 and _is_n(text, alt):
        before, after = 1, 0
        added = alt + 1
    change.before, change.after = before, after
    change.removed = ref_size - before - after
    change.added = alt_end - added - after
    if ref_size > 1:
        change.repeat = _info_value(text, line, _TRID) >= 0 or _info_value(text, line, _PERIOD) >= 0
    return added


@helper
def _describe_symbolic(
    text: np.ndarray,
    line: np.ndarray,
    position: int,
    allele: int,
    alt: int,
    alt_end: int,
    change: Row,
) -> None:
    """The base at POS is only an anchor. A subtype, as in <DEL:ME>, changes nothing."""
    name = read_word(text, alt + 1, find_byte(text, alt + 1, alt_end - 1, COLON))
    change.kind = UNKNOWN
    if name != _DEL and name != _INS and name != _DUP and name != _INV:
        return
    size = _declared_size(text, line, allele)
    if size <= 0 and name != _INS:
        size = _info_number(text, line, _END, 0) - position
    if not 0 < size <= _LONGEST:
        return
    if name == _DEL:
        change.kind, change.removed = DELETION, size
    elif name == _INS:
        change.kind, change.added = INSERTION, size
    elif name == _DUP:
        change.kind, change.removed, change.added = DUPLICATION, size, 2 * size
    else:
        change.kind, change.removed, change.added = INVERSION, size, size


@helper
def _declared_size(text: np.ndarray, line: np.ndarray, allele: int) -> int:
    return _info_number(text, line, _SVLEN, allele - 1)


@helper
def _info_number(text: np.ndarray, line: np.ndarray, key: int, index: int) -> int:
    """One of an INFO key's numbers, without its sign, or -1."""
    values = _info_value(text, line, key)
    if values < 0:
        return -1
    values_end = find_byte(text, values, line[FORMAT] - 1, _SEMICOLON)
    start, end = nth_part(text, values, values_end, COMMA, index)
    if start < end and text[start] == _MINUS:
        start += 1
    return parse_count(text, start, end)


@helper
def _info_value(text: np.ndarray, line: np.ndarray, key: int) -> int:
    """Where an INFO key's value starts, or -1."""
    start, info_end = line[INFO], line[FORMAT] - 1
    while start < info_end:
        end = find_byte(text, start, info_end, _SEMICOLON)
        equals = find_byte(text, start, end, _EQUALS)
        if equals < end and read_word(text, start, equals) == key:
            return equals + 1
        start = end + 1
    return -1


@helper
def _is_breakend(text: np.ndarray, alt: int, alt_end: int) -> bool:
    """With a mate, as in G[chr2:5[, or without, as in `G.`."""
    if alt_end - alt < 2:
        return False
    for at in (alt, alt_end - 1):
        if text[at] == _LEFT_JOIN or text[at] == _RIGHT_JOIN or text[at] == DOT:
            return True
    return False


@helper
def _is_n(text: np.ndarray, at: int) -> bool:
    return load_uint8(text, at) | _LOWER_CASE == _N


@helper
def _mix_letters(state: int, text: np.ndarray, start: int, end: int) -> int:
    """Blind to case, as bases are."""
    for at in range(start, end):
        state = mix(state, load_uint8(text, at) | _LOWER_CASE)
    return state

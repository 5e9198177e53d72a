"""Writing phase into VCF records, leaving every other byte as it was."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.files.binary import NEWLINE, TAB, find_byte, put_bytes, put_count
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
from hapwec_cli.model.phase import NO_JUNCTION, NOT_HETEROZYGOUS, Evidence, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

_WORDS = [b"." if reason == Reason.PHASED else reason.name.lower().encode() for reason in Reason]
_WORDS += [evidence.name.lower().encode() for evidence in Evidence]
_WORD_TEXT = np.frombuffer(b"".join(_WORDS), np.uint8)
_WORD_STARTS = np.cumsum([0, *map(len, _WORDS)])

# A value is a number to write, or one of these. Word w of _WORDS is _FIRST_WORD - w.
_ABSENT, _DOT, _FIRST_WORD = -1, -2, -3  # an absent value is a dot too, but adds no key
# What to do with a FORMAT key. Our own are numbered from 0.
_COPY, _GENOTYPE, _CLEAR = -1, -2, -3
_LONGEST_KEY = 3
_MOST_ADDED = 24  # bytes, for one key and its value
_NO_RESULT = -1


class _Results(NamedTuple):
    """A batch's heterozygous calls, in the order of the file."""

    sites: np.ndarray
    phases: np.ndarray
    values: np.ndarray  # by call and key


class _Keys(NamedTuple):
    codes: np.ndarray  # the letters as one number; our own keys are first
    actions: np.ndarray
    of_record: np.ndarray  # work space: the action for each key of one record


def _our_values(phases: np.ndarray, beyond_reads: bool) -> dict[str, np.ndarray]:
    """Each field that we write, in the order in which keys are added. A key has two letters."""
    phased = phases["reason"] == Reason.PHASED
    junctions = phases["junction_quality"].astype(int)
    values = {
        "PS": np.where(phased, phases["phase_set"], _ABSENT),
        "PQ": np.where(phased, phases["site_quality"].astype(int), _ABSENT),
        "JQ": np.select([~phased, junctions == NO_JUNCTION], [_ABSENT, _DOT], junctions),
        "UR": np.where(phased, _ABSENT, _FIRST_WORD - phases["reason"].astype(int)),
    }
    if beyond_reads:
        origins = phases["origin_quality"].astype(int)
        evidence = _FIRST_WORD - len(Reason) - phases["junction_evidence"].astype(int)
        values["JE"] = np.where(phases["junction_evidence"] == Evidence.UNSTATED, _ABSENT, evidence)
        values["OQ"] = np.where(origins > 0, origins, _ABSENT)
    return values


def rewrite_records(
    batch: VcfBatch,
    slot_of_column: np.ndarray,
    sites: np.ndarray,
    phases: np.ndarray,
    stale: Sequence[str],
    beyond_reads: bool = False,
) -> bytes:
    """`sites` and `phases` are the batch's, in file order.

    Wanted samples lose any older phase: `|`, our own fields, and those under the `stale` keys.
    """
    heterozygous = phases["reason"] != NOT_HETEROZYGOUS
    sites, phases = sites.compress(heterozygous), phases.compress(heterozygous)
    ours = _our_values(phases, beyond_reads)
    results = _Results(sites, phases, np.column_stack(list(ours.values())).astype(np.int64))
    key_bytes = batch.fields[:, SAMPLES] - batch.fields[:, FORMAT]
    keys = _Keys(
        np.array([int.from_bytes(key.encode()) for key in (*ours, "GT", *stale)]),
        np.array([*range(len(ours)), _GENOTYPE, *[_CLEAR] * len(stale)]),
        np.empty(int(key_bytes.max()) + len(ours), np.int64),
    )
    # A call may have each value padded or emptied to ":.", and a site gains our keys and values.
    padding = 2 * int(key_bytes.sum()) * int((slot_of_column >= 0).sum())
    out = np.empty(len(batch.text) + 1 + padding + _MOST_ADDED * results.values.size, np.uint8)
    size = _rewrite(batch.text, batch.fields, batch.ordinals, slot_of_column, results, keys, out)
    return out[:size].tobytes()


@kernel
def _rewrite(
    text: np.ndarray,
    fields: np.ndarray,
    ordinals: np.ndarray,
    slot_of_column: np.ndarray,
    results: _Results,
    keys: _Keys,
    out: np.ndarray,
) -> int:
    at = row = 0
    for record in range(len(fields)):
        line, rows_end = fields[record], row
        while rows_end < len(results.sites) and results.sites[rows_end].record == ordinals[record]:
            rows_end += 1
        end = line[SAMPLES] - 1
        at = put_bytes(out, at, text, line[CHROM], end)
        count = _read_keys(text, line[FORMAT], end, keys)
        count, at = _add_keys(results.values[row:rows_end], keys, count, out, at)
        for sample in slot_of_column:
            tab = end
            end = find_byte(text, tab + 1, line[LINE_END] - 1, TAB)
            if sample < 0:
                at = put_bytes(out, at, text, tab, end)
                continue
            found = row < rows_end and results.sites[row].sample == sample
            result = row if found else _NO_RESULT
            at = _rewrite_call(text, tab + 1, end, keys.of_record[:count], results, result, out, at)
            row += found
        at = put_bytes(out, at, text, end, line[LINE_END] - 1)
        out[at] = NEWLINE
        at += 1
    return at


@helper
def _read_keys(text: np.ndarray, start: int, end: int, keys: _Keys) -> int:
    """Find the action for each of a record's FORMAT keys, and return their number."""
    count = found = 0
    while start < end:
        stop, code = find_byte(text, start, end, COLON), 0
        if stop - start <= _LONGEST_KEY:
            for at in range(start, stop):
                code = code << 8 | widen(text[at])
        keys.of_record[count] = _COPY
        for known in range(len(keys.codes)):
            if code == keys.codes[known] and not found >> known & 1:  # a repeated key is copied
                keys.of_record[count] = keys.actions[known]
                found |= 1 << known
        start = stop + 1
        count += 1
    return count


@helper
def _add_keys(
    values: np.ndarray, keys: _Keys, count: int, out: np.ndarray, at: int
) -> tuple[int, int]:
    """Write those of our keys that a record's `values` need, and that its `count` keys lack."""
    for key in range(values.shape[1]):
        needed = False
        for row in range(len(values)):
            needed |= values[row, key] != _ABSENT
        for action in keys.of_record[:count]:
            needed &= action != key
        if needed:
            out[at] = COLON
            out[at + 1], out[at + 2] = divmod(keys.codes[key], 256)
            keys.of_record[count] = key
            at += 3
            count += 1
    return count, at


@helper
def _rewrite_call(
    text: np.ndarray,
    start: int,
    end: int,
    actions: np.ndarray,
    results: _Results,
    row: int,
    out: np.ndarray,
    at: int,
) -> int:
    """One sample's column, with the tab before it."""
    for index, action in enumerate(actions):
        if start > end and row == _NO_RESULT:
            break
        stop = find_byte(text, start, end, COLON)
        out[at] = COLON if index else TAB
        at += 1
        if action == _GENOTYPE and row != _NO_RESULT and not results.phases[row].reason:
            at = _put_genotype(out, at, results.sites[row], results.phases[row])
        elif action == _GENOTYPE:
            for byte in text[start:stop]:
                out[at] = SLASH if byte == BAR else byte
                at += 1
        elif action == _COPY and start <= end:
            at = put_bytes(out, at, text, start, stop)
        else:
            ours = action >= 0 and row != _NO_RESULT
            at = _put_value(out, at, results.values[row, action] if ours else _DOT)
        start = stop + 1
    if start <= end:  # more values than keys: they stay, behind ours
        at = put_bytes(out, at, text, start - 1, end)
    return at


@helper
def _put_genotype(out: np.ndarray, at: int, site: Row, phase: Row) -> int:
    for haplotype in range(site.ploidy):
        if haplotype:
            out[at] = BAR
            at += 1
        at = put_count(out, at, widen(site.numbers[phase.alleles[haplotype]]))
    return at


@helper
def _put_value(out: np.ndarray, at: int, value: int) -> int:
    if value >= 0:
        return put_count(out, at, value)
    if value <= _FIRST_WORD:
        word = _FIRST_WORD - value
        return put_bytes(out, at, _WORD_TEXT, _WORD_STARTS[word], _WORD_STARTS[word + 1])
    out[at] = DOT
    return at + 1

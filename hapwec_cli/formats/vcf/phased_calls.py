"""Reading phase back out of a VCF, whichever tool wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.binary import (
    TAB,
    find_byte,
    join_rows,
    load_uint8,
    mix,
    parse_count,
    same_bytes,
)
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.lines import (
    ALT,
    COLON,
    DOT,
    FORMAT,
    LINE_END,
    QUAL,
    REF,
    SAMPLES,
    VcfBatch,
    allele_text,
    nth_part,
    parse_genotype,
)
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.formats.vcf.rewrite import REASON_STARTS, REASON_TEXT
from hapwec_cli.model.phase import NOT_HETEROZYGOUS
from hapwec_cli.runtime.kernels import helper, kernel

# A call that is missing, partly missing or polyploid is OTHER; a haploid one is HOMOZYGOUS.
OTHER, HOMOZYGOUS, UNPHASED, PHASED = range(4)
NOT_GIVEN = 255
POSITION_MASK = 0xFFFFFFFF
_GT, _PS, _PQ, _JQ, _UR = (int.from_bytes(key) for key in (b"GT", b"PS", b"PQ", b"JQ", b"UR"))
_LOWER_CASE, _STAR, _MAX_ALLELES = 0x20, ord("*"), 1 << 15

CALL = np.dtype(
    [
        ("locus", np.int64),  # (contig << 32) + POS
        ("site", np.int64),  # a hash of REF and ALT
        ("alleles", np.int64),  # a hash of the two called sequences, in either order
        ("record", np.int32),
        ("phase_set", np.int32),  # negative if PS is missing or not a number
        ("first", np.int16),
        ("second", np.int16),
        ("state", np.uint8),
        ("swapped", np.bool_),  # orders the two sequences, however a file numbers them
        ("substitution", np.bool_),
        ("site_quality", np.uint8),
        ("junction_quality", np.uint8),
        ("reason", np.uint8),  # 0 if none is given
    ],
    align=True,
)


@dataclass(frozen=True)
class Calls:
    """One sample's call at every record, in the order of the file."""

    sample: str
    contigs: list[str]
    table: np.ndarray


def choose_sample(vcf: Vcf, name: str | None, option: str = "--sample") -> int:
    """The column of the named sample, or of the only one."""
    if not vcf.samples:
        raise HapwecError(f"{vcf.name}: has no samples, so no phase; give a VCF with genotypes")
    if name in vcf.samples or (name is None and len(vcf.samples) == 1):
        return vcf.samples.index(name or vcf.samples[0])
    problem = "has several samples" if name is None else f"has no sample {name}"
    raise HapwecError(f"{vcf.name}: {problem}; give {option} one of {some_names(vcf.samples)}")


def read_calls(vcf: Vcf, column: int) -> Calls:
    numbers: dict[str, int] = {}
    table = join_rows((calls for _, calls in call_batches(vcf, column, numbers)), CALL)
    return Calls(vcf.samples[column], list(numbers), table)


def call_batches(
    vcf: Vcf, column: int, numbers: dict[str, int]
) -> Iterator[tuple[VcfBatch, np.ndarray]]:
    """Each batch with its calls. Contigs that `numbers` lacks are added to it."""
    for batch in vcf.batches():
        calls = np.zeros(len(batch.positions), CALL)
        if (fault := _parse(batch.text, batch.fields, column, calls)) >= 0:
            raise HapwecError(
                f"{vcf.name}: the genotype at {batch.place(fault)} is malformed; mend the record"
            )
        contigs = np.array([numbers.setdefault(name, len(numbers)) for name in batch.contigs])
        calls["locus"] = np.repeat(contigs << 32, np.diff(batch.contig_starts)) + batch.positions
        calls["record"] = batch.ordinals
        yield batch, calls


@kernel
def _parse(text: np.ndarray, fields: np.ndarray, column: int, calls: np.ndarray) -> int:
    """Returns the first record with a malformed genotype, or -1."""
    for record in range(len(fields)):
        line, call = fields[record], calls[record]
        call.site = _hash_text(text, line[REF], line[QUAL] - 1)
        call.phase_set, call.site_quality, call.junction_quality = -1, NOT_GIVEN, NOT_GIVEN
        key, keys_end = line[FORMAT], line[SAMPLES] - 1
        start, end = nth_part(text, line[SAMPLES], line[LINE_END] - 1, TAB, column)
        while key < keys_end and start <= end:
            key_end = find_byte(text, key, keys_end, COLON)
            stop = find_byte(text, start, end, COLON)
            code = load_uint8(text, key) << 8 | text[key + 1] if key_end == key + 2 else 0
            if code == _GT:
                if not _read_genotype(text, line, start, stop, call):
                    return record
            elif stop > start and not (stop == start + 1 and text[start] == DOT):
                _read_value(text, start, stop, code, call)
            key, start = key_end + 1, stop + 1
    return -1


@helper
def _read_genotype(text: np.ndarray, line: np.ndarray, start: int, end: int, call: Any) -> bool:
    ploidy, first, second, phased = parse_genotype(text, start, end)
    second = first if ploidy == 1 else second
    if ploidy > 2 or not (0 <= first < _MAX_ALLELES and 0 <= second < _MAX_ALLELES):
        return ploidy >= 0
    one, one_is_base = _hash_allele(text, line, first)
    other, other_is_base = _hash_allele(text, line, second)
    if one < 0 or other < 0:
        return True
    call.first, call.second, call.swapped = first, second, one > other
    call.alleles = mix(mix(1, min(one, other)), max(one, other))
    call.substitution = one_is_base and other_is_base
    call.state = HOMOZYGOUS if first == second else PHASED if phased else UNPHASED
    return True


@helper
def _hash_allele(text: np.ndarray, line: np.ndarray, allele: int) -> tuple[int, bool]:
    """A hash of the change (0 for REF, -1 for no such allele), and if it is one base at most."""
    if allele == 0:
        return 0, True
    start, end = allele_text(text, line, allele)
    if start >= end:
        return -1, False
    # A longer allele in the same record pads the others at their end.
    ref_end = line[ALT] - 1
    while min(end - start, ref_end - line[REF]) > 1 and text[end - 1] == text[ref_end - 1]:
        end, ref_end = end - 1, ref_end - 1
    change = mix(_hash_text(text, start, end), _hash_text(text, line[REF], ref_end) + 1)
    return (change >> 1 | 1) & (2**62 - 1), (
        end - start == 1 and ref_end - line[REF] == 1 and text[start] != _STAR
    )


@helper
def _read_value(text: np.ndarray, start: int, end: int, key: int, call: Any) -> None:
    if key == _PS:
        number = parse_count(text, start, end)
        named = -2 - (_hash_text(text, start, end) & 0x3FFFFFFF)
        call.phase_set = number if 0 <= number <= MAX_POSITION else named
    elif key == _PQ or key == _JQ:
        number = parse_count(text, start, find_byte(text, start, end, DOT))
        quality = NOT_GIVEN if number < 0 else min(number, NOT_GIVEN - 1)
        if key == _PQ:
            call.site_quality = quality
        else:
            call.junction_quality = quality
    elif key == _UR:
        for reason in range(NOT_HETEROZYGOUS):
            first, size = REASON_STARTS[reason], REASON_STARTS[reason + 1] - REASON_STARTS[reason]
            if size == end - start and same_bytes(text, start, REASON_TEXT, first, size):
                call.reason = reason


@helper
def _hash_text(text: np.ndarray, start: int, end: int) -> int:
    """Blind to case, as bases are."""
    state = 1
    for at in range(start, end):
        state = mix(state, load_uint8(text, at) | _LOWER_CASE)
    return state

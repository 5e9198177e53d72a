"""Reading GT, at any ploidy."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.binary import TAB, find_byte, parse_count
from hapwec_cli.formats.vcf.lines import (
    BAR,
    COLON,
    DOT,
    FORMAT,
    GENOTYPE_KEY,
    LINE_END,
    MISSING_ALLELE,
    SAMPLES,
    SLASH,
    VcfBatch,
    key_slot,
    nth_part,
)
from hapwec_cli.runtime.kernels import helper, kernel

MALFORMED = -1  # in place of a ploidy
NO_COPY = -2  # in place of an allele, past a call's ploidy
HIGHEST_ALLELE = 2**15 - 1  # higher numbers are read as this one, which no record has


class Genotypes(NamedTuple):
    """Each array is indexed by record and sample. A call without GT has the ploidy 0."""

    alleles: np.ndarray  # and by copy: an allele's number, MISSING_ALLELE or NO_COPY
    ploidies: np.ndarray
    phased: np.ndarray


def read_genotypes(batch: VcfBatch, slot_of_column: np.ndarray, width: int, name: str) -> Genotypes:
    """The first `width` alleles of the calls of the samples that `Vcf.slots` has numbered."""
    shape = len(batch.positions), int(slot_of_column.max(initial=-1)) + 1
    alleles = np.full((*shape, width), NO_COPY, np.int16)
    genotypes = Genotypes(alleles, np.zeros(shape, np.int32), np.zeros(shape, bool))
    if (record := _read_all(batch.text, batch.fields, slot_of_column, genotypes)) >= 0:
        raise malformed_genotype(name, batch, record)
    return genotypes


def malformed_genotype(name: str, batch: VcfBatch, record: int) -> HapwecError:
    return HapwecError(
        f"{name}: the genotype at {batch.locus_text(record)} is malformed; mend the record"
    )


@helper
def read_genotype(text: np.ndarray, start: int, end: int, alleles: np.ndarray) -> tuple[int, bool]:
    """A genotype's ploidy, and whether it has separators that are all `|`.

    Its alleles go to `alleles`, as far as there is room.
    """
    if start >= end:
        return 0, False
    if text[start] == SLASH or text[start] == BAR:  # allowed since VCF 4.4
        start += 1
    ploidy, phased = 0, True
    while start <= end:
        stop = start
        while stop < end and text[stop] != SLASH and text[stop] != BAR:
            stop += 1
        if stop == start + 1 and text[start] == DOT:
            allele = MISSING_ALLELE
        else:
            allele = parse_count(text, start, stop)
            if allele < 0:
                return MALFORMED, False
        if ploidy < len(alleles):
            alleles[ploidy] = min(allele, HIGHEST_ALLELE)
        if stop < end and text[stop] == SLASH:
            phased = False
        ploidy += 1
        start = stop + 1
    return ploidy, phased and ploidy > 1


@kernel
def _read_all(
    text: np.ndarray, fields: np.ndarray, slot_of_column: np.ndarray, out: Genotypes
) -> int:
    """Returns the first record with a malformed genotype, or -1."""
    for record in range(len(fields)):
        if not _read_record(text, fields[record], slot_of_column, out, record):
            return record
    return -1


@helper
def _read_record(
    text: np.ndarray, line: np.ndarray, slot_of_column: np.ndarray, out: Genotypes, record: int
) -> bool:
    key = key_slot(text, line[FORMAT], line[SAMPLES] - 1, GENOTYPE_KEY)
    if key < 0:
        return True
    call = line[SAMPLES]
    for sample in slot_of_column:
        call_end = find_byte(text, call, line[LINE_END] - 1, TAB)
        if sample >= 0:
            start, end = nth_part(text, call, call_end, COLON, key)
            ploidy, phased = read_genotype(text, start, end, out.alleles[record, sample])
            if ploidy == MALFORMED:
                return False
            out.ploidies[record, sample] = ploidy
            out.phased[record, sample] = phased
        call = call_end + 1
    return True

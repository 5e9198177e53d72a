"""The genotype calls of all samples of a VCF, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.binary import TAB, find_byte
from hapwec_cli.formats.vcf.lines import (
    ALT,
    CHROM,
    COLON,
    DOT,
    FORMAT,
    GENOTYPE_KEY,
    ID,
    LINE_END,
    PHASE_SET_KEY,
    REF,
    SAMPLES,
    key_slot,
    nth_part,
    parse_genotype,
)
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.runtime.kernels import kernel

NO_COPY = -2  # the second allele of a haploid call
UNPHASED = -1
_MOST_ALLELES = 2**15 - 1


@dataclass(frozen=True)
class Site:
    contig: str
    position: int
    name: str
    alleles: list[str]


@dataclass(frozen=True)
class Calls:
    sites: list[Site]
    alleles: np.ndarray  # sites by samples by two
    phase_sets: np.ndarray  # sites by samples; a hash, as some callers write PS as text


def read_calls(vcf: Vcf) -> Iterator[Calls]:
    if not vcf.samples:
        raise HapwecError(f"{vcf.name}: has no samples; give a VCF with genotypes")
    for batch in vcf.batches():
        sites = []
        for record, position in enumerate(batch.positions.tolist()):
            contig, name, reference, others = (
                batch.column(record, column) for column in (CHROM, ID, REF, ALT)
            )
            name = batch.place(record) if name == "." else name
            alleles = [reference] if others == "." else [reference, *others.split(",")]
            sites.append(Site(contig, position, name, alleles))
        shape = len(sites), len(vcf.samples)
        calls = Calls(sites, np.empty((*shape, 2), np.int16), np.empty(shape, np.int32))
        known = np.minimum([len(site.alleles) for site in sites], _MOST_ALLELES)
        record, sample = _parse(batch.text, batch.fields, known, calls.alleles, calls.phase_sets)
        if record >= 0:
            raise HapwecError(
                f"{vcf.name}: the genotype of {vcf.samples[sample]} at {batch.place(record)} is not"
                " a haploid or diploid call of the record's alleles; mend it, or give a table"
            )
        yield calls


@kernel
def _parse(
    text: np.ndarray, fields: np.ndarray, known: np.ndarray, alleles: np.ndarray, sets: np.ndarray
) -> tuple[int, int]:
    """Fill `alleles` and `sets`. Returns the record and sample of the first bad call, or -1."""
    for record in range(len(fields)):
        at, keys_end = fields[record, FORMAT], fields[record, SAMPLES] - 1
        call_slot = key_slot(text, at, keys_end, GENOTYPE_KEY)
        set_slot = key_slot(text, at, keys_end, PHASE_SET_KEY)
        at = keys_end + 1
        for sample in range(alleles.shape[1]):
            end = find_byte(text, at, fields[record, LINE_END] - 1, TAB)
            start, stop = nth_part(text, at, end, COLON, call_slot)
            ploidy, first, second, phased = parse_genotype(
                text, start, stop if call_slot >= 0 else start
            )
            if not 0 <= ploidy <= 2 or max(first, second) >= known[record]:
                return record, sample
            alleles[record, sample, 0] = first
            alleles[record, sample, 1] = NO_COPY if ploidy == 1 else second
            label = 0 if phased else UNPHASED
            if phased and set_slot >= 0:
                start, stop = nth_part(text, at, end, COLON, set_slot)
                for byte in range(start, stop):
                    if text[byte] != DOT:
                        label = (label * 131 + text[byte]) % (2**31 - 1)
            sets[record, sample] = label
            at = end + 1
    return -1, -1

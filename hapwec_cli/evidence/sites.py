"""The calls of a VCF that matter to phasing."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.formats.files.binary import TAB, find_byte, load_int32
from hapwec_cli.formats.vcf.genotypes import MALFORMED, malformed_genotype, read_genotype
from hapwec_cli.formats.vcf.lines import (
    COLON,
    DOT,
    FILTER,
    FORMAT,
    GENOTYPE_KEY,
    INFO,
    LINE_END,
    MISSING_ALLELE,
    QUAL,
    REF,
    SAMPLES,
    VcfBatch,
    allele_text,
    key_slot,
    nth_part,
)
from hapwec_cli.model.alleles import BASE_CODE, UNKNOWN_BASE, is_sequence, trim  # noqa: F401
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

MAX_ALLELE = 200

# A HOMOZYGOUS call shapes its neighbours' flanks. A PROBE is one that the reads are also checked
# against, to catch a mix-up of samples.
HETEROZYGOUS, PROBE, HOMOZYGOUS, SKIPPED = range(4)

# One sample's call. Its distinct alleles are counted from 0 in the order of the VCF, and
# observations, entries and phases name them so. A homozygous call has REF first, with no copies.
SITE = np.dtype(
    [
        ("record", np.int64),
        ("bases", np.int64),  # where REF starts in the pool of base codes; the alleles follow it
        ("position", np.int32),  # counted from 0
        ("contig", np.int32),
        ("sample", np.int32),
        ("numbers", np.uint16, MAX_PLOIDY),  # of each allele, as GT writes it
        ("copies", np.uint8, MAX_PLOIDY),
        ("lengths", np.uint8, MAX_PLOIDY),
        ("ploidy", np.uint8),  # past MAX_PLOIDY, the lowest and highest allele stand as a diploid
        ("allele_count", np.uint8),
        ("ref_length", np.uint8),
        ("prefix", np.uint8),  # the bases that all alleles share with REF at its start
        ("suffix", np.uint8),
        ("changes_length", np.bool_),
        ("role", np.uint8),
        ("reason", np.uint8),
    ],
    align=True,
)
_PASS = int.from_bytes(b"PASS", "little")
_NO_READS, _FILTERED = int(Reason.NO_READS), int(Reason.FILTERED)
_UNSUPPORTED, _HIGH_PLOIDY = int(Reason.UNSUPPORTED_ALLELE), int(Reason.HIGH_PLOIDY)


@dataclass(frozen=True)
class Sites:
    """The calls on some whole contigs, sorted by sample and then by `loci`."""

    table: np.ndarray
    pool: np.ndarray
    loci: np.ndarray
    sample_starts: np.ndarray


def parse_sites(
    batch: VcfBatch, slot_of_column: np.ndarray, use_filtered: bool, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in the order of the file, and their pool. `record` counts within the batch.

    `slot_of_column` numbers the samples that are wanted, and is -1 for others.
    """
    fields, wanted = batch.fields, int(slot_of_column.max(initial=-1)) + 1
    sites = np.zeros(len(fields) * wanted, SITE)
    spelled = np.minimum(fields[:, QUAL] - fields[:, REF], MAX_PLOIDY * MAX_ALLELE)
    pool = np.empty(2 * int(spelled.sum()) * wanted, np.uint8)  # REF may stand twice
    genotype = np.empty(int((fields[:, LINE_END] - fields[:, SAMPLES]).max()), np.int16)
    count, used = _parse(batch.text, fields, slot_of_column, use_filtered, genotype, sites, pool)
    if count < 0:
        raise malformed_genotype(name, batch, used)
    sites = sites[:count]
    sites["position"] = batch.positions[sites["record"]] - 1
    return sites, pool[:used]


@helper
def allele_start(site: Row, allele: int) -> int:
    """Where one of a site's alleles starts in the pool."""
    start = site.bases + site.ref_length
    for earlier in range(allele):
        start += site.lengths[earlier]
    return start


@kernel
def _parse(
    text: np.ndarray,
    fields: np.ndarray,
    slot_of_column: np.ndarray,
    use_filtered: bool,
    genotype: np.ndarray,
    sites: np.ndarray,
    pool: np.ndarray,
) -> tuple[int, int]:
    """Returns the rows and pool bytes used, or -1 and the record at fault."""
    count = used = 0
    for record in range(len(fields)):
        line = fields[record]
        key = key_slot(text, line[FORMAT], line[SAMPLES] - 1, GENOTYPE_KEY)
        if key < 0:
            continue
        passed = use_filtered or _passes_filter(text, line)
        call_end = line[SAMPLES] - 1
        for sample in slot_of_column:
            call = call_end + 1
            call_end = find_byte(text, call, line[LINE_END] - 1, TAB)
            if sample < 0:
                continue
            start, end = nth_part(text, call, call_end, COLON, key)
            ploidy, _ = read_genotype(text, start, end, genotype)
            if ploidy == MALFORMED:
                return -1, record
            site = sites[count]
            site.record, site.sample, site.bases = record, sample, used
            if _describe(site, genotype[:ploidy], passed, text, line, pool):
                used = allele_start(site, widen(site.allele_count))
                count += 1
    return count, used


@helper
def _passes_filter(text: np.ndarray, line: np.ndarray) -> bool:
    start, size = line[FILTER], line[INFO] - 1 - line[FILTER]
    if size == len("PASS"):
        return load_int32(text, start) == _PASS
    return size == 0 or (size == 1 and text[start] == DOT)


@helper
def _describe(
    site: Row,
    genotype: np.ndarray,
    passed: bool,
    text: np.ndarray,
    line: np.ndarray,
    pool: np.ndarray,
) -> bool:
    """Fill in a call's site, and say whether the call needs one."""
    if len(genotype) < 2:
        return False
    lowest = highest = genotype[0]
    for number in genotype:
        lowest, highest = min(lowest, number), max(highest, number)
    if lowest == MISSING_ALLELE or highest == 0:
        return False
    high_ploidy = len(genotype) > MAX_PLOIDY
    if high_ploidy:
        genotype = genotype[:2]
        genotype[0], genotype[1] = lowest, highest
    homozygous = lowest == highest
    _count_copies(site, genotype, 0 if homozygous else widen(lowest))
    supported = _all_spelled_out(site, text, line)
    if passed and supported and not high_ploidy:
        site.role = HOMOZYGOUS if homozygous else HETEROZYGOUS
        site.reason = NOT_HETEROZYGOUS if homozygous else _NO_READS
        _store_alleles(site, text, line, pool)
        return True
    site.role = SKIPPED
    site.reason = _HIGH_PLOIDY if high_ploidy else _UNSUPPORTED if passed else _FILTERED
    return not homozygous


@helper
def _count_copies(site: Row, genotype: np.ndarray, lowest: int) -> None:
    """List the distinct alleles in rising order, from the number `lowest` on."""
    for allele in range(MAX_PLOIDY):
        site.numbers[allele] = site.copies[allele] = 0
    count, current = 0, lowest
    while current != MISSING_ALLELE:
        following = MISSING_ALLELE
        for number in genotype:
            if number == current:
                site.copies[count] += 1
            elif number > current and (following == MISSING_ALLELE or number < following):
                following = widen(number)
        site.numbers[count] = current
        count += 1
        current = following
    site.ploidy, site.allele_count = len(genotype), count


@helper
def _all_spelled_out(site: Row, text: np.ndarray, line: np.ndarray) -> bool:
    spelled = _is_short_sequence(text, line, 0)
    for allele in range(site.allele_count):
        spelled = spelled and _is_short_sequence(text, line, widen(site.numbers[allele]))
    return spelled


@helper
def _is_short_sequence(text: np.ndarray, line: np.ndarray, number: int) -> bool:
    start, end = allele_text(text, line, number)
    return end - start <= MAX_ALLELE and is_sequence(text, start, end)


@helper
def _store_alleles(site: Row, text: np.ndarray, line: np.ndarray, pool: np.ndarray) -> None:
    ref, ref_end = allele_text(text, line, 0)
    site.ref_length = site.prefix = site.suffix = ref_end - ref
    _encode(text, ref, ref_end, pool, site.bases)
    for allele in range(site.allele_count):
        start, end = allele_text(text, line, widen(site.numbers[allele]))
        site.lengths[allele] = end - start
        _encode(text, start, end, pool, allele_start(site, allele))
        if site.numbers[allele]:
            prefix, suffix = trim(text, ref, ref_end, start, end)
            site.prefix = min(widen(site.prefix), prefix)
            site.suffix = min(widen(site.suffix), suffix)
            site.changes_length |= end - start != ref_end - ref


@helper
def _encode(text: np.ndarray, start: int, end: int, pool: np.ndarray, at: int) -> None:
    for offset in range(end - start):
        pool[at + offset] = BASE_CODE[text[start + offset]]

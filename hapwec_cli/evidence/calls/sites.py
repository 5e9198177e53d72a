"""The calls of a VCF that matter to phasing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.files.binary import TAB, find_byte
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.genotypes import MALFORMED, malformed_genotype, read_genotype
from hapwec_cli.formats.vcf.lines import (
    COLON,
    FORMAT,
    GENOTYPE_KEY,
    LINE_END,
    MISSING_ALLELE,
    QUAL,
    REF,
    SAMPLES,
    VcfBatch,
    allele_text,
    key_slot,
    nth_part,
    passes_filter,
)
from hapwec_cli.model.alleles import BASE_CODE, UNKNOWN_BASE, is_sequence, trim  # noqa: F401
from hapwec_cli.model.changes import STRUCTURAL_SIZE
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

MAX_ALLELE = 200
NO_ALLELE = 255
_STAR = ord("*")

# A HOMOZYGOUS call shapes its neighbours' flanks. A PROBE is one that the reads are also checked
# against, to catch a mix-up of samples.
HETEROZYGOUS, PROBE, HOMOZYGOUS, SKIPPED = range(4)

# A SMALL call is realigned. The others are structural: one insertion or deletion, the alleles of a
# whole repeat, a tandem duplication, and an inversion or breakend.
SMALL, RESIZED, REPEAT, DUPLICATED, REARRANGED = range(5)
SMALLEST_ROUGH_CALL = 20  # pbsv's least size of a structural call
GAIN_BYTES = 4  # in place of bases, the pool has a structural allele's gain in length

# One sample's call. Its distinct alleles are counted from 0 in the order of the VCF, and
# observations, entries and phases name them so. A homozygous call has REF first, with no copies.
SITE = np.dtype(
    [
        ("record", np.int64),
        ("bases", np.int64),  # where REF starts in the pool of base codes; the alleles follow it
        ("position", np.int32),  # counted from 0
        ("end", np.int32),  # of the bases that the record covers
        ("gain", np.int32),  # in bases, of the allele whose length differs most from REF's
        ("contig", np.int32),
        ("sample", np.int32),
        ("numbers", np.uint16, MAX_PLOIDY),  # of each allele, as GT writes it
        ("copies", np.uint8, MAX_PLOIDY),
        ("lengths", np.uint8, MAX_PLOIDY),  # 0 for `*`
        ("ploidy", np.uint8),  # past MAX_PLOIDY, the lowest and highest allele stand as a diploid
        ("allele_count", np.uint8),
        ("ref_length", np.uint8),
        ("prefix", np.uint8),  # the bases that all alleles share with REF at its start
        ("suffix", np.uint8),
        ("structure", np.uint8),
        ("near_gap", np.bool_),  # whether it, or a heterozygous call beside it, changes the length
        ("file", np.uint8),
        ("absent_allele", np.uint8),  # of a haplotype that another call changes here: `*` or REF
        ("deletable", np.bool_),  # whether a deletion here is called, and so shows that allele
        ("role", np.uint8),
        ("reason", np.uint8),
    ],
    align=True,
)
_NO_READS, _FILTERED = int(Reason.NO_READS), int(Reason.FILTERED)
_HIGH_PLOIDY = int(Reason.HIGH_PLOIDY)


@dataclass(frozen=True)
class Sites:
    """The calls on some whole contigs, sorted by sample and then by `loci`."""

    table: np.ndarray
    pool: np.ndarray
    loci: np.ndarray
    sample_starts: np.ndarray


class Rules(NamedTuple):
    use_filtered: bool
    structural_size: int = STRUCTURAL_SIZE  # the least change in length that is not realigned


class Edit(NamedTuple):
    """What an allele really changes: a range of REF, and the bases of the pool that replace it."""

    start: int
    end: int
    source: int
    size: int


def parse_sites(
    batch: VcfBatch, slot_of_column: np.ndarray, rules: Rules, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in the order of the file, and their pool. `record` counts within the batch.

    `slot_of_column` numbers the samples that are wanted, and is -1 for others.
    Structural rows are only marked as such, for `describe_structures` to complete.
    """
    fields, wanted = batch.fields, int(slot_of_column.max(initial=-1)) + 1
    sites = np.zeros(len(fields) * wanted, SITE)
    spelled = np.minimum(fields[:, QUAL] - fields[:, REF], MAX_PLOIDY * MAX_ALLELE)
    room = np.maximum(2 * spelled, MAX_PLOIDY * GAIN_BYTES)  # REF may stand twice
    pool = np.empty(int(room.sum()) * wanted, np.uint8)
    genotype = np.empty(int((fields[:, LINE_END] - fields[:, SAMPLES]).max()), np.int16)
    count, used = _parse(batch.text, fields, slot_of_column, rules, genotype, sites, pool)
    if count < 0:
        raise malformed_genotype(name, batch, used)
    sites = sites[:count]
    sites["position"] = batch.positions[sites["record"]] - 1
    sites["end"] = np.minimum(sites["position"].astype(int) + sites["ref_length"], MAX_POSITION)
    return sites, pool[:used]


@helper
def allele_start(site: Row, allele: int) -> int:
    """Where one of a site's alleles starts in the pool."""
    start = site.bases + site.ref_length
    for earlier in range(allele):
        start += site.lengths[earlier]
    return start


@helper
def allele_edit(site: Row, pool: np.ndarray, allele: int) -> Edit:
    start, length = allele_start(site, allele), widen(site.lengths[allele])
    if not length:  # `*` says only that the first base is deleted
        return Edit(0, 1, start, 0)
    prefix, suffix = trim(pool, site.bases, site.bases + site.ref_length, start, start + length)
    return Edit(prefix, site.ref_length - suffix, start + prefix, length - prefix - suffix)


@helper
def is_compound(edit: Edit) -> bool:
    """Whether it is more than one substitution, insertion or deletion."""
    replaced = edit.end - edit.start
    return min(replaced, edit.size) > 0 and max(replaced, edit.size) > 1


@kernel
def _parse(
    text: np.ndarray,
    fields: np.ndarray,
    slot_of_column: np.ndarray,
    rules: Rules,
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
        passed = rules.use_filtered or passes_filter(text, line)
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
            if not _read_call(site, genotype[:ploidy], passed):
                continue
            if site.role != SKIPPED and _is_small(site, text, line, rules.structural_size):
                _store_alleles(site, text, line, pool)
            elif site.role != SKIPPED:
                site.structure = RESIZED
                for allele in range(site.allele_count):
                    site.lengths[allele] = GAIN_BYTES
            used = allele_start(site, widen(site.allele_count))
            count += 1
    return count, used


@helper
def _read_call(site: Row, genotype: np.ndarray, passed: bool) -> bool:
    """Fill in what a call's genotype says, and say whether the call needs a site."""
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
    if passed and not high_ploidy:
        site.role = HOMOZYGOUS if homozygous else HETEROZYGOUS
        site.reason = NOT_HETEROZYGOUS if homozygous else _NO_READS
        return True
    site.role = SKIPPED
    site.reason = _HIGH_PLOIDY if high_ploidy else _FILTERED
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
def _is_small(site: Row, text: np.ndarray, line: np.ndarray, structural_size: int) -> bool:
    """Whether REF and all of the site's alleles are spelled out, short, and alike in length."""
    ref, ref_end = allele_text(text, line, 0)
    small = ref_end - ref <= MAX_ALLELE and is_sequence(text, ref, ref_end)
    for allele in range(0 if site.numbers[0] else 1, site.allele_count):
        start, end = allele_text(text, line, widen(site.numbers[allele]))
        if not _is_star(text, start, end):
            alike = abs(end - start - (ref_end - ref)) < structural_size
            small = small and alike and end - start <= MAX_ALLELE and is_sequence(text, start, end)
    return small


@helper
def _is_star(text: np.ndarray, start: int, end: int) -> bool:
    return end == start + 1 and text[start] == _STAR


@helper
def _store_alleles(site: Row, text: np.ndarray, line: np.ndarray, pool: np.ndarray) -> None:
    ref, ref_end = allele_text(text, line, 0)
    site.ref_length = site.prefix = site.suffix = ref_end - ref
    _encode(text, ref, ref_end, pool, site.bases)
    site.absent_allele = NO_ALLELE if site.numbers[0] else 0
    for allele in range(site.allele_count):
        start, end = allele_text(text, line, widen(site.numbers[allele]))
        if _is_star(text, start, end):
            site.absent_allele, site.deletable = allele, True
            end = start
        site.lengths[allele] = end - start
        _encode(text, start, end, pool, allele_start(site, allele))
        if site.numbers[allele]:
            edit = allele_edit(site, pool, allele)
            site.prefix = min(widen(site.prefix), edit.start)
            site.suffix = min(widen(site.suffix), site.ref_length - edit.end)
            gain = edit.size - (edit.end - edit.start)
            site.gain = gain if abs(gain) > abs(site.gain) else site.gain
    site.near_gap = site.gain != 0


@helper
def _encode(text: np.ndarray, start: int, end: int, pool: np.ndarray, at: int) -> None:
    for offset in range(end - start):
        pool[at + offset] = BASE_CODE[text[start + offset]]

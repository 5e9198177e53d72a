"""The calls of a VCF that matter to phasing."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.binary import TAB, find_byte, load_int32, load_uint8
from hapwec_cli.formats.vcf.lines import (
    BAR,
    COLON,
    DOT,
    FILTER,
    FORMAT,
    GENOTYPE_KEY,
    INFO,
    LINE_END,
    QUAL,
    REF,
    SAMPLES,
    SLASH,
    VcfBatch,
    allele_text,
    key_slot,
    nth_part,
    parse_genotype,
)
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel

MAX_ALLELE = 200
UNKNOWN_BASE = 4
BASE_CODE = np.full(256, UNKNOWN_BASE + 1, np.uint8)
BASE_CODE[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
BASE_CODE[list(b"NRYKMSWBDHVnrykmswbdhv")] = UNKNOWN_BASE

# A HOMOZYGOUS call shapes its neighbours' flanks. A PROBE is one that the reads are also checked
# against, to catch a mix-up of samples.
HETEROZYGOUS, PROBE, HOMOZYGOUS, SKIPPED = range(4)

# `alleles` is where REF, the lower and the higher allele start in the pool of base codes. For a
# homozygous call the lower one is REF. All three share `prefix` and `suffix` bases.
SITE = np.dtype(
    [
        ("record", np.int64),
        ("alleles", np.int64),
        ("position", np.int32),  # counted from 0
        ("contig", np.int32),
        ("sample", np.int32),
        ("lower", np.uint16),
        ("higher", np.uint16),
        ("ref_length", np.uint8),
        ("lower_length", np.uint8),
        ("higher_length", np.uint8),
        ("prefix", np.uint8),
        ("suffix", np.uint8),
        ("role", np.uint8),
        ("reason", np.uint8),
        ("spare", np.uint8),
    ]
)
_PASS = int.from_bytes(b"PASS", "little")
_NO_READS, _FILTERED = int(Reason.NO_READS), int(Reason.FILTERED)
_UNSUPPORTED, _NOT_DIPLOID = int(Reason.UNSUPPORTED_ALLELE), int(Reason.NOT_DIPLOID)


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
    wanted = int(slot_of_column.max(initial=-1)) + 1
    sites = np.empty(len(batch.positions) * wanted, SITE)
    longest = np.minimum(batch.fields[:, QUAL] - batch.fields[:, REF], MAX_ALLELE)
    pool = np.empty(3 * int(longest.sum()) * wanted, np.uint8)
    count, used = _parse(batch.text, batch.fields, slot_of_column, use_filtered, sites, pool)
    if count < 0:
        raise HapwecError(
            f"{name}: the genotype at {batch.place(used)} is malformed; mend the record"
        )
    sites = sites[:count]
    sites["position"] = batch.positions[sites["record"]] - 1
    return sites, pool[:used]


@kernel
def _parse(
    text: np.ndarray,
    fields: np.ndarray,
    slot_of_column: np.ndarray,
    use_filtered: bool,
    sites: np.ndarray,
    pool: np.ndarray,
) -> tuple[int, int]:
    """Returns the rows and pool bytes used, or -1 and the record at fault."""
    count = used = 0
    for record in range(len(fields)):
        line = fields[record]
        slot = key_slot(text, line[FORMAT], line[SAMPLES] - 1, GENOTYPE_KEY)
        size = line[INFO] - 1 - line[FILTER]
        passed = use_filtered or size == 0 or (size == 1 and text[line[FILTER]] == DOT)
        passed = passed or (size == 4 and load_int32(text, line[FILTER]) == _PASS)
        end = line[SAMPLES] - 1
        for column in range(len(slot_of_column) if slot >= 0 else 0):
            start, end = end + 1, find_byte(text, end + 1, line[LINE_END] - 1, TAB)
            if slot_of_column[column] < 0:
                continue
            start, stop = nth_part(text, start, end, COLON, slot)
            ploidy, lower, higher = _allele_range(text, start, stop)
            if ploidy < 0:
                return -1, record
            homozygous = lower == higher
            if (
                ploidy < 2
                or lower < 0
                or higher <= 0
                or (homozygous and (ploidy > 2 or not passed))
            ):
                continue
            site = sites[count]
            site.record, site.sample, site.alleles = record, slot_of_column[column], used
            site.lower, site.higher = 0 if homozygous else lower, higher
            site.role = HOMOZYGOUS if homozygous else HETEROZYGOUS
            site.reason = NOT_HETEROZYGOUS if homozygous else _NO_READS
            supported = site.higher == higher and _store_alleles(text, line, site, pool)
            if ploidy > 2 or not passed or not supported:
                if homozygous:
                    continue
                site.role = SKIPPED
                site.reason = _NOT_DIPLOID if ploidy > 2 else _UNSUPPORTED if passed else _FILTERED
                site.ref_length = site.lower_length = site.higher_length = 0
            used += site.ref_length + site.lower_length + site.higher_length
            count += 1
    return count, used


@helper
def _allele_range(text: np.ndarray, start: int, end: int) -> tuple[int, int, int]:
    """A genotype's ploidy, and its lowest and highest allele."""
    ploidy, first, second, _ = parse_genotype(text, start, end)
    lower, higher = min(first, second), max(first, second)
    for offset in range(start + 1, end if ploidy > 2 else start):
        if text[offset] == SLASH or text[offset] == BAR:
            allele = parse_genotype(text, offset, end)[1]
            lower, higher = min(lower, allele), max(higher, allele)
    return ploidy, lower, higher


@helper
def _store_alleles(text: np.ndarray, line: np.ndarray, site: Row, pool: np.ndarray) -> bool:
    """Copy the three alleles to the pool, unless one is not a plain, short sequence."""
    at = site.alleles
    for which in range(3):
        allele = 0 if which == 0 else site.lower if which == 1 else site.higher
        start, end = allele_text(text, line, allele)
        if not 0 < end - start <= MAX_ALLELE:
            return False
        for offset in range(start, end):
            pool[at] = BASE_CODE[load_uint8(text, offset)]
            if pool[at] > UNKNOWN_BASE:
                return False
            at += 1
        if which == 0:
            site.ref_length = end - start
        elif which == 1:
            site.lower_length = end - start
        else:
            site.higher_length = end - start
    ref = site.alleles
    lower = ref + site.ref_length
    higher = lower + site.lower_length
    spare = min(lower - ref, higher - lower, at - higher)
    prefix = suffix = 0
    # The suffix goes first, which leaves a padded indel left-aligned; one base stays as its anchor.
    while (
        suffix < spare - 1
        and pool[lower - 1 - suffix] == pool[higher - 1 - suffix] == pool[at - 1 - suffix]
    ):
        suffix += 1
    while (
        prefix + suffix < spare
        and pool[ref + prefix] == pool[lower + prefix] == pool[higher + prefix]
    ):
        prefix += 1
    site.prefix, site.suffix = prefix, suffix
    return True

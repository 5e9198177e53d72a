"""Walking BAM records, to find the sites that each alignment covers."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import MAX_ALLELE, PROBE, Sites
from hapwec_cli.evidence.molecules.naming import identify_molecule, split_length
from hapwec_cli.evidence.reads.samples import Ownership
from hapwec_cli.evidence.reads.snippets import (
    BREAKPOINT_MARGIN,
    MARGIN,
    MAX_SNIPPET,
    Snippets,
    advance_cigar,
    cut_snippet,
)
from hapwec_cli.formats.bam.records import (
    DELETION,
    DUPLICATE,
    HARD_CLIP,
    INSERTION,
    QC_FAILED,
    SECONDARY,
    SKIP,
    SOFT_CLIP,
    UNMAPPED,
    USES_READ,
    USES_REFERENCE,
    Record,
    cigar_range,
    find_tags,
    record_at,
)
from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.formats.files.binary import (
    as_array,
    find_byte,
    hash_bytes,
    load_uint8,
    load_uint32,
    prefetch,
)
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.observations import (
    CLIPPED_LEFT,
    CLIPPED_RIGHT,
    LONG_READ,
    NO_QUALITIES,
    OBSERVATION,
    SPLICED,
)
from hapwec_cli.runtime.kernels import helper, kernel

IGNORED_FLAGS = UNMAPPED | SECONDARY | QC_FAILED | DUPLICATE
_LONG_READ_BASES = 600
_LONG_CLIP, _SHORT_CLIP = 200, 20
_PRIOR_GAPS, _PRIOR_BASES = 0.03, 300  # a short read's own gaps say little
_FINE, _FULL, _DAMAGED = range(3)


class ReadFilter(NamedTuple):
    """Which of a file's records count, and for which sample and contig."""

    min_mapping_quality: int
    ignored_flags: int
    hi_c: bool
    salt: int
    contig_numbers: np.ndarray  # by the file's own numbers; -1 for one without calls
    group_hashes: np.ndarray  # sorted
    group_samples: np.ndarray
    default_sample: int


class _Extent(NamedTuple):
    end: int
    read_bases: int
    insertions: int
    deletions: int
    skipped: int


def make_filter(
    min_mapping_quality: int,
    hi_c: bool,
    salt: int,
    contig_numbers: np.ndarray,
    ownership: Ownership,
) -> ReadFilter:
    groups = sorted((_hash(as_array(to_bytes(name))), s) for name, s in ownership.by_group.items())
    hashes, samples = np.array(groups, np.int64).reshape(-1, 2).T.copy()
    return ReadFilter(
        min_mapping_quality,
        IGNORED_FLAGS,
        hi_c,
        salt,
        contig_numbers,
        hashes,
        samples,
        ownership.default,
    )


def cut_snippets(records: np.ndarray, sites: Sites, reads: ReadFilter, name: str) -> Snippets:
    """`records` have passed `check_records`."""
    room = 1024 + len(records) // 256
    while True:
        observations, pool = np.empty(room, OBSERVATION), np.empty(32 * room, np.uint16)
        count, used, status = _walk(
            records, sites.table, sites.loci, sites.sample_starts, reads, observations, pool
        )
        if status == _DAMAGED:
            raise corrupt(name, "a record is damaged")
        if status == _FINE:
            return Snippets(
                observations[:count].view(np.uint8).copy().view(OBSERVATION), pool[:used].copy()
            )
        room *= 4


@helper
def first_at_least(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _hash(text: np.ndarray) -> int:
    return hash_bytes(1, text, 0, len(text))


@kernel
def _walk(
    data: np.ndarray,
    table: np.ndarray,
    loci: np.ndarray,
    sample_starts: np.ndarray,
    reads: ReadFilter,
    observations: np.ndarray,
    pool: np.ndarray,
) -> tuple[int, int, int]:
    at = count = used = first = 0
    searched_sample = -1
    while at < len(data):
        record = record_at(data, at)
        at = record.end
        prefetch(data, at)
        if record.flag & reads.ignored_flags or record.mapping_quality < reads.min_mapping_quality:
            continue
        if record.length == 0 or record.contig < 0 or reads.contig_numbers[record.contig] < 0:
            continue
        sample = sample_of(data, record, reads)
        if sample < 0:
            continue
        origin, last = locus_at(reads.contig_numbers[record.contig], 0), sample_starts[sample + 1]
        earliest = origin + max(record.position - MAX_ALLELE, 0)
        if sample != searched_sample or (first > 0 and loci[first - 1] >= earliest):
            first, searched_sample = sample_starts[sample], sample
        if first < last and loci[first] < earliest:
            first = first_at_least(loci, first, last, earliest)
        if record.operations == 1 and (
            first == last or loci[first] >= origin + record.position + record.length
        ):
            continue  # most short reads cover no site
        cigar, cigar_end = cigar_range(data, record)
        extent = measure_cigar(data, cigar, cigar_end, record.position)
        limit = origin + min(extent.end + BREAKPOINT_MARGIN, 1 << 31)
        if cigar == cigar_end or first == last or loci[first] >= limit:
            continue
        tags = find_tags(data, record)
        if extent.read_bases != record.length or not tags.intact:
            return count, used, _DAMAGED
        if tags.duplex_parent and reads.ignored_flags & DUPLICATE:
            continue
        flags, hard_clipped = shape_flags(data, cigar, cigar_end, extent, record.length)
        whole_length = split_length(record, tags, flags, record.length + hard_clipped)
        molecule = identify_molecule(data, record, tags, whole_length, reads.salt, reads.hi_c)
        flags |= molecule.flags | tags.conversion
        flags |= NO_QUALITIES if _lacks_qualities(data, record) else 0
        aligned = extent.end - record.position - extent.skipped + _PRIOR_BASES
        insertion_quality = _phred((extent.insertions + _PRIOR_GAPS) / aligned)
        deletion_quality = _phred((extent.deletions + _PRIOR_GAPS) / aligned)
        position, base, beyond = record.position, 0, first
        while beyond < last and loci[beyond] < limit:
            about = loci[beyond] - origin - position  # right but for gaps and clips
            prefetch(data, record.bases + (about >> 1))
            prefetch(data, record.qualities + about)
            beyond += 1
        for index in range(first, beyond):
            site = table[index]
            if site.role > PROBE:
                continue
            if count == len(observations) or used + MAX_SNIPPET > len(pool):
                return count, used, _FULL
            cigar, position, base = advance_cigar(
                data, cigar, cigar_end, position, base, site.position - MARGIN
            )
            length = cut_snippet(data, record, cigar, cigar_end, position, base, site, pool[used:])
            if length:
                seen = observations[count]
                seen.molecule, seen.barcode = molecule.key, molecule.barcode
                seen.library, seen.flags, seen.site = molecule.library, flags, index
                seen.start, seen.end = record.position, extent.end
                seen.snippet, seen.length = used, length
                seen.insertion_quality, seen.deletion_quality = insertion_quality, deletion_quality
                seen.mapping_quality = record.mapping_quality
                count, used = count + 1, used + length
    return count, used, _FINE


@helper
def _lacks_qualities(data: np.ndarray, record: Record) -> bool:
    at = record.qualities
    while at < record.tags and load_uint8(data, at) == 0:
        at += 1
    return at == record.tags


@helper
def _phred(rate: float) -> int:
    return int(-10 * math.log10(min(rate, 0.2)) + 0.5)


@helper
def sample_of(data: np.ndarray, record: Record, reads: ReadFilter) -> int:
    groups = len(reads.group_hashes)
    start = find_tags(data, record).read_group if groups else 0
    if start:
        wanted = hash_bytes(1, data, start, find_byte(data, start, record.end, 0))
        found = first_at_least(reads.group_hashes, 0, groups, wanted)
        if found < groups and reads.group_hashes[found] == wanted:
            return reads.group_samples[found]
    return reads.default_sample


@helper
def measure_cigar(data: np.ndarray, cigar: int, cigar_end: int, position: int) -> _Extent:
    """Free of branches, so that it is vectorised."""
    read_bases = insertions = deletions = skipped = 0
    for index in range((cigar_end - cigar) >> 2):
        word = load_uint32(data, cigar + 4 * index)
        operation, size = word & 15, word >> 4
        position += size & -(USES_REFERENCE >> operation & 1)
        read_bases += size & -(USES_READ >> operation & 1)
        insertions += operation == INSERTION
        deletions += operation == DELETION
        skipped += size if operation == SKIP else 0
    return _Extent(position, read_bases, insertions, deletions, skipped)


@helper
def shape_flags(
    data: np.ndarray, cigar: int, cigar_end: int, extent: _Extent, length: int
) -> tuple[int, int]:
    """The observation flags that the CIGAR gives, and the bases lost to hard clips."""
    flags = (SPLICED if extent.skipped else 0) | (LONG_READ if length > _LONG_READ_BASES else 0)
    hard_clipped = 0
    for side in range(2):
        clipped, at = 0, cigar_end - 4 if side else cigar
        while cigar <= at < cigar_end and SOFT_CLIP <= load_uint32(data, at) & 15 <= HARD_CLIP:
            word = load_uint32(data, at)
            clipped += word >> 4
            hard_clipped += word >> 4 if word & 15 == HARD_CLIP else 0
            at += -4 if side else 4
        if clipped >= (_LONG_CLIP if flags & LONG_READ else _SHORT_CLIP):
            flags |= CLIPPED_RIGHT if side else CLIPPED_LEFT
    return flags, hard_clipped

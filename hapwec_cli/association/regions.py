"""What BED regions add to a model: groups of markers, and haplotypes as predictors."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker, refuse_too_many
from hapwec_cli.formats.cohort.vcf_calls import NO_COPY, UNPHASED, Calls, read_calls
from hapwec_cli.formats.contig_names import match_contigs
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.regions import Region, read_bed
from hapwec_cli.formats.vcf.lines import MISSING_ALLELE
from hapwec_cli.formats.vcf.reader import open_vcf

log = logging.getLogger(__name__)
FEWEST_CARRIERS = 2  # a haplotype of one sample could only fit that sample


def members_of_regions(
    bed: FilePath, places: Sequence[tuple[str, float]]
) -> list[tuple[Region, np.ndarray]]:
    """The regions that hold any of `places` (contig and position from 1, each contig sorted)."""
    regions = list({region[:3]: region for region in read_bed(bed)}.values())
    by_contig = defaultdict(list)
    for number, (contig, _) in enumerate(places):
        by_contig[contig].append(number)
    numbers = {contig: np.array(found) for contig, found in by_contig.items()}
    positions = {c: np.array([places[n][1] for n in found]) for c, found in by_contig.items()}
    spelling = match_contigs({region.contig for region in regions}, by_contig)
    filled = []
    for region in sorted(regions):
        if contig := spelling.get(region.contig, ""):
            start, stop = np.searchsorted(positions[contig], (region.start, region.end), "right")
            if start < stop:
                filled.append((region, numbers[contig][start:stop]))
    if not filled:
        raise HapwecError(
            f"{display_name(bed)}: no region holds a marker; are both on the same reference?"
        )
    log.info(f"{display_name(bed)}: {len(filled):,} of {len(regions):,} regions hold markers")
    return filled


def count_haplotypes(path: FilePath, bed: FilePath) -> Genotypes:
    with open_vcf(path, [bed] if os.path.isfile(bed) else []) as vcf:
        batches, sites = [], []
        for batch in read_calls(vcf):
            batches.append(batch)
            sites += batch.sites
            refuse_too_many(vcf.name, len(sites) * len(vcf.samples))
    regions = members_of_regions(bed, [(site.contig, site.position) for site in sites])
    alleles = np.concatenate([batch.alleles for batch in batches])
    phase_sets = np.concatenate([batch.phase_sets for batch in batches])
    markers, counts, unresolved = [], [], 0
    for region, members in regions:
        calls = Calls([sites[member] for member in members], alleles[members], phase_sets[members])
        resolved = _resolved(calls)
        unresolved += int(np.count_nonzero(~resolved))
        name = (
            region.name
            if region.name.strip(".")
            else f"{region.contig}:{region.start + 1}-{region.end}"
        )
        for rank, (spelling, copies) in enumerate(_haplotypes(calls, resolved), 1):
            first = calls.sites[0]
            markers.append(Marker(f"{name}#{rank}", first.contig, first.position, spelling))
            counts.append(copies)
    pairs = len(regions) * len(vcf.samples)
    log.info(f"{unresolved:,} of {pairs:,} sample regions are uncalled or not in one phase set")
    if not markers:
        raise HapwecError(
            f"{vcf.name}: no region has haplotypes that samples share and differ in;"
            " phase the VCF first, or choose shorter regions"
        )
    return Genotypes(vcf.name, vcf.samples, markers, np.array(counts))


def _resolved(calls: Calls) -> np.ndarray:
    """The samples whose haplotypes are known. A lone heterozygote needs no phase."""
    first, second = np.moveaxis(calls.alleles, 2, 0)
    haploid = second == NO_COPY
    mixed = (first != second) & ~haploid
    lowest = np.where(mixed, calls.phase_sets, np.iinfo(np.int32).max).min(axis=0)
    highest = np.where(mixed, calls.phase_sets, UNPHASED).max(axis=0)
    phased = (mixed.sum(axis=0) <= 1) | ((lowest == highest) & (lowest != UNPHASED))
    called = (calls.alleles != MISSING_ALLELE).all(axis=(0, 2))
    return phased & called & (haploid.all(axis=0) == haploid.any(axis=0))


def _haplotypes(calls: Calls, resolved: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each shared haplotype's alleles and its copies per sample, the commonest first."""
    carriers = defaultdict(list)
    for sample in np.flatnonzero(resolved).tolist():
        for copy in calls.alleles[:, sample].T:
            if copy[0] != NO_COPY:
                carriers[tuple(copy.tolist())].append(sample)
    ranked = sorted(carriers, key=lambda haplotype: (-len(carriers[haplotype]), haplotype))
    # Of just two haplotypes, either count gives the other.
    for haplotype in ranked[len(ranked) <= 2 :]:
        if len(set(carriers[haplotype])) >= FEWEST_CARRIERS:
            copies = np.bincount(carriers[haplotype], minlength=len(resolved))
            spelled = (site.alleles[a] for site, a in zip(calls.sites, haplotype, strict=True))
            yield "-".join(spelled), np.where(resolved, copies, np.nan).astype(np.float32)

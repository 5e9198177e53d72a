"""The haplotypes of regions as predictors, from a phased VCF."""

import logging
import os

import numpy as np

from hapwec_cli.association.expected_copies import NO_SET, expected_copies
from hapwec_cli.association.regions import members_of_regions
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker, refuse_too_many
from hapwec_cli.formats.cohort.vcf_calls import Calls, Site, read_calls
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.vcf.genotypes import NO_COPY
from hapwec_cli.formats.vcf.lines import MISSING_ALLELE
from hapwec_cli.formats.vcf.reader import open_vcf
from hapwec_cli.formats.vcf.sample_values import sample_values

log = logging.getLogger(__name__)
HIGHEST_PLOIDY = 4  # each further phase set multiplies the ways to join by its factorial
FEWEST_CARRIERS = 2  # a haplotype of one sample could only fit that sample
LIKELY = 0.5  # the expected copies from which a sample counts as a carrier


def count_haplotypes(path: FilePath, bed: FilePath) -> Genotypes:
    sites, alleles, phase_sets, (name, samples) = _read_phase(path, bed)
    markers, counts, open_phase = [], [], 0
    regions = members_of_regions(bed, [(site.contig, site.position) for site in sites])
    for region, members in regions:
        haplotypes, copies = expected_copies(alleles[members], phase_sets[members])
        open_phase += int((np.abs(copies - copies.round()) > 1e-3).any(axis=0).sum())
        label = region.name
        if not label.strip("."):
            label = f"{region.contig}:{region.start + 1}-{region.end}"
        for rank, number in enumerate(_predictors(copies), 1):
            spelled = (
                sites[at].alleles[a] for at, a in zip(members, haplotypes[number], strict=True)
            )
            first = sites[members[0]]
            markers.append(
                Marker(f"{label}#{rank}", first.contig, first.position, "-".join(spelled))
            )
            counts.append(copies[number])
    pairs = len(regions) * len(samples)
    log.info(f"{open_phase:,} of {pairs:,} sample regions have uncertain counts of haplotypes")
    if not markers:
        raise HapwecError(
            f"{name}: no region has haplotypes that samples share and differ in;"
            " choose shorter regions"
        )
    return Genotypes(name, samples, markers, np.array(counts, np.float32))


def _predictors(copies: np.ndarray) -> list[int]:
    """The shared haplotypes, the commonest first. Of just two, either count gives the other."""
    carriers = np.count_nonzero(copies >= LIKELY, axis=1)
    ranked = np.argsort(-np.nansum(copies, axis=1).round(6), kind="stable")
    ranked = ranked[carriers[ranked] > 0]
    return [at for at in ranked[int(len(ranked) <= 2) :] if carriers[at] >= FEWEST_CARRIERS]


def _read_phase(
    path: FilePath, bed: FilePath
) -> tuple[list[Site], np.ndarray, np.ndarray, tuple[str, list[str]]]:
    """Alleles (sites by samples by copies) and phase sets, with the file's name and samples."""
    sites: list[Site] = []
    alleles, phase_sets = [], []
    numbers = {b"": 0, b".": 0}  # of the values of PS, which some callers write as text
    with open_vcf(path, [bed] if os.path.isfile(bed) else []) as vcf:
        for calls in read_calls(vcf):
            sites += calls.sites
            refuse_too_many(vcf.name, len(sites) * len(vcf.samples))
            alleles.append(calls.genotypes.alleles)
            phase_sets.append(_phase_sets(calls, numbers))
    ploidy = max((part.shape[2] for part in alleles), default=1)
    if ploidy > HIGHEST_PLOIDY:
        raise HapwecError(f"{vcf.name}: --haplotypes takes at most {HIGHEST_PLOIDY} copies a call")
    if not sites:
        raise HapwecError(f"{vcf.name}: no region holds a marker; are both on the same reference?")
    joined = np.concatenate([_at_ploidy(part, ploidy) for part in alleles])
    if all((part[..., 1] == NO_COPY).all() for part in alleles):
        joined = joined[..., :1]
    return sites, joined, np.concatenate(phase_sets), (vcf.name, vcf.samples)


def _phase_sets(calls: Calls, numbers: dict[bytes, int]) -> np.ndarray:
    phased = calls.genotypes.phased
    texts, text_of = np.unique(
        sample_values(calls.batch, b"PS", phased.shape[1]), return_inverse=True
    )
    labels = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int32)
    return np.where(phased, labels[text_of].reshape(phased.shape), NO_SET)


def _at_ploidy(alleles: np.ndarray, ploidy: int) -> np.ndarray:
    """A call with fewer copies repeats them, so a male's X counts 0 or 2."""
    own = np.maximum((alleles != NO_COPY).sum(axis=2, keepdims=True, dtype=np.int8), 1)
    repeated = np.take_along_axis(alleles, np.arange(ploidy, dtype=np.int8) % own, axis=2)
    return np.where((ploidy % own == 0) & (repeated != NO_COPY), repeated, MISSING_ALLELE)

"""The calls of all samples of a VCF: as counts of each allele, or with their phase."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker, refuse_too_many
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.vcf import genotypes as gt
from hapwec_cli.formats.vcf.lines import ALT, CHROM, FORMAT, ID, MISSING_ALLELE, REF, VcfBatch
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf
from hapwec_cli.formats.vcf.sample_values import sample_values

MOST_COPIES = 64
_ABSENT = [b"", b"."]


class Site(NamedTuple):
    contig: str
    position: int
    name: str
    alleles: list[str]


class Calls(NamedTuple):
    batch: VcfBatch
    sites: list[Site]
    genotypes: gt.Genotypes  # with room for every copy


def read_calls(vcf: Vcf) -> Iterator[Calls]:
    if not vcf.samples:
        raise HapwecError(f"{vcf.name}: has no samples; give a VCF with genotypes")
    everyone, width = vcf.slots(range(len(vcf.samples))), 2
    for batch in vcf.batches():
        sites = [_site(batch, record) for record in range(len(batch.positions))]
        genotypes = gt.read_genotypes(batch, everyone, width, vcf.name)
        if genotypes.ploidies.max() > width:
            width = min(int(genotypes.ploidies.max()), MOST_COPIES)
            genotypes = gt.read_genotypes(batch, everyone, width, vcf.name)
        known = np.array([len(site.alleles) for site in sites])
        highest = genotypes.alleles.reshape(len(sites), -1).max(axis=1)
        faulty = (highest >= known) | (genotypes.ploidies.max(axis=1) > width)
        for record in np.flatnonzero(faulty)[:1]:
            raise HapwecError(
                f"{vcf.name}: a genotype at {batch.locus_text(record)} has an allele that the"
                f" record lacks, or over {MOST_COPIES} copies; mend the record"
            )
        yield Calls(batch, sites, genotypes)


def _site(batch: VcfBatch, record: int) -> Site:
    contig, name, reference, others = (batch.column(record, at) for at in (CHROM, ID, REF, ALT))
    alleles = [reference] if others == "." else [reference, *others.split(",")]
    name = batch.locus_text(record) if name == "." else name
    return Site(contig, int(batch.positions[record]), name, alleles)


def read_counts(path: FilePath) -> Genotypes:
    """One marker for each alternative allele, from DS where a call has it, and else from GT.

    A call with fewer copies than is usual is scaled up, so a male's X counts 0 or 2.
    """
    markers: list[Marker] = []
    with open_vcf(path) as vcf:
        parts, ploidies = [np.zeros((0, len(vcf.samples)), np.float32)], [np.zeros(0, int)]
        for calls in read_calls(vcf):
            pairs = [
                (record, allele)
                for record, site in enumerate(calls.sites)
                for allele in range(1, len(site.alleles))
            ]
            for record, allele in pairs:
                site = calls.sites[record]
                markers.append(Marker(site.name, site.contig, site.position, site.alleles[allele]))
            refuse_too_many(vcf.name, len(markers) * len(vcf.samples))
            records, counted = np.array(pairs, dtype=int).reshape(-1, 2).T
            counts, copies = _count(calls, records, counted, vcf.name)
            parts.append(counts)
            ploidies.append(copies)
    counts, copies = np.concatenate(parts), np.concatenate(ploidies)
    usual = np.bincount(copies[copies > 0], minlength=1).argmax()
    fewer = np.flatnonzero((copies > 0) & (copies < usual))
    counts[fewer] *= (usual / copies[fewer])[:, None]
    return Genotypes(vcf.name, vcf.samples, markers, counts)


def _count(
    calls: Calls, records: np.ndarray, counted: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Counts at each record's highest ploidy, and that ploidy, which is 0 if no GT tells it."""
    alleles, ploidies = calls.genotypes.alleles[records], calls.genotypes.ploidies[records]
    counts, called = np.zeros(ploidies.shape, np.float32), ploidies > 0
    for copy in np.moveaxis(alleles, 2, 0):
        counts += copy == counted[:, None].astype(copy.dtype)
        called &= copy != MISSING_ALLELE
    counts[~called] = np.nan
    if any("DS" in calls.batch.column(record, FORMAT).split(":") for record in records):
        dosages = _dosages(calls, records, counted, name)
        counts = np.where(np.isnan(dosages), counts, dosages)
    highest = (ploidies * called).max(axis=1)
    if (fewer := called & (ploidies < highest[:, None])).any():
        counts[fewer] *= highest[fewer.nonzero()[0]] / ploidies[fewer]
    return counts, highest


def _dosages(calls: Calls, records: np.ndarray, counted: np.ndarray, name: str) -> np.ndarray:
    batch, samples = calls.batch, calls.genotypes.ploidies.shape[1]
    texts = sample_values(batch, b"DS", samples)[records]
    for skipped in range(1, counted.max()):
        later = counted > skipped
        texts[later] = np.strings.partition(texts[later], b",")[2]
    texts = np.strings.partition(texts, b",")[0]
    texts = np.where(np.isin(texts, _ABSENT), b"nan", texts)
    dosages = np.empty(texts.shape)
    for row, record in enumerate(records):
        try:
            dosages[row] = texts[row].astype(float)
        except ValueError:
            dosages[row] = np.inf
        if (np.abs(dosages[row]) > MOST_COPIES).any():
            raise HapwecError(
                f"{name}: a DS at {batch.locus_text(record)} is not a dosage; mend it"
            )
    return np.where(dosages <= -1, np.nan, dosages).astype(np.float32)  # some write -1 for missing

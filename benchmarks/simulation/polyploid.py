"""Simulate a polyploid sample, with its reads, its unphased calls and their true phase.

Its haplotypes are mosaics of a few related founders, so that some are alike over long stretches.
A substitution's dosage is the likeliest from the reads' bases, and is wrong as often as a caller's.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pysam
from numpy.random import Generator

from benchmarks.shell import shell
from benchmarks.simulation import aligned, genome, libraries, reads
from benchmarks.simulation.genome import Variant

FOUNDERS_PER_HAPLOTYPE = 3
MEAN_SEGMENT = 60_000  # that a haplotype copies from one founder
TREE_LENGTH = 8_000  # bases that share one genealogy
THIRD_ALLELE_SHARE = 0.04  # of substitutions
FALSE_CALL_SHARE = 0.02
CALLERS_ERROR = 0.01
LIBRARIES = {
    "hifi": libraries.long_reads,
    "ont": partial(libraries.long_reads, mean_length=18_000, platform=reads.NOISY_LONG),
    "illumina": libraries.short_pairs,
    "linked": libraries.linked,
    "hic": libraries.hi_c,
}


class Plan(NamedTuple):
    ploidy: int = 4
    profile: str = "hifi"
    depth: float = 60  # over all haplotypes
    length: int = 300_000
    contigs: int = 2
    diversity: float = 0.008  # the share of bases at which two founders differ
    seed: int = 1


def make_set(folder: Path, plan: Plan, sequence: str = "", compress: bool = True) -> None:
    """Every contig is the start of `sequence`, with reads placed by an aligner; or else random."""
    random = np.random.default_rng(plan.seed)
    sequences, variants, lines = {}, {}, []
    folder.mkdir(parents=True, exist_ok=True)
    for contig in (f"chr{number + 1}" for number in range(plan.contigs)):
        sequences[contig] = sequence[: plan.length] or genome.random_sequence(plan.length, random)
        variants[contig] = draw_variants(sequences[contig], plan, random)
        make_reads = _aligned_reads if sequence else _placed_reads
        lines += make_reads(contig, sequences[contig], variants[contig], plan, random)
    reads.write_bam(folder / "reads.bam", sequences, lines)
    genome.write_reference(folder, sequences)

    truth, calls = [], []
    with pysam.AlignmentFile(str(folder / "reads.bam")) as bam:
        for contig in sequences:
            bases = np.array(bam.count_coverage(contig, quality_threshold=0))
            for position, group in groupby(variants[contig], lambda variant: variant.position):
                site = list(group)
                alleles = [site[0].ref, *(variant.alt for variant in site)]
                true = np.arange(1, len(alleles)) @ [variant.alleles for variant in site]
                called = _call(alleles, true.tolist(), bases[:, position])
                start = f"{contig}\t{position + 1}\t.\t{alleles[0]}\t{','.join(alleles[1:])}"
                for records, mark, genotype in (truth, "|", true), (calls, "/", called):
                    records.append(f"{start}\t50\tPASS\t.\tGT\t{mark.join(map(str, genotype))}")
    lengths = {contig: len(sequences[contig]) for contig in sequences}
    genome.write_vcf(folder / "truth.vcf", lengths, truth, compress)
    genome.write_vcf(folder / "variants.vcf", lengths, calls, compress)


def draw_variants(sequence: str, plan: Plan, random: Generator) -> list[Variant]:
    """A site with three alleles is two variants, and a false call one that no haplotype carries."""
    founders = FOUNDERS_PER_HAPLOTYPE * plan.ploidy
    copied, variants, free_from = random.integers(founders, size=plan.ploidy), [], 100
    for start in range(0, len(sequence) - 100, TREE_LENGTH):
        recombined = random.random(plan.ploidy) < TREE_LENGTH / MEAN_SEGMENT
        copied = np.where(recombined, random.integers(founders, size=plan.ploidy), copied)
        carriers, times = _genealogy(copied, random)
        span = min(TREE_LENGTH, len(sequence) - 100 - start)
        count = random.poisson(times.sum() * plan.diversity / 2 * span)
        for position in np.unique(start + random.integers(span, size=count)).tolist():
            position, ref, alt = genome.draw_change(sequence, position, free_from, random)
            if position <= free_from:
                continue
            free_from = position + max(len(ref), len(alt))
            first, second = random.choice(carriers, 2, p=times / times.sum())
            first *= random.random() >= FALSE_CALL_SHARE
            variants.append(Variant(position, ref, alt, tuple(first), True))
            third = second * (1 - first)
            if len(ref + alt) == 2 and third.any() and random.random() < THIRD_ALLELE_SHARE:
                other = min(set("ACGT") - {ref, alt})
                variants.append(Variant(position, ref, other, tuple(third), True))
    return variants


def _genealogy(copied: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Kingman's coalescent of the founders in use and the reference: the haplotypes that a
    mutation on each branch sets apart from the reference, and the branch's length."""
    reference = np.arange(len(copied) + 1) == len(copied)
    lineages = [reference, *(np.append(copied == one, False) for one in np.unique(copied))]
    carriers, times = [], []
    while (count := len(lineages)) > 1:
        carriers += [(lineage ^ lineage[-1])[:-1] for lineage in lineages]
        times += [random.exponential(2 / count / (count - 1))] * count
        lineages = list(random.permutation(lineages))
        lineages.append(lineages.pop() | lineages.pop())
    return np.array(carriers, int), np.array(times)


def _call(alleles: list[str], true: list[int], base_counts: np.ndarray) -> list[int]:
    if not any(true):
        return [*true[1:], 1]
    if any(len(allele) > 1 for allele in alleles):
        return sorted(true)
    seen = base_counts[["ACGT".index(allele) for allele in alleles]]

    def likelihood(genotype: tuple[int, ...]) -> float:
        shares = np.array([Counter(genotype)[allele] for allele in range(len(alleles))]) / len(true)
        return seen @ np.log(shares + CALLERS_ERROR)

    return list(max(combinations_with_replacement(range(len(alleles)), len(true)), key=likelihood))


def _placed_reads(
    contig: str, sequence: str, variants: list[Variant], plan: Plan, random: Generator
) -> Iterator[str]:
    homologues = reads.chromosomes(sequence, variants, plan.ploidy)
    return LIBRARIES[plan.profile](contig, homologues, int(plan.depth * len(sequence)), random)


def _aligned_reads(
    contig: str, sequence: str, variants: list[Variant], plan: Plan, random: Generator
) -> list[str]:
    donor = {f"h{side}": genome.haplotype(sequence, variants, side) for side in range(plan.ploidy)}
    depth, seed = plan.depth / plan.ploidy, int(random.integers(1, 2**30))
    command = aligned.sequence_and_align(contig, plan.profile, depth, seed, aligned.QUALITY_MODEL)
    with TemporaryDirectory() as name:
        genome.write_fasta(Path(name, "contig.fa"), {contig: sequence})
        genome.write_fasta(Path(name, "donor.fa"), donor)
        shell(f"{command} | grep -v '^@' > reads.sam", Path(name))
        return Path(name, "reads.sam").read_text().splitlines(keepends=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.simulation.polyploid", description=__doc__
    )
    parser.add_argument("folder", type=Path)
    for name, default in Plan._field_defaults.items():
        parser.add_argument(f"--{name}", type=Plan.__annotations__[name], default=default)
    parser.add_argument("--reference", type=Path, help="align reads, from pbsim or ART, to this")
    given = parser.parse_args()
    profiles = ("ont", "clr", "illumina") if given.reference else tuple(LIBRARIES)
    if given.profile not in profiles:
        parser.error(f"--profile must be one of {', '.join(profiles)}")
    sequence = genome.read_sequence(given.reference) if given.reference else ""
    make_set(given.folder, Plan(*(getattr(given, name) for name in Plan._fields)), sequence)


if __name__ == "__main__":
    main()

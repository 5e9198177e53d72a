"""Shapes of phased VCFs with reads, for haplotag and inspect. Every read is all A."""

from collections.abc import Iterable
from pathlib import Path

import pysam

from benchmarks.growth import phased_calls
from benchmarks.growth.shape import Shape

HAPLOTAG = "haplotag reads.bam phased.vcf -o out.bam --no-identity-check"
GENE_SITES = 10


def write_reads(folder: Path, reads: Iterable[tuple[str, int, int, int]], samples: int = 1) -> None:
    """Each read is a contig, a start, a length and a sample. The contigs are those of ref.fa."""
    with pysam.FastaFile(str(folder / "ref.fa")) as reference:
        lengths = dict(zip(reference.references, reference.lengths, strict=True))
    with (folder / "reads.sam").open("w") as sam:
        sam.writelines(f"@SQ\tSN:{name}\tLN:{size}\n" for name, size in lengths.items())
        sam.writelines(f"@RG\tID:{number}\tSM:S{number}\n" for number in range(samples))
        for number, (contig, start, length, sample) in enumerate(reads):
            aligned = f"{contig}\t{start + 1}\t60\t{length}M\t*\t0\t0\t{'A' * length}\t*"
            sam.write(f"r{number}\t0\t{aligned}\tRG:Z:{sample}\n")
    pysam.sort("-o", str(folder / "reads.bam"), str(folder / "reads.sam"))
    pysam.index(str(folder / "reads.bam"))


def cohort(folder: Path, samples: int) -> None:
    phased_calls.cohort(folder, samples)
    reads = (("chr1", 1000 * k, 2000, sample) for k in range(10) for sample in range(samples))
    write_reads(folder, reads, samples)


def gvcf(folder: Path, records: int) -> None:
    phased_calls.gvcf(folder, records)
    write_reads(folder, (("chr1", start, 2000, 0) for start in range(0, 10 * records - 2000, 5000)))


def scaffolds(folder: Path, count: int) -> None:
    phased_calls.scaffolds(folder, count)
    write_reads(folder, ((f"scaffold{number}", 0, 400, 0) for number in range(count)))


def genes(folder: Path, count: int) -> None:
    """Each has ten variants, and so 45 pairs, under ten reads."""
    starts, length = range(0, 50_000 * count, 50_000), 100 * GENE_SITES
    records = (
        phased_calls.record(start + 100 * site + 50, f"0|1:{start + 1}")
        for start in starts
        for site in range(GENE_SITES)
    )
    phased_calls.write_inputs(folder, {"chr1": 50_000 * count}, records)
    write_reads(folder, (("chr1", start, length, 0) for start in starts for _ in range(10)))
    (folder / "genes.bed").write_text("".join(f"chr1\t{at}\t{at + length}\n" for at in starts))


SHAPES = [
    Shape("cohort-reads", "samples", 100, cohort, [HAPLOTAG]),
    Shape("gvcf-reads", "records", 300_000, gvcf, [HAPLOTAG]),
    Shape("scaffold-reads", "contigs", 10_000, scaffolds, [HAPLOTAG]),
    Shape(
        "genes", "genes", 20, genes, ["inspect reads.bam phased.vcf --genes genes.bed -o out.tsv"]
    ),
]

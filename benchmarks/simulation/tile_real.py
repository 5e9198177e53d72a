"""Lay copies of a small set of real reads end to end on one chromosome, for timing.

The reads are written as BAM and as CRAM, with samtools' defaults.
"""

import argparse
from pathlib import Path

import pysam

from benchmarks.shell import quote, shell
from benchmarks.simulation import genome
from benchmarks.simulation.rewrite import moved, write_sorted

CONTIG = "chr1"


def tile_real(source: Path, folder: Path, copies: int) -> None:
    """The reads of `source` lie in one window of one contig."""
    folder.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(str(source / "reads.bam")) as file:
        mapped = (read for read in file if read.is_mapped)
        reads = [read for read in mapped if not (read.is_secondary or read.is_supplementary)]
        groups = file.header.to_dict().get("RG", [])
    contig, start = reads[0].reference_name, reads[0].reference_start
    end = max(read.reference_end for read in reads)
    shifts = [copy * (end - start) - start for copy in range(copies)]
    length = copies * (end - start)

    with pysam.FastaFile(str(source / "ref.fa.gz")) as fasta:
        bases = fasta.fetch(contig, start, end).ljust(end - start, "N")
    genome.write_reference(folder, {CONTIG: bases * copies})

    with pysam.VariantFile(str(source / "variants.vcf.gz")) as vcf:
        header = [line for line in str(vcf.header).splitlines(True) if "##contig=" not in line]
        inside = [one for one in vcf if one.chrom == contig and start < one.pos and one.stop < end]
        calls = [(one.pos, str(one).split("\t", 2)[2]) for one in inside]
    header.insert(1, f"##contig=<ID={CONTIG},length={length}>\n")
    records = (f"{CONTIG}\t{at + shift}\t{rest}" for shift in shifts for at, rest in calls)
    (folder / "variants.vcf").write_text("".join([*header, *records]))
    pysam.tabix_index(str(folder / "variants.vcf"), preset="vcf", force=True)

    lines = (
        moved(read, CONTIG, shift, f"{copy}.")
        for copy, shift in enumerate(shifts)
        for read in reads
    )
    write_sorted(folder / "reads.bam", {CONTIG: length}, groups, lines)
    convert = "samtools", "view", "-T", "ref.fa", "--write-index", "-o", "reads.cram", "reads.bam"
    shell(quote(*convert), folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks.simulation.tile_real", description=__doc__
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=300)
    tile_real(**vars(parser.parse_args()))

"""Lay copies of a simulated set end to end, for timing at the scale of chromosomes."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pysam

from benchmarks.simulation import genome
from benchmarks.simulation.rewrite import moved, write_sorted


def tile(source: Path, folder: Path, chromosomes: int, copies: int) -> None:
    """Each chromosome has `copies` of all the contigs of `source`."""
    folder.mkdir(parents=True, exist_ok=True)
    with pysam.FastaFile(str(source / "ref.fa")) as fasta:
        contigs = {name: fasta.fetch(name) for name in fasta.references}
    sequence = "".join(contigs.values()) * copies
    names = [f"chr{number + 1}" for number in range(chromosomes)]
    genome.write_reference(folder, dict.fromkeys(names, sequence))
    lengths = dict.fromkeys(names, len(sequence))

    def pieces() -> Iterator[tuple[str, int, str, int]]:
        """The chromosome, copy, source contig and offset of each piece."""
        for name in names:
            offset = 0
            for copy, contig in product(range(copies), contigs):
                yield name, copy, contig, offset
                offset += len(contigs[contig])

    for file in "variants.vcf", "truth.vcf":
        with pysam.TabixFile(str(source / f"{file}.gz"), parser=pysam.asTuple()) as calls:
            records = [
                "\t".join([name, str(int(fields[1]) + offset), *fields[2:]])
                for name, _, contig, offset in pieces()
                for fields in calls.fetch(contig)
            ]
        genome.write_vcf(folder / file, lengths, records, compress=True)

    with pysam.AlignmentFile(str(source / "reads.bam")) as reads:
        records = (
            moved(read, name, offset, f"{name}.{copy}.")
            for name, copy, contig, offset in pieces()
            for read in reads.fetch(contig)
            if read.is_mapped
        )
        write_sorted(folder / "reads.bam", lengths, reads.header.to_dict()["RG"], records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.simulation.tile", description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chromosomes", type=int, default=2)
    parser.add_argument("--copies", type=int, default=5, help="on each chromosome")
    tile(**vars(parser.parse_args()))

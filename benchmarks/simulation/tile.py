"""Lay copies of a simulated set end to end, for timing at the scale of chromosomes."""

import argparse
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pysam

from benchmarks.simulation import genome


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

    output = folder / "reads.bam"
    # samtools compresses with libdeflate, as most real files are, and faster than pysam does.
    command = ["samtools", "view", "--no-PG", "--write-index", "-o", f"{output}##idx##{output}.bai"]
    with (
        pysam.AlignmentFile(str(source / "reads.bam")) as original,
        subprocess.Popen([*command, "-"], stdin=subprocess.PIPE) as compressor,
    ):
        header = {
            "HD": {"VN": "1.6", "SO": "coordinate"},
            "SQ": [{"SN": name, "LN": length} for name, length in lengths.items()],
            "RG": original.header.to_dict()["RG"],
        }
        with pysam.AlignmentFile(compressor.stdin, "wbu", header=header) as tiled:
            for name, copy, contig, offset in pieces():
                for read in original.fetch(contig):
                    if not read.is_unmapped:
                        read.query_name = f"{name}.{copy}.{read.query_name}"
                        if read.next_reference_id == read.reference_id:
                            read.next_reference_id = names.index(name)
                            read.next_reference_start += offset
                        read.reference_id = names.index(name)
                        read.reference_start += offset
                        tiled.write(read)
    if compressor.returncode:
        raise SystemExit(f"samtools could not write {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.simulation.tile", description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chromosomes", type=int, default=2)
    parser.add_argument("--copies", type=int, default=5, help="on each chromosome")
    tile(**vars(parser.parse_args()))

"""A deep pile of reads with large tags, which an index lists as one chunk."""

from array import array
from pathlib import Path

import numpy as np
import pysam

from benchmarks.growth.phased_calls import record, write_inputs
from benchmarks.growth.shape import Shape

LENGTH, SITES, TAG_BYTES = 2_000, range(200, 2_000, 200), 100_000


def pile(folder: Path, depth: int) -> None:
    write_inputs(folder, {"chr1": LENGTH}, (record(site, "0|1:200") for site in SITES))
    signal = array("B", np.random.default_rng(1).integers(0, 2, 100).tolist() * (TAG_BYTES // 100))
    contigs = {"reference_names": ["chr1"], "reference_lengths": [LENGTH]}
    with pysam.AlignmentFile(str(folder / "reads.bam"), "wb", **contigs) as out:
        for number in range(depth):
            bases = "".join("AC"[number % 2 and at in SITES] for at in range(1, LENGTH + 1))
            line = f"r{number}\t0\tchr1\t1\t60\t{LENGTH}M\t*\t0\t0\t{bases}\t{'I' * LENGTH}"
            read = pysam.AlignedSegment.fromstring(line, out.header)
            read.set_tag("mv", signal)
            out.write(read)
    pysam.index(str(folder / "reads.bam"))


COMMANDS = [
    "assemble reads.bam phased.vcf -o out.vcf",
    "haplotag reads.bam phased.vcf --list out.tsv",
]
SHAPES = [Shape("pile", "reads", 500, pile, COMMANDS)]

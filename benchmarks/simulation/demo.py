"""Make the example in data/demo: python -m benchmarks.simulation.demo FOLDER"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.simulation import genome, reads
from benchmarks.simulation.libraries import long_reads

SEED = 1
LENGTHS = {"chr1": 60_000, "chr2": 40_000}
GAPS = {"chr1": range(33_000, 37_000), "chr2": range(0)}  # no read covers these bases
DEPTH = 10
MEAN_READ_LENGTH = 7_000
FALSE_SHARE = 0.05


def make_demo(folder: Path) -> None:
    random = np.random.default_rng(SEED)
    sequences, variants, lines = {}, {}, []
    for contig, length in LENGTHS.items():
        sequences[contig] = genome.random_sequence(length, random)
        variants[contig] = genome.draw_variants(sequences[contig], random, FALSE_SHARE)
        pair, bases = reads.chromosomes(sequences[contig], variants[contig]), DEPTH * length
        lines += long_reads(
            contig, pair, bases, random, MEAN_READ_LENGTH, reads.NOISY_LONG, GAPS[contig]
        )
    folder.mkdir(parents=True, exist_ok=True)
    genome.write_individual(folder, sequences, variants, compress=False)
    reads.write_bam(folder / "reads.bam", sequences, lines)


if __name__ == "__main__":
    make_demo(Path(sys.argv[1]))

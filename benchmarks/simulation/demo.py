"""Make the example in data/demo: python -m benchmarks.simulation.demo FOLDER"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.simulation import genome, reads

SEED = 1
LENGTHS = {"chr1": 60_000, "chr2": 40_000}
GAPS = {"chr1": range(33_000, 37_000), "chr2": range(0)}  # no read covers these bases
DEPTH = 10
MEAN_READ_LENGTH = 7_000
SHORTEST_READ = 500
FALSE_SHARE = 0.05


def demo_reads(
    contig: str, pair: list[reads.Chromosome], random: np.random.Generator
) -> Iterator[str]:
    gap = GAPS[contig]
    for number in range(DEPTH * LENGTHS[contig] // MEAN_READ_LENGTH):
        source = pair[random.integers(2)]
        length = int(random.gamma(4, MEAN_READ_LENGTH / 4))
        start = random.integers(-length // 2, len(source.bases) - length // 2)
        offsets = np.arange(max(start, 0), min(start + length, len(source.bases)))
        offsets = offsets[offsets < gap.start if start < gap.start else offsets >= gap.stop]
        if len(offsets) >= SHORTEST_READ:
            read = reads.long_read(source, offsets, reads.NOISY_LONG, random)
            strand = reads.REVERSE * int(random.integers(2))
            yield reads.sam_line(f"{contig}_{number}", contig, read, strand)


def make_demo(folder: Path) -> None:
    random = np.random.default_rng(SEED)
    sequences, variants, lines = {}, {}, []
    for contig, length in LENGTHS.items():
        sequences[contig] = genome.random_sequence(length, random)
        variants[contig] = genome.draw_variants(sequences[contig], random, FALSE_SHARE)
        lines += demo_reads(contig, reads.chromosomes(sequences[contig], variants[contig]), random)
    folder.mkdir(parents=True, exist_ok=True)
    genome.write_individual(folder, sequences, variants, compress=False)
    reads.write_bam(folder / "reads.bam", sequences, lines)


if __name__ == "__main__":
    make_demo(Path(sys.argv[1]))

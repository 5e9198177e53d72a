"""Simulate a diploid sample, with its reads, its unphased calls and their true phase."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.simulation import aligned, genome, libraries, reads

# For the profiles that need no aligner: each file, its library, and its share of the depth.
PLACED = {
    "hic": [("hic.bam", libraries.hi_c, 1), ("long.bam", libraries.long_reads, 1 / 4)],
    "linked": [("reads.bam", libraries.linked, 1)],
    "rna": [("reads.bam", libraries.rna, 1)],
}


def make_placed_set(
    folder: Path, sequences: dict[str, str], profile: str, depth: float, random: np.random.Generator
) -> None:
    variants = {contig: genome.draw_variants(sequences[contig], random) for contig in sequences}
    genome.write_individual(folder, sequences, variants, compress=True)
    for name, library, share in PLACED[profile]:
        lines = (
            line
            for contig, sequence in sequences.items()
            for line in library(
                contig,
                reads.chromosomes(sequence, variants[contig]),
                int(depth * share * len(sequence)),
                random,
            )
        )
        reads.write_bam(folder / name, sequences, lines)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", choices=[*aligned.PLATFORMS, *PLACED], required=True)
    parser.add_argument("--reference", type=Path, required=True, help="every contig is a copy")
    parser.add_argument("--length", type=int, help="cut or repeat the reference to this length")
    parser.add_argument("--contigs", type=int, default=10)
    parser.add_argument("--depth", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hifi-reads", type=Path, help="a BAM of real reads, for profile hifi")
    parser.add_argument("--quality-model", type=Path, default=aligned.QUALITY_MODEL, help="pbsim's")
    parser.add_argument(
        "--hard-copies", action="store_true", help="vary the collapsed duplications"
    )
    given = parser.parse_args()
    if given.profile == "hifi" and not given.hifi_reads:
        parser.error("profile hifi needs --hifi-reads")

    sequence = genome.read_sequence(given.reference)
    if given.length:
        sequence = (sequence * (given.length // len(sequence) + 1))[: given.length]
    sequences = {f"chr{number + 1}": sequence for number in range(given.contigs)}
    given.folder.mkdir(parents=True, exist_ok=True)
    plan = given.folder, sequences, given.profile, given.depth, np.random.default_rng(given.seed)
    if given.profile in PLACED:
        make_placed_set(*plan)
    else:
        aligned.make_aligned_set(*plan, given.hifi_reads, given.quality_model, given.hard_copies)


if __name__ == "__main__":
    main()

"""A diploid individual: its variants, the false calls among them, and their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

VARIANTS_PER_BASE = 1.3e-3
TILE = 10_000
TILE_SHAPE = 1.6  # of the gamma distribution of a tile's density
HOMOZYGOUS_SHARE = 0.38
INDEL_SHARE = 0.15
FALSE_HETEROZYGOUS_SHARE = 0.02


class Variant(NamedTuple):
    position: int
    ref: str
    alt: str
    alleles: tuple[int, ...]  # 1 on each haplotype that carries it
    called_heterozygous: bool


def read_sequence(path: Path) -> str:
    """All the known bases of a FASTA file, end to end."""
    with pysam.FastxFile(str(path)) as records:
        return "".join(record.sequence for record in records).upper().replace("N", "")


def random_sequence(length: int, random: np.random.Generator) -> str:
    return "".join(random.choice(list("ACGT"), length))


def other_base(base: str, random: np.random.Generator) -> str:
    return str(random.choice([other for other in "ACGT" if other != base]))


def draw_variants(
    sequence: str, random: np.random.Generator, false_share: float = FALSE_HETEROZYGOUS_SHARE
) -> list[Variant]:
    """Variants whose density varies from tile to tile, as in people. Indels are left-aligned."""
    tiles = len(sequence) // TILE
    counts = random.poisson(random.gamma(TILE_SHAPE, VARIANTS_PER_BASE * TILE / TILE_SHAPE, tiles))
    starts = np.repeat(np.arange(tiles) * TILE, counts)
    variants, free_from = [], 100
    for position in np.unique(starts + random.integers(0, TILE, len(starts))).tolist():
        position, ref, alt = draw_change(sequence, position, free_from, random)
        if position > free_from:
            free_from = position + max(len(ref), len(alt))
            variants.append(Variant(position, ref, alt, *_draw_genotype(random, false_share)))
    return variants


def draw_change(
    sequence: str, position: int, lowest: int, random: np.random.Generator
) -> tuple[int, str, str]:
    """The position, REF and ALT of a substitution, or of an indel moved left as far as `lowest`."""
    ref, alt = sequence[position], other_base(sequence[position], random)
    if random.random() < INDEL_SHARE:
        size = min(int(random.geometric(0.45)), 20, len(sequence) - position - 1)
        while sequence[position] == sequence[position + size] and position > lowest:
            position -= 1
        ref, alt = sequence[position : position + size + 1], sequence[position]
        if random.random() < 0.5:
            ref, alt = alt, ref
    return position, ref, alt


def _draw_genotype(random: np.random.Generator, false_share: float) -> tuple[tuple[int, int], bool]:
    kind = random.random()
    if kind < HOMOZYGOUS_SHARE:
        return (1, 1), False
    if kind < HOMOZYGOUS_SHARE + false_share:
        allele = int(random.random() < 0.2)
        return (allele, allele), True
    allele = int(random.integers(2))
    return (allele, 1 - allele), True


def haplotype(sequence: str, variants: list[Variant], side: int) -> str:
    pieces, done = [], 0
    for variant in variants:
        if variant.alleles[side]:
            pieces += [sequence[done : variant.position], variant.alt]
            done = variant.position + len(variant.ref)
    return "".join(pieces) + sequence[done:]


def write_fasta(path: Path, records: dict[str, str]) -> None:
    with path.open("w") as output:
        for name, sequence in records.items():
            lines = (sequence[start : start + 60] for start in range(0, len(sequence), 60))
            output.write(f">{name}\n" + "\n".join(lines) + "\n")


def write_reference(folder: Path, sequences: dict[str, str]) -> None:
    write_fasta(folder / "ref.fa", sequences)
    pysam.faidx(str(folder / "ref.fa"))


def write_vcf(
    path: Path,
    lengths: dict[str, int],
    records: list[str],
    compress: bool,
    samples: Sequence[str] = ("sample",),
) -> None:
    header = [
        "##fileformat=VCFv4.2",
        '##FILTER=<ID=PASS,Description="All filters passed">',
        *(f"##contig=<ID={name},length={length}>" for name, length in lengths.items()),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(samples),
    ]
    path.write_text("\n".join(header + records) + "\n")
    if compress:
        pysam.tabix_index(str(path), preset="vcf", force=True)


def write_individual(
    folder: Path, sequences: dict[str, str], variants: dict[str, list[Variant]], compress: bool
) -> None:
    """Write the reference, the unphased calls and the truth."""
    write_reference(folder, sequences)
    lengths = {contig: len(sequence) for contig, sequence in sequences.items()}
    for name, truth in ("variants.vcf", False), ("truth.vcf", True):
        records = [_record(contig, one, truth) for contig in variants for one in variants[contig]]
        write_vcf(folder / name, lengths, records, compress)


def _record(contig: str, variant: Variant, truth: bool) -> str:
    position, ref, alt, (first, second), called_heterozygous = variant
    genotype = f"{first}|{second}" if truth else "0/1" if called_heterozygous else "1/1"
    return f"{contig}\t{position + 1}\t.\t{ref}\t{alt}\t50\tPASS\t.\tGT\t{genotype}"

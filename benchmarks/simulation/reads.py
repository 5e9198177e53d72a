"""Reads with errors, written at their true place, so that no aligner is needed."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pysam

from benchmarks.simulation.genome import Variant, haplotype

BASES = np.frombuffer(b"ACGT", np.uint8)
INSERTED = -1  # in place of a reference position
SHORTEST_INTRON = 60  # a longer gap than any deletion that is drawn
PAIRED, PROPER, REVERSE, MATE_REVERSE, FIRST, SECOND = 1, 2, 16, 32, 64, 128
FACING, LONGEST_INSERT = (0, 1), 1000  # what an aligner calls a proper pair


class Chromosome(NamedTuple):
    """One copy of a contig: its bases, and the reference position of each."""

    bases: np.ndarray
    positions: np.ndarray


class Read(NamedTuple):
    start: int
    end: int
    cigar: str
    bases: str
    qualities: str


class Platform(NamedTuple):
    """The qualities that an instrument reports, how often, and how many errors are indels."""

    qualities: tuple[int, ...]
    shares: tuple[float, ...]
    indel_share: float


NOISY_LONG = Platform((4, 9, 15, 24), (0.06, 0.14, 0.3, 0.5), 0.6)
ACCURATE_LONG = Platform((7, 17, 27, 40), (0.005, 0.025, 0.07, 0.9), 0.9)
SHORT = Platform((11, 25, 37), (0.04, 0.08, 0.88), 0)


def chromosomes(sequence: str, variants: list[Variant], ploidy: int = 2) -> list[Chromosome]:
    copies = []
    for side in range(ploidy):
        pieces, done = [], 0
        for position, ref, alt, alleles, _ in variants:
            if alleles[side]:
                pieces += [np.arange(done, position + 1), np.full(len(alt) - 1, INSERTED)]
                done = position + len(ref)
        positions = np.concatenate([*pieces, np.arange(done, len(sequence))])
        bases = np.frombuffer(haplotype(sequence, variants, side).encode(), np.uint8)
        copies.append(Chromosome(bases, positions))
    return copies


def long_read(
    source: Chromosome, offsets: np.ndarray, platform: Platform, random: np.random.Generator
) -> Read:
    """A read of the bases at `offsets`, whose errors are as frequent as its qualities say."""
    qualities, wrong = _draw_errors(offsets.shape, platform, random)
    indel = wrong & (random.random(len(offsets)) < platform.indel_share)
    copies = np.where(indel, 2 * random.integers(2, size=len(offsets)), 1)
    picked = np.repeat(np.arange(len(offsets)), copies)
    added = np.diff(picked, prepend=-1) == 0
    bases = _substitute(source.bases[offsets], wrong & ~indel, random)[picked]
    bases[added] = random.choice(BASES, added.sum())
    positions = np.where(added, INSERTED, source.positions[offsets][picked])
    return Read(*_place(positions), _text(bases), _text(qualities[picked] + 33))


def short_reads(
    source: Chromosome, starts: np.ndarray, length: int, random: np.random.Generator
) -> Iterator[Read]:
    for batch in np.array_split(starts, len(starts) // 5000 + 1):
        offsets = batch[:, None] + np.arange(length)
        qualities, wrong = _draw_errors(offsets.shape, SHORT, random)
        bases, positions = source.bases[offsets], source.positions[offsets]
        bases, qualities = _substitute(bases, wrong, random), qualities + 33
        gapless = (np.diff(positions) == 1).all(1)
        for row, start in enumerate(positions[:, 0].tolist()):
            place = (start, start + length, f"{length}M") if gapless[row] else None
            yield Read(*(place or _place(positions[row])), _text(bases[row]), _text(qualities[row]))


def _draw_errors(
    shape: tuple[int, ...], platform: Platform, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    levels = np.array(platform.qualities, np.uint8)
    drawn = random.choice(len(levels), shape, p=platform.shares)
    return levels[drawn], random.random(shape) < (10 ** (levels / -10))[drawn]


def _substitute(bases: np.ndarray, wrong: np.ndarray, random: np.random.Generator) -> np.ndarray:
    steps = random.integers(1, 4, wrong.sum())
    bases[wrong] = BASES[(np.searchsorted(BASES, bases[wrong]) + steps) % 4]
    return bases


def _text(codes: np.ndarray) -> str:
    return codes.tobytes().decode()


def _place(positions: np.ndarray) -> tuple[int, int, str]:
    """The start, end and CIGAR of bases with these reference positions."""
    aligned = np.flatnonzero(positions != INSERTED)
    inserted, skipped = np.diff(aligned) - 1, np.diff(positions[aligned]) - 1
    operations, done = [(aligned[0], "S")], 0
    for last in np.flatnonzero(inserted + skipped).tolist():
        gap = "D" if skipped[last] < SHORTEST_INTRON else "N"
        operations += [(last + 1 - done, "M"), (inserted[last], "I"), (skipped[last], gap)]
        done = last + 1
    operations += [(len(aligned) - done, "M"), (len(positions) - 1 - aligned[-1], "S")]
    cigar = "".join(f"{length}{kind}" for length, kind in operations if length)
    return int(positions[aligned[0]]), int(positions[aligned[-1]]) + 1, cigar


def sam_single(name: str, contig: str, read: Read, random: np.random.Generator) -> str:
    return sam_line(name, contig, read, REVERSE * int(random.integers(2)))


def sam_line(
    name: str, contig: str, read: Read, flag: int, mate: str = "*\t0\t0", tags: str = ""
) -> str:
    return (
        f"{name}\t{flag}\t{contig}\t{read.start + 1}\t60\t{read.cigar}\t{mate}"
        f"\t{read.bases}\t{read.qualities}\tRG:Z:rg{tags}\n"
    )


def sam_pair(
    name: str,
    contig: str,
    left: Read,
    right: Read,
    strands: Sequence[int] = FACING,
    tags: str = "",
) -> str:
    """Two mates. A strand is 1 for reverse."""
    span, lines = right.end - left.start, ""
    shared = PAIRED | PROPER * (tuple(strands) == FACING and span < LONGEST_INSERT)
    for side, (read, mate, order) in enumerate([(left, right, FIRST), (right, left, SECOND)]):
        flag = shared | order | REVERSE * strands[side] | MATE_REVERSE * strands[1 - side]
        place = f"=\t{mate.start + 1}\t{-span if side else span}"
        lines += sam_line(name, contig, read, flag, place, tags)
    return lines


def write_bam(
    path: Path, sequences: dict[str, str], lines: Iterable[str], sample: str = "sample"
) -> None:
    """Sort and index SAM records."""
    with TemporaryDirectory(dir=path.parent) as folder:
        unsorted = Path(folder, "unsorted.sam")
        with unsorted.open("w") as sam:
            sam.writelines(f"@SQ\tSN:{name}\tLN:{len(sequences[name])}\n" for name in sequences)
            sam.write(f"@RG\tID:rg\tSM:{sample}\n")
            sam.writelines(lines)
        pysam.sort("--no-PG", "-o", str(path), str(unsorted))
    pysam.index(str(path))

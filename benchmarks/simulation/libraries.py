"""The molecules of each kind of library, as SAM records that add up to about `bases` bases."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.simulation import reads
from benchmarks.simulation.reads import Chromosome

MATE_LENGTH = 150
SHORTEST_LONG_READ = 500

UNLIGATED_SHARE = 0.2  # Hi-C pairs that are ordinary fragments
NEAREST_CONTACT = 1_000
TRANS_AT_ZERO, TRANS_PER_BASE = 0.005, 0.02 / 1e6

MEAN_MOLECULE = 50_000
MOLECULE_COVERAGE = 0.2
MOLECULES_PER_BARCODE = 3
UNBARCODED_SHARE = 0.04

GENE_SPACING = 40_000
MEAN_EXON, MEAN_LAST_EXON, MEAN_INTRON = 200, 2_000, 2_000
SKIPPED_EXON_SHARE = 0.1


def long_reads(
    contig: str,
    homologues: list[Chromosome],
    bases: int,
    random: Generator,
    mean_length: int = 12_000,
    platform: reads.Platform = reads.ACCURATE_LONG,
    gap: range = range(0),
) -> Iterator[str]:
    """No read covers the bases of `gap`."""
    for number in range(bases // mean_length):
        source = homologues[random.integers(len(homologues))]
        length = int(random.gamma(4, mean_length / 4))
        start = random.integers(-length // 2, len(source.bases) - length // 2)
        offsets = np.arange(max(start, 0), min(start + length, len(source.bases)))
        offsets = offsets[offsets < gap.start if start < gap.start else offsets >= gap.stop]
        if len(offsets) >= SHORTEST_LONG_READ:
            read = reads.long_read(source, offsets, platform, random)
            yield reads.sam_single(f"{contig}_{number}", contig, read, random)


def short_pairs(
    contig: str, homologues: list[Chromosome], bases: int, random: Generator
) -> Iterator[str]:
    count = bases // (2 * MATE_LENGTH)
    distances, sides = _mate_distances(count, random), random.integers(len(homologues), size=count)
    lefts = random.integers(_room(homologues) - distances)
    firsts, seconds = (
        _mates(homologues, sides, ends, random) for ends in (lefts, lefts + distances)
    )
    for number, mates in enumerate(zip(firsts, seconds, strict=True)):
        yield reads.sam_pair(f"{contig}_{number}", contig, *mates)


def hi_c(contig: str, homologues: list[Chromosome], bases: int, random: Generator) -> Iterator[str]:
    """Contacts fall as 1 / distance, and the farther, the more often join the two homologues."""
    count, room = bases // (2 * MATE_LENGTH), _room(homologues)
    ligated = random.random(count) >= UNLIGATED_SHARE
    contacts = NEAREST_CONTACT * (room / NEAREST_CONTACT) ** random.random(count)
    distances = np.where(ligated, contacts.astype(int), _mate_distances(count, random))
    lefts = random.integers(room - distances)
    trans = ligated & (random.random(count) < TRANS_AT_ZERO + TRANS_PER_BASE * distances)
    sides = random.integers(len(homologues), size=count)
    strands = np.where(ligated[:, None], random.integers(2, size=(count, 2)), reads.FACING).tolist()
    firsts = _mates(homologues, sides, lefts, random)
    seconds = _mates(homologues, (sides + trans) % len(homologues), lefts + distances, random)
    for number, mates in enumerate(zip(firsts, seconds, strict=True)):
        yield reads.sam_pair(f"{contig}_contact{number}", contig, *mates, strands[number])


def linked(
    contig: str, homologues: list[Chromosome], bases: int, random: Generator
) -> Iterator[str]:
    """Sparse read pairs from long molecules. A barcode's molecules are of either haplotype."""
    count, room = int(bases / MOLECULE_COVERAGE / MEAN_MOLECULE), _room(homologues)
    lengths = random.gamma(2, MEAN_MOLECULE / 2, count).astype(int) + 1
    starts, sides = (
        random.integers(-lengths // 2, room),
        random.integers(len(homologues), size=count),
    )
    # Every contig draws from as many barcodes, so barcodes are shared between contigs too.
    barcodes = random.integers(count // MOLECULES_PER_BARCODE + 1, size=count)
    tags = [f"\tBX:Z:{_barcode(number)}-1" for number in barcodes.tolist()]
    pairs = random.poisson(lengths * MOLECULE_COVERAGE / (2 * MATE_LENGTH))
    molecules = np.repeat(np.arange(count), pairs)
    lefts = starts[molecules] + random.integers(lengths[molecules])
    rights = lefts + _mate_distances(len(lefts), random)
    inside = (lefts >= 0) & (rights < room)
    molecules = molecules[inside]
    tagged = random.random(len(molecules)) >= UNBARCODED_SHARE
    firsts, seconds = (
        _mates(homologues, sides[molecules], ends[inside], random) for ends in (lefts, rights)
    )
    for number, mates in enumerate(zip(firsts, seconds, strict=True)):
        tag = tags[molecules[number]] if tagged[number] else ""
        yield reads.sam_pair(f"{contig}_{number}", contig, *mates, tags=tag)


def rna(contig: str, homologues: list[Chromosome], bases: int, random: Generator) -> Iterator[str]:
    """Spliced long reads. Genes differ in expression, and in the share of each haplotype."""
    room = _room(homologues)
    positions = [np.maximum.accumulate(source.positions) for source in homologues]
    for gene in range(1_000, room - GENE_SPACING, GENE_SPACING):
        count = random.integers(3, 10)
        lengths = 50 + random.gamma(3, np.array([*[MEAN_EXON] * (count - 1), MEAN_LAST_EXON]) / 3)
        introns = 100 + random.gamma(2, MEAN_INTRON / 2, count)
        ends = gene + np.cumsum(lengths + introns)
        exons = [np.searchsorted(one, np.column_stack([ends - lengths, ends])) for one in positions]
        share = random.beta(2, 2)
        for number in range(random.poisson(bases / room * random.lognormal(-0.5, 1))):
            side = int(random.random() < share)
            kept = np.append(random.random(count - 1) >= SKIPPED_EXON_SHARE, True)
            offsets = np.concatenate([np.arange(*exon) for exon in exons[side][kept]])
            offsets = offsets[int(len(offsets) * random.beta(1, 4)) :]  # the 5' end decays
            read = reads.long_read(homologues[side], offsets, reads.ACCURATE_LONG, random)
            yield reads.sam_single(f"{contig}_{gene}_{number}", contig, read, random)


def _room(homologues: list[Chromosome]) -> int:
    """Mates can start at the reference positions below this, with slack for deletions."""
    return int(min(source.positions.max() for source in homologues)) - 2 * MATE_LENGTH


def _mate_distances(count: int, random: Generator) -> np.ndarray:
    return random.normal(250, 70, count).clip(0).astype(int)


def _mates(
    homologues: list[Chromosome], sides: np.ndarray, starts: np.ndarray, random: Generator
) -> Iterator[reads.Read]:
    """One read from each of `sides`, at the reference position in `starts`."""
    streams = []
    for side, source in enumerate(homologues):
        offsets = np.searchsorted(np.maximum.accumulate(source.positions), starts[sides == side])
        streams.append(reads.short_reads(source, offsets, MATE_LENGTH, random))
    return (next(streams[side]) for side in sides.tolist())


def _barcode(number: int) -> str:
    return "".join("ACGT"[number >> 2 * digit & 3] for digit in range(16))

"""Haplotypes as the records of a FASTA file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np

from hapwec_cli.consensus.extents import MASKED, Extent
from hapwec_cli.consensus.spelling import N, Speller
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.binary import NEWLINE, as_array, put_bytes
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.model.alleles import wrong_reference
from hapwec_cli.model.loci import position_of
from hapwec_cli.runtime.kernels import kernel

_LINE = 60
_GAP = np.full(100, N, np.uint8)  # as assemblies mark a gap whose length they do not give


@dataclass(frozen=True)
class SequenceCounts:
    blocks: int
    bases: int
    masked: int  # heterozygous calls inside a block that they are not part of
    skipped: int  # alleles whose effect is unknown, or that overlap an earlier one or an end
    records: int  # one for each haplotype of each block

    def line(self) -> str:
        unit = "pair" if self.records == 2 * self.blocks else "set"
        return (
            f"wrote {self.blocks:,} {unit}{'s' * (self.blocks != 1)} of sequences, {self.bases:,}"
            f" bases; calls masked as N: {self.masked:,}; alleles left out: {self.skipped:,}"
        )


def write_records(
    file: IO[bytes],
    extents: Iterable[Extent],
    speller: Speller,
    genome: Reference,
    in_genome: Mapping[str, str],
) -> SequenceCounts:
    """`in_genome` has the reference's name for each contig."""
    blocks = total = masked = skipped = records = 0
    for contig, label, ploidy, sites, pieces in extents:
        if (name := in_genome.get(contig)) is None:
            raise HapwecError(f"{genome.name}: has no contig {contig}; give the calls' reference")
        parts: list[list[np.ndarray]] = [[] for _ in range(ploidy)]
        ranges = []
        for piece in pieces:
            start = position_of(piece.start)
            end = min(position_of(piece.end), genome.contig_lengths[name])
            bases = as_array(genome.fetch(name, start, end))
            if (wrong := speller.first_wrong_ref(piece, bases)) is not None:
                raise wrong_reference(genome.name, contig, position_of(wrong))
            haplotypes, left_out = speller.spell(piece, bases, ploidy)
            for own, haplotype in zip(parts, haplotypes, strict=True):
                own += [_GAP, haplotype]
            ranges.append(f"{start + 1}-{end}")
            masked += int(np.count_nonzero(piece.roles == MASKED))
            skipped += left_out
        for number, own in enumerate(parts, 1):
            sequence = np.concatenate(own[1:]) if len(pieces) > 1 else own[1]
            title = f">{contig}_{label}_h{number} {contig}:{','.join(ranges)} sites={sites}\n"
            file.write(to_bytes(title))
            file.write(_in_lines(sequence).data)
            total += len(sequence)
        blocks += 1
        records += ploidy
    return SequenceCounts(blocks, total, masked, skipped, records)


@kernel
def _in_lines(sequence: np.ndarray) -> np.ndarray:
    lines = np.empty(len(sequence) + -(-len(sequence) // _LINE), np.uint8)
    used = 0
    for start in range(0, len(sequence), _LINE):
        used = put_bytes(lines, used, sequence, start, min(start + _LINE, len(sequence)))
        lines[used] = NEWLINE
        used += 1
    return lines

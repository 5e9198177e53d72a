"""Haplotypes as the records of a FASTA file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np

from hapwec_cli.consensus.extents import MASKED, Extent
from hapwec_cli.consensus.spelling import Speller, Template
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.binary import NEWLINE, put_bytes
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.model.loci import position_of
from hapwec_cli.runtime.kernels import kernel

_LINE = 60
_BASES_AT_ONCE = _LINE << 14
_GAP = b"N" * 100  # as assemblies mark a gap whose length they do not give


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
        templates = [speller.template(piece, genome, name) for piece in pieces]
        ranges = ",".join(map(_range, templates))
        for haplotype in range(ploidy):
            title = f">{contig}_{label}_h{haplotype + 1} {contig}:{ranges} sites={sites}\n"
            file.write(to_bytes(title))
            length, left_out = _write_sequence(file, templates, haplotype)
            total += length
            skipped += left_out
        masked += sum(int(np.count_nonzero(piece.roles == MASKED)) for piece in pieces)
        blocks += 1
        records += ploidy
    return SequenceCounts(blocks, total, masked, skipped, records)


def _range(template: Template) -> str:
    start = position_of(template.origin)
    return f"{start + 1}-{start + len(template.bases)}"


def _write_sequence(file: IO[bytes], templates: list[Template], haplotype: int) -> tuple[int, int]:
    """Returns its length, and the number of its alleles that are left out."""
    parts, left_out = zip(*(template.spell(haplotype) for template in templates), strict=True)
    sequence = parts[0] if len(parts) == 1 else np.frombuffer(bytearray(_GAP).join(parts), np.uint8)
    for start in range(0, len(sequence), _BASES_AT_ONCE):
        file.write(_in_lines(sequence[start : start + _BASES_AT_ONCE]).data)
    return len(sequence), sum(left_out)


@kernel
def _in_lines(sequence: np.ndarray) -> np.ndarray:
    lines = np.empty(len(sequence) + -(-len(sequence) // _LINE), np.uint8)
    used = 0
    for start in range(0, len(sequence), _LINE):
        used = put_bytes(lines, used, sequence, start, min(start + _LINE, len(sequence)))
        lines[used] = NEWLINE
        used += 1
    return lines

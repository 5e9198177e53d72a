"""A made-up contig with its haplotypes, reads and calls, as files in the working directory."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

CONTIG, LENGTH = "chr1", 60_000
POSITIONS = np.arange(500, LENGTH - 500, 250)  # counted from 0
# The bases that each ALT allele lacks; 0 for a substitution. Every tenth is a small deletion.
DELETED = np.where(np.arange(len(POSITIONS)) % 10 == 5, 2, 0)
DELETED[100] = 150  # a structural variant
_READ_LENGTH, _READ_STEP, _ERROR_RATE = 3_000, 300, 0.01
_GAP = range(40_000, 45_000)  # no read starts here, so there are two blocks
_OTHER_BASE = dict(zip("ACGT", "CGTA", strict=True))


class Genome:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._bases = "".join(self._random.choice(list("ACGT"), LENGTH))
        Path("ref.fa").write_text(f">{CONTIG}\n{self._bases}\n")

    def haplotypes(self, count: int) -> np.ndarray:
        """(count, sites) of 0 and 1. The first two differ at the first and the longest variant."""
        alleles = self._random.integers(0, 2, (count, len(POSITIONS)))
        alleles[:2, 0] = alleles[:2, DELETED.argmax()] = 0, 1
        return alleles

    def write_calls(self, name: str, samples: Mapping[str, np.ndarray], mark: str = "/") -> str:
        lines = [
            "##fileformat=VCFv4.2",
            f"##contig=<ID={CONTIG},length={LENGTH}>",
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples]),
        ]
        for site, (position, deleted) in enumerate(zip(POSITIONS, DELETED, strict=True)):
            ref = self._bases[position : position + 1 + deleted]
            alt = ref[0] if deleted else _OTHER_BASE[ref]
            calls = (mark.join(map(str, alleles[:, site])) for alleles in samples.values())
            fields = CONTIG, str(position + 1), ".", ref, alt, "50", "PASS", ".", "GT", *calls
            lines += ["\t".join(fields)] * (2 if deleted == DELETED.max() else 1)  # as two callers
        return _write(name, lines)

    def write_reads(self, name: str, sample: str, haplotypes: np.ndarray) -> str:
        """As SAM. Each read starts and ends just before a site, and so inside no deletion."""
        lines = [f"@SQ\tSN:{CONTIG}\tLN:{LENGTH}", f"@RG\tID:reads\tSM:{sample}"]
        lines.append("@RG\tID:other\tSM:other")
        for start in range(0, LENGTH - _READ_LENGTH, _READ_STEP):
            if start in _GAP:
                continue
            start -= start % 250 - 230
            for number, alleles in enumerate(haplotypes):
                bases, cigar = self._read(alleles, start)
                place = f"read{len(lines)}.{number}\t0\t{CONTIG}\t{start + 1}\t60\t{cigar}"
                lines.append(f"{place}\t*\t0\t0\t{bases}\t{'5' * len(bases)}\tRG:Z:reads")
        return _write(name, lines)

    def _read(self, alleles: np.ndarray, start: int) -> tuple[str, str]:
        end, cigar, matched_from = start + _READ_LENGTH, "", start
        bases = list(self._bases[start:end])
        for at in np.flatnonzero(self._random.random(len(bases)) < _ERROR_RATE):
            bases[at] = _OTHER_BASE[bases[at]]
        for site in np.flatnonzero((start < POSITIONS) & (POSITIONS < end) & (alleles > 0)):
            position, deleted = POSITIONS[site], DELETED[site]
            if deleted:
                bases[position + 1 - start : position + 1 - start + deleted] = [""] * deleted
                cigar += f"{position + 1 - matched_from}M{deleted}D"
                matched_from = position + 1 + deleted
            else:
                bases[position - start] = _OTHER_BASE[self._bases[position]]
        return "".join(bases), f"{cigar}{end - matched_from}M"


def _write(name: str, lines: list[str]) -> str:
    Path(name).write_text("\n".join([*lines, ""]))
    return name

"""Rewriting the records of a sorted BAM."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

import pysam

NAME, CONTIG, POSITION, MATE_CONTIG, MATE_POSITION = 0, 2, 3, 6, 7


def moved(read: pysam.AlignedSegment, contig: str, offset: int, prefix: str = "") -> str:
    """The SAM record of `read` on another contig. A mate on the same contig moves with it."""
    fields = read.to_string().split("\t", MATE_POSITION + 1)
    fields[NAME], fields[CONTIG] = prefix + fields[NAME], contig
    fields[POSITION] = str(int(fields[POSITION]) + offset)
    if fields[MATE_CONTIG] == "=":
        fields[MATE_POSITION] = str(int(fields[MATE_POSITION]) + offset)
    return "\t".join(fields)


def write_sorted(
    path: Path, lengths: dict[str, int], groups: list[dict[str, str]], records: Iterable[str]
) -> None:
    """samtools compresses and indexes the records, as it did those of most real files."""
    contigs = [{"SN": name, "LN": length} for name, length in lengths.items()]
    header = {"HD": {"VN": "1.6", "SO": "coordinate"}, "SQ": contigs, "RG": groups}
    command = ["samtools", "view", "--no-PG", "--write-index", "-o", f"{path}##idx##{path}.bai"]
    with subprocess.Popen([*command, "-"], stdin=subprocess.PIPE, text=True) as samtools:
        samtools.stdin.write(str(pysam.AlignmentHeader.from_dict(header)))
        samtools.stdin.writelines(f"{record}\n" for record in records)
    if samtools.returncode:
        raise SystemExit(f"samtools could not write {path}")

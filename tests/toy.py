"""A 6 kb diploid genome with four heterozygous SNVs, which a test changes and then phases."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass

import pysam

REFERENCE = "".join(random.Random(1).choices("ACGT", k=6000))
NEXT_BASE = dict(zip("ACGT", "CGTA", strict=True))
COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"


@dataclass
class Record:
    """QUAL and INFO hold numbers that a round trip through htslib would round."""

    position: int  # counted from 1
    ref: str
    alt: str
    call: str = "0/1:7"  # all samples' columns
    truth: str | None = None  # the first sample's phased genotype; None if it must be unphased
    block: int = 0
    contig: str = "chr1"
    filter: str = "PASS"
    keys: str = "GT:XX"
    info: str = "AF=0.123456789"

    def line(self):
        fixed = [self.contig, self.position, ".", self.ref, self.alt, "12345.67", self.filter]
        return "\t".join(map(str, [*fixed, self.info, self.keys, self.call]))


@dataclass
class Read:
    name: str
    start: int  # counted from 0
    cigar: str
    bases: str
    qualities: str | None = None  # None: all 40
    flag: int = 0
    mate: int | None = None
    tags: str = "RG:Z:g"
    contig: str = "chr1"
    mapping_quality: int = 60

    def line(self):
        place = [self.contig, self.start + 1, self.mapping_quality, self.cigar]
        mate = ["*", 0] if self.mate is None else ["=", self.mate + 1]
        content = [self.bases, self.qualities or "I" * len(self.bases), *self.tags.split()]
        return "\t".join(map(str, [self.name, self.flag, *place, *mate, 0, *content]))


def snv(position, **fields):
    return Record(position, REFERENCE[position - 1], NEXT_BASE[REFERENCE[position - 1]], **fields)


def rows_of(text):
    """The columns of each record of a VCF."""
    return [line.split("\t") for line in text.splitlines() if line and line[0] != "#"]


def call_of(row, sample=0):
    return dict(zip(row[8].split(":"), row[9 + sample].split(":"), strict=False))


class Toy:
    """Change the attributes, `write` the files, run a command, and `check` the VCF that it gives.

    Every contig has the same sequence.
    """

    def __init__(self):
        self.records = [snv(1001 + 1000 * k, truth=("1|0", "0|1")[k % 2]) for k in range(4)]
        self.haplotypes = [list(REFERENCE), list(REFERENCE)]
        for k, record in enumerate(self.records):
            self.haplotypes[k % 2][record.position - 1] = record.alt
        self.header = [
            "##fileformat=VCFv4.2",
            "##contig=<ID=chr1,length=6000>",
            '##FILTER=<ID=LowQual,Description="Low quality">',
            '##INFO=<ID=AF,Number=.,Type=Float,Description="Frequency">',
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            '##FORMAT=<ID=XX,Number=1,Type=Integer,Description="Must survive">',
        ]
        self.samples = ["S"]
        self.contigs = ["chr1"]  # of the reads and the reference
        self.read_groups = ["@RG\tID:g\tSM:S"]
        self.reference = REFERENCE
        self.reads = None  # None: `plain_reads`, made when the files are written

    def read(self, name, side, start, end, **fields):
        bases = "".join(self.haplotypes[side][start:end])
        return Read(name, start, f"{end - start}M", bases, **fields)

    def plain_reads(self):
        """Ten perfect reads of each haplotype, which cover all four sites."""
        self.reads = [self.read(f"r{k}", k % 2, 500 + k, 4500 + k) for k in range(20)]
        return self.reads

    def write(self, folder):
        """Write ref.fa, calls.vcf, reads.sam and reads.bam, with the FASTA's and BAM's indexes."""
        (folder / "ref.fa").write_text("".join(f">{c}\n{self.reference}\n" for c in self.contigs))
        pysam.faidx(str(folder / "ref.fa"))
        lines = [*self.header, "\t".join([COLUMNS, *self.samples])]
        lines += [record.line() for record in self.records]
        (folder / "calls.vcf").write_text("\n".join(lines) + "\n")
        self.write_reads(folder / "reads.bam")

    def write_reads(self, bam):
        """Write an indexed BAM, and the same reads as SAM beside it."""
        reads = self.plain_reads() if self.reads is None else self.reads
        reads = sorted(reads, key=lambda read: (self.contigs.index(read.contig), read.start))
        lines = ["@HD\tVN:1.6\tSO:coordinate"]
        lines += [f"@SQ\tSN:{contig}\tLN:{len(self.reference)}" for contig in self.contigs]
        lines += [*self.read_groups, *(read.line() for read in reads)]
        sam = bam.with_suffix(".sam")
        sam.write_text("\n".join(lines) + "\n")
        pysam.view("-b", "--no-PG", "-o", str(bam), str(sam), catch_stdout=False)
        pysam.index(str(bam))

    def check(self, text):
        """Assert that a VCF has the first sample's true phase, and is otherwise unchanged."""
        blocks = defaultdict(list)
        for record, row in zip(self.records, rows_of(text), strict=True):
            given = record.line().split("\t")
            old, new = call_of(given), call_of(row)
            assert row[:8] + row[10:] == given[:8] + given[10:]
            assert new.get("XX", ".") == old.get("XX", "."), row
            assert sorted(re.split("[/|]", new["GT"])) == sorted(re.split("[/|]", old["GT"])), row
            if record.truth is None:
                assert "|" not in new["GT"] and new.get("PS", ".") == ".", row
            else:
                assert "|" in new["GT"], row
                blocks[record.contig, record.block].append((record, new))
        for block in blocks.values():
            assert {call["PS"] for _, call in block} == {str(block[0][0].position)}, block
            assert len({call["GT"] == record.truth for record, call in block}) == 1, block

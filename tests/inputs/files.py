"""Making the files that the tests of input and output need."""

import gzip
import random
from dataclasses import replace
from pathlib import Path

import pysam
import pysam.bcftools
import pytest
from toy import NEXT_BASE, Record, Toy

from hapwec_cli import HapwecError, assemble
from hapwec_cli.formats.files.bgzf import EOF_BLOCK, compress


def phased(reads="reads.bam", calls="calls.vcf", **options):
    assemble(reads, calls, "out.vcf", **options)
    return Path("out.vcf").read_bytes().decode("utf-8", "surrogateescape")


def refused(pattern, reads="reads.bam", calls="calls.vcf", output="refused.vcf", **options):
    before = set(Path().iterdir())
    with pytest.raises(HapwecError, match=pattern):
        assemble(reads, calls, output, **options)
    assert set(Path().iterdir()) == before


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def bgzf(content, size=60_000):
    """Blocks of `size` bytes, which take no notice of where records end."""
    return (
        b"".join(compress(content[k : k + size]) for k in range(0, len(content), size)) + EOF_BLOCK
    )


def recut(name, size):
    edit(name, lambda data: bgzf(gzip.decompress(data), size))


def to_cram(*options, reference="ref.fa"):
    pysam.view("-C", "-T", reference, *options, "-o", "reads.cram", "reads.bam", catch_stdout=False)
    pysam.index("reads.cram")


def to_bcf(calls="calls.vcf"):
    pysam.bcftools.view("--no-version", "-Ob", "-o", "calls.bcf", calls, catch_stdout=False)
    pysam.bcftools.index("calls.bcf")


def to_tabix():
    Path("calls.vcf.gz").write_bytes(bgzf(Path("calls.vcf").read_bytes(), 3_000))
    pysam.tabix_index("calls.vcf.gz", preset="vcf", force=True)


def on_contigs(toy, contigs):
    """Repeat the toy's calls and reads on each contig."""
    reads, toy.contigs = toy.reads or toy.plain_reads(), list(contigs)
    toy.header[1:2] = [f"##contig=<ID={name},length={len(toy.reference)}>" for name in contigs]
    toy.records = [replace(record, contig=name) for name in contigs for record in toy.records]
    toy.reads = [replace(r, contig=name, name=name + r.name) for name in contigs for r in reads]


def noisy_genome(seed, length=120_000, depth=10, spacing=300, read_length=2_000, contigs=3):
    """A toy with many sites, a third of them homozygous, and reads with substitution errors."""
    toy, chance = Toy(), random.Random(seed)
    toy.reference = "".join(random.Random(0).choices("ACGT", k=length))
    toy.contigs = [f"chr{number + 1}" for number in range(contigs)]
    toy.header[1:2] = [f"##contig=<ID={name},length={length}>" for name in toy.contigs]
    toy.records, toy.reads = [], []
    for contig in toy.contigs:
        toy.haplotypes = [list(toy.reference), list(toy.reference)]
        for position in sorted(chance.sample(range(30, length - 30, 30), length // spacing)):
            base, sides = toy.reference[position - 1], chance.choice([[0], [1], [0, 1]])
            for side in sides:
                toy.haplotypes[side][position - 1] = NEXT_BASE[base]
            call = "0/1:7" if len(sides) == 1 else "1/1:7"
            toy.records.append(Record(position, base, NEXT_BASE[base], call, contig=contig))
        for number in range(depth * length // read_length):
            start = chance.randrange(length - read_length)
            read = toy.read(f"{contig}.{number}", number % 2, start, start + read_length)
            bases = list(read.bases)
            for at in chance.sample(range(read_length), read_length // 50):
                bases[at] = NEXT_BASE[bases[at]]
            qualities = "".join(chance.choices("+-/13579", k=read_length))
            toy.reads.append(
                replace(read, bases="".join(bases), qualities=qualities, contig=contig)
            )
    return toy

"""Toys of any length and ploidy, and the libraries of reads that can be made from them."""

import random
from collections import defaultdict
from dataclasses import replace

from toy import NEXT_BASE, Record, Toy, call_of, rows_of

import hapwec_cli


class Genome(Toy):
    """SNVs at `positions`, each on some but not all of the haplotypes."""

    def __init__(self, length, positions, seed=0, ploidy=2):
        super().__init__()
        self.chance, self.reads = random.Random(seed), []
        self.reference = "".join(random.Random(0).choices("ACGT", k=length))
        self.header[1] = f"##contig=<ID=chr1,length={length}>"
        self.haplotypes = [list(self.reference) for _ in range(ploidy)]
        self.records = []
        for position in positions:
            self.add(position, self.chance.sample(range(ploidy), self.chance.randrange(1, ploidy)))

    def add(self, position, sides):
        ref = self.reference[position - 1]
        for side in sides:
            self.haplotypes[side][position - 1] = NEXT_BASE[ref]
        alleles = [str(int(side in sides)) for side in range(len(self.haplotypes))]
        call, truth = "/".join(sorted(alleles)) + ":7", "|".join(alleles)
        self.records.append(Record(position, ref, NEXT_BASE[ref], call, truth))
        self.records.sort(key=lambda record: record.position)

    def side(self):
        return self.chance.randrange(len(self.haplotypes))

    def shear(self, depth, size, start=0, end=None, tags=lambda: "RG:Z:g", side=None):
        """Add reads that start anywhere."""
        end = end or len(self.reference)
        for _ in range(depth * (end - start + size) // size):
            first = self.chance.randrange(start - size + 30, end - 30)
            span = max(first, 0), min(first + size, len(self.reference))
            own = self.side() if side is None else side
            self.reads.append(self.read(f"s{len(self.reads)}", own, *span, tags=tags()))

    def split_read(self, name, *parts, tags="RG:Z:g"):
        """Add a read of several parts, each (side, start, end)."""
        reads = [self.read(name, *part) for part in parts]
        before, total = 0, sum(len(read.bases) for read in reads)
        for number, read in enumerate(reads):
            after = total - before - len(read.bases)
            cigar = f"{before}H" * (before > 0) + read.cigar + f"{after}H" * (after > 0)
            other = f"{tags} SA:Z:chr1,{reads[number - 1].start + 1},+,1M,60,0;"
            self.reads.append(replace(read, cigar=cigar, flag=0x800 * (number > 0), tags=other))
            before += len(read.bases)

    def pair(self, name, first, second, **fields):
        """Add two mates, each (side, start, end)."""
        self.reads.append(self.read(name, *first, flag=0x41, mate=second[1], **fields))
        self.reads.append(self.read(name, *second, flag=0x81, mate=first[1], **fields))

    def state_phase(self, phase_set=lambda record: 1):
        self.header.append('##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">')
        for record in self.records:
            record.keys, record.call = "GT:PS", f"{record.truth}:{phase_set(record)}"

    def block_sizes(self, folder, reads="reads.bam", **options):
        """Phase a diploid, assert that no block has an error, and give the calls in each."""
        self.write(folder)
        hapwec_cli.assemble(reads, "calls.vcf", "out.vcf", threads=1, **options)
        blocks = defaultdict(list)
        rows = rows_of((folder / "out.vcf").read_text())
        for record, call in zip(self.records, map(call_of, rows), strict=True):
            if "|" in call["GT"]:
                blocks[call["PS"]].append(call["GT"] == record.truth)
        assert all(len(set(block)) == 1 for block in blocks.values())
        return [len(block) for block in blocks.values()]

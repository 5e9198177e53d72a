"""A sample whose haplotypes carry any alleles, and whose reads are aligned without an aligner."""

import random
from itertools import groupby

from genomes import Genome
from toy import COLUMNS, Read, Record, call_of, rows_of

import hapwec_cli


class Carriers(Genome):
    """SNVs every 1,000 bases, and changes that `carry` puts on the haplotypes."""

    def __init__(self, length=9000, positions=(1001, 2001, 7001, 8001), ploidy=2):
        super().__init__(length, positions, ploidy=ploidy)
        self.further = []  # the records of a second VCF
        self.further_header, self.further_sample = [], "S"

    def plant(self, position, bases):
        """Change the reference from this position on."""
        at = slice(position - 1, position - 1 + len(bases))
        self.reference = self.reference[: at.start] + bases + self.reference[at.stop :]
        for haplotype in self.haplotypes:
            haplotype[at] = bases

    def bases(self, position, size):
        return self.reference[position - 1 : position - 1 + size]

    def carry(self, side, position, gain):
        """Delete bases after this position, or insert a number of them or a sequence."""
        if isinstance(gain, str) or gain > 0:
            made = gain if isinstance(gain, str) else "".join(self.chance.choices("ACGT", k=gain))
            self.haplotypes[side][position - 1] += made
        else:
            self.haplotypes[side][position : position - gain] = [""] * -gain

    def aligned(self, name, side, start, end, clips=(0, 0)):
        columns = self.haplotypes[side][start:end]
        steps = "".join("M" + "I" * (len(column) - 1) if column else "D" for column in columns)
        steps = "S" * clips[0] + steps + "S" * clips[1]
        cigar = "".join(f"{len(list(run))}{step}" for step, run in groupby(steps))
        return Read(name, start, cigar, "A" * clips[0] + "".join(columns) + "A" * clips[1])

    def sequence(self, count=8, spans=((500, 8500),), change=None):
        """Reads of each haplotype. `change(side, chance)` first alters a copy of the haplotype."""
        for side, haplotype in enumerate(list(self.haplotypes)):
            for start, end in spans * count:
                self.haplotypes[side] = list(haplotype)
                if change:
                    change(side, random.Random(len(self.reads)))
                self.reads.append(self.aligned(f"r{len(self.reads)}", side, start, end))
            self.haplotypes[side] = haplotype

    def call(self, position, ref, alt, truth, info=".", further=False, **fields):
        genotype = "/".join(sorted(truth.split("|"))) if truth else "0/1"
        fields = {"call": f"{genotype}:7", "truth": truth, "info": info} | fields
        records = self.further if further else self.records
        records.append(record := Record(position, ref, alt, **fields))
        records.sort(key=lambda record: record.position)
        return record

    def write(self, folder):
        super().write(folder)
        lines = [*self.header, *self.further_header, f"{COLUMNS}\t{self.further_sample}"]
        lines += [record.line() for record in self.further]
        (folder / "further.vcf").write_text("\n".join(lines) + "\n")

    def phase(self, folder, **options):
        """Assert each record's true phase, in one block over both files. Gives calls by POS."""
        self.write(folder)
        also = [("further.vcf", "further.out.vcf")] * bool(self.further)
        hapwec_cli.assemble("reads.bam", "calls.vcf", "out.vcf", also=also, threads=1, **options)
        rows = rows_of((folder / "out.vcf").read_text())
        rows += rows_of((folder / "further.out.vcf").read_text()) if also else []
        records = self.records + self.further
        assert [row[:8] for row in rows] == [record.line().split("\t")[:8] for record in records]
        pairs = list(zip(records, map(call_of, rows), strict=True))
        phased = [(record, call) for record, call in pairs if "|" in call["GT"]]
        assert [record for record, _ in phased] == [r for r in records if r.truth], pairs
        assert {call["PS"] for _, call in phased} == {str(min(r.position for r, _ in phased))}
        ours = zip(*(call["GT"].split("|") for _, call in phased), strict=True)
        true = zip(*(record.truth.split("|") for record, _ in phased), strict=True)
        assert sorted(ours) == sorted(true), pairs
        return {record.position: call for record, call in pairs}

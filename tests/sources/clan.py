"""People with 600 SNVs each, whose reads cover islands of ten sites and never cross between two."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from toy import COLUMNS, call_of, rows_of

from hapwec_cli import assemble

SITES, ISLAND, SPACING = 600, 10, 60
LENGTH = SITES * SPACING
POSITIONS = np.arange(SITES) * SPACING + SPACING // 2  # POS
CODES = np.random.default_rng(0).integers(4, size=LENGTH)
BASES = np.array(list("ACGT"))
TRIO = "f child father mother 0 0\n"


def vcf_text(contigs, samples, calls, sites=range(SITES), keys="GT", shift=0):
    """`calls` has the text of each sample's call at each site."""
    lines = ["##fileformat=VCFv4.2", *(f"##contig=<ID={contig}>" for contig in contigs)]
    lines += [
        f'##FORMAT=<ID={key},Number=1,Type={"String" if key == "GT" else "Integer"},Description="">'
        for key in keys.split(":")
    ]
    lines.append("\t".join([COLUMNS, *samples]))
    for contig in contigs:
        for site in sites:
            position = POSITIONS[site] + shift
            code = CODES[(position - 1) % LENGTH]
            fixed = [contig, str(position), ".", BASES[code], BASES[(code + 1) % 4], ".", ".", "."]
            lines.append("\t".join([*fixed, keys, *(column[site] for column in calls)]))
    return "\n".join(lines) + "\n"


def phased_texts(haplotypes, separator="|"):
    return [f"{first}{separator}{second}" for first, second in haplotypes.T]


class Result(NamedTuple):
    """One sample's output at each site."""

    truth: np.ndarray
    calls: list[dict[str, str]]

    def values(self, key):
        return np.array([call.get(key, ".") for call in self.calls])

    @property
    def heterozygous(self):
        return self.truth[0] != self.truth[1]

    @property
    def phased(self):
        return self.values("PS") != "."

    @property
    def as_true(self):
        return self.values("GT") == phased_texts(self.truth)

    @property
    def has_origin(self):
        return self.values("OQ") != "."

    @property
    def blocks(self):
        return len(set(self.values("PS")[self.phased]))

    def switches(self, least_quality=0):
        """Between neighbours of a block, where JQ is at least this."""
        sets, right, qualities = self.values("PS"), self.as_true, self.values("JQ")
        count = 0
        for name in set(sets[self.phased]):
            block = np.flatnonzero((sets == name) & self.heterozygous)
            sure = qualities[block[1:]].astype(int) >= least_quality
            count += (sure & (right[block[1:]] != right[block[:-1]])).sum()
        return count

    def switches_in_islands(self):
        sites = np.flatnonzero(self.heterozygous)
        return np.diff(self.as_true[sites])[np.diff(sites // ISLAND) == 0].sum()


class Clan:
    """Add people, change `called`, and `run`. Every contig has the same haplotypes."""

    def __init__(self, seed=1):
        self.random = np.random.default_rng(seed)
        self.truth, self.called, self.contigs = {}, {}, ["chr1"]
        self.frequencies = self.random.uniform(0.1, 0.6, SITES)

    def add(self, name, haplotypes=None):
        if haplotypes is None:
            haplotypes = self.random.random((2, SITES)) < self.frequencies
        self.truth[name] = np.array(haplotypes, int)
        self.called[name] = phased_texts(np.sort(self.truth[name], axis=0), "/")
        return self.truth[name]

    def add_child(self, name, father="father", mother="mother", sides=(0, 0)):
        """A side may be an array, which changes at a crossover."""
        passed = zip((father, mother), sides, strict=True)
        return self.add(name, [self.truth[p][side, np.arange(SITES)] for p, side in passed])

    def add_trio(self):
        self.add("father"), self.add("mother"), self.add_child("child")
        return self

    def where(self, **dosages):
        """The sites at which these people have so many ALT alleles."""
        fits = [self.truth[name].sum(0) == dosage for name, dosage in dosages.items()]
        return np.flatnonzero(np.all(fits, axis=0))

    def write(self, readers, depth=3):
        """Write calls.vcf, and reads.bam with `depth` reads of each haplotype of `readers`."""
        Path("calls.vcf").write_text(vcf_text(self.contigs, self.called, self.called.values()))
        lines = [f"@SQ\tSN:{contig}\tLN:{LENGTH}" for contig in self.contigs]
        lines += [f"@RG\tID:{name}\tSM:{name}" for name in readers]
        sequences = {}
        for name in readers:
            for side, alleles in enumerate(self.truth[name]):
                codes = CODES.copy()
                codes[POSITIONS - 1] += alleles
                sequences[name, side] = "".join(BASES[codes % 4])
        size = ISLAND * SPACING
        lines += [
            f"{name}.{side}.{start}.{copy}\t0\t{contig}\t{start + 1}\t60\t{size}M\t*\t0\t0"
            f"\t{sequence[start : start + size]}\t{'I' * size}\tRG:Z:{name}"
            for contig in self.contigs
            for start in range(0, LENGTH, size)
            for (name, side), sequence in sequences.items()
            for copy in range(depth)
        ]
        Path("reads.sam").write_text("\n".join(lines) + "\n")
        pysam.view("-b", "--no-PG", "-o", "reads.bam", "reads.sam", catch_stdout=False)
        pysam.index("reads.bam")

    def run(self, readers=("child",), ped=None, **options):
        """Each sample's result on the first contig. `ped` is the text of a pedigree."""
        self.write(readers)
        if ped is not None:
            options["ped"] = Path("family.ped")
            options["ped"].write_text(ped)
        assemble("reads.bam", "calls.vcf", "out.vcf", threads=1, **options)
        rows = rows_of(Path("out.vcf").read_text())[:SITES]
        return {
            name: Result(self.truth[name], [call_of(row, column) for row in rows])
            for column, name in enumerate(self.called)
        }


class Population:
    """Haplotypes that are mosaics of twelve founders, in pieces of a hundred sites."""

    def __init__(self, clan, people=40):
        self._random = clan.random
        self._founders = (clan.random.random((12, SITES)) < clan.frequencies).astype(int)
        self.people = [self.draw() for _ in range(people)]

    def draw(self):
        pieces = np.cumsum(self._random.random((2, SITES)) < 0.01, axis=1)
        founders = self._random.integers(len(self._founders), size=(2, SITES))
        return self._founders[np.take_along_axis(founders, pieces, 1), np.arange(SITES)]

    def write(self, path="panel.vcf", contigs=("chr1",), separator="|", **options):
        names = [f"p{number}" for number in range(len(self.people))]
        calls = [phased_texts(person, separator) for person in self.people]
        Path(path).write_text(vcf_text(contigs, names, calls, **options))
        return path
